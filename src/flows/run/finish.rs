//! The end of a run, whatever its outcome: warnings, the patch, the summary and notifications.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Recorder, Run};
use crate::agent::RUN_VARIABLE;
use crate::checkout::Author;
use crate::flows::{Project, history, sweep};
use crate::model::event::{Event, Sink};
use crate::model::outcome::Ending;
use crate::model::report::Report;
use crate::model::settings::Task;
use crate::model::state::{Placement, State};
use crate::model::text;
use crate::process::{Capture, Command, Stop};
use crate::store::{files, lock};
use crate::view::markdown;

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);

impl Run<'_> {
    pub async fn finish(mut self, ending: Ending) -> State {
        self.conversation.close(&self.session.stop).await;
        if let Err(error) = self.catch_up().and_then(|()| self.review_losses()) {
            self.warn(format!("The last snapshot failed: {error:#}"));
        }
        self.collect_messages();
        if ending.succeeded() && !self.state().unheard.is_empty() {
            self.warn("A message of yours came too late to reach the agent.".into());
        }
        // A turn whose changes are not recorded must stay open in the journal, for the next command to finish.
        let recorded = self.checkout.is_none() || self.unrecorded != Some(Author::Run);
        if recorded {
            self.emit(Event::Ended(ending));
        } else {
            self.recorder.state.ending = Some(ending);
        }
        self.recorder.logs.settle();
        match write_records(&self.session.project, &self.recorder) {
            Ok(summary) => self.add_to_job_summary(&summary),
            Err(error) => self.warn(format!("{error:#}")),
        }
        self.notify(&self.state().clone()).await;
        match self.recorder.check() {
            Ok(()) if recorded => lock::clear_active_run(&self.session.project.home),
            Ok(()) => {}
            Err(error) => self.warn(format!("{error:#}")),
        }
        self.recorder.view.finish(&self.recorder.state);
        self.recorder.state
    }

    fn review_losses(&mut self) -> Result<()> {
        let state = self.state();
        let in_tree = state.trees.as_ref().filter(|_| state.placement == Placement::InTree);
        let (Some(checkout), Some(trees)) = (&self.checkout, in_tree) else { return Ok(()) };
        let changes = checkout.changes(&trees.base, &trees.head)?;
        let lost = checkout.discarded(&changes, state.start_commit.as_deref())?;
        let edited = changes.iter().filter(|change| change.ignored && change.from.is_some() && change.to.is_some());
        let edited: Vec<_> = edited.map(|change| change.path.to_string()).collect();
        let moved = state.starts == 1 && state.commits.is_empty() && checkout.head_commit() != state.start_commit;
        if !lost.is_empty() {
            self.warn(format!(
                "The agent discarded uncommitted work in {}. `daveloop undo` brings it back.",
                text::list(&lost, 50)
            ));
        }
        if !edited.is_empty() {
            self.warn(format!("The agent changed ignored files, which no diff shows: {}", text::list(&edited, 10)));
        }
        if moved {
            self.warn("HEAD moved during the run. `daveloop undo` restores files, not commits.".into());
        }
        Ok(())
    }

    fn add_to_job_summary(&mut self, summary: &str) {
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
        let file = std::fs::File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| writeln!(file, "{summary}")) {
            self.warn(format!("Cannot write the job summary {}: {error}", path.display()));
        }
    }

    pub(super) async fn notify(&mut self, state: &State) {
        let Some(line) = &self.header.settings.notify else { return };
        let command = Command::shell(line).dir(&self.session.project.dir).env(RUN_VARIABLE, &self.header.id);
        let (stop, input) = (Stop::only_if_urgent(), Some(Report::of(state).into_json(&self.recorder.secrets) + "\n"));
        match (Capture { input, ..Capture::within(NOTIFY_TIMEOUT, &stop) }).run(command).await {
            Ok(done) if done.succeeded() => {}
            Ok(done) => self.warn(format!("The --notify command failed: {}", text::headline(&done.output, 200))),
            Err(error) => self.warn(format!("The --notify command did not finish: {error:#}")),
        }
    }
}

/// Writes the patch and the summary, and returns the summary.
pub fn write_records(project: &Project, recorder: &Recorder) -> Result<String> {
    let state = &recorder.state;
    recorder.logs.restore();
    // Without its diff, a summary is still worth having.
    let (patch, diff) = (history::patch(project, state), history::readable_patch(project, state).unwrap_or_default());
    let summary = markdown::summary(state, &recorder.secrets.mask(&diff));
    let summary = recorder.secrets.mask(&summary).into_owned();
    files::write_whole(&state.header.summary_path(), &summary)?;
    if matches!(state.header.task, Task::Sweep(_)) {
        sweep::write_report(state, &summary)?;
    }
    files::write_whole(&state.header.patch_path(), patch.context("cannot make the patch")?)?;
    Ok(summary)
}
