//! Notices when the agent is going round in circles.

use crate::model::state::State;
use crate::model::turn::{Signal, TurnEnd};
use crate::proof::same_failure;

/// Iterations without progress before something is done about it.
const PATIENCE: usize = 3;

pub enum Stall {
    /// A fresh conversation may see what this one does not.
    InThisConversation,
    /// A fresh conversation has not helped.
    ForGood,
}

/// What one turn brought.
struct Progress {
    tree_seen_before: bool,
    same_failure: bool,
}

impl Progress {
    fn is_none(&self) -> bool {
        self.tree_seen_before || self.same_failure
    }
}

pub fn detect(state: &State) -> Option<Stall> {
    // A `resume` overrules the stalls before it.
    let fresh_start = state.flow.fix()?.stalls.last().copied().filter(|turns| *turns > state.overruled);
    let turns = progress_since(fresh_start.unwrap_or(state.overruled), state);
    let latest = turns.last_chunk::<PATIENCE>()?;
    if fresh_start.is_some() && turns.iter().all(Progress::is_none) && latest.iter().all(|turn| turn.tree_seen_before) {
        Some(Stall::ForGood)
    } else if latest.iter().all(Progress::is_none) {
        Some(Stall::InThisConversation)
    } else {
        None
    }
}

/// For each turn after the first `skipped`, unless it was cut short or was a question.
fn progress_since(skipped: usize, state: &State) -> Vec<Progress> {
    let mut seen_trees = Vec::from_iter(state.turns.first().and_then(|turn| turn.before.as_ref()));
    let mut last_check = state.flow.baseline().map(|baseline| baseline.trial.check_output());
    let mut progress = Vec::new();
    for (index, turn) in state.turns.iter().enumerate() {
        if index >= skipped && turn.end != TurnEnd::Cut && turn.signal() != Some(Signal::Clarify) {
            progress.push(Progress {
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
    progress
}
