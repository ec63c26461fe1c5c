//! The end of a run, whatever its outcome: the last snapshot, the patch, the summary and notifications.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::mailbox_poller::MailboxRoute;
use super::project::Project;
use super::recorder::Recorder;
use super::session::{Audience, QueuedRun, Session};
use super::turn::collect_messages;
use super::variables::RUN_VARIABLE;
use super::{Run, parking, records};
use crate::lab::Lab;
use crate::model::event::{Event, Sink};
use crate::model::header::Header;
use crate::model::outcome::Ending;
use crate::model::place::Place;
use crate::model::report::Report;
use crate::model::state::State;
use crate::model::text;
use crate::process::{Capture, Command, Stop};
use crate::store::{Liveness, lock};
use crate::view::{View, markdown};

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);
/// GitHub discards the whole job summary if it is larger than this.
const MAX_JOB_SUMMARY_BYTES: u64 = 1 << 20;
/// Full summaries may fill this much of the job summary. The rest is reserved for one line about each later run.
const MAX_FULL_SUMMARIES_BYTES: u64 = 768 << 10;

/// A run that has ended, but whose summary has not been written yet.
pub struct EndedRun<'a> {
    pub project: &'a Project,
    pub recorder: Recorder<'a>,
    pub stop: Stop,
    /// Whether the ending is in the journal. It is not if the last turn's changes could not be recorded; the next
    /// command then records both.
    pub is_journalled: bool,
    header: Header,
    audience: Audience,
    /// The lab to close. `None` if the run ended before it had one.
    lab: Option<Lab>,
    _route: Arc<MailboxRoute>,
    _liveness: Liveness,
}

impl<'a> Run<'a> {
    /// Ends the run and writes its records. Returns the run with its secrets masked.
    pub async fn finish(self, ending: Ending) -> State {
        self.end(ending).await.close().await
    }

    /// Takes the last snapshot, and journals the ending.
    pub async fn end(mut self, ending: Ending) -> EndedRun<'a> {
        self.close_conversation().await;
        if let Err(error) = self.take_last_snapshot() {
            self.warn(format!("The last snapshot failed: {error:#}"));
        }
        if let Err(error) = self.end_follow_up(&ending) {
            self.warn(format!("The follow-up's edits could not be parked: {error:#}"));
        }
        let builds_in_users_folder = self.header.settings.build.is_some() && self.header.place == Place::UsersFolder;
        let has_built_parked_edits =
            self.state().has_parked_follow_up() && self.state().turns.len() > self.state().turns_before_start;
        if builds_in_users_folder && (self.lab.has_stale_build() || has_built_parked_edits) {
            self.warn("The last build used a different version of the project. Run the --build command again.".into());
        }
        collect_messages(&mut self.inbox.messages, &mut self.recorder);
        if ending.succeeded() && self.turns.is_some() && !self.state().pending_messages.is_empty() {
            self.warn("One of your messages arrived too late to reach the agent.".into());
        }
        self.end_in_copy(&ending);
        if ending.evidence().is_some() && self.state().flow.fix().is_some() {
            self.save_accepted_scratch_files();
        }

        let is_journalled = !self.tracker.has_unrecorded_turn();
        if is_journalled {
            self.emit(Event::Ended(ending));
        } else {
            self.warn(
                "The last turn's changes could not be recorded yet. The next daveloop command will try again.".into(),
            );
            self.recorder.end_without_record(ending);
        }
        EndedRun {
            project: &self.session.project,
            recorder: self.recorder,
            stop: self.stop,
            is_journalled,
            header: self.header,
            audience: self.audience,
            lab: Some(self.lab),
            _route: self.route,
            _liveness: self.liveness,
        }
    }

    fn take_last_snapshot(&mut self) -> Result<()> {
        self.changes().snapshot_if_needed()?;
        self.carry_remaining_files()?;
        self.report_stray_writes()?;
        self.record_logging()?;
        self.changes().warn_about_losses()
    }

    fn end_follow_up(&mut self, ending: &Ending) -> Result<()> {
        // The next command parks the edits of a turn that could not be recorded yet.
        if self.tracker.has_unrecorded_turn() {
            return Ok(());
        }
        parking::end_follow_up(ending, self.lab.checkout(), &mut self.recorder)
    }
}

