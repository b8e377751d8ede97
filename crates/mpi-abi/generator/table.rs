//! Reads the table. `table/README.md` describes the format.

use std::collections::BTreeMap;

use std::path::Path;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Int,
    Wide,
    Handle,
    Pointer,
    Memory,
    Callback,
}

pub struct Kind {
    pub name: String,
    pub class: Class,
    c_type: String,
    large_c_type: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    In,
    Out,
    InOut,
}

/// A kind as one function or constant uses it.
#[derive(Clone)]
pub struct Type {
    pub kind: Rc<Kind>,
    pub array: bool,
    pub large: bool,
}

impl Type {
    fn large_c_type(&self) -> Option<&String> {
        self.kind.large_c_type.as_ref().filter(|_| self.large)
    }

    pub fn c_type(&self) -> &str {
        self.large_c_type().unwrap_or(&self.kind.c_type)
    }

    pub fn class(&self) -> Class {
        match self.kind.class {
            Class::Int if self.large_c_type().is_some() => Class::Wide,
            class => class,
        }
    }
}

pub struct Parameter {
    pub name: String,
    pub of: Type,
    pub intent: Intent,
    /// The parameter that gives an array's length, if one does.
    pub length: Option<String>,
}

pub enum Support {
    Handler(String),
    Unsupported { reason: String },
}

pub struct Function {
    /// Without `MPI_`, and with `_c` for a large-count form.
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
    /// `None` is `void`.
    pub returns: Option<Type>,
    pub anytime: bool,
    pub lookup: bool,
    pub extension: bool,
    pub support: Support,
}

pub struct Chapter {
    pub name: String,
    pub title: String,
    pub functions: Vec<Function>,
}

pub struct Constant {
    pub name: String,
    pub of: Type,
    pub value: i64,
}

#[derive(Default)]
pub struct Table {
    pub kinds: BTreeMap<String, Rc<Kind>>,
    pub callbacks: Vec<Function>,
    pub constants: Vec<Constant>,
    pub chapters: Vec<Chapter>,
}

impl Table {
    pub fn read(directory: &Path) -> Self {
        let mut table = Self::default();
        for line in lines(&directory.join("shared/kinds.txt")) {
            table.add_kind(&line);
        }
        for line in lines(&directory.join("shared/callbacks.txt")) {
            table.add_callback(&line);
        }
        table.add_constants(&directory.join("shared/constants.txt"));
        for path in crate::files(directory, "txt") {
            table.add_chapter(&path);
        }
        table
    }

