//! Decides the debug loop's next step. It depends only on the state, so a resumed run needs no special case.

use super::stall::{self, Stall};
use crate::flows::{bisect, provoke};
use crate::model::evidence::{Evidence, Verdict};
use crate::model::outcome::Ending;
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::turn::{Signal, Turn, TurnEnd};
use crate::model::{agent_message, text};
use crate::run::crash_streak;

const MAX_QUESTION_BYTES: usize = 8 << 10;
/// After this many turns in a row end with the check passing and no signal, the changes are judged without a signal.
const SILENT_PASSES: usize = 2;

#[derive(Debug, PartialEq)]
pub enum FixStep {
    Measure(CommandLine),
    Provoke(CommandLine),
    Bisect,
    Turn,
    Check(CommandLine),
    Judge,
    /// Review a claim that would otherwise be accepted with this evidence.
    Review(Box<Evidence>),
    Ask(String),
    RestartConversation(&'static str),
    End(Ending),
}

pub fn next(state: &State) -> FixStep {
    let step = next_before_review(state);
    if let FixStep::End(ending) = &step
        && state.settings().review
        && let Ending::Resolved { evidence } = final_ending(ending.clone(), state)
        && evidence.review.is_none()
    {
        return FixStep::Review(evidence);
    }
    step
}

fn next_before_review(state: &State) -> FixStep {
    let fix = state.flow.fix();
    if let Some(check) = &state.settings().check
        && fix.is_some_and(|fix| fix.baseline.is_none() || fix.baseline_is_outdated)
    {
        return FixStep::Measure(check.clone());
    }
    if let Some(check) = &state.settings().check
        && provoke::in_run::is_due(state)
    {
        return FixStep::Provoke(check.clone());
    }
    if has_nothing_to_fix(state) {
        return FixStep::End(Ending::NothingToFix);
    }
    if bisect::is_due(state) {
        return FixStep::Bisect;
    }
    if !must_answer_user_first(state)
        && let Some(step) = after_last_turn(state)
    {
        return step;
    }
    if let Some(check) = &state.settings().check
        && fix.is_some_and(|fix| fix.last_check_is_outdated)
    {
        return FixStep::Check(check.clone());
    }
    if let Some(ending) = crash_streak(state) {
        return FixStep::End(ending);
    }
    match stall::detect(state) {
        Some(Stall::Permanent) => FixStep::End(Ending::Stalled {
            reason: "even in a fresh conversation, the agent only repeated changes that it had already tried".into(),
        }),
        _ if state.iterations() >= state.settings().max_iterations.0 => after_the_last_iteration(state),
        Some(Stall::InThisConversation) => FixStep::RestartConversation("three iterations made no progress"),
        None => FixStep::Turn,
    }
}

/// Whether the user gave only a check, with no bug report or message, and that check passes before any turn.
pub fn has_nothing_to_fix(state: &State) -> bool {
    let has_only_a_check = state.header.bug().is_empty() && state.user_messages.is_empty();
    has_only_a_check && state.turns.is_empty() && state.flow.baseline().is_some_and(|baseline| !baseline.failed())
}

/// Whether the run was resumed with a message. An earlier claim must not end the run before the agent has seen it.
fn must_answer_user_first(state: &State) -> bool {
    let has_iterations_left = state.iterations() < state.settings().max_iterations.0;
    state.turns.len() == state.turns_before_start && !state.pending_messages.is_empty() && has_iterations_left
}

/// The step that the last turn requires, if any.
fn after_last_turn(state: &State) -> Option<FixStep> {
    let turn = state.turns.last()?;
    let user_has_spoken = !state.pending_messages.is_empty();
    let user_has_resumed = state.ignore_stops_before == state.turns.len();
    match &turn.verdict {
        Some(Verdict::Accepted(evidence)) => return Some(FixStep::End(Ending::resolved(evidence.clone()))),
        Some(Verdict::Unchanged) if !user_has_resumed => return Some(FixStep::End(Ending::Unchanged)),
        Some(Verdict::Unprovable(unprovable)) => return Some(FixStep::End(Ending::Unprovable(unprovable.clone()))),
        Some(_) => return None,
        None => {}
    }
    match turn.signal() {
        Some(Signal::Resolved) => Some(FixStep::Judge),
        Some(Signal::Blocked) if !user_has_resumed && !user_has_spoken => Some(FixStep::End(Ending::Blocked)),
        Some(Signal::Clarify) if !user_has_spoken => Some(FixStep::Ask(question(turn))),
        _ if turn.changed_files() && turn.check.is_none() => state.settings().check.clone().map(FixStep::Check),
        None if !user_has_spoken && passes_without_claim(state) => Some(FixStep::Judge),
        _ => None,
    }
}

/// Whether to judge the changes without a claim: the check that showed the bug has passed for [`SILENT_PASSES`] turns
/// without a signal, and the files have changed since the last verdict.
fn passes_without_claim(state: &State) -> bool {
    let showed_the_bug = state.flow.baseline().is_some_and(|baseline| baseline.failed());
    let changed_nothing = state.trees.is_some() && state.files.is_empty();
    if !showed_the_bug || changed_nothing {
        return false;
    }
    let mut passes = false;
    let mut silent_passes = 0;
    let mut changed_since_verdict = true;
    for turn in &state.turns {
        // A turn that changes no file is not followed by the check, so the earlier result holds.
        if let Some(check) = &turn.check {
            passes = check.score.passed();
        }
        let was_judged = turn.verdict.is_some();
        let is_silent = matches!(turn.end, TurnEnd::Replied { signal: None, .. }) && !was_judged;
        silent_passes = if passes && is_silent { silent_passes + 1 } else { 0 };
        changed_since_verdict = !was_judged && (changed_since_verdict || turn.changed_files());
    }
    silent_passes >= SILENT_PASSES && changed_since_verdict
}

/// The step to take when no iterations are left. Without snapshots, an unproved claim is judged again, because that is
/// the only way to tell whether later turns have broken it.
fn after_the_last_iteration(state: &State) -> FixStep {
    let last_turn_is_unjudged = state.turns.last().is_some_and(|turn| turn.verdict.is_none());
    if state.trees.is_none() && last_turn_is_unjudged && UnprovedClaim::latest(state).is_some() {
        FixStep::Judge
    } else {
        FixStep::End(Ending::MaxIterations)
    }
}

fn question(turn: &Turn) -> String {
    let question = text::excerpt(&agent_message::prose(turn.message()), MAX_QUESTION_BYTES).into_owned();
    if question.is_empty() { "The agent asked for help, but did not include a question.".into() } else { question }
}

/// A claim that was refused only so that the agent could add a good reproduction, or remove leftover files.
struct UnprovedClaim<'a> {
    turn: &'a Turn,
    /// The claim's evidence as it stands.
    evidence: &'a Evidence,
}

