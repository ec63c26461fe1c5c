//! Carries out runs one after another. A single run is a queue of one.

use anyhow::Result;

use super::run::Run;
use super::{Session, Ticket, fix, sweep};
use crate::model::event::Sink;
use crate::model::outcome::Ending;
use crate::model::settings::Task;
use crate::model::state::{Placement, State};
use crate::view::View;

pub async fn work_through(session: &mut Session, tickets: Vec<Ticket>, view: &mut dyn View) -> Result<Vec<State>> {
    let (several, mut ended) = (tickets.len() > 1, Vec::new());
    let mut halted: Option<Ending> = None;
    if several {
        // One bug's question must not hold up the others.
        session.stop_asking();
    }
    for ticket in tickets {
        halted = halted.or_else(|| session.stop.check().err().map(|halt| halt.0).filter(|_| !ended.is_empty()));
        if halted.is_none() && session.budget.is_spent() && !ended.is_empty() {
            halted = Some(Ending::cost_limit("the queue's cost cap was reached before this bug began"));
        }
        let mut run = Run::open(session, ticket, view)?;
        let parked_after = (run.state().placement == Placement::Parked).then(|| run.state().turns.len());
        let ending = match (&halted, &run.header.task) {
            (Some(ending), _) => ending.clone(),
            (None, Task::Sweep(_)) => sweep::sweep(&mut run).await.unwrap_or_else(Ending::from),
            (None, _) => fix::fix(&mut run).await,
        };
        if stops_the_queue(&ending, run.state()) {
            halted = Some(ending.clone());
        } else if (several || parked_after == Some(run.state().turns.len()))
            && !ending.succeeded()
            && let Err(error) = run.park()
        {
            run.warn(format!("Its edits could not be taken out of the tree: {error:#}"));
        }
        ended.push(run.finish(ending).await);
    }
    Ok(ended)
}

/// The default cost cap is for one bug, so it is the only limit that spares the next.
pub(super) fn stops_the_queue(ending: &Ending, state: &State) -> bool {
    let own_cap =
        matches!(ending, Ending::Limit { .. }) && state.default_cap().is_some_and(|cap| state.usage.cost_usd >= cap.0);
    ending.is_external() && !own_cap
}