    /// In the order that numbers them for the dispatcher.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.chapters.iter().flat_map(|chapter| &chapter.functions)
    }

    pub fn handle_types(&self) -> impl Iterator<Item = Type> {
        let kinds = self.kinds.values();
        let handles = kinds.filter(|kind| kind.class == Class::Handle);
        handles.map(|kind| self.parse_type(&kind.name, false))
    }

    fn add_kind(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let class = match words[1] {
            "int" => Class::Int,
            "wide" => Class::Wide,
            "handle" => Class::Handle,
            "pointer" => Class::Pointer,
            "memory" => Class::Memory,
            other => panic!("no class `{other}` in `{line}`"),
        };
        let kind = Kind {
            name: words[0].to_owned(),
            class,
            c_type: words[2].to_owned(),
            large_c_type: words.get(3).map(|&word| word.to_owned()),
        };
        self.kinds.insert(kind.name.clone(), Rc::new(kind));
    }

    fn add_callback(&mut self, line: &str) {
        let forms = self.parse_forms(line);
        let c_type = |form: &Function| format!("MPI_{}*", form.name);
        let kind = Kind {
            name: forms[0].name.to_lowercase(),
            class: Class::Callback,
            c_type: c_type(&forms[0]),
            large_c_type: forms.get(1).map(c_type),
        };
        self.kinds.insert(kind.name.clone(), Rc::new(kind));
        self.callbacks.extend(forms);
    }

    fn add_constants(&mut self, path: &Path) {
        let mut of = None;
        for line in lines(path) {
            if let Some(heading) = line.strip_suffix(':') {
                let kind = heading.trim_end_matches("+c");
                of = Some(self.parse_type(kind, kind != heading));
                continue;
            }
            let words: Vec<&str> = line.split_whitespace().collect();
            self.constants.push(Constant {
                name: words[0].to_owned(),
                of: of.clone().expect("a kind precedes the first constant"),
                value: parse_number(words[1]).unwrap_or_else(|| panic!("no number in `{line}`")),
            });
        }
    }

    fn add_chapter(&mut self, path: &Path) {
        let text = crate::read(path);
        let title = text.lines().next().unwrap_or_default();
        let forms = lines(path).into_iter().map(|line| self.parse_forms(&line));
        self.chapters.push(Chapter {
            name: crate::stem(path),
            title: title.trim_start_matches("# ").to_owned(),
            functions: forms.flatten().collect(),
        });
    }

    /// The plain function, then its large-count form if it has one.
    fn parse_forms(&self, line: &str) -> Vec<Function> {
        let (head, rest) = line.split_once('(').unwrap_or_else(|| malformed(line));
        let name = head.trim_end_matches("+c");
        let mut forms = vec![self.parse_function(name, rest, false)];
        if name != head {
            forms.push(self.parse_function(name, rest, true));
        }
        forms
    }

    fn parse_function(&self, name: &str, rest: &str, large: bool) -> Function {
        let (parameters, tail) = rest.split_once(')').unwrap_or_else(|| malformed(name));
        let (marks, support) = if let Some((marks, reason)) = tail.split_once(" unsupported") {
            let reason = reason.trim_start_matches(':').trim().to_owned();
            (marks, Support::Unsupported { reason })
        } else if let Some((marks, handler)) = tail.split_once(" = ") {
            (marks, Support::Handler(handler.to_owned()))
        } else {
            (tail, Support::Handler(name.to_lowercase()))
        };
        let mut function = Function {
            name: format!("{name}{}", if large { "_c" } else { "" }),
            parameters: parameters
                .split(',')
                .map(str::trim)
                .filter(|text| !["", "..."].contains(text))
                .map(|text| self.parse_parameter(text, large))
                .collect(),
            variadic: parameters.ends_with("..."),
            returns: Some(self.parse_type("error_code", false)),
            anytime: false,
            lookup: false,
            extension: false,
            support,
        };
        let mut marks = marks.split_whitespace();
        while let Some(mark) = marks.next() {
            match mark {
                "anytime" => function.anytime = true,
                "lookup" => function.lookup = true,
                "extension" => function.extension = true,
                "->" => {
                    let kind = marks.next().filter(|&kind| kind != "void");
                    function.returns = kind.map(|kind| self.parse_type(kind, large));
                }
                _ => malformed(name),
            }
        }
        function
    }

    fn parse_parameter(&self, text: &str, large: bool) -> Parameter {
        let (name, of) = text.split_once(": ").unwrap_or((text, text));
        let (intent, of) = match of.split_once(' ') {
            None => (Intent::In, of),
            Some(("out", of)) => (Intent::Out, of),
            Some(("inout", of)) => (Intent::InOut, of),
            Some(_) => malformed(text),
        };
        Parameter {
            name: name.to_owned(),
            of: self.parse_type(of, large),
            intent,
            length: (of.split(['[', ']']).nth(1))
                .filter(|name| !name.is_empty())
                .map(str::to_owned),
        }
    }

    fn parse_type(&self, text: &str, large: bool) -> Type {
        let name = text.split_once('[').map_or(text, |(name, _)| name);
        let kind = self.kinds.get(name);
        Type {
            kind: Rc::clone(kind.unwrap_or_else(|| panic!("the table has no kind `{name}`"))),
            array: name != text,
            large,
        }
    }
}

fn malformed(text: &str) -> ! {
    panic!("the table is malformed at `{text}`")
}

pub fn parse_number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Without comments and blank lines.
pub fn lines(path: &Path) -> Vec<String> {
    let text = crate::read(path);
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(str::to_owned)
        .collect()
}