impl<'a> EndedRun<'a> {
    /// Ends a run that cannot or should not start.
    pub fn without_start(
        session: &'a Session,
        queued: QueuedRun,
        ending: Ending,
        view: &'a mut dyn View,
    ) -> Result<Self> {
        let mut recorder = Recorder::open(&session.project.records_dir, &queued.id, view)?;
        collect_messages(&mut session.open_inbox(&queued.route, queued.audience).messages, &mut recorder);
        recorder.emit(Event::Ended(ending));
        Ok(Self {
            project: &session.project,
            header: queued.header_from(&recorder.state),
            recorder,
            stop: queued.stop,
            is_journalled: true,
            audience: queued.audience,
            lab: queued.lab,
            _route: queued.route,
            _liveness: queued.liveness,
        })
    }

    /// Writes the patch and the summary, shows the ending, and closes the lab. Returns the run with its secrets masked.
    pub async fn close(mut self) -> State {
        let recorder = &mut self.recorder;
        recorder.logs.flush_and_wait();
        match records::write(self.project, recorder) {
            Ok(summary) if self.audience == Audience::User => add_to_job_summary(&summary, recorder),
            Ok(_) => {}
            Err(error) => recorder.warn(format!("{error:#}")),
        }
        notify(&self.header, self.project, &recorder.shown.clone(), recorder).await;
        if let Err(error) = recorder.check() {
            recorder.warn(format!("{error:#}"));
            self.is_journalled = false;
        }
        if self.is_journalled {
            lock::clear_active_run(&self.project.records_dir, &self.header.id);
        }
        recorder.view.finish(&recorder.shown);
        // Without a complete journal, the next command needs the lab's copy in order to record the last turn.
        if self.is_journalled
            && let Some(lab) = self.lab
        {
            lab.close();
        }
        self.recorder.shown
    }
}

/// Appends the summary to the file that GitHub Actions shows on the job's page.
fn add_to_job_summary(summary: &str, recorder: &mut Recorder) {
    let path = std::env::var_os("GITHUB_STEP_SUMMARY").unwrap_or_default();
    if path.is_empty() {
        return;
    }
    let size = fs::metadata(&path).map_or(0, |file| file.len());
    let brief = markdown::brief(&recorder.shown);
    let summary = if size + summary.len() as u64 <= MAX_FULL_SUMMARIES_BYTES { summary } else { &brief };
    if size + summary.len() as u64 >= MAX_JOB_SUMMARY_BYTES {
        return recorder
            .warn("This run was left out of the job summary, which has reached GitHub's limit of 1 MiB.".into());
    }
    let file = File::options().append(true).create(true).open(&path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "{summary}")) {
        recorder.warn(format!("Cannot write the job summary {}: {error}", path.display()));
    }
}

/// Runs the `--notify` command, if there is one, with the JSON result of `state` as its input.
pub(super) async fn notify(run: &Header, project: &Project, state: &State, sink: &mut impl Sink) {
    let Some(line) = &run.settings.notify else { return };
    let command = Command::shell(line).dir(&project.dir).env(RUN_VARIABLE, run.id.as_str());
    let result = Report::of(state).into_json() + "\n";
    let stop = Stop::only_if_urgent();
    let capture = Capture { input: Some(result), ..Capture::within(NOTIFY_TIMEOUT, &stop) };
    match capture.run(command).await {
        Ok(done) if done.succeeded() => {}
        Ok(done) => sink.warn(format!("The --notify command failed: {}", text::headline(&done.output, 200))),
        Err(error) => sink.warn(format!("The --notify command did not finish: {error:#}")),
    }
}