impl<'a> UnprovedClaim<'a> {
    /// Returns the latest claim if it is unproved, and no other signal or verdict has followed it.
    fn latest(state: &'a State) -> Option<Self> {
        let turn = state.turns.iter().rfind(|turn| turn.signal().is_some() || turn.verdict.is_some())?;
        let Some(Verdict::Refused { fallback: Some(evidence), .. }) = &turn.verdict else { return None };
        Some(Self { turn, evidence })
    }

    fn files_are_unchanged(&self, state: &State) -> bool {
        let Some(last) = state.turns.last() else { return false };
        // A turn that hit the cost cap has no recorded end, but may still have changed files.
        let unfinished = state.current.as_ref();
        match &state.trees {
            Some(trees) => {
                last.tree() == self.turn.tree()
                    && unfinished.is_none_or(|turn| turn.before.as_ref() == Some(&trees.head.tree))
            }
            None => last.iteration == self.turn.iteration && unfinished.is_none(),
        }
    }
}

/// Returns the run's final ending. At a limit, a claim that was refused only so that it could be improved is accepted,
/// if the files have not changed since it was made.
pub fn final_ending(ending: Ending, state: &State) -> Ending {
    if matches!(ending, Ending::MaxIterations | Ending::Limit { .. })
        && let Some(claim) = UnprovedClaim::latest(state)
        && claim.files_are_unchanged(state)
    {
        // No review runs after a limit, so nothing can show that an earlier objection has been met.
        let is_objected_to = matches!(ending, Ending::Limit { .. }) && state.reviews.objections().next().is_some();
        if is_objected_to {
            return ending;
        }
        return Ending::resolved(claim.evidence.clone());
    }
    ending
}

#[cfg(test)]
mod tests;
