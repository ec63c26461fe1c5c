//! One invocation's hold on a project: its lock, its mailboxes, and the money and time that its runs share.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use tokio::sync::watch;

use super::budget::Budget;
use super::config::RunConfig;
use super::inbox::{Inbox, Keyboard, Switchboard};
use super::mailbox_poller::{MailboxPoller, Route};
use super::own_copy;
use super::project::Project;
use super::recovery;
use super::workplace::Workplace;
use crate::model::header::{Header, Task};
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::text;
use crate::process::{Stop, secrets, withhold_github_tokens};
use crate::store::control::Mailbox;
use crate::store::journal::Journal;
use crate::store::lock::{self, Reach, TreeLock};
use crate::store::{Liveness, StoreLock, files, logs};

/// A longer bug report reaches the agent as head, tail and a path.
const LONGEST_BUG: usize = 256 << 10;

pub struct Session {
    pub project: Project,
    /// Stops all of the session's runs.
    pub stop: Stop,
    pub budget: Budget,
    /// What the first run should tell the user, such as that a crash was repaired.
    notices: Mutex<Vec<String>>,
    switchboard: Switchboard,
    /// `None` if no run may wait for an answer.
    keyboard: Option<watch::Receiver<()>>,
    poller: MailboxPoller,
    hold: Hold,
}

enum Hold {
    /// The runs work in the user's folder, one after another, and share the mailbox that this route serves.
    InPlace { route: Arc<Route>, _lock: TreeLock },
    /// The runs work in private copies, so many at a time. Other sessions may be at work too.
    Isolated { jobs: usize, _lock: StoreLock },
}

/// A run that exists and that this process answers for.
pub struct QueuedRun {
    pub id: String,
    pub workplace: Workplace,
    /// Stops this run alone, and also fires with the session's.
    pub stop: Stop,
    pub budget: Budget,
    /// For an attempt: fires once another is proved.
    pub last_call: Option<Stop>,
    /// The settings to go on with, where they differ from the journal's.
    pub settings: Option<Settings>,
    /// What the user has said while the run was not at work.
    pub messages: Vec<String>,
    pub route: Arc<Route>,
    pub liveness: Liveness,
}

impl QueuedRun {
    pub fn needs_copy(&self) -> bool {
        self.workplace.checkout.is_private() && self.workplace.copy.is_none()
    }
}

impl Session {
    pub fn open(project: Project, reach: Reach, stop: Stop, budget: Budget) -> Result<Self> {
        let lock = TreeLock::take(&project.home, reach)?;
        let notices = recovery::recover(&project, &lock)?;
        let switchboard = Switchboard::default();
        let poller = MailboxPoller::start(stop.clone());
        let mailbox = Mailbox::of_folder(&project.home).open()?;
        let route = poller.serve(Route { mailbox, switchboard: switchboard.clone(), own_stop: stop.clone() });
        let hold = Hold::InPlace { route, _lock: lock };
        let notices = Mutex::new([notices, Vec::from_iter(project.doubt())].concat());
        Ok(Self { project, stop, budget, notices, switchboard, keyboard: None, poller, hold })
    }

    /// For runs in private copies, of which `jobs` work at a time.
    pub fn open_isolated(project: Project, jobs: usize, stop: Stop, budget: Budget) -> Result<Self> {
        let hold = Hold::Isolated { jobs, _lock: StoreLock::share(&project.home)? };
        let notices = recovery::recover_if_crashed(&project);
        let is_in_use = lock::active_run(&project.home).is_some_and(|id| project.home.is_live(&id));
        ensure!(
            is_in_use || !project.checkout().has_unfinished_write(),
            "some of the project's files have yet to be put back, so it cannot be copied. {}",
            notices.join(" ")
        );
        let notices = Mutex::new([notices, Vec::from_iter(project.doubt())].concat());
        let poller = MailboxPoller::start(stop.clone());
        Ok(Self { project, stop, budget, notices, switchboard: Switchboard::default(), keyboard: None, poller, hold })
    }

    pub fn is_isolated(&self) -> bool {
        matches!(self.hold, Hold::Isolated { .. })
    }

    /// How many runs work at a time.
    pub fn jobs(&self) -> usize {
        match self.hold {
            Hold::InPlace { .. } => 1,
            Hold::Isolated { jobs, .. } => jobs,
        }
    }

    pub fn attach_keyboard(&mut self) -> Keyboard {
        let keyboard = Keyboard::new(self.switchboard.clone());
        self.keyboard = Some(keyboard.presence());
        keyboard
    }

