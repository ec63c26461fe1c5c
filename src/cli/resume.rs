//! `daveloop resume`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::console::Console;
use super::detach;
use super::{flags, reports};
use crate::flows::resume::{self, ResumeMessage};
use crate::model::place::Place;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::Count;
use crate::store::settings;
use crate::view::View;

#[derive(clap::Args, Serialize)]
pub struct ResumeArgs {
    /// The run to resume [default: the latest run, or the rest of its queue]
    id: Option<String>,
    /// An answer or a hint for the agent, or a follow-up on a fix that has been accepted
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Send the agent a file, such as a log; - reads stdin
    #[arg(short, long)]
    #[serde(skip)]
    file: Option<PathBuf>,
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
    /// A new maximum number of iterations, including those already used; for a new follow-up, its own number
    #[arg(short, long, short_alias = 'n', value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::LimitFlags,
    /// A new command that decides when the bug is fixed
    #[arg(short, long, value_name = "CMD", help_heading = "Proof")]
    check: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    proof: flags::ProofFlags,
    #[command(flatten)]
    #[serde(flatten)]
    review: flags::ReviewFlags,
    #[command(flatten)]
    #[serde(flatten)]
    provoking: flags::ProvokeFlags,
    #[command(flatten)]
    #[serde(flatten)]
    setup: flags::SetupFlags,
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
    ensure!(
        !args.id.as_ref().is_some_and(|id| id.contains(' ')),
        "`resume` takes a run's id; to send text to the agent, put --message before it"
    );
    let project = args.location.recovered_project()?;
    let mut overrides = settings::from_flags(args)?;
    overrides.extend(args.review.wants_review().map(|review| ("review".into(), review.into())));
    ensure!(!overrides.contains_key("log_dir"), "a resumed run cannot change its log folder; leave out --log-dir");
    let message = message(args)?;
    let runs = resume::choose(&project, args.id.as_deref(), message.is_some())?;
    let first = &runs[0];
    let settings = settings::overlay(first.settings(), [overrides.clone()])?;
    args.provoking.require_command(settings.check.is_some())?;
    let console = Console::new(&settings, &args.output);
    if first.has_succeeded() && message.is_none() && settings.judges_like(first.settings()) {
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

fn message(args: &ResumeArgs) -> Result<Option<ResumeMessage>> {
    let nonempty = |given: &str, origin: &str| {
        let cleaned = text::clean(given).trim().to_owned();
        ensure!(!cleaned.is_empty(), "{origin} is empty; say what the agent should know");
        Ok(cleaned)
    };
    let typed = args.message.as_deref().map(|typed| nonempty(typed, "--message")).transpose()?;
    let mut file = None;
    if let Some(path) = &args.file {
        let (contents, origin) = reports::read_file_or_stdin(path)?;
        file = Some(nonempty(&contents, &origin)?);
    }
    Ok((typed.is_some() || file.is_some()).then_some(ResumeMessage { typed, file }))
}

/// Shows the verdict of a run that has already succeeded, and that has neither a message nor new rules to go on with.
fn repeat_verdict(run: &State, args: &ResumeArgs, mut console: Console) -> Result<u8> {
    let id = run.header.id.as_str();
    if args.commit && run.commits.is_empty() && run.branch.is_none() {
        let tool = if run.header.place == Place::PrivateCopy { &format!("`daveloop branch {id}`") } else { "git" };
        bail!("run {id} is already resolved; commit its changes with {tool}");
    }
    detach::announce([id], None);
    console.view.finish(run);
    Ok(run.exit_status())
}
