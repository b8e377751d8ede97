//! The command line of a tool that runs `smpi-launch`: flags of its own among the launcher's.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use clap::Parser;

use super::command_line::{CommandLine, arguments};
use super::{Options, Task, split};

/// What is left for the launcher.
pub struct Forwarded(CommandLine);

impl Forwarded {
    pub fn parse<Own: Parser>(line: &[OsString]) -> Result<(Own, Self)> {
        let mut command = Own::command();
        command.build();
        let line = split(line, Some(&command))?;
        let own = Own::try_parse_from(arguments(&line.own_flags))?;
        ensure!(
            line.parts.iter().all(|part| !part.command.is_empty()),
            "there is no program to run: --help shows the usage"
        );
        for flag in &line.ignored {
            eprintln!("smpi: warning: {flag} has no effect here");
        }
        Ok((own, Self(line)))
    }

    pub fn programs(&self) -> usize {
        self.0.parts.len()
    }

    /// The launcher's arguments. `first` are flags that the user's own override.
    pub fn words(&self, first: &[OsString]) -> Vec<OsString> {
        let mut words = [first, &arguments(&self.0.job_flags)[1..]].concat();
        for (number, part) in self.0.parts.iter().enumerate() {
            words.extend((number > 0).then(|| ":".into()));
            words.extend(arguments(&part.flags).into_iter().skip(1));
            words.extend(
                part.command[0]
                    .as_encoded_bytes()
                    .starts_with(b"-")
                    .then(|| "--".into()),
            );
            words.extend(part.command.iter().cloned());
        }
        words
    }

    /// As the launcher will understand these words.
    pub fn options(words: &[OsString]) -> Result<Box<Options>> {
        match Options::parse(words)? {
            Task::Job(options) => Ok(options),
            Task::Replay(_) => bail!("this command runs a program, and takes no --replay"),
        }
    }
}
