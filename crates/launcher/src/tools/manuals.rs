//! `smpi manuals`: manual pages and shell completions, from the commands' own flags.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::{Generator, Shell};

use crate::compiler;
use crate::options::Flags;

/// Where each shell looks, below a `share` folder.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Zsh, "zsh/site-functions"),
    (Shell::Fish, "fish/vendor_completions.d"),
];

/// Write the manual pages and the shell completions
#[derive(Debug, clap::Parser)]
pub struct Manuals {
    /// Such as ~/.local/share
    #[arg(value_name = "FOLDER")]
    share: PathBuf,
}

/// The commands that run a program split it off before clap sees the line.
fn with_program(command: Command) -> Command {
    let program = Arg::new("PROGRAM")
        .help("The program and its arguments")
        .num_args(1..);
    command.arg(
        program
            .trailing_var_arg(true)
            .value_hint(ValueHint::CommandWithArguments),
    )
}

impl Manuals {
    /// `tool` is the command `smpi`.
    pub fn run(&self, tool: Command) -> Result<()> {
        self.write(tool)
            .with_context(|| format!("cannot write to {}", self.share.display()))
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        fs::create_dir_all(self.share.join(name))?;
        Ok(self.share.join(name))
    }

    fn write(&self, tool: Command) -> Result<()> {
        let tool = tool
            .mut_subcommand("check", with_program)
            .mut_subcommand("scale", with_program);
        let commands = [with_program(Flags::command()), tool];
        let wrappers = [compiler::C, compiler::CXX, compiler::FORTRAN].map(|it| it.description());
        for command in commands.iter().chain(&wrappers) {
            clap_mangen::generate_to(command.clone(), self.folder("man/man1")?)?;
        }
        for mut command in commands {
            let name = command.get_name().to_owned();
            for (shell, folder) in COMPLETIONS {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command, &name, &mut script);
                fs::write(self.folder(folder)?.join(shell.file_name(&name)), script)?;
            }
        }
        Ok(())
    }
}
