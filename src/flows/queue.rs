//! Carries out runs one after another. A single run is a queue of one.

use anyhow::Result;

use super::run::Run;
use super::session::{Session, Ticket};
use super::{fix, sweep};
use crate::model::event::Sink;
use crate::model::outcome::{Ending, Halt};
use crate::model::state::{Placement, State};
use crate::view::View;

pub async fn work_through(session: &mut Session, tickets: Vec<Ticket>, view: &mut dyn View) -> Result<Vec<State>> {
    let is_queue = tickets.len() > 1;
    if is_queue {
        // One bug's question must not hold up the others.
        session.stop_asking();
    }
    let mut ended = Vec::new();
    // Once this is set, each run that is left ends with it, without starting.
    let mut halted: Option<Ending> = None;
    for ticket in tickets {
        if halted.is_none() && !ended.is_empty() {
            halted = reason_not_to_go_on(session);
        }
        let mut run = Run::open(session, ticket, view)?;
        let was_parked = run.state().placement == Placement::Parked;
        let turns_before = run.state().turns.len();
        let ending = match &halted {
            Some(ending) => ending.clone(),
            None => carry_out(&mut run).await,
        };
        // A parked run that was resumed to no purpose goes back to how it was.
        let stays_parked = was_parked && run.state().turns.len() == turns_before;
        if stops_the_queue(&ending, run.state()) {
            halted = Some(ending.clone());
        } else if (is_queue || stays_parked)
            && !ending.succeeded()
            && let Err(error) = run.changes.park(&mut run.recorder)
        {
            run.warn(format!("Its edits could not be taken out of the tree: {error:#}"));
        }
        ended.push(run.finish(ending).await);
    }
    Ok(ended)
}

async fn carry_out(run: &mut Run<'_>) -> Ending {
    if run.state().flow.sweep().is_some() {
        sweep::sweep(run).await.unwrap_or_else(Ending::from)
    } else {
        fix::fix(run).await
    }
}

fn reason_not_to_go_on(session: &Session) -> Option<Ending> {
    if let Err(Halt(ending)) = session.stop.check() {
        return Some(ending);
    }
    if session.budget.is_spent() {
        return Some(Ending::cost_limit("the queue's cost cap was reached before this bug began"));
    }
    None
}

/// The default cost cap is for one bug, so it is the only limit that spares the next.
pub(super) fn stops_the_queue(ending: &Ending, state: &State) -> bool {
    let is_at_own_cap =
        matches!(ending, Ending::Limit { .. }) && state.default_cap().is_some_and(|cap| state.billed_usd >= cap.0);
    ending.is_external() && !is_at_own_cap
}
