//! The error classes, codes and strings that a program adds to the standard's.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Error, ErrorClass, Result, ensure};

const SUCCESS: i32 = 0;
const LAST_PREDEFINED: i32 = 0x3fff;
/// `MPI_MAX_ERROR_STRING`.
const STRING_LIMIT: usize = 512;
const TOOL_CLASSES: RangeInclusive<i32> = 1001..=1018;

#[derive(Default)]
pub struct ErrorCodes {
    added: BTreeMap<i32, Added>,
    /// How many other codes each added class has.
    classes: BTreeMap<i32, usize>,
}

/// A class is a code that is its own class.
struct Added {
    class: i32,
    string: Option<String>,
}

fn unknown(code: i32) -> Error {
    ErrorClass::Arg.because(format!("{code} is no error code"))
}

fn predefined_meaning(code: i32) -> Option<String> {
    match code {
        SUCCESS => Some("no error (MPI_SUCCESS)".to_owned()),
        LAST_PREDEFINED => Some("the last predefined code (MPI_ERR_LASTCODE)".to_owned()),
        _ if TOOL_CLASSES.contains(&code) => Some(format!("error {code} of the tool interface")),
        _ => ErrorClass::from_code(code).map(|class| class.because(class.meaning()).to_string()),
    }
}

impl ErrorCodes {
    pub const fn new() -> Self {
        Self {
            added: BTreeMap::new(),
            classes: BTreeMap::new(),
        }
    }

    /// The largest class, for `MPI_LASTUSEDCODE`.
    pub fn last_used(&self) -> i32 {
        *self.classes.keys().next_back().unwrap_or(&LAST_PREDEFINED)
    }

    fn add(&mut self, class: Option<i32>) -> i32 {
        let code = self.added.keys().next_back().unwrap_or(&LAST_PREDEFINED) + 1;
        let class = class.unwrap_or(code);
        self.added.insert(
            code,
            Added {
                class,
                string: None,
            },
        );
        code
    }

    pub fn add_class(&mut self) -> i32 {
        let class = self.add(None);
        self.classes.insert(class, 0);
        class
    }

    pub fn add_code(&mut self, class: i32) -> Result<i32> {
        ensure!(
            self.class_of(class) == Ok(class),
            Arg,
            "{class} is no error class"
        );
        self.classes.entry(class).and_modify(|codes| *codes += 1);
        Ok(self.add(Some(class)))
    }

    pub fn class_of(&self, code: i32) -> Result<i32> {
        let added = self.added.get(&code).map(|added| added.class);
        let predefined = || predefined_meaning(code).map(|_| code);
        added.or_else(predefined).ok_or_else(|| unknown(code))
    }

    /// Empty for an added code that has no string.
    pub fn describe(&self, code: i32) -> Result<String> {
        match self.added.get(&code) {
            Some(added) => Ok(added.string.clone().unwrap_or_default()),
            None => predefined_meaning(code).ok_or_else(|| unknown(code)),
        }
    }

    fn added(&mut self, code: i32) -> Result<&mut Added> {
        let refusal = || ErrorClass::Arg.because(format!("the program did not add code {code}"));
        self.added.get_mut(&code).ok_or_else(refusal)
    }

    pub fn set_string(&mut self, code: i32, string: String) -> Result<()> {
        let length = string.len();
        ensure!(
            length < STRING_LIMIT,
            Arg,
            "the string has {length} bytes, but must have fewer than {STRING_LIMIT}"
        );
        self.added(code)?.string = Some(string);
        Ok(())
    }

    pub fn remove_string(&mut self, code: i32) -> Result<()> {
        let removed = self.added(code)?.string.take();
        ensure!(removed.is_some(), Arg, "code {code} has no string");
        Ok(())
    }

    pub fn remove_code(&mut self, code: i32) -> Result<()> {
        let class = self.added(code)?.class;
        ensure!(class != code, Arg, "{code} is a class, not a code");
        self.remove(code)?;
        self.classes.entry(class).and_modify(|codes| *codes -= 1);
        Ok(())
    }

    pub fn remove_class(&mut self, class: i32) -> Result<()> {
        ensure!(
            self.added(class)?.class == class,
            Arg,
            "{class} is a code, not a class"
        );
        ensure!(
            self.classes[&class] == 0,
            Arg,
            "class {class} still has codes"
        );
        self.remove(class)?;
        self.classes.remove(&class);
        Ok(())
    }

    fn remove(&mut self, code: i32) -> Result<()> {
        ensure!(
            self.added(code)?.string.is_none(),
            Arg,
            "code {code} still has a string"
        );
        self.added.remove(&code);
        Ok(())
    }
}
