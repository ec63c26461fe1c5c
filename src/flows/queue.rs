//! Executes runs, one after another or in parallel. A single run is a queue of one.

use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;

use super::attempts;
use super::fix;
use super::sweep;
use crate::delivery::{self, pull_request};
use crate::model::event::Sink;
use crate::model::outcome::{Ending, Halt, LimitKind};
use crate::model::place::Place;
use crate::model::state::{Placement, State};
use crate::run::runtime;
use crate::run::session::{QueuedRun, Session};
use crate::run::{EndedRun, Run};
use crate::view::View;

struct Queue<'a> {
    session: &'a Session,
    has_several: bool,
    /// The runs that no worker has taken yet, each with its position.
    waiting: Mutex<std::iter::Enumerate<std::vec::IntoIter<QueuedRun>>>,
    /// Once this is set, every remaining run gets this ending without starting.
    halted: OnceLock<Ending>,
}

pub async fn run_sequentially(
    session: &mut Session,
    queued_runs: Vec<QueuedRun>,
    view: &mut dyn View,
) -> Result<Vec<State>> {
    let queue = Queue::new(session, queued_runs);
    let mut ended = Vec::new();
    while let Some((position, queued)) = queue.take() {
        ended.push(queue.work_on(position, queued, view).await?);
    }
    Ok(ended)
}

/// Executes isolated runs in parallel, as many at a time as the session has jobs. `view_for` is given a run's id.
pub fn run_in_parallel(
    session: &mut Session,
    queued_runs: Vec<QueuedRun>,
    view_for: impl Fn(&str) -> Box<dyn View> + Sync,
) -> Result<Vec<State>> {
    let jobs = session.jobs();
    let queue = Queue::new(session, queued_runs);
    let work = async || {
        let mut ended = Vec::new();
        while let Some((position, queued)) = queue.take() {
            let mut view = view_for(&queued.id);
            ended.push((position, queue.work_on(position, queued, view.as_mut()).await?));
        }
        Ok(ended)
    };
    let mut ended: Vec<_> = runtime::side_by_side(jobs, work)?.into_iter().flatten().collect();
    ended.sort_by_key(|(position, _)| *position);
    Ok(ended.into_iter().map(|(_, run)| run).collect())
}

impl<'a> Queue<'a> {
    fn new(session: &'a mut Session, queued_runs: Vec<QueuedRun>) -> Self {
        let has_several = queued_runs.len() > 1;
        if has_several {
            // One bug's question must not hold up the others.
            session.stop_asking();
        }
        Self { session, has_several, waiting: Mutex::new(queued_runs.into_iter().enumerate()), halted: OnceLock::new() }
    }

    fn take(&self) -> Option<(usize, QueuedRun)> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).next()
    }

    async fn work_on(&self, position: usize, mut queued: QueuedRun, view: &mut dyn View) -> Result<State> {
        let reason_not_to_start = if position > 0 { self.reason_not_to_start(&queued) } else { None };
        if let Some(ending) = reason_not_to_start.or_else(|| self.session.make_lab(&mut queued).err().map(Ending::from))
        {
            let ended = EndedRun::without_start(self.session, queued, ending.clone(), view)?;
            self.halt_if_needed(&ending, &ended.recorder.state);
            return Ok(ended.close().await);
        }

        let mut run = Run::open(self.session, queued, view)?;
        let was_parked = run.state().placement == Placement::Parked;
        let turns_before = run.state().turns.len();
        let mut ending = run_flow(&mut run).await;
        if ending.succeeded()
            && let Err(error) = run.include_regenerated_files()
        {
            ending = Ending::from(error);
        }
        if let Some(evidence) = ending.evidence() {
            delivery::deliver(&mut run, evidence).await;
        }
        // A parked run that was resumed but took no turn is parked again.
        let stays_parked = was_parked && run.state().turns.len() == turns_before;
        // A follow-up parks only its own edits, as it ends.
        let is_unresolved = !ending.succeeded() && run.state().follow_up.is_none();
        let should_park = (self.has_several || stays_parked) && run.header.place == Place::UsersFolder && is_unresolved;
        if !self.halt_if_needed(&ending, run.state())
            && should_park
            && let Err(error) = run.changes().park()
        {
            run.warn(format!("The run's changes could not be parked: {error:#}"));
        }
        let mut ended = run.end(ending).await;
        pull_request::open_if_due(&mut ended).await;
        Ok(ended.close().await)
    }

    /// Halts the queue if the next run would end for the same reason, and returns whether it did.
    fn halt_if_needed(&self, ending: &Ending, run: &State) -> bool {
        let was_stopped_alone = *ending == Ending::Interrupted && self.session.stop.check().is_ok();
        let halts = stops_the_queue(ending, run) && !was_stopped_alone;
        if halts {
            let _ = self.halted.set(ending.clone());
        }
        halts
    }

    fn reason_not_to_start(&self, queued: &QueuedRun) -> Option<Ending> {
        if let Some(ending) = self.halted.get() {
            return Some(ending.clone());
        }
        if let Err(Halt(ending)) = queued.stop.check() {
            return Some(ending);
        }
        if self.session.budget.is_spent() {
            return Some(Ending::cost_limit("the queue's cost cap was reached before this bug began"));
        }
        None
    }
}

async fn run_flow(run: &mut Run<'_>) -> Ending {
    if run.state().flow.sweep().is_some() {
        sweep::sweep(run).await.unwrap_or_else(Ending::from)
    } else if run.header.has_attempts() {
        attempts::attempts(run).await
    } else {
        fix::fix(run).await
    }
}

/// Whether the next run would end for the same reason. The default cost cap applies to each bug separately, so it is
/// the only limit that does not stop the queue.
pub(super) fn stops_the_queue(ending: &Ending, state: &State) -> bool {
    let is_at_own_cap = matches!(ending, Ending::Limit { limit: LimitKind::Cost, .. }) && state.default_cap().is_some();
    ending.is_external() && !is_at_own_cap
}
