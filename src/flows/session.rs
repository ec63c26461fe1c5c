//! One invocation's hold on a tree: its lock, its mailbox, and the money and time that its runs share.

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};

use anyhow::Result;
use tokio::sync::watch;

use super::budget::Budget;
use super::inbox::{Inbox, Keyboard, Switchboard};
use super::order::Order;
use super::project::Project;
use super::recovery;
use super::workplace::Workplace;
use crate::model::settings::{Header, Settings, Task};
use crate::model::text;
use crate::process::{Stop, secrets};
use crate::store::control::{self, Mailbox, Message};
use crate::store::journal::Journal;
use crate::store::lock::{self, Reach, TreeLock};
use crate::store::{Liveness, files, logs};

/// A longer bug report reaches the agent as head, tail and a path.
const LONGEST_BUG: usize = 256 << 10;

pub struct Session {
    pub project: Project,
    /// Stops all of the session's runs.
    pub stop: Stop,
    pub budget: Budget,
    /// What the first run should tell the user, such as that a crash was repaired.
    notices: Cell<Vec<String>>,
    switchboard: Switchboard,
    /// `None` if no run may wait for an answer.
    keyboard: Option<watch::Receiver<()>>,
    /// Dropping it ends the thread that reads the mailbox.
    _mailbox_reader: mpsc::Sender<()>,
    _lock: TreeLock,
}

/// A run that exists and that this process answers for.
pub struct Ticket {
    pub id: String,
    pub(super) workplace: Workplace,
    /// Stops this run alone, and also fires with the session's.
    pub(super) stop: Stop,
    /// The settings to go on with, where they differ from the journal's.
    pub(super) settings: Option<Settings>,
    pub(super) message: Option<String>,
    pub(super) liveness: Liveness,
}

impl Session {
    pub fn open(project: Project, reach: Reach, stop: Stop, budget: Budget) -> Result<Self> {
        let lock = TreeLock::take(&project.home, reach)?;
        let mut notices = recovery::recover(&project, &lock)?;
        notices.extend(project.doubt());
        let switchboard = Switchboard::default();
        let mailbox = Mailbox::of(&project.home).open()?;
        Ok(Self {
            _mailbox_reader: read_mailbox(mailbox, switchboard.clone(), stop.clone()),
            project,
            stop,
            budget,
            notices: Cell::new(notices),
            switchboard,
            keyboard: None,
            _lock: lock,
        })
    }

    pub fn attach_keyboard(&mut self) -> Keyboard {
        let keyboard = Keyboard::new(self.switchboard.clone());
        self.keyboard = Some(keyboard.presence());
        keyboard
    }

    pub fn stop_asking(&mut self) {
        self.keyboard = None;
    }

    pub(super) fn open_inbox(&self) -> Inbox {
        self.switchboard.open_inbox(self.keyboard.clone())
    }

    pub(super) fn take_notices(&self) -> Vec<String> {
        self.notices.take()
    }

    /// Creates a run for each task. Several make a queue, which is recorded whole before any of it starts.
    pub fn enrol(&self, order: &Order, tasks: Vec<Task>) -> Result<Vec<Ticket>> {
        let home = &self.project.home;
        logs::prepare(&self.project.dir, order.log_dir())?;
        home.tie_to_folder()?;
        let mut ids = Vec::new();
        for _ in &tasks {
            ids.push(home.reserve_id(order.log_dir())?);
        }
        let queue = if ids.len() > 1 { ids.clone() } else { Vec::new() };
        let mut tickets = Vec::new();
        for (id, task) in ids.iter().zip(tasks) {
            let header = Header { queue: queue.clone(), ..order.header(id, task) };
            tickets.push(self.claim(&header)?);
            Journal::create(&home.run_dir(id), &shorten_bug(header)?)?;
        }
        if let Some(first) = ids.first() {
            lock::set_active_run(home, first)?;
        }
        Ok(tickets)
    }

    pub(super) fn enrol_one(&self, order: &Order, task: Task) -> Result<Ticket> {
        Ok(self.enrol(order, vec![task])?.remove(0))
    }

    pub(super) fn claim(&self, run: &Header) -> Result<Ticket> {
        Ok(Ticket {
            id: run.id.clone(),
            workplace: Workplace::in_place(&self.project, run),
            stop: self.stop.child(),
            settings: None,
            message: None,
            liveness: Liveness::claim(&self.project.home.run_dir(&run.id))?,
        })
    }
}

/// Passes on what `daveloop tell` and `daveloop stop` send, until the result is dropped.
fn read_mailbox(mailbox: Mailbox, switchboard: Switchboard, stop: Stop) -> mpsc::Sender<()> {
    let (handle, handle_dropped) = mpsc::channel();
    std::thread::spawn(move || {
        while handle_dropped.recv_timeout(control::POLL) == Err(RecvTimeoutError::Timeout) {
            for message in mailbox.collect() {
                match message {
                    Message::Tell(text) => switchboard.deliver(text),
                    Message::Stop => stop.request(),
                }
            }
        }
    });
    handle
}

fn shorten_bug(mut header: Header) -> Result<Header> {
    if header.bug().len() > LONGEST_BUG {
        let path = header.report_path();
        let report = secrets().mask(header.bug()).into_owned();
        files::write_whole(&path, &report)?;
        let start_and_end = text::excerpt(&report, LONGEST_BUG / 4);
        header.task = Task::Fix { bug: format!("{start_and_end}\n\n[The whole report is in {}]", path.display()) };
    }
    Ok(header)
}
