//! The resources that one invocation holds on a project: its lock, its mailboxes, and the money and time that its runs
//! share.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use tokio::sync::watch;

use super::budget::Budget;
use super::config::RunConfig;
use super::inbox::{Inbox, Keyboard, MessageRouter};
use super::labs;
use super::mailbox_poller::{MailboxPoller, MailboxRoute};
use super::project::Project;
use super::recovery;
use super::secret_sources;
use super::shared_baselines::SharedBaselines;
use crate::lab::Lab;
use crate::model::header::{Header, Task};
use crate::model::ids::RunId;
use crate::model::place::Place;
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::text;
use crate::process::{KeepAwake, Stop, secrets, withhold_github_tokens};
use crate::store::control::Mailbox;
use crate::store::journal::Journal;
use crate::store::lock::{self, LockScope, TreeLock};
use crate::store::{Liveness, StoreLock, files, logs};

/// A longer bug report is given to the agent as its start, its end and the path of the full text.
const MAX_BUG_BYTES: usize = 256 << 10;

pub struct Session {
    pub project: Project,
    /// Stops all of the session's runs.
    pub stop: Stop,
    pub budget: Budget,
    pub(super) suite_baselines: SharedBaselines,
    /// Notices for the first run to show, such as that a crashed run was recovered.
    notices: Mutex<Vec<String>>,
    router: MessageRouter,
    /// Closes when the [`Keyboard`] is dropped. `None` if no run may wait for an answer.
    keyboard: Option<watch::Receiver<()>>,
    poller: MailboxPoller,
    mode: SessionMode,
    _awake: KeepAwake,
}

enum SessionMode {
    /// The runs work in the user's folder, one after another, and share the mailbox that this route serves.
    InPlace { route: Arc<MailboxRoute>, _lock: TreeLock },
    /// The runs work in private copies, `jobs` at a time. Other sessions may be running too.
    Copies { jobs: usize, _lock: StoreLock },
}

/// A run that has been recorded, and that this process is about to work on.
pub struct QueuedRun {
    pub id: RunId,
    /// The run's lab. `None` until [`Session::make_lab`] has been called.
    pub lab: Option<Lab>,
    /// Stops this run alone, and also fires with the session's stop.
    pub stop: Stop,
    pub budget: Budget,
    pub audience: Audience,
    /// Once this fires, the run starts no further turn, other than its first.
    pub turn_cutoff: Option<Stop>,
    /// The settings to continue with, if they differ from the journal's.
    pub settings: Option<Settings>,
    /// Messages that the user gave while the run was not running.
    pub messages: Vec<String>,
    pub route: Arc<MailboxRoute>,
    pub liveness: Liveness,
}

impl QueuedRun {
    /// The run's header, with the settings that it will continue with. `run` is the state from its journal.
    pub fn header_from(&self, run: &State) -> Header {
        let settings = self.settings.as_ref().unwrap_or(run.settings());
        Header { settings: settings.clone(), ..run.header.clone() }
    }
}

/// Who a run reports to.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// The run can ask the user a question, and adds its summary to that of a CI job.
    User,
    /// Another run started this one, and reports to the user on its behalf.
    ParentRun,
}

impl Session {
    pub fn in_place(project: Project, reach: LockScope, stop: Stop, budget: Budget) -> Result<Self> {
        let lock = TreeLock::take(&project.records_dir, reach)?;
        let notices = recovery::recover(&project, &lock)?;
        let router = MessageRouter::default();
        let poller = MailboxPoller::start(stop.clone());
        let mailbox = Mailbox::of_folder(&project.records_dir).open()?;
        let route = poller.serve(MailboxRoute { mailbox, router: router.clone(), own_stop: stop.clone() });
        let mode = SessionMode::InPlace { route, _lock: lock };
        Ok(Self { router, ..Self::new(project, stop, budget, notices, poller, mode) })
    }

    /// Opens a session whose runs work in private copies, `jobs` at a time.
    pub fn for_copies(project: Project, jobs: usize, stop: Stop, budget: Budget) -> Result<Self> {
        let mode = SessionMode::Copies { jobs, _lock: StoreLock::share(&project.records_dir)? };
        let notices = recovery::recover_if_crashed(&project);
        let is_in_use = lock::active_run(&project.records_dir).is_some_and(|id| project.records_dir.is_live(&id));
        ensure!(
            is_in_use || !project.checkout().has_unfinished_write(),
            "cannot copy the project, because some of its files have not been restored yet. {}",
            notices.join(" ")
        );
        let poller = MailboxPoller::start(stop.clone());
        Ok(Self::new(project, stop, budget, notices, poller, mode))
    }

    fn new(
        project: Project,
        stop: Stop,
        budget: Budget,
        mut notices: Vec<String>,
        poller: MailboxPoller,
        mode: SessionMode,
    ) -> Self {
        notices.extend(project.why_not_a_repository());
        secret_sources::learn_from_dotenv_files(&project);
        Self {
            project,
            stop,
            budget,
            suite_baselines: SharedBaselines::default(),
            notices: Mutex::new(notices),
            router: MessageRouter::default(),
            keyboard: None,
            poller,
            mode,
            _awake: KeepAwake::start(),
        }
    }

    /// Where all of the session's runs work.
    pub fn place(&self) -> Place {
        match self.mode {
            SessionMode::InPlace { .. } => Place::UsersFolder,
            SessionMode::Copies { .. } => Place::PrivateCopy,
        }
    }

