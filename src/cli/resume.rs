//! `daveloop resume`

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::console::Console;
use super::detach;
use super::flags;
use crate::flows::resume;
use crate::model::place::Place;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::{Count, Span};
use crate::store::settings;
use crate::view::View;

#[derive(clap::Args, Serialize)]
pub struct ResumeArgs {
    /// The run to resume [default: the latest run, or the rest of its queue]
    id: Option<String>,
    /// An answer or a hint for the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    /// Continue with a different model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Commit the fix, leaving your own changes uncommitted
    #[arg(long)]
    commit: bool,
    /// Number of bugs in an isolated queue to work on in parallel
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    jobs: Option<Count>,
    /// A new maximum number of iterations, including those already used
    #[arg(short, long, short_alias = 'n', value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::LimitFlags,
    /// Continue with a different test suite command
    #[arg(long, value_name = "CMD", help_heading = "Proof")]
    suite: Option<String>,
    /// File, folder or glob where the tests write JUnit XML
    #[arg(long, value_name = "PATH", help_heading = "Proof")]
    junit: Option<String>,
    /// A new time limit for each run of a check, reproduction or suite
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Proof")]
    check_timeout: Option<Span>,
    #[command(flatten)]
    #[serde(flatten)]
    conditions: flags::BuildAndServeFlags,
    #[command(flatten)]
    #[serde(flatten)]
    unattended: flags::UnattendedFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &ResumeArgs) -> Result<u8> {
    if args.unattended.detach && !detach::is_detached() {
        return detach::relaunch(&args.output);
    }
    let project = args.location.recovered_project()?;
    let overrides = settings::from_flags(args)?;
    ensure!(!overrides.contains_key("log_dir"), "a resumed run cannot change its log folder; leave out --log-dir");
    let message = message(args)?;
    let runs = resume::choose(&project, args.id.as_deref(), message.is_some())?;
    let first = &runs[0];
    let settings = settings::overlay(first.settings(), [overrides.clone()])?;
    let console = Console::new(&settings, &args.output);
    if first.has_succeeded() {
        return repeat_verdict(&project.records_dir.observe_masked(&first.header.id)?, args, console);
    }
    let (id, place) = (&first.header.id, first.header.place);
    ensure!(
        place == Place::PrivateCopy || args.jobs.is_none(),
        "run {id} works in your folder, where only one run can work at a time; leave out --jobs"
    );
    let session = console.open_session(project, &settings, place, runs.len())?;
    let queued_runs = console.while_copying(&session, || resume::requeue(&session, &runs, &overrides, message))?;
    console.run_queue(session, queued_runs)
}

fn message(args: &ResumeArgs) -> Result<Option<String>> {
    let Some(typed) = &args.message else { return Ok(None) };
    let message = text::clean(typed).trim().to_owned();
    ensure!(!message.is_empty(), "--message is empty; say what the agent should know");
    Ok(Some(message))
}

/// Shows the verdict of a run that has already succeeded. There is nothing to resume, so flags that ask for more work
/// are refused.
fn repeat_verdict(run: &State, args: &ResumeArgs, mut console: Console) -> Result<u8> {
    let id = run.header.id.as_str();
    ensure!(args.message.is_none(), "run {id} is already resolved; start a new run to make more changes");
    if args.commit && run.commits.is_empty() && run.branch.is_none() {
        let tool = if run.header.place == Place::PrivateCopy { &format!("`daveloop branch {id}`") } else { "git" };
        bail!("run {id} is already resolved; commit its changes with {tool}");
    }
    detach::announce([id], None);
    console.view.finish(run);
    Ok(run.exit_status())
}
