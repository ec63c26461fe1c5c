//! Chooses which runs `resume` continues, and with which settings.

use anyhow::{Result, ensure};

use crate::agent::Access;
use crate::model::header::{Header, Task};
use crate::model::outcome::Ending;
use crate::model::place::Place;
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::Count;
use crate::process::secrets;
use crate::run::config::RunConfig;
use crate::run::history::named_or_latest;
use crate::run::project::Project;
use crate::run::session::{QueuedRun, Session};
use crate::store::settings::{self, SettingsLayer};
use crate::store::{files, logs};

/// A longer file is given to the agent as its start, its end and the path of the full text.
const MAX_FILE_BYTES: usize = 64 << 10;

/// What the user says to the agent when they resume a run. At least one part is present.
pub struct ResumeMessage {
    pub typed: Option<String>,
    /// The contents of `--file`, such as a log.
    pub file: Option<String>,
}

impl ResumeMessage {
    fn for_prompt(self, run: &State) -> Result<String> {
        let mut parts = Vec::from_iter(self.typed);
        if let Some(contents) = self.file {
            // The text is masked before it is cut, because half of a secret would not be recognised.
            let contents = secrets().mask(&contents).into_owned();
            let excerpt = text::fenced(&text::excerpt(&contents, MAX_FILE_BYTES), "text");
            parts.push(format!("This is the file that I am sending you:\n\n{excerpt}"));
            if contents.len() > MAX_FILE_BYTES {
                let path = run.header.message_path(run.user_messages.len() + 1);
                logs::prepare(&run.header.dir, &run.header.log_dir)?;
                files::write_atomically(&path, contents)?;
                parts.push(format!("[The whole file is in {}]", path.display()));
            }
        }
        Ok(parts.join("\n\n"))
    }
}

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
    let is_queue = queue.len() > 1;
    let unresolved = queue.into_iter().find(|run| run.ending.as_ref().is_some_and(|ending| !ending.succeeded()));
    ensure!(
        unresolved.is_some() || !is_queue || !answering,
        "every bug of the latest queue is resolved; give the id of the run that the message is for, from `daveloop list`"
    );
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

/// Fails, with advice that works, if the run cannot be resumed with more work for its agent.
pub fn ensure_can_go_on(run: &State) -> Result<()> {
    let header = &run.header;
    let (id, whole) = (&header.id, header.id.whole_run());
    ensure!(header.attempt.is_none(), "{id} is one attempt of a run; use `daveloop resume {whole}` to resume that run");
    ensure!(header.task.edits_tree(), "run {id} ({}) cannot be resumed; start it again", header.title());
    ensure!(
        run.flow.sweep().is_none() || !run.has_succeeded(),
        "the sweep {id} is finished; start a new one, or give a further bug to `daveloop \"what is wrong\"`"
    );
    Ok(())
}

/// The maximum number of iterations with which a run goes on, including those that it has used. A follow-up gets new
/// iterations, and so does a message for which none would be left.
fn max_iterations(run: &State, given: Option<Count>, has_message: bool) -> Count {
    let (earlier_max, used) = (run.settings().max_iterations, run.iterations());
    if run.has_succeeded() || (has_message && used >= given.unwrap_or(earlier_max).0) {
        Count(used.saturating_add(given.unwrap_or(run.first_max_iterations).0))
    } else {
        given.unwrap_or(earlier_max)
    }
}

/// Claims the runs, with `flags` overriding their stored settings. `message` goes to the first run.
pub fn requeue(
    session: &Session,
    runs: &[State],
    flags: &SettingsLayer,
    mut message: Option<ResumeMessage>,
) -> Result<Vec<QueuedRun>> {
    if let Some(first) = runs.first() {
        count_earlier_spending(session, first);
    }
    let mut queued_runs = Vec::new();
    for run in runs {
        let header = &run.header;
        let id = &header.id;
        ensure_can_go_on(run)?;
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
        let given_iterations = flags.contains_key("max_iterations").then_some(settings.max_iterations);
        settings.max_iterations = max_iterations(run, given_iterations, message.is_some());
        if header.place == Place::PrivateCopy {
            settings.resolve_isolation();
        }
        ensure!(
            run.flow.sweep().is_none()
                || (settings.check == run.settings().check && settings.review == run.settings().review),
            "a sweep has neither a check nor a review; leave out those flags"
        );
        ensure!(
            run.trees.is_some() || !run.has_succeeded() || settings.check == run.settings().check,
            "run {id} has no snapshots, so a new check cannot be run without its fix; start a new run instead"
        );
        RunConfig::check_settings(&project, &settings, Access::Edit)?;
        RunConfig::check_commit(&project, &settings, "start a new run that does not commit")?;
        let queued = session.claim(&Header { settings: settings.clone(), ..header.clone() })?;
        let message = message.take().map(|message| message.for_prompt(run)).transpose()?;
        queued_runs.push(QueuedRun { settings: Some(settings), messages: Vec::from_iter(message), ..queued });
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
