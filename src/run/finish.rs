//! The end of a run, whatever its outcome: warnings, the patch, the summary and notifications.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use super::Run;
use super::own_copy;
use super::records;
use super::turn::collect_messages;
use super::variables::RUN_VARIABLE;
use crate::delivery::pull_request;
use crate::model::event::{Event, Sink};
use crate::model::outcome::Ending;
use crate::model::report::Report;
use crate::model::state::State;
use crate::model::text;
use crate::process::{Capture, Command, Stop};
use crate::store::lock;
use crate::view::markdown;

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);
/// GitHub drops a larger job summary whole.
const LARGEST_JOB_SUMMARY: u64 = 1 << 20;
/// The rest is kept for a line about each later run.
const ROOM_FOR_WHOLE_SUMMARIES: u64 = 768 << 10;

impl Run<'_> {
    /// Returns the run as it may be shown.
    pub async fn finish(mut self, ending: Ending) -> State {
        self.close_conversation().await;
        if let Err(error) = self.take_last_snapshot() {
            self.warn(format!("The last snapshot failed: {error:#}"));
        }
        let builds_in_users_folder = self.header.settings.build.is_some() && !self.header.isolated;
        if builds_in_users_folder && self.test_memory.last_ran_on_another_tree() {
            self.warn("The last build was of another version of the project. Run the --build command again.".into());
        }
        collect_messages(&mut self.inbox.messages, &mut self.recorder);
        if ending.succeeded() && self.turns.is_some() && !self.state().unheard.is_empty() {
            self.warn("A message of yours came too late to reach the agent.".into());
        }

        if self.copy.is_some() {
            own_copy::keep_scratch_files(&self.session.project, self.state());
            self.warn_of_changed_installs();
        }

        // A turn whose changes are not recorded must stay open in the journal, for the next command to finish.
        let stays_open = self.changes.has_unrecorded_turn();
        if stays_open {
            self.warn(
                "The last turn's changes are not recorded yet. The next daveloop command that can will do so.".into(),
            );
            self.recorder.end_without_record(ending);
        } else {
            self.emit(Event::Ended(ending));
            if self.state().owes_pull_request() {
                // A fix that was proved just as the time ran out is still published.
                let stop = self.stop.without_deadline();
                pull_request::for_ended_run(&self.session.project, stop, &mut self.recorder).await;
            }
        }
        self.recorder.logs.settle();
        match records::write(&self.session.project, &self.recorder) {
            Ok(summary) => self.add_to_job_summary(&summary),
            Err(error) => self.warn(format!("{error:#}")),
        }
        self.notify(&self.recorder.shown.clone()).await;
        let mut is_on_record = !stays_open;
        if let Err(error) = self.recorder.check() {
            self.warn(format!("{error:#}"));
            is_on_record = false;
        }
        if is_on_record {
            lock::clear_active_run(&self.session.project.home, &self.header.id);
        }
        self.recorder.view.finish(&self.recorder.shown);
        if is_on_record && let Some(copy) = self.copy {
            // The next command removes whatever is left, or says why it cannot.
            let _ = copy.remove(self.changes.checkout.snapshots());
        }
        self.recorder.shown
    }

    fn take_last_snapshot(&mut self) -> Result<()> {
        self.changes.catch_up(&mut self.recorder)?;
        self.changes.review_losses(&mut self.recorder)
    }

    fn warn_of_changed_installs(&mut self) {
        let Some(copy) = &self.copy else { return };
        if self.state().turns.len() == self.state().turns_before_start {
            return;
        }
        let root = &self.session.project.root;
        let changed = copy.files.changed_installs();
        let names: Vec<_> =
            changed.iter().map(|folder| folder.strip_prefix(root).unwrap_or(folder).display()).collect();
        if !names.is_empty() {
            self.recorder.warn(format!(
                "Packages were installed or edited in the copy's {}, and that is not handed back. The run's changes \
                 may need the same in yours.",
                text::list(&names, 10)
            ));
        }
    }

    /// GitHub Actions shows this file on the job's page.
    fn add_to_job_summary(&mut self, summary: &str) {
        let path = std::env::var_os("GITHUB_STEP_SUMMARY").unwrap_or_default();
        if path.is_empty() || self.header.attempt.is_some() {
            return;
        }
        let size = fs::metadata(&path).map_or(0, |file| file.len());
        let brief = markdown::brief(&self.recorder.shown);
        let summary = if size + summary.len() as u64 <= ROOM_FOR_WHOLE_SUMMARIES { summary } else { &brief };
        if size + summary.len() as u64 >= LARGEST_JOB_SUMMARY {
            return self.warn("This run is not in the job summary, which has reached GitHub's limit of 1 MiB.".into());
        }
        let file = File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| writeln!(file, "{summary}")) {
            self.warn(format!("Cannot write the job summary {}: {error}", path.display()));
        }
    }

    pub async fn notify(&mut self, state: &State) {
        let Some(line) = &self.header.settings.notify else { return };
        let command = Command::shell(line).dir(&self.session.project.dir).env(RUN_VARIABLE, &self.header.id);
        let result = Report::of(state).into_json() + "\n";
        let stop = Stop::only_if_urgent();
        let capture = Capture { input: Some(result), ..Capture::within(NOTIFY_TIMEOUT, &stop) };
        match capture.run(command).await {
            Ok(done) if done.succeeded() => {}
            Ok(done) => self.warn(format!("The --notify command failed: {}", text::headline(&done.output, 200))),
            Err(error) => self.warn(format!("The --notify command did not finish: {error:#}")),
        }
    }
}
