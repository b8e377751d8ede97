//! Rewrites an mpiexec command line as words that clap can parse.
//!
//! On such a line, long flags may have one dash, colons separate several programs, and a flag of
//! the whole job may stand before any of them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, Command};

use super::config_file;
use super::foreign::{self, Treatment};

#[derive(Debug, Default)]
pub struct CommandLine {
    /// Those of a command that runs the launcher.
    pub own_flags: Vec<Flag>,
    pub job_flags: Vec<Flag>,
    pub parts: Vec<Part>,
    /// Flags of other launchers that have no effect here.
    pub ignored: Vec<String>,
    pub config_files: Vec<PathBuf>,
}

/// What stands between two colons, or on one line of a config file.
#[derive(Debug, Default)]
pub struct Part {
    pub flags: Vec<Flag>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The file and line, unless it is from the command line.
    pub origin: Option<String>,
}

/// One of our flags, under the name that clap knows it by.
#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    name: String,
    values: Vec<OsString>,
}

/// The arguments for clap. A single value is attached with `=`, so that it may start with a dash.
pub fn arguments(flags: &[Flag]) -> Vec<OsString> {
    let words = |Flag { name, values }: &Flag| match &values[..] {
        [value] => vec![[name.as_ref(), value.as_os_str()].join("=".as_ref())],
        _ => [&[name.into()], &values[..]].concat(),
    };
    let flags = flags.iter().flat_map(words);
    ["smpi-launch".into()].into_iter().chain(flags).collect()
}

/// `all` has every flag of ours, and `of_program` those that apply to one program. A flag that
/// `own` has is not the launcher's.
pub fn parse(
    words: &[OsString],
    own: Option<&Command>,
    all: &Command,
    of_program: &Command,
) -> Result<CommandLine> {
    let mut parser = Parser {
        own,
        all,
        of_program,
        line: CommandLine::default(),
    };
    for words in words.split(|word| word == ":") {
        let mut part = parser.part(words)?;
        let configs: Vec<_> = (part
            .flags
            .extract_if(.., |flag| flag.name == "--configfile"))
        .collect();
        for config in &configs {
            parser.include(config.values[0].as_ref(), &part)?;
        }
        if configs.is_empty() {
            parser.line.parts.push(part);
        }
    }
    parser.line.take_simgrid_flags();
    Ok(parser.line)
}

struct Parser<'a> {
    own: Option<&'a Command>,
    all: &'a Command,
    of_program: &'a Command,
    line: CommandLine,
}

