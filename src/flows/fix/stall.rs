//! Detects when the agent has stopped making progress.

use crate::model::failures::same_failure;
use crate::model::state::State;
use crate::model::turn::{Signal, TurnEnd};

/// The number of iterations without progress that counts as a stall.
const STALL_ITERATIONS: usize = 3;

pub enum Stall {
    /// The current conversation has stalled, and a fresh one may help.
    InThisConversation,
    /// A fresh conversation has not helped.
    Permanent,
}

/// The signs that one turn made no progress.
struct StallSigns {
    tree_seen_before: bool,
    same_failure: bool,
}

impl StallSigns {
    fn shows_no_progress(&self) -> bool {
        self.tree_seen_before || self.same_failure
    }
}

pub fn detect(state: &State) -> Option<Stall> {
    // Stalls before the last `resume` are ignored.
    let fresh_start = state.flow.fix()?.stalls.last().copied().filter(|turns| *turns > state.ignore_stops_before);
    let turns = signs_since(fresh_start.unwrap_or(state.ignore_stops_before), state);
    let latest = turns.last_chunk::<STALL_ITERATIONS>()?;
    if fresh_start.is_some()
        && turns.iter().all(StallSigns::shows_no_progress)
        && latest.iter().all(|turn| turn.tree_seen_before)
    {
        Some(Stall::Permanent)
    } else if latest.iter().all(StallSigns::shows_no_progress) {
        Some(Stall::InThisConversation)
    } else {
        None
    }
}

/// Returns the signs for each turn after the first `skipped`, leaving out interrupted turns and questions.
fn signs_since(skipped: usize, state: &State) -> Vec<StallSigns> {
    let mut seen_trees = Vec::from_iter(state.turns.first().and_then(|turn| turn.before.as_ref()));
    let mut last_check = state.flow.baseline().map(|baseline| baseline.trial.check_output());
    let mut signs = Vec::new();
    for (index, turn) in state.turns.iter().enumerate() {
        if index >= skipped && turn.end != TurnEnd::Interrupted && turn.signal() != Some(Signal::Clarify) {
            signs.push(StallSigns {
                tree_seen_before: turn.tree().is_some_and(|tree| seen_trees.contains(&tree)),
                same_failure: match (&last_check, &turn.check) {
                    (Some(before), Some(now)) => same_failure(before, now),
                    _ => false,
                },
            });
        }
        seen_trees.extend(turn.tree());
        if turn.check.is_some() {
            last_check.clone_from(&turn.check);
        }
    }
    signs
}
