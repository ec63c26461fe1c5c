//! `daveloop BUG...`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::console::{self, Console};
use super::{detach, flags, slips};
use crate::agent::Access;
use crate::flows::{Order, fix};
use crate::model::settings::{CommandLine, Context, Settings, Task};
use crate::model::text;
use crate::model::units::Count;
use crate::store::files;
use crate::view::Stream;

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
    check: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    proof: flags::Proof,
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
    slips::check(&args.bugs, args.check.as_deref())?;
    if args.unattended.detach && !args.dry_run && !detach::is_detached() {
        return detach::relaunch(args.output.json);
    }
    let project = args.place.project()?;
    let mut settings = flags::settings(&Settings::default(), &project.root, &project.dir, args)?;
    settings.commit &= !args.no_commit;
    if !args.command.is_empty() {
        settings.check = Some(CommandLine::Argv(args.command.clone()));
    }
    ensure!(
        !settings.commit || project.is_repository(),
        "--commit needs a git repository, and {}",
        project.doubt().unwrap_or_else(|| format!("{} is not in one", project.dir.display()))
    );
    let bugs = bugs(args, &settings)?;
    let order = Order::check(&project, settings, Access::Edit)?;
    if args.dry_run {
        for bug in bugs {
            console::preview(order.settings(), fix::preview(&project, &order, bug)?);
        }
        return Ok(0);
    }
    let console = Console::new(order.settings(), &args.output, false);
    let session = console.open_session(project, order.settings())?;
    let tickets = session.enrol(&order, bugs.into_iter().map(|bug| Task::Fix { bug }).collect())?;
    console.work_through(session, tickets)
}

/// One description goes with each file. Otherwise every description and every file is a bug of its own.
fn bugs(args: &Args, settings: &Settings) -> Result<Vec<String>> {
    let described = args.bugs.iter().map(|bug| tidy(bug, "the bug's description")).collect::<Result<Vec<_>>>()?;
    let filed = args.file.iter().map(|file| from_file(file)).collect::<Result<Vec<_>>>()?;
    Ok(match (&described[..], &filed[..]) {
        // A check in a settings file is a standing one. Only a check that was just typed is itself the report.
        ([], []) if args.check.is_some() || !args.command.is_empty() => vec![String::new()],
        ([], []) if settings.check.is_some() && io::stdin().is_terminal() => vec![String::new()],
        ([], []) => {
            let report = from_stdin()?;
            let blank = report.trim().is_empty();
            ensure!(
                !blank || settings.check.is_some(),
                "no bug was given, and standard input is empty; try `daveloop \"what is wrong\"`"
            );
            vec![if blank { String::new() } else { tidy(&report, "standard input")? }]
        }
        ([description], [_, ..]) => filed.iter().map(|report| format!("{description}\n\n{report}")).collect(),
        _ => [described, filed].concat(),
    })
}

fn from_file(path: &Path) -> Result<String> {
    if path == Path::new("-") {
        tidy(&from_stdin()?, "standard input")
    } else {
        tidy(&files::read_text(path)?, &path.display().to_string())
    }
}

fn from_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        ensure!(!detach::is_detached(), "--detach needs the bug as an argument, in a file or through a pipe");
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        Stream::Stderr
            .write(format!("Describe the bug, then press {end}. (`daveloop --help` shows more ways.)\n").as_bytes());
    }
    files::decode(&files::read_bounded(io::stdin(), "standard input")?, "standard input")
}

fn tidy(report: &str, name: &str) -> Result<String> {
    let report = text::clean(report).trim().to_owned();
    ensure!(!report.is_empty(), "{name} is empty; it must say what is wrong");
    Ok(report)
}
