//! `daveloop BUG...`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::console::{self, Console};
use super::{detach, flags};
use crate::flows::{Order, Project, bisect, fix};
use crate::model::header::Task;
use crate::model::settings::{CommandLine, Context, Settings};
use crate::model::text;
use crate::model::units::Count;
use crate::store::files;
use crate::view::Stream;

const STDIN: &str = "standard input";

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// What is wrong, in quotes. Several are a queue. Read from stdin if there is none
    #[arg(value_name = "BUG")]
    pub bugs: Vec<String>,
    /// A failing command to use as the check
    #[arg(last = true, value_name = "CHECK", conflicts_with = "check")]
    command: Vec<String>,
    /// Read the bug from a file; may be repeated for a queue
    #[arg(short, long)]
    #[serde(skip)]
    file: Vec<PathBuf>,
    #[command(flatten)]
    #[serde(skip)]
    place: flags::Place,
    /// Commit the fix, and nothing of yours
    #[arg(long, conflicts_with = "no_git")]
    commit: bool,
    /// Do not, whatever the settings say
    #[arg(long, conflicts_with = "commit")]
    no_commit: bool,
    /// Take no snapshots: no diff, undo or guard on the tests
    #[arg(long)]
    no_git: bool,
    /// Print the prompt and the agent's command line, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// A command that fails because of the bug; it decides when the bug is fixed
    #[arg(short, long, value_name = "CMD", help_heading = "Proof")]
    pub check: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    proof: flags::Proof,
    #[command(flatten)]
    #[serde(flatten)]
    conditions: flags::Conditions,
    #[command(flatten)]
    #[serde(flatten)]
    review: flags::Review,
    /// A tag, branch or commit in which it still worked; the check then finds the commit that broke it
    #[arg(long, value_name = "REV", help_heading = "Hard bugs")]
    good: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    attempts: flags::Attempts,
    #[command(flatten)]
    #[serde(flatten)]
    private_copy: flags::PrivateCopy,
    /// Put the fix on a new branch; implies --isolate
    #[arg(long, conflicts_with = "no_isolate", help_heading = "Private copy")]
    branch: bool,
    /// Bugs of a queue to work on side by side; implies --isolate
    #[arg(
        short,
        long,
        value_name = "N",
        allow_negative_numbers = true,
        conflicts_with = "no_isolate",
        help_heading = "Private copy"
    )]
    jobs: Option<Count>,
    /// Most turns of the agent [default: 20]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::Limits,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::Agent,
    /// Keep one conversation, join the folder's newest, or start each turn afresh [default: resume]
    #[arg(long, value_name = "HOW", help_heading = "Agent")]
    context: Option<Context>,
    #[command(flatten)]
    #[serde(flatten)]
    unattended: flags::Unattended,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::Output,
}

pub fn run(args: &Args) -> Result<u8> {
    if args.unattended.detach && !args.dry_run && !detach::is_detached() {
        return detach::relaunch(&args.output);
    }
    let project = args.place.project()?;
    let settings = settings(args, &project)?;
    let bugs = bugs(args, &settings)?;
    let mut order = Order::check_fix(&project, settings)?.heeding_isolation()?;
    if let Some(name) = &args.good {
        order = order.with_good_revision(bisect::good_revision(&project, name)?)?;
    }
    if args.dry_run {
        for bug in bugs {
            console::preview(order.settings(), fix::preview(&project, &order, bug)?);
        }
        return Ok(0);
    }
    let console = Console::new(order.settings(), &args.output);
    let session = console.open_session_for(&order, project, bugs.len())?;
    let tasks = bugs.into_iter().map(|bug| Task::Fix { bug }).collect();
    let tickets = console.while_copying(&session, || session.enrol(&order, tasks))?;
    console.work_through(session, tickets)
}

fn settings(args: &Args, project: &Project) -> Result<Settings> {
    let mut settings = flags::settings(&Settings::default(), &project.root, &project.dir, args)?;
    if args.no_commit {
        settings.commit = false;
    }
    if !args.command.is_empty() {
        settings.check = Some(CommandLine::Argv(args.command.clone()));
    }
    args.review.settle(&mut settings);
    args.attempts.settle(&mut settings);
    args.private_copy.settle(&mut settings);
    Order::check_commit(project, &settings, "run with --no-commit")?;
    Ok(settings)
}

/// One description goes with each file. Otherwise every description and every file is a bug of its own.
fn bugs(args: &Args, settings: &Settings) -> Result<Vec<String>> {
    let mut descriptions = Vec::new();
    for bug in &args.bugs {
        descriptions.push(tidy(bug, "the bug's description")?);
    }
    let mut reports = Vec::new();
    for file in &args.file {
        reports.push(read_report(file)?);
    }
    if descriptions.is_empty() && reports.is_empty() {
        return Ok(vec![implied_bug(args, settings)?]);
    }
    if let [description] = descriptions.as_slice()
        && !reports.is_empty()
    {
        return Ok(reports.iter().map(|report| format!("{description}\n\n{report}")).collect());
    }
    Ok([descriptions, reports].concat())
}

/// The bug when no argument gives one: what standard input says, or nothing if the failing check is the whole report.
fn implied_bug(args: &Args, settings: &Settings) -> Result<String> {
    let check_was_typed = args.check.is_some() || !args.command.is_empty();
    // A check in a settings file is a standing one, so a report that is piped in comes first.
    let has_standing_check = settings.check.is_some();
    if check_was_typed || (has_standing_check && io::stdin().is_terminal()) {
        return Ok(String::new());
    }
    let report = read_stdin()?;
    if !report.trim().is_empty() {
        return tidy(&report, STDIN);
    }
    ensure!(has_standing_check, "no bug was given, and standard input is empty; try `daveloop \"what is wrong\"`");
    Ok(String::new())
}

fn read_report(path: &Path) -> Result<String> {
    if path == Path::new("-") {
        tidy(&read_stdin()?, STDIN)
    } else {
        tidy(&files::read_text(path)?, &path.display().to_string())
    }
}

fn read_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        ensure!(!detach::is_detached(), "--detach needs the bug as an argument, in a file or through a pipe");
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        Stream::Stderr.write_line(&format!("Describe the bug, then press {end}. (`daveloop --help` shows more ways.)"));
    }
    let bytes = files::read_bounded(io::stdin(), STDIN)?;
    files::decode(&bytes, STDIN)
}

/// `source` says where the report came from, for the error if it is empty.
fn tidy(report: &str, source: &str) -> Result<String> {
    let report = text::clean(report).trim().to_owned();
    ensure!(!report.is_empty(), "{source} is empty; it must say what is wrong");
    Ok(report)
}