    pub fn stop_asking(&mut self) {
        self.keyboard = None;
    }

    pub fn open_inbox(&self, route: &Route, run: &Header) -> Inbox {
        // One attempt's question must not hold up the others.
        route.switchboard.open_inbox(if run.attempt.is_some() { None } else { self.keyboard.clone() })
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Creates a run for each task. Several make a queue, which is recorded whole before any of it starts.
    pub fn create_runs(&self, config: &RunConfig, tasks: Vec<Task>) -> Result<Vec<QueuedRun>> {
        let home = &self.project.home;
        logs::prepare(&self.project.dir, config.log_dir())?;
        home.tie_to_folder()?;
        let mut headers = Vec::new();
        for task in tasks {
            headers.push(config.header(&home.reserve_id(config.log_dir())?, task));
        }
        let queued_runs = self.tickets_for_new_runs(&mut headers).inspect_err(|_| {
            for header in &headers {
                home.release_id(&header.id, config.log_dir());
            }
        })?;
        for header in headers {
            Journal::create(&home.run_dir(&header.id), &shorten_bug(header)?)?;
        }
        if let (Some(first), Hold::InPlace { .. }) = (queued_runs.first(), &self.hold) {
            lock::set_active_run(home, &first.id)?;
        }
        Ok(queued_runs)
    }

    /// The first copy is made before any run exists, so that a failure leaves nothing, and so that the user may go back
    /// to work once they have been given an id.
    fn tickets_for_new_runs(&self, headers: &mut [Header]) -> Result<Vec<QueuedRun>> {
        if let [first, _, ..] = &*headers {
            let queue: Vec<_> = headers.iter().map(|header| header.id.clone()).collect();
            let first = Header { queue: queue.clone(), ..first.clone() };
            // All bugs start from the folder as it is now, whatever the user is in the middle of when their turn comes.
            // Where the winner of attempts is applied, each bug starts from the fixes before it instead.
            let origin =
                if first.isolated && first.settings.isolate { Some(self.project.origin_for(&first)?) } else { None };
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
            self.make_ready(queued, State::new(header.clone(), chrono::Utc::now()))?;
        }
        Ok(queued_runs)
    }

    pub fn create_run(&self, config: &RunConfig, task: Task) -> Result<QueuedRun> {
        Ok(self.create_runs(config, vec![task])?.remove(0))
    }

    pub fn claim(&self, run: &Header) -> Result<QueuedRun> {
        self.claim_below(&self.stop, run)
    }

    /// For a run that is to stop with `parent`.
    pub fn claim_below(&self, parent: &Stop, run: &Header) -> Result<QueuedRun> {
        if run.involves_github() {
            withhold_github_tokens();
        }
        let liveness = Liveness::claim(&self.project.home.run_dir(&run.id))?;
        let stop = parent.child();
        let route = match &self.hold {
            Hold::InPlace { route, .. } => route.clone(),
            Hold::Isolated { jobs, .. } => {
                let works_beside_others = *jobs > 1 || run.attempt.is_some();
                let switchboard = if works_beside_others { Switchboard::default() } else { self.switchboard.clone() };
                let mailbox = Mailbox::of(&self.project.home, run).open()?;
                self.poller.serve(Route { mailbox, switchboard, own_stop: stop.clone() })
            }
        };
        let workplace = Workplace::at_first(&self.project, run);
        Ok(QueuedRun {
            id: run.id.clone(),
            workplace,
            stop,
            budget: self.budget.clone(),
            last_call: None,
            settings: None,
            messages: Vec::new(),
            route,
            liveness,
        })
    }

    /// Gives an isolated run its copy, unless it has one. `run` is as its journal has it.
    pub fn make_ready(&self, queued: &mut QueuedRun, mut run: State) -> Result<()> {
        if queued.needs_copy() {
            if let Some(settings) = &queued.settings {
                run.header.settings.clone_from(settings);
            }
            queued.workplace = own_copy::lay_out(&self.project, &run, &queued.stop)?;
        }
        Ok(())
    }
}

fn shorten_bug(mut header: Header) -> Result<Header> {
    if header.bug().len() > LONGEST_BUG {
        let path = header.report_path();
        let report = secrets().mask(header.bug()).into_owned();
        files::write_whole(&path, &report)?;
        let start_and_end = text::excerpt(&report, LONGEST_BUG / 4);
        let bug = format!("{start_and_end}\n\n[The whole report is in {}]", path.display());
        header.task = Task::Fix { bug, source: header.source().cloned() };
    }
    Ok(header)
}
