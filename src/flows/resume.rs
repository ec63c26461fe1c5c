//! Chooses which runs `resume` continues.

use anyhow::{Result, ensure};

use crate::agent::Access;
use crate::model::header::{Header, Task};
use crate::model::outcome::Ending;
use crate::model::place::Place;
use crate::model::settings::Settings;
use crate::model::state::{Placement, State};
use crate::run::config::RunConfig;
use crate::run::history::named_or_latest;
use crate::run::project::Project;
use crate::run::session::{QueuedRun, Session};
use crate::store::settings::{self, SettingsLayer};

/// Returns the run with the id `wanted`. Without an id, returns the latest run, or the unfinished runs of its queue.
pub fn choose(project: &Project, wanted: Option<&str>, answering: bool) -> Result<Vec<State>> {
    let records_dir = &project.records_dir;
    let mut latest = records_dir.observe(&records_dir.find(wanted)?)?;
    if wanted.is_some() {
        return Ok(vec![latest]);
    }
    if is_skipped_by_resume(&latest) {
        latest = named_or_latest(records_dir, None, |run| run.header.task.edits_tree())?;
    }
    let queue: Vec<_> = latest.header.queue.iter().filter_map(|id| records_dir.observe(id).ok()).collect();

    let asking = queue.iter().find(|run| matches!(run.ending, Some(Ending::NeedsInput { .. })));
    if answering && let Some(run) = asking {
        return Ok(vec![run.clone()]);
    }
    let interrupted: Vec<_> =
        queue.iter().filter(|run| run.ending.as_ref().is_some_and(Ending::is_external)).cloned().collect();
    if !interrupted.is_empty() {
        return Ok(interrupted);
    }
    let unresolved = queue.into_iter().find(|run| run.ending.as_ref().is_some_and(|ending| !ending.succeeded()));
    Ok(vec![unresolved.unwrap_or(latest)])
}

/// Whether `resume` should skip this run and use an earlier one. An interrupted `verify` is not skipped, because the
/// user may mean that run, and resuming a different one would spend money.
fn is_skipped_by_resume(run: &State) -> bool {
    match run.header.task {
        Task::Init => true,
        Task::Verify(_) => run.ending.as_ref().is_some_and(|ending| !ending.is_external()),
        Task::Fix { .. } | Task::Sweep(_) | Task::Script(_) => false,
    }
}

/// Claims the runs, with `flags` overriding their stored settings. `message` goes to the first run.
pub fn requeue(
    session: &Session,
    runs: &[State],
    flags: &SettingsLayer,
    mut message: Option<String>,
) -> Result<Vec<QueuedRun>> {
    if let Some(first) = runs.first() {
        count_earlier_spending(session, first);
    }
    let mut queued_runs = Vec::new();
    for run in runs {
        let header = &run.header;
        let id = &header.id;
        let whole = header.id.whole_run();
        ensure!(
            header.attempt.is_none(),
            "{id} is one attempt of a run; use `daveloop resume {whole}` to resume all of its attempts"
        );
        ensure!(header.task.edits_tree(), "run {id} ({}) cannot be resumed; start it again", header.title());
        ensure!(
            header.dir.is_dir(),
            "run {id} worked in {}, which is missing; restore that folder to resume the run",
            header.dir.display()
        );
        let project = Project::locate(&header.dir)?;
        let mut settings = settings::overlay(run.settings(), [flags.clone()])?;
        // `--no-wait` is not inherited, because a run that it ended is resumed in order to get past the usage limit.
        let current = settings::load(&Settings::default(), &project.root, &project.dir, flags.clone());
        settings.no_wait = current.map_or(flags.contains_key("no_wait"), |current| current.no_wait);
        if header.place == Place::PrivateCopy {
            settings.resolve_isolation();
            ensure!(
                run.placement != Placement::Applied,
                "run {id} has been applied to your folder; revert it with `daveloop undo {id}`, or start a new run"
            );
        }
        RunConfig::check_settings(&project, &settings, Access::Edit)?;
        RunConfig::check_commit(&project, &settings, "start a new run that does not commit")?;
        queued_runs.push(QueuedRun {
            settings: Some(settings.clone()),
            messages: Vec::from_iter(message.take()),
            ..session.claim(&Header { settings, ..header.clone() })?
        });
    }
    if let Some(first) = queued_runs.first_mut() {
        session.make_lab(first)?;
    }
    Ok(queued_runs)
}

/// Adds earlier spending to the budget, because a cost cap covers everything that the whole queue has ever spent.
fn count_earlier_spending(session: &Session, run: &State) {
    let header = &run.header;
    let ids = if header.queue.is_empty() { std::slice::from_ref(&header.id) } else { &header.queue };
    for id in ids {
        if let Ok(earlier) = session.project.records_dir.load(id) {
            session.budget.spend(earlier.counted_cost());
        }
    }
}
