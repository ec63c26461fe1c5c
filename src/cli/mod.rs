//! The command line: one file per command, each wiring flows to views.

mod clean;
mod console;
mod control;
mod demo;
mod detach;
mod diff;
mod doctor;
mod fix;
mod flags;
mod init;
mod list;
mod manual;
mod resume;
mod script;
mod show;
mod skill;
mod slips;
mod swebench;
mod sweep;
mod undo;
mod verify;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::error::{ContextKind, ErrorKind};
use clap::{Parser, Subcommand};

use crate::agent::replay;
use crate::model::outcome::EXIT_USAGE;
use crate::model::settings::Color;
use crate::process::{debug_log, keeper};
use crate::view::{Stream, Tone};

const EXAMPLES: &str = "\
Examples:
  daveloop \"checkout crashes on an empty cart\"
  daveloop -- pytest tests/test_cart.py     the failing command is the report
  daveloop -f bug.txt -d app -c \"npm test\"
  daveloop demo                             no account needed

Exit status: 0 resolved or nothing to fix, 1 not, 2 bad input, 130 interrupted.";

/// Runs a coding agent in a loop until a bug is fixed, and proves the fix by running tests itself
#[derive(Parser)]
#[command(name = "daveloop", bin_name = "daveloop", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    fix: fix::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Judge whether a change, by anybody, is a proven fix; needs no agent
    Verify(verify::Args),
    /// Go on after a stop, a crash, a limit or a question
    Resume(resume::Args),
    /// List this project's runs
    List(list::Args),
    /// Show a run's verdict and evidence
    Show(show::Args),
    /// Show what a run changed
    Diff(diff::Args),
    /// Take a run's changes back
    Undo(undo::Args),
    /// Drop runs that have ended, with their logs and snapshots
    Clean(clean::Args),
    /// Wait for a run and exit with its status
    Wait(control::WaitArgs),
    /// Stop the live run, as Ctrl-C would
    Stop(control::StopArgs),
    /// Say something to the live run's agent
    Tell(control::TellArgs),
    /// Write prompts for `sweep` that are tailored to this project
    Init(init::Args),
    /// Find and fix bugs that nobody has reported: scan, fix, break, test
    Sweep(sweep::Args),
    /// Repair one program until it exits 0
    Script(script::Args),
    /// Run SWE-bench tasks and write predictions
    Swebench(Box<swebench::Args>),
    /// Let "daveloop this" start a run from Claude Code chat
    Skill(skill::Args),
    /// Check the agent, login, git, suite and skill, at no cost
    Doctor(doctor::Args),
    /// Watch a false claim get refused and a true one proved; needs no account
    Demo(demo::Args),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

pub fn main() -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    match args.get(1).and_then(|role| role.to_str()) {
        Some(keeper::ROLE) => return keeper::main(),
        Some(replay::ROLE) => return replay::main(),
        Some(detach::ROLE) => detach::become_detached(&mut args),
        _ if args
            .first()
            .is_some_and(|name| Path::new(name).file_stem().is_some_and(|stem| stem == "daveloop-swebench")) =>
        {
            args.insert(1, "swebench".into());
        }
        _ => {}
    }
    ExitCode::from(debug_log::start().and_then(|()| run(args)).unwrap_or_else(|error| {
        let screen = console::screen(Stream::Stderr, Color::Auto);
        screen.line(&[(Tone::Bad, "error: "), (Tone::Plain, &format!("{error:#}"))]);
        EXIT_USAGE
    }))
}

/// An error that gets this far came before any run could start.
fn run(args: Vec<OsString>) -> Result<u8> {
    let cli = match Cli::try_parse_from(slips::command_first(args)) {
        Ok(cli) => cli,
        Err(error) if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        Err(error) => return Err(anyhow!(one_line(&error))),
    };
    match cli.command {
        None => fix::run(&cli.fix),
        Some(Command::Verify(args)) => verify::run(&args),
        Some(Command::Resume(args)) => resume::run(&args),
        Some(Command::List(args)) => list::run(&args),
        Some(Command::Show(args)) => show::run(&args),
        Some(Command::Diff(args)) => diff::run(&args),
        Some(Command::Undo(args)) => undo::run(&args),
        Some(Command::Clean(args)) => clean::run(&args),
        Some(Command::Wait(args)) => control::wait(&args),
        Some(Command::Stop(args)) => control::stop(&args),
        Some(Command::Tell(args)) => control::tell(&args),
        Some(Command::Init(args)) => init::run(&args),
        Some(Command::Sweep(args)) => sweep::run(&args),
        Some(Command::Script(args)) => script::run(&args),
        Some(Command::Swebench(args)) => swebench::run(&args),
        Some(Command::Skill(args)) => skill::run(&args),
        Some(Command::Doctor(args)) => doctor::run(&args),
        Some(Command::Demo(args)) => demo::run(&args),
        Some(Command::Completions { shell }) => Ok(manual::completions(shell)),
        Some(Command::Man) => manual::man(),
    }
}

/// clap's complaint and its tips, without the usage. Its tip to use `--` is wrong here, where that starts a command.
fn one_line(error: &clap::Error) -> String {
    let rendered = error.to_string();
    let lines =
        rendered.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let said: Vec<_> = lines.filter(|line| !line.is_empty() && !line.contains("as a value, use")).collect();
    let is_word = error.get(ContextKind::InvalidArg).is_some_and(|arg| !arg.to_string().starts_with('-'));
    let advice = match error.kind() {
        ErrorKind::ValueValidation => "",
        ErrorKind::UnknownArgument if is_word => "; put quotes around a text with spaces, or see --help",
        _ => "; see --help",
    };
    format!("{}{advice}", said.join(" ").trim_start_matches("error: ").replace(" tip:", ";"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