impl Parser<'_> {
    fn part(&mut self, mut words: &[OsString]) -> Result<Part> {
        let mut part = Part::default();
        let earlier_flags = self.line.job_flags.len();
        while let Some((word, rest)) = words.split_first()
            && word.as_bytes().starts_with(b"-")
        {
            words = rest;
            if word == "--" {
                break;
            }
            self.flag(word, &mut words, &mut part)?;
        }
        part.command = words.to_vec();

        let (earlier, ours) = self.line.job_flags.split_at(earlier_flags);
        for flag in ours
            .iter()
            .filter(|flag| ["--hostfile", "--machines"].contains(&&*flag.name))
        {
            let last = earlier.iter().rfind(|other| other.name == flag.name);
            ensure!(
                last.is_none_or(|last| last == flag),
                "{} is for the whole job, but two programs have different ones: give each a -host",
                flag.name
            );
        }
        Ok(part)
    }

    /// Adds the programs of a config file. The flags beside it apply to those that lack their own.
    fn include(&mut self, path: &Path, beside: &Part) -> Result<()> {
        ensure!(
            beside.command.is_empty(),
            "{} takes the place of the program, so it cannot go with {}",
            path.display(),
            beside.command[0].display()
        );
        self.line.config_files.push(path.into());
        let earlier_parts = self.line.parts.len();
        // Of two flags of the job, clap keeps the later, which must be the command line's.
        let command_lines = std::mem::take(&mut self.line.job_flags);
        for line in config_file::read(path)? {
            let mut part = self.part(&line.words).context(line.origin.clone())?;
            let has = |name: &str| part.flags.iter().any(|flag| flag.name == name);
            ensure!(
                !has("--configfile"),
                "{}: one config file cannot name another",
                line.origin
            );
            let (has_hosts, has_own_flags) = (has("--hosts"), !part.flags.is_empty());
            let defaults =
                (beside.flags.iter()).filter(|flag| !has_hosts || flag.name != "--hosts");
            part.flags.splice(..0, defaults.cloned());
            ensure!(
                !part.command.is_empty() || !has_own_flags,
                "{}: there is no program to run",
                line.origin
            );
            part.origin = Some(line.origin);
            // A line may hold nothing but flags of the job.
            self.line
                .parts
                .extend(Some(part).filter(|part| !part.command.is_empty()));
        }
        ensure!(
            self.line.parts.len() > earlier_parts,
            "{} names no program",
            path.display()
        );
        self.line.job_flags.extend(command_lines);
        Ok(())
    }

    /// Takes the flag's values from the start of `rest`.
    fn flag(&mut self, word: &OsStr, rest: &mut &[OsString], part: &mut Part) -> Result<()> {
        let (mut name, attached) = name_and_value(word, self.all);
        // `-d` alone is Open MPI's switch for debugging, and with a number PALS's `--depth`.
        let is_number = |word: &OsString| word.to_str().is_some_and(|it| it.parse::<u32>().is_ok());
        if name == "d" && rest.first().is_some_and(is_number) {
            name = "depth".into();
        }
        if let Some(flag) = self.own.and_then(|own| find(own, &name)) {
            let count = flag.get_num_args().map_or(0, |count| count.min_values());
            let (name, values) = (name_of(flag), take_values(word, attached, count, rest)?);
            self.line.own_flags.push(Flag { name, values });
            return Ok(());
        }
        // `-trace` is SimGrid's switch, and `--trace` our flag.
        if let Some(flag) = find(self.all, &name).filter(|_| word != "-trace") {
            let count = flag.get_num_args().map_or(0, |count| count.min_values());
            self.add(flag, take_values(word, attached, count, rest)?, part);
            return Ok(());
        }
        if name == "output" {
            return self.output(&take_values(word, attached, 1, rest)?[0], part);
        }
        let (count, treatment) = foreign::find(&name)
            .with_context(|| unknown(word, &name, self.own.into_iter().chain([self.all])))?;
        if let Treatment::Refuse(reason) = treatment {
            bail!("{} is not supported: {reason}", word.display());
        }
        let values = take_values(word, attached, count, rest)?;
        match (treatment, &values[..]) {
            (Treatment::Translate(ours), _) => self.add_translated(ours, values.first(), part),
            (Treatment::Redundant, _) => {}
            (_, [name, value]) => {
                match foreign::translate_mca(&name.to_string_lossy(), &value.to_string_lossy()) {
                    Some(flags) => flags
                        .iter()
                        .for_each(|ours| self.add_translated(ours, None, part)),
                    None => {
                        self.line
                            .ignored
                            .push(format!("{} {}", word.display(), name.display()))
                    }
                }
            }
            _ => self.line.ignored.push(word.display().to_string()),
        }
        Ok(())
    }

    /// Open MPI 5's `--output` takes a list, such as `tag,dir=logs`.
    fn output(&mut self, directives: &OsStr, part: &mut Part) -> Result<()> {
        for directive in directives
            .as_bytes()
            .split(|&byte| byte == b',')
            .map(OsStr::from_bytes)
        {
            let (name, value) = split_assignment(directive).unzip();
            let name = name.unwrap_or(directive);
            let fits = |(theirs, ours): &&(&str, &str)| {
                name.eq_ignore_ascii_case(theirs) && ours.contains("{}") == value.is_some()
            };
            match foreign::OUTPUT_DIRECTIVES.iter().find(fits) {
                Some((_, ours)) => self.add_translated(ours, value.map(Into::into).as_ref(), part),
                None if name.eq_ignore_ascii_case("timestamp") => {
                    self.line.ignored.push("--output timestamp".into());
                }
                None => bail!(
                    "--output {} is not supported: use tag, merge-stderr-to-stdout or dir=FOLDER",
                    directive.display()
                ),
            }
        }
        Ok(())
    }

    /// `ours` is `name` or `name=value`, where the value may have `{}` in it.
    fn add_translated(&mut self, ours: &str, theirs: Option<&OsString>, part: &mut Part) {
        let (name, template) = ours.split_once('=').unzip();
        let flag = find(self.all, name.unwrap_or(ours)).expect("the table names flags of ours");
        let value = template.map(|template| match (template.split_once("{}"), theirs) {
            (Some((before, after)), Some(theirs)) => {
                OsString::from_iter([before.as_ref(), theirs.as_os_str(), after.as_ref()])
            }
            _ => template.into(),
        });
        self.add(flag, value.into_iter().collect(), part);
    }

    fn add(&mut self, flag: &Arg, values: Vec<OsString>, part: &mut Part) {
        let name = name_of(flag);
        let mut of_program = self.of_program.get_arguments().map(Arg::get_id);
        match flag.get_id() != "help" && of_program.any(|id| id == flag.get_id()) {
            true => part.flags.push(Flag { name, values }),
            false => self.line.job_flags.push(Flag { name, values }),
        }
    }
}

