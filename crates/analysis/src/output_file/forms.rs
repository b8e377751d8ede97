//! One result, written in several forms.

use std::io::{self, Write};
use std::path::PathBuf;

use super::{OutputError, OutputFile, OutputPlan};

type Form<T> = fn(&T) -> String;

pub struct Forms<T> {
    files: Vec<(OutputFile, Form<T>)>,
    takes_standard_output: bool,
}

impl<T> Forms<T> {
    /// Each form has its flag, and the path that the user may have given to that.
    pub fn open(
        mut plan: OutputPlan,
        forms: &[(&'static str, &Option<PathBuf>, Form<T>)],
    ) -> Result<Self, OutputError> {
        let mut targets = Vec::new();
        for (flag, path, form) in forms {
            if let Some(path) = path {
                targets.push((plan.add(flag, path)?, *form));
            }
        }
        let files = (targets.into_iter()).map(|(target, form)| Ok((target.open()?, form)));
        Ok(Self {
            files: files.collect::<Result<_, OutputError>>()?,
            takes_standard_output: plan.takes_standard_output(),
        })
    }

    pub fn write_files(&mut self, result: &T) -> Result<(), OutputError> {
        (self.files.drain(..)).try_for_each(|(file, form)| file.close_with(&form(result)))
    }

    /// Also prints the warnings and the text for people.
    pub fn write(mut self, result: &T, warnings: &[String], text: &str) -> anyhow::Result<()> {
        self.write_files(result)?;
        for warning in warnings {
            eprintln!("smpi: warning: {warning}");
        }
        match self.takes_standard_output {
            true => eprint!("{text}"),
            false => write!(io::stdout(), "{text}")?,
        }
        Ok(())
    }
}
