//! One invocation's hold on a tree: its lock, its mailbox, and the money and time that its runs share.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::{Order, Project, history};
use crate::model::settings::{Header, Settings, Task};
use crate::model::text;
use crate::process::Stop;
use crate::store::control::{self, Mailbox, Message};
use crate::store::journal::Journal;
use crate::store::lock::{self, Liveness, TreeLock};
use crate::store::{files, logs};

/// A longer bug report reaches the agent as head, tail and a path.
const LONGEST_BUG: usize = 256 << 10;

pub struct Session {
    pub project: Project,
    pub stop: Stop,
    pub budget: Budget,
    /// What the first run should tell the user, such as that a crash was repaired.
    pub(super) notices: Vec<String>,
    pub(super) steering: UnboundedReceiver<String>,
    speaker: UnboundedSender<String>,
    /// Closed when nobody can type any more, or never could.
    pub(super) keyboard: watch::Receiver<()>,
    _lock: TreeLock,
}

/// A run that exists and that this process answers for.
pub struct Ticket {
    pub id: String,
    /// The settings to go on with, where they differ from the journal's.
    pub settings: Option<Settings>,
    pub message: Option<String>,
    pub(super) _liveness: Liveness,
}

/// Passes on what the user types, for as long as it exists.
pub struct Keyboard {
    speaker: UnboundedSender<String>,
    _open: watch::Sender<()>,
}

impl Keyboard {
    pub fn typed(&self, line: &str) {
        let _ = self.speaker.send(line.into());
    }
}

impl Session {
    pub fn open(project: Project, stop: Stop, budget: Budget) -> Result<Self> {
        let lock = TreeLock::take(&project.home)?;
        let mut notices = history::recover(&project, &lock)?;
        notices.extend(project.doubt());
        let (mailbox, (speaker, steering)) = (Mailbox::of(&project.home).open()?, unbounded_channel());
        let (courier, stopper) = (speaker.clone(), stop.clone());
        std::thread::spawn(move || {
            while !courier.is_closed() {
                mailbox.collect().into_iter().for_each(|message| match message {
                    Message::Tell(text) => drop(courier.send(text)),
                    Message::Stop => stopper.request(),
                });
                std::thread::sleep(control::POLL);
            }
        });
        Ok(Self { project, stop, budget, notices, steering, speaker, keyboard: watch::channel(()).1, _lock: lock })
    }

    pub fn attach_keyboard(&mut self) -> Keyboard {
        let open = watch::Sender::new(());
        self.keyboard = open.subscribe();
        Keyboard { speaker: self.speaker.clone(), _open: open }
    }

    pub fn stop_asking(&mut self) {
        self.keyboard = watch::channel(()).1;
    }

    /// Creates a run for each task. Several make a queue, which is recorded whole before any of it starts.
    pub fn enrol(&self, order: &Order, tasks: Vec<Task>) -> Result<Vec<Ticket>> {
        let (home, log_dir) = (&self.project.home, order.header("", Task::Init).log_dir);
        logs::prepare(&self.project.dir, &log_dir)?;
        let ids = tasks.iter().map(|_| home.reserve_id(&log_dir)).collect::<Result<Vec<_>>>()?;
        let create = |(id, task): (&String, Task)| {
            let ticket = self.claim(id)?;
            let header =
                Header { queue: if ids.len() > 1 { ids.clone() } else { Vec::new() }, ..order.header(id, task) };
            Journal::create(&home.run_dir(id), &shorten_bug(header)?)?;
            Ok(ticket)
        };
        let tickets = ids.iter().zip(tasks).map(create).collect::<Result<Vec<_>>>()?;
        ids.first().map_or(Ok(()), |id| lock::set_active_run(home, id))?;
        Ok(tickets)
    }

    pub fn claim(&self, id: &str) -> Result<Ticket> {
        let liveness = Liveness::claim(&self.project.home.run_dir(id))?;
        Ok(Ticket { id: id.into(), settings: None, message: None, _liveness: liveness })
    }
}

fn shorten_bug(mut header: Header) -> Result<Header> {
    if header.bug().len() > LONGEST_BUG {
        let (path, start_and_end) = (header.report_path(), text::excerpt(header.bug(), LONGEST_BUG / 4));
        files::write_whole(&path, super::secrets().mask(header.bug()).as_bytes())?;
        header.task = Task::Fix { bug: format!("{start_and_end}\n\n[The whole report is in {}]", path.display()) };
    }
    Ok(header)
}

/// `--max-cost`, shared by all the runs of a queue or a benchmark.
#[derive(Clone)]
pub struct Budget {
    pub cap: Option<f64>,
    /// How many runs spend at the same time.
    pub sharers: u32,
    spent: Arc<Mutex<f64>>,
}

impl Budget {
    pub fn new(settings: &Settings, sharers: u32) -> Self {
        Self { cap: settings.cost_cap().map(|cap| cap.0), sharers, spent: Arc::default() }
    }

    pub fn spend(&self, dollars: f64) {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner) += dollars;
    }

    pub fn left(&self) -> Option<f64> {
        self.cap.map(|cap| cap - *self.spent.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn is_spent(&self) -> bool {
        self.left().is_some_and(|left| left < 1e-9)
    }
}
