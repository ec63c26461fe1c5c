//! Finds what the agent has said about its fix. Earlier turns count too, so a repeated claim need not restate it.

use super::agent_message::{self, FIX, ROOT_CAUSE, Section};
use super::evidence::{Refusal, Verdict};
use super::state::State;
use super::text;
use super::turn::Turn;

/// How much of the agent's message is read to find its account.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// The latest title that no refusal has refuted. Asking for a better reproduction refutes nothing.
pub fn title(state: &State) -> Option<String> {
    let is_refuted = |turn: &Turn| matches!(turn.verdict, Some(Verdict::Refused { fallback: None, .. }));
    let mut unrefuted = state.turns.iter().rev().take_while(|turn| !is_refuted(turn));
    let latest = unrefuted.find_map(|turn| agent_message::title(turn.message()));
    latest.or_else(|| title(&state.follow_up.as_ref()?.before))
}

/// The agent's latest explanation for changing tests. An explanation expires when any file changes.
pub fn test_change(state: &State) -> Option<String> {
    let last = state.turns.last()?;
    let mut on_the_same_tree = state.turns.iter().rev().take_while(|turn| turn.tree() == last.tree());
    on_the_same_tree.find_map(|turn| agent_message::test_change(turn.message()))
}

/// The agent's latest account of the cause and the fix, or else its last message. Empty unless the run is a fix.
pub fn closing_account(state: &State) -> Vec<Section> {
    if state.flow.fix().is_none() {
        return Vec::new();
    }
    let account_in = |turn: &Turn| agent_message::sections(&text::excerpt(turn.message(), MAX_MESSAGE_BYTES));
    let mut accounts = state.turns.iter().rev().map(account_in).filter(|sections| !sections.is_empty());
    let mut account = accounts.next().unwrap_or_default();
    // A turn that was only asked for a reproduction may not repeat the full account, so a fuller earlier one is used.
    if last_turn_was_asked_for_proof(state)
        && let Some(earlier) = accounts.next()
        && earlier.len() > account.len()
    {
        account = earlier;
    }
    // The agent may have described only the follow-up's own changes.
    if let Some(follow_up) = &state.follow_up {
        let mut earlier = closing_account(&follow_up.before);
        earlier.retain(|section| {
            [ROOT_CAUSE, FIX].contains(&section.heading) && account.iter().all(|new| new.heading != section.heading)
        });
        account.splice(..0, earlier);
    }
    account
}

fn last_turn_was_asked_for_proof(state: &State) -> bool {
    let [.., previous, _last] = state.turns.as_slice() else { return false };
    matches!(previous.verdict, Some(Verdict::Refused { fallback: Some(_), .. }))
}

/// The agent's reason for rejecting an objection. Only turns since it was last shown an objection count.
pub fn dispute(state: &State) -> Option<String> {
    let was_objected_to = |turn: &Turn| matches!(turn.refusal(), Some(Refusal::Objection(_)));
    let reviewed_in = state.reviews.past.last()?.iteration;
    let mut since = state.turns.iter().rev().take_while(|turn| turn.iteration > reviewed_in && !was_objected_to(turn));
    since.find_map(|turn| agent_message::dispute(turn.message()))
}
