//! What goes with the program: completions, man pages and JSON Schemas.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use clap_complete::Shell;
use gfxmatrix_config::{Error, Result};
use gfxmatrix_results::Status;

use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the man page
    Man {
        /// Write it, and a page for each command, into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Print the reference of all commands as Markdown instead
        #[arg(long, conflicts_with = "out")]
        markdown: bool,
    },
    /// Print the JSON Schema of matrix.toml, suite.toml or results.json
    Schema {
        /// The kind of file
        #[arg(ignore_case = true)]
        file: Described,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Described {
    #[value(alias = "matrix.toml")]
    Matrix,
    #[value(alias = "suite.toml")]
    Suite,
    #[value(alias = "results.json")]
    Results,
}

/// `all` describes the program.
pub fn dispatch(command: Command, all: &clap::Command) -> Result<Status> {
    let (mut text, mut all) = (Vec::new(), public_commands(all));
    match command {
        Command::Completions { shell } => clap_complete::generate(shell, &mut all, "gfxmatrix", &mut text),
        Command::Man { markdown: true, .. } => text = crate::reference::markdown(all).into(),
        Command::Man { out: Some(folder), .. } => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(all, &folder))
            .map_err(Error::io(&folder))?,
        Command::Man { out: None, .. } => {
            let page = clap_mangen::Man::new(all.disable_help_subcommand(true));
            page.render(&mut text).map_err(Error::infrastructure)?;
        }
        Command::Schema { file } => {
            let schema = match file {
                Described::Matrix => gfxmatrix_config::matrix_schema(),
                Described::Suite => gfxmatrix_config::suite_schema(),
                Described::Results => gfxmatrix_results::results_schema(),
            };
            text = format!("{:#}\n", schema.as_value()).into();
        }
    }
    // These are files, so they bypass the filters that `output` has for terminals and CI logs.
    output::unless_closed(std::io::stdout().write_all(&text), output::STDOUT).map(|()| Status::Passed)
}

/// Completion scripts would offer hidden commands too.
fn public_commands(all: &clap::Command) -> clap::Command {
    clap::Command::new("gfxmatrix")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .after_help(all.get_after_help().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
