//! XML text as a tree of elements.
//!
//! SimGrid's parser is lenient: it takes `--` in a comment, control characters, and a declaration
//! anywhere. quick-xml takes them too, where a conforming parser would not.

use std::borrow::Cow;

use quick_xml::events::Event;
use quick_xml::events::attributes::{AttrError, Attributes};
use quick_xml::{Reader, XmlVersion, escape};

use super::error::XmlError;

const MAX_NESTING: usize = 100;
const MAX_ATTRIBUTES: usize = 100;
const MAX_EXCERPT_BYTES: usize = 300;

/// Names are slices of the file's text, so they also tell where they stand in it.
pub struct Node<'a> {
    pub name: &'a str,
    pub attributes: Box<[(&'a str, Cow<'a, str>)]>,
    pub children: Vec<Node<'a>>,
    /// `None` if the element holds only white space between its children.
    pub text: Option<Box<Text<'a>>>,
}

pub struct Text<'a> {
    /// The file from the text's first character on.
    pub start: &'a str,
    pub content: String,
}

/// A fault, with the slice of the file at which it starts.
type Fault<'a> = (&'a str, XmlError);

/// Returns the root element. No DTD is fetched, and no declared entity is expanded.
pub fn parse(text: &str) -> Result<Node<'_>, Fault<'_>> {
    // The reader would skip a byte order mark without counting it in its positions.
    let text = text.trim_start_matches('\u{feff}');
    let from = |position: u64| &text[text.floor_char_boundary(position as usize)..];
    let mut reader = Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    let mut tree = Tree::default();
    loop {
        let rest = from(reader.buffer_position());
        let event =
            (reader.read_event()).map_err(|error| syntax(from(reader.error_position()), error))?;
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                tree.open(rest, element(&rest[1..=tag.len()], tag.name().0.len())?)?;
                if matches!(event, Event::Empty(_)) {
                    tree.close();
                }
            }
            Event::End(_) => tree.close(),
            Event::Text(content) => tree.add_text(rest, content)?,
            Event::CData(content) => tree.add_text(rest, content)?,
            Event::GeneralRef(name) => {
                let content = escape::unescape(&rest[..name.len() + "&;".len()])
                    .map_err(|error| syntax(rest, error.into()))?;
                tree.add_text(rest, &content)?;
            }
            Event::DocType(content) if content.contains("<!ENTITY") => {
                return Err((rest, XmlError::EntityDeclaration));
            }
            Event::DocType(_) | Event::Decl(_) | Event::PI(_) | Event::Comment(_) => {}
            Event::Eof => {
                return match tree.open.last() {
                    Some(node) => Err((rest, XmlError::Unclosed(node.name.into()))),
                    None => tree.root.ok_or((rest, XmlError::NoRoot)),
                };
            }
        }
    }
}

/// The start of some text on one line, for a message. It ends with the tag, if it is in one.
pub fn excerpt(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(MAX_EXCERPT_BYTES)];
    let tag = start.split_inclusive('>').next().unwrap_or_default();
    tag.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

fn syntax(place: &str, error: quick_xml::Error) -> Fault<'_> {
    let excerpt = excerpt(place);
    (place, XmlError::Syntax { error, excerpt })
}

#[derive(Default)]
struct Tree<'a> {
    /// The elements whose end tag is still to come, outermost first.
    open: Vec<Node<'a>>,
    root: Option<Node<'a>>,
}

impl<'a> Tree<'a> {
    fn open(&mut self, start: &'a str, node: Node<'a>) -> Result<(), Fault<'a>> {
        if self.root.is_some() {
            return Err((start, XmlError::OutsideRoot(excerpt(start))));
        }
        if self.open.len() == MAX_NESTING {
            return Err((start, XmlError::TooDeep(MAX_NESTING)));
        }
        self.open.push(node);
        Ok(())
    }

    fn close(&mut self) {
        let mut node = self.open.pop().expect("the reader pairs the tags");
        node.children.shrink_to_fit();
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => self.root = Some(node),
        }
    }

    fn add_text(&mut self, start: &'a str, content: &str) -> Result<(), Fault<'a>> {
        match self.open.last_mut().map(|node| &mut node.text) {
            Some(Some(text)) => text.content += content,
            _ if content.trim().is_empty() => {}
            Some(text) => {
                let (start, content) = (start.trim_start(), content.into());
                *text = Some(Box::new(Text { start, content }));
            }
            None => {
                let start = start.trim_start();
                return Err((start, XmlError::OutsideRoot(excerpt(start))));
            }
        }
        Ok(())
    }
}

/// `tag` is what stands between `<` and `>` or `/>`.
fn element(tag: &str, name_length: usize) -> Result<Node<'_>, Fault<'_>> {
    let mut attributes: Vec<(&str, Cow<str>)> = Vec::new();
    // The text after the last attribute that was read.
    let mut rest = &tag[name_length..];
    for attribute in Attributes::new(tag, name_length) {
        rest = rest.trim_ascii_start();
        if rest.starts_with("<!--") {
            return Err((rest, XmlError::CommentInTag));
        }
        if attributes.len() == MAX_ATTRIBUTES {
            return Err((rest, XmlError::TooManyAttributes(MAX_ATTRIBUTES)));
        }
        let attribute = attribute.map_err(|error| match error {
            AttrError::Duplicated(..) => {
                let name = rest.split('=').next().unwrap_or_default().trim_end();
                (rest, XmlError::DuplicateAttribute(name.into()))
            }
            _ => (rest, XmlError::MalformedAttribute(excerpt(rest))),
        })?;
        let name = attribute.key.0;
        if attribute.value.contains('<') {
            return Err((name, XmlError::TagInValue(excerpt(rest))));
        }
        let value = (attribute.normalized_value(XmlVersion::Implicit1_0))
            .map_err(|error| syntax(rest, error))?;
        let value_end = attribute.value.as_ptr().addr() + attribute.value.len();
        rest = &tag[value_end + "\"".len() - tag.as_ptr().addr()..];
        attributes.push((name, value));
    }
    Ok(Node {
        name: &tag[..name_length],
        attributes: attributes.into(),
        children: Vec::new(),
        text: None,
    })
}