impl CommandLine {
    /// `smpirun` also takes its settings from among the program's arguments. Without a platform,
    /// we take only those that cannot be meant for the program.
    fn take_simgrid_flags(&mut self) {
        let has_platform = self.job_flags.iter().any(|flag| flag.name == "--platform");
        let (settings, logging): (&[_], &[_]) = match has_platform {
            true => (&["--cfg="], &["--log="]),
            false => (&["--cfg=smpi/", "--cfg=network/"], &[]),
        };
        let matches = |word: &OsString, starts: &[&str]| {
            let word = word.as_bytes();
            word.contains(&b':')
                && starts
                    .iter()
                    .any(|start| word.starts_with(start.as_bytes()))
        };
        for Part { command, .. } in &mut self.parts {
            for word in command.extract_if(.., |word| matches(word, settings)) {
                self.job_flags.push(Flag {
                    name: "--cfg".into(),
                    values: Vec::from_iter(split_assignment(&word).map(|(_, value)| value.into())),
                });
            }
            let ignored = command.extract_if(.., |word| matches(word, logging));
            self.ignored
                .extend(ignored.map(|word| word.display().to_string()));
        }
    }
}

/// The flag's `count` values: the one attached to it, and then words from the start of `rest`.
fn take_values(
    flag: &OsStr,
    attached: Option<&OsStr>,
    count: usize,
    rest: &mut &[OsString],
) -> Result<Vec<OsString>> {
    let mut values = Vec::from_iter(attached.map(OsString::from));
    loop {
        // A name and a value may also be one word, as in `-genv NAME=VALUE`.
        if let (2, [word]) = (count, &values[..])
            && let Some((name, value)) = split_assignment(word)
        {
            return Ok(vec![name.into(), value.into()]);
        }
        if values.len() >= count {
            return Ok(values);
        }
        let wanted = if count == 1 {
            "a value"
        } else {
            "a name and a value"
        };
        let value = rest.split_off_first();
        values.push(
            value
                .with_context(|| format!("{} needs {wanted}", flag.display()))?
                .clone(),
        );
    }
}

/// The two sides of the first `=`.
pub fn split_assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let mut sides = word
        .as_bytes()
        .splitn(2, |&byte| byte == b'=')
        .map(OsStr::from_bytes);
    sides.next().zip(sides.next())
}

/// Understands `--name=value`, `-name=value` and `-n4`.
fn name_and_value<'a>(word: &'a OsStr, all: &Command) -> (String, Option<&'a OsStr>) {
    let bytes = word.as_bytes();
    let bare = bytes.strip_prefix(b"--").unwrap_or(&bytes[1..]);
    let whole = OsStr::from_bytes(bare);
    let (name, value) = split_assignment(whole).unzip();
    let name = name.unwrap_or(whole).display().to_string();
    match bare {
        [short @ (b'n' | b'N' | b'c' | b'd'), b'0'..=b'9', ..] if find(all, &name).is_none() => (
            char::from(*short).into(),
            Some(OsStr::from_bytes(&bare[1..])),
        ),
        _ => (name, value),
    }
}

fn name_of(flag: &Arg) -> String {
    match (flag.get_long(), flag.get_short()) {
        (Some(long), _) => format!("--{long}"),
        (None, short) => format!("-{}", short.unwrap_or_default()),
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

fn unknown<'a>(word: &OsStr, name: &str, commands: impl Iterator<Item = &'a Command>) -> String {
    let nearest = (commands
        .flat_map(Command::get_arguments)
        .filter_map(Arg::get_long))
    .map(|long| (strsim::jaro(name, long), long))
    .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((0.8.., long)) => format!("unknown flag {}: did you mean --{long}?", word.display()),
        _ => format!("unknown flag {}: --help lists the flags", word.display()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::split;
    use super::*;

    fn parse(line: &str) -> Result<CommandLine> {
        split(&Vec::from_iter(line.split(' ').map(OsString::from)), None)
    }

    /// The job's flags and the first program's command.
    fn parts(line: &str) -> [String; 2] {
        let line = parse(line).unwrap();
        [&arguments(&line.job_flags)[1..], &line.parts[0].command]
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

    /// It also finds a name that is listed twice, or hidden by a flag of ours.
    #[test]
    fn each_foreign_flag_gets_its_treatment_and_leaves_the_program_alone() {
        for &(names, count, treatment) in foreign::FLAGS {
            for name in names.split(' ') {
                assert_eq!(foreign::find(name), Some((count, treatment)), "{name}");
                let outcome = parse(&format!("-{name}{} app", " 1".repeat(count)));
                if let Treatment::Refuse(_) = treatment {
                    let message = outcome.unwrap_err().to_string();
                    assert!(message.starts_with(&format!("-{name} is not")), "{message}");
                    continue;
                }
                let line = outcome.unwrap();
                assert_eq!(line.parts[0].command, ["app"], "{name}");
                let ours = line.job_flags.len() + line.parts[0].flags.len();
                let expected = match treatment {
                    Treatment::Translate(_) => (1, 0),
                    Treatment::Ignore => (0, 1),
                    _ => (0, 0),
                };
                assert_eq!((ours, line.ignored.len()), expected, "{name}");
            }
        }
    }
}
