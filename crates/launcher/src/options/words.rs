//! Turns an mpiexec command line into words that clap can parse.
//!
//! Such a line has long flags with one dash, several programs between colons, and flags of the
//! whole job before any of them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail, ensure};
use clap::{Arg, Command};

#[derive(Debug, Default, PartialEq)]
pub struct Words {
    pub job_flags: Vec<OsString>,
    pub parts: Vec<Part>,
    /// Flags of other launchers that do nothing here.
    pub ignored: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Part {
    pub flags: Vec<OsString>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
}

/// With the number of values that each takes.
const IDLE_FLAGS: &[(&str, usize)] = &[
    ("bind-to", 1),
    ("map-by", 1),
    ("mca", 2),
    ("analyze", 0),
    ("foreground", 0),
    ("keep-temps", 0),
    ("log", 1),
    ("no-privatize", 0),
    ("quiet", 0),
    ("tmpdir", 1),
    ("trace", 0),
    ("trace-comment", 1),
    ("trace-comment-file", 1),
    ("trace-file", 1),
    ("trace-grouped", 0),
    ("trace-resource", 0),
    ("trace-ti", 0),
    ("trace-viva", 0),
];

/// `job` has every flag, and `program` those that belong to one program.
pub fn split(line: &[OsString], job: &Command, program: &Command) -> Result<Words> {
    let mut words = Words::default();
    for mut rest in line.split(|word| word == ":") {
        let mut part = Part::default();
        while let Some((word, after)) = rest.split_first()
            && word.as_bytes().starts_with(b"-")
        {
            rest = after;
            if word == "--" {
                break;
            }
            let (name, attached) = name_and_value(word, job);
            let idle = IDLE_FLAGS.iter().find(|(idle, _)| *idle == name);
            // `-trace` is SimGrid's, whatever `--trace` is here.
            let flag = find(job, &name).filter(|_| word != "-trace");
            let count = match (flag, idle) {
                (Some(flag), _) => flag.get_num_args().map_or(0, |count| count.min_values()),
                (None, Some((_, count))) => *count,
                (None, None) => bail!(unknown(word, &name, job)),
            };
            // MPICH also takes `-genv NAME=VALUE`.
            let assignment = rest
                .first()
                .filter(|_| count == 2 && attached.is_none())
                .and_then(|word| halves(word));
            let count =
                count.saturating_sub(usize::from(attached.is_some() || assignment.is_some()));
            let wanted = if count == 1 {
                "a value"
            } else {
                "a name and a value"
            };
            ensure!(rest.len() >= count, "{} needs {wanted}", word.display());
            let (values, after) = rest.split_at(count);
            rest = after;
            let Some(flag) = flag else {
                words.ignored.push(word.display().to_string());
                continue;
            };
            let values: Vec<_> = match assignment {
                Some((name, value)) => vec![name, value],
                None => attached
                    .into_iter()
                    .chain(values.iter().map(AsRef::as_ref))
                    .collect(),
            };
            let own = find(program, &name).is_some_and(|flag| flag.get_id() != "help");
            if own {
                &mut part.flags
            } else {
                &mut words.job_flags
            }
            .extend(spell(flag, &values));
        }
        part.command = rest.to_vec();
        words.parts.push(part);
    }
    words.take_simgrid_flags();
    Ok(words)
}

impl Words {
    /// `smpirun` also takes its settings from among the program's arguments. Without a platform,
    /// only what is unmistakably SimGrid's is taken from the program.
    fn take_simgrid_flags(&mut self) {
        let starts = |word: &OsString, start: &str| word.as_bytes().starts_with(start.as_bytes());
        let platform = self
            .job_flags
            .iter()
            .any(|word| starts(word, "--platform="));
        let is_setting = |word: &mut OsString| {
            word.as_bytes().contains(&b':')
                && (platform && starts(word, "--cfg=")
                    || starts(word, "--cfg=smpi/")
                    || starts(word, "--cfg=network/"))
        };
        let is_logging = |word: &mut OsString| {
            platform && starts(word, "--log=") && word.as_bytes().contains(&b':')
        };
        for part in &mut self.parts {
            self.job_flags
                .extend(part.command.extract_if(.., is_setting));
            let logging = part.command.extract_if(.., is_logging);
            self.ignored
                .extend(logging.map(|word| word.display().to_string()));
        }
    }
}

/// The two sides of the first `=`.
pub fn halves(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let mut halves = word
        .as_bytes()
        .splitn(2, |&byte| byte == b'=')
        .map(OsStr::from_bytes);
    halves.next().zip(halves.next())
}

/// Understands `--name=value`, `-name=value` and `-n4`.
fn name_and_value<'a>(word: &'a OsStr, job: &Command) -> (String, Option<&'a OsStr>) {
    let bytes = word.as_bytes();
    let bare = bytes.strip_prefix(b"--").unwrap_or(&bytes[1..]);
    let whole = OsStr::from_bytes(bare);
    let (name, value) = halves(whole).unzip();
    let name = name.unwrap_or(whole).display().to_string();
    match bare {
        [b'n', b'0'..=b'9', ..] if find(job, &name).is_none() => {
            ("n".into(), Some(OsStr::from_bytes(&bare[1..])))
        }
        _ => (name, value),
    }
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| {
        flag.get_long() == Some(name)
            || flag
                .get_all_aliases()
                .is_some_and(|aliases| aliases.contains(&name))
            || flag
                .get_short()
                .is_some_and(|short| name.chars().eq([short]))
    })
}

/// A lone value is attached, so that it may start with a dash.
fn spell(flag: &Arg, values: &[&OsStr]) -> Vec<OsString> {
    let mut name = OsString::from(match (flag.get_long(), flag.get_short()) {
        (Some(long), _) => format!("--{long}"),
        (None, short) => format!("-{}", short.unwrap_or_default()),
    });
    if let [value] = values {
        name.extend(["=".as_ref(), *value]);
        return vec![name];
    }
    [name]
        .into_iter()
        .chain(values.iter().map(Into::into))
        .collect()
}

fn unknown(word: &OsStr, name: &str, job: &Command) -> String {
    let nearest = (job.get_arguments().filter_map(Arg::get_long))
        .map(|long| (strsim::jaro(name, long), long))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((0.8.., long)) => format!("unknown flag {}: did you mean --{long}?", word.display()),
        _ => format!("unknown flag {}: --help lists the flags", word.display()),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::super::{Flags, ProgramFlags};
    use super::*;

    /// The job's flags and the first program's command.
    fn parts(line: &str) -> [String; 2] {
        let (mut job, mut program) = (Flags::command(), ProgramFlags::command());
        job.build();
        program.build();
        let line: Vec<_> = line.split(' ').map(OsString::from).collect();
        let words = split(&line, &job, &program).unwrap();
        [&words.job_flags, &words.parts[0].command]
            .map(|words| words.join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn simgrid_settings_are_taken_from_after_the_program() {
        assert_eq!(
            parts("app --cfg=smpi/os:1 --cfg=a:b --log=a:b"),
            ["--cfg=smpi/os:1", "app --cfg=a:b --log=a:b"]
        );
        assert_eq!(
            parts("-np 2 -platform p -machinefile h app --cfg=a:b --log=a:b --log=mine"),
            ["--platform=p --hostfile=h --cfg=a:b", "app --log=mine"]
        );
    }
}
