//! Finds what the agent has said about its fix. Earlier turns count too, so a repeated claim need not restate it.

use super::agent_message;
use super::evidence::{Refusal, Verdict};
use super::state::State;
use super::turn::Turn;

/// The latest title that no refusal has refuted. Asking for a better reproduction refutes nothing.
pub fn title(state: &State) -> Option<String> {
    let is_refuted = |turn: &Turn| matches!(turn.verdict, Some(Verdict::Refused { fallback: None, .. }));
    let mut unrefuted = state.turns.iter().rev().take_while(|turn| !is_refuted(turn));
    unrefuted.find_map(|turn| agent_message::title(turn.message()))
}

/// The agent's latest explanation for changing tests. An explanation expires when any file changes.
pub fn test_change(state: &State) -> Option<String> {
    let last = state.turns.last()?;
    let mut on_the_same_tree = state.turns.iter().rev().take_while(|turn| turn.tree() == last.tree());
    on_the_same_tree.find_map(|turn| agent_message::test_change(turn.message()))
}

/// The agent's reason for rejecting an objection. Only turns since it was last shown an objection count.
pub fn dispute(state: &State) -> Option<String> {
    let was_objected_to = |turn: &Turn| matches!(turn.refusal(), Some(Refusal::Objection(_)));
    let reviewed_in = state.reviews.past.last()?.iteration;
    let mut since = state.turns.iter().rev().take_while(|turn| turn.iteration > reviewed_in && !was_objected_to(turn));
    since.find_map(|turn| agent_message::dispute(turn.message()))
}