    /// How many runs work at a time.
    pub fn jobs(&self) -> usize {
        match self.mode {
            SessionMode::InPlace { .. } => 1,
            SessionMode::Copies { jobs, .. } => jobs,
        }
    }

    pub fn attach_keyboard(&mut self) -> Keyboard {
        let keyboard = Keyboard::new(self.router.clone());
        self.keyboard = Some(keyboard.presence());
        keyboard
    }

    pub fn stop_asking(&mut self) {
        self.keyboard = None;
    }

    pub fn open_inbox(&self, route: &MailboxRoute, audience: Audience) -> Inbox {
        route.router.open_inbox(match audience {
            Audience::User => self.keyboard.clone(),
            Audience::ParentRun => None,
        })
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Creates a run for each task. Several runs form a queue, and all of them are recorded before the first starts.
    pub fn create_runs(&self, config: &RunConfig, tasks: Vec<Task>) -> Result<Vec<QueuedRun>> {
        let records_dir = &self.project.records_dir;
        logs::prepare(&self.project.dir, config.log_dir())?;
        records_dir.link_to_folder()?;
        let mut headers = Vec::new();
        for task in tasks {
            headers.push(config.header(&records_dir.reserve_id(config.log_dir())?, task));
        }
        let queued_runs = self.queue_new_runs(&mut headers).inspect_err(|_| {
            for header in &headers {
                records_dir.release_id(&header.id, config.log_dir());
            }
        })?;
        for header in headers {
            Journal::create(&records_dir.run_dir(&header.id), &shorten_bug(header)?)?;
        }
        if let (Some(first), SessionMode::InPlace { .. }) = (queued_runs.first(), &self.mode) {
            lock::set_active_run(records_dir, &first.id)?;
        }
        Ok(queued_runs)
    }

    /// Claims the new runs, and makes the first one's lab.
    ///
    /// The lab is made before any journal exists, so that a failure leaves nothing behind, and so that the user can
    /// safely edit their folder as soon as they are shown a run id.
    fn queue_new_runs(&self, headers: &mut [Header]) -> Result<Vec<QueuedRun>> {
        if let [first, _, ..] = &*headers {
            let queue: Vec<_> = headers.iter().map(|header| header.id.clone()).collect();
            let first = Header { queue: queue.clone(), ..first.clone() };
            // Every bug starts from the folder as it is now, unaffected by what the user edits later. If fixes are
            // delivered to the folder, each bug starts from the earlier fixes instead.
            let origin =
                if first.delivery().reaches_users_folder() { None } else { Some(self.project.origin_for(&first)?) };
            for header in headers.iter_mut() {
                header.queue.clone_from(&queue);
                header.origin.clone_from(&origin);
            }
        }
        let mut queued_runs = Vec::new();
        for header in headers.iter() {
            queued_runs.push(self.claim(header)?);
        }
        if let (Some(queued), Some(header)) = (queued_runs.first_mut(), headers.first()) {
            let run = State::new(header.clone(), chrono::Utc::now());
            queued.lab = Some(labs::for_run(&self.project, &run, queued.stop.clone())?);
        }
        Ok(queued_runs)
    }

    pub fn create_run(&self, config: &RunConfig, task: Task) -> Result<QueuedRun> {
        Ok(self.create_runs(config, vec![task])?.remove(0))
    }

    pub fn claim(&self, run: &Header) -> Result<QueuedRun> {
        self.claim_for(Audience::User, &self.stop, run)
    }

    /// Marks a run as live in this process, and opens its mailbox. The run stops when `parent` fires.
    pub fn claim_for(&self, audience: Audience, parent: &Stop, run: &Header) -> Result<QueuedRun> {
        if run.involves_github() {
            withhold_github_tokens();
        }
        let run_dir = self.project.records_dir.run_dir(&run.id);
        let liveness = Liveness::claim(&run_dir)?;
        secret_sources::learn_from_header(run, &run_dir)?;
        let stop = parent.child();
        let route = match &self.mode {
            SessionMode::InPlace { route, .. } => route.clone(),
            SessionMode::Copies { jobs, .. } => {
                let works_beside_others = *jobs > 1 || audience == Audience::ParentRun;
                let router = if works_beside_others { MessageRouter::default() } else { self.router.clone() };
                let mailbox = Mailbox::of(&self.project.records_dir, run).open()?;
                self.poller.serve(MailboxRoute { mailbox, router, own_stop: stop.clone() })
            }
        };
        Ok(QueuedRun {
            id: run.id.clone(),
            lab: None,
            stop,
            budget: self.budget.clone(),
            audience,
            turn_cutoff: None,
            settings: None,
            messages: Vec::new(),
            route,
            liveness,
        })
    }

    /// Gives a run its lab, unless it has one. For a run in a private copy, this makes the copy.
    pub fn make_lab(&self, queued: &mut QueuedRun) -> Result<()> {
        if queued.lab.is_none() {
            let mut run = self.project.records_dir.load(&queued.id)?;
            run.header = queued.header_from(&run);
            queued.lab = Some(labs::for_run(&self.project, &run, queued.stop.clone())?);
        }
        Ok(())
    }
}

fn shorten_bug(mut header: Header) -> Result<Header> {
    if header.bug().len() > MAX_BUG_BYTES {
        let path = header.report_path();
        let report = secrets().mask(header.bug()).into_owned();
        files::write_atomically(&path, &report)?;
        let start_and_end = text::excerpt(&report, MAX_BUG_BYTES / 4);
        let bug = format!("{start_and_end}\n\n[The whole report is in {}]", path.display());
        header.task = Task::Fix { bug, source: header.source().cloned() };
    }
    Ok(header)
}
