//! The command line: one file per command, each wiring flows to views.

mod apply;
mod branch;
mod clean;
mod console;
mod control;
mod delivery;
mod demo;
mod detach;
mod diff;
#[cfg(test)]
mod docs_tests;
mod doctor;
mod fix;
mod flags;
mod help;
mod init;
mod list;
mod manual;
mod pr;
mod printing;
mod provoke;
mod reports;
mod resume;
mod script;
mod show;
mod skill;
mod swebench;
mod sweep;
mod typos;
mod undo;
mod usage_error;
mod verify;
mod watch;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::agent::replay;
use crate::model::outcome::{EXIT_USAGE, Halt};
use crate::model::settings::Color;
use crate::process::{debug_log, keeper};
use crate::view::PrintTarget;

/// Runs a coding agent in a loop until a bug is fixed, and proves the fix by running tests itself
#[derive(Parser)]
#[command(name = "daveloop", bin_name = "daveloop", version, after_help = help::EXIT_STATUSES, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten)]
    fix: fix::FixArgs,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Judge whether an existing change is a proven fix; needs no agent
    Verify(verify::VerifyArgs),
    /// Make a rare failure frequent, by trying test orders, delays and more; needs no agent
    Provoke(provoke::ProvokeArgs),
    /// Follow up on a fix, or continue a run after a stop, a crash, a limit or a question
    Resume(resume::ResumeArgs),
    /// List this project's runs
    List(list::ListArgs),
    /// Show a run's verdict and evidence
    Show(show::ShowArgs),
    /// Show what a run changed
    Diff(diff::DiffArgs),
    /// Merge an isolated run's changes into your folder
    Apply(delivery::DeliveryArgs),
    /// Commit a run's changes to a new branch, without your own changes
    Branch(delivery::DeliveryArgs),
    /// Push a run's changes, and open a pull request for them
    Pr(pr::PrArgs),
    /// Revert a run's changes
    Undo(undo::UndoArgs),
    /// Delete runs that have ended, with their logs and snapshots
    Clean(clean::CleanArgs),
    /// Wait for a run and exit with its status
    Wait(control::WaitArgs),
    /// Stop the active run, as Ctrl-C would
    Stop(control::StopArgs),
    /// Send a message to the active run's agent
    Tell(control::TellArgs),
    /// Write prompts for `sweep` that are tailored to this project
    Init(init::InitArgs),
    /// Find and fix unreported bugs: scan, fix, break, test
    Sweep(sweep::SweepArgs),
    /// Repair one program until it exits 0
    Script(script::ScriptArgs),
    /// Run SWE-bench tasks and write predictions
    Swebench(Box<swebench::SwebenchArgs>),
    /// Let "daveloop this" start a run from Claude Code chat
    Skill(skill::SkillArgs),
    /// Check the agent, login, git, gh, suite and skill, at no cost
    Doctor(doctor::DoctorArgs),
    /// Watch a false claim get refused and a true one proved; needs no account
    Demo(demo::DemoArgs),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

pub fn main() -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    // daveloop starts its own binary for these roles, and names the role in the first argument.
    match args.get(1).and_then(|role| role.to_str()) {
        Some(keeper::ROLE) => return keeper::main(),
        Some(replay::ROLE) => return replay::main(),
        Some(detach::ROLE) => detach::become_detached(&mut args),
        _ if is_swebench_alias(&args) => args.insert(1, "swebench".into()),
        _ => {}
    }
    match run(args) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            let screen = printing::screen(PrintTarget::Stderr, Color::Auto);
            screen.error(&format!("{error:#}"));
            // Ctrl-C can arrive while a private copy is being made, before its run exists.
            ExitCode::from(error.downcast_ref().map_or(EXIT_USAGE, |Halt(ending)| ending.exit_status()))
        }
    }
}

fn is_swebench_alias(args: &[OsString]) -> bool {
    let Some(program) = args.first() else { return false };
    Path::new(program).file_stem().is_some_and(|name| name == "daveloop-swebench")
}

/// Runs the command and returns its exit status. An error is returned only if no run could start.
fn run(args: Vec<OsString>) -> Result<u8> {
    debug_log::start()?;
    let cli = parse(args)?;
    match cli.command {
        None => {
            typos::reject_unquoted_check(&cli.fix.bugs, cli.fix.check.as_deref())?;
            typos::reject_mistaken_bugs(&cli.fix.bugs, Cli::command)?;
            fix::run(&cli.fix)
        }
        Some(CliCommand::Verify(args)) => verify::run(&args),
        Some(CliCommand::Provoke(args)) => provoke::run(&args),
        Some(CliCommand::Resume(args)) => resume::run(&args),
        Some(CliCommand::List(args)) => list::run(&args),
        Some(CliCommand::Show(args)) => show::run(&args),
        Some(CliCommand::Diff(args)) => diff::run(&args),
        Some(CliCommand::Apply(args)) => apply::run(&args),
        Some(CliCommand::Branch(args)) => branch::run(&args),
        Some(CliCommand::Pr(args)) => pr::run(&args),
        Some(CliCommand::Undo(args)) => undo::run(&args),
        Some(CliCommand::Clean(args)) => clean::run(&args),
        Some(CliCommand::Wait(args)) => control::wait(&args),
        Some(CliCommand::Stop(args)) => control::stop(&args),
        Some(CliCommand::Tell(args)) => control::tell(&args),
        Some(CliCommand::Init(args)) => init::run(&args),
        Some(CliCommand::Sweep(args)) => sweep::run(&args),
        Some(CliCommand::Script(args)) => script::run(&args),
        Some(CliCommand::Swebench(args)) => swebench::run(&args),
        Some(CliCommand::Skill(args)) => skill::run(&args),
        Some(CliCommand::Doctor(args)) => doctor::run(&args),
        Some(CliCommand::Demo(args)) => demo::run(&args),
        Some(CliCommand::Completions { shell }) => Ok(manual::completions(shell, Cli::command())),
        Some(CliCommand::Man) => {
            manual::man(Cli::command().after_help(format!("{}\n\n{}", help::EXAMPLES, help::EXIT_STATUSES)))
        }
    }
}

/// Parses the arguments. If they ask for the help or the version, prints it and exits.
fn parse(mut args: Vec<OsString>) -> Result<Cli> {
    move_command_to_front(&mut args);
    match Cli::try_parse_from(&args) {
        Ok(cli) => Ok(cli),
        Err(error) if error.kind() == ErrorKind::DisplayHelp => help::print_and_exit(&args, Cli::command()),
        Err(error) if is_help_or_version(&error) => error.exit(),
        Err(error) => Err(anyhow!(usage_error::one_line(&error))),
    }
}

fn is_help_or_version(error: &clap::Error) -> bool {
    !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
}

/// Allows options before a command's name, as in `daveloop -d app list`.
fn move_command_to_front(args: &mut [OsString]) {
    // The name is the command only if it is neither an option's value nor preceded by another bare word.
    if let Some(position) = position_of_command_name(args)
        && position > 1
        && Cli::try_parse_from(&args[..position]).is_ok_and(|before| before.fix.bugs.is_empty())
    {
        args[1..=position].rotate_right(1);
    }
}

fn position_of_command_name(args: &[OsString]) -> Option<usize> {
    for (position, arg) in args.iter().enumerate().skip(1) {
        if arg == "--" {
            break;
        }
        if arg.to_str().is_some_and(CliCommand::has_subcommand) {
            return Some(position);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
