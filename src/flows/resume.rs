//! Chooses which runs `resume` goes on with.

use anyhow::{Result, ensure};

use super::{Order, Project, Session, Ticket};
use crate::agent::Access;
use crate::model::outcome::Ending;
use crate::model::settings::Task;
use crate::model::state::State;
use crate::store::settings::{self, Layer};

/// The run with this id. Without one, the latest; or if that was in a queue, whichever of its runs are unfinished.
pub fn choose(project: &Project, wanted: Option<&str>, answering: bool) -> Result<Vec<State>> {
    let home = &project.home;
    let named = home.observe(&home.find(wanted)?)?;
    if wanted.is_some() {
        return Ok(vec![named]);
    }
    let mut runs = home.ids().into_iter().rev().filter_map(|id| home.observe(&id).ok());
    let latest =
        if matches!(named.header.task, Task::Init) { runs.find(|run| run.header.task.edits_tree()) } else { None };
    let latest = latest.unwrap_or(named);
    let queue: Vec<_> = latest.header.queue.iter().filter_map(|id| home.observe(id).ok()).collect();
    let those = |fits: fn(&Ending) -> bool| -> Vec<_> {
        queue.iter().filter(|it| it.ending.as_ref().is_some_and(fits)).cloned().collect()
    };
    let first = |runs: Vec<State>| runs.into_iter().take(1).collect();
    let asking =
        if answering { first(those(|ending| matches!(ending, Ending::NeedsInput { .. }))) } else { Vec::new() };
    let choices = [asking, those(Ending::is_external), first(those(|ending| !ending.succeeded()))];
    Ok(choices.into_iter().find(|runs: &Vec<_>| !runs.is_empty()).unwrap_or_else(|| vec![latest]))
}

/// Claims the runs, with `flags` laid over their frozen settings. The message goes to the first.
pub fn tickets(session: &Session, runs: &[State], flags: &Layer, mut message: Option<String>) -> Result<Vec<Ticket>> {
    let project = &session.project;
    // A cap covers the whole queue, and all that it has spent before.
    let ids = runs
        .first()
        .map(|run| &run.header)
        .map(|it| if it.queue.is_empty() { vec![it.id.clone()] } else { it.queue.clone() });
    ids.into_iter()
        .flatten()
        .filter_map(|id| project.home.load(&id).ok())
        .for_each(|run| session.budget.spend(run.usage.cost_usd));
    let ticket = |run: &State| {
        let (id, dir) = (&run.header.id, &run.header.dir);
        ensure!(run.header.task.edits_tree(), "run {id} ({}) cannot be resumed; start it again", run.header.title());
        ensure!(
            dir.starts_with(&project.root) && dir.is_dir(),
            "run {id} worked in {}; move the project back to resume it",
            dir.display()
        );
        let settings = settings::overlay(run.settings(), [flags.clone()])?;
        Order::check_settings(&Project::locate(dir)?, &settings, Access::Edit)?;
        Ok(Ticket { settings: Some(settings), message: message.take(), ..session.claim(id)? })
    };
    runs.iter().map(ticket).collect()
}
