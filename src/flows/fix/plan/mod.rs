//! What the debug loop does next. It depends on the state alone, which is why a resumed run needs no special case.

use super::stall::{self, Stall};
use crate::flows::bisect;
use crate::model::evidence::{Evidence, Verdict};
use crate::model::outcome::Ending;
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::turn::{Signal, Turn, TurnEnd};
use crate::model::{account, text};
use crate::run::crash_streak;

const LONGEST_QUESTION: usize = 8 << 10;
/// So many turns may end with the check passing and no signal, before the changes are judged without one.
const SILENT_PASSES: usize = 2;

#[derive(Debug, PartialEq)]
pub enum Step {
    Measure(CommandLine),
    Bisect,
    Turn,
    Check(CommandLine),
    Judge,
    /// For a claim that would be accepted with this evidence.
    Review(Box<Evidence>),
    Ask(String),
    StartAfresh(&'static str),
    End(Ending),
}

pub fn next(state: &State) -> Step {
    let step = next_of_fixer(state);
    if let Step::End(ending) = &step
        && state.settings().review
        && let Ending::Resolved { evidence } = at_the_end(ending.clone(), state)
        && evidence.review.is_none()
    {
        return Step::Review(evidence);
    }
    step
}

fn next_of_fixer(state: &State) -> Step {
    if let (Some(check), None) = (&state.settings().check, state.flow.baseline()) {
        return Step::Measure(check.clone());
    }
    if has_nothing_to_fix(state) {
        return Step::End(Ending::NothingToFix);
    }
    if bisect::is_due(state) {
        return Step::Bisect;
    }
    if let Some(step) = follow_up(state) {
        return step;
    }
    if let Some(ending) = crash_streak(state) {
        return Step::End(ending);
    }
    match stall::detect(state) {
        Some(Stall::ForGood) => Step::End(Ending::Stalled {
            reason: "even in a fresh conversation, the agent only repeated changes that it had already tried".into(),
        }),
        _ if state.iterations() >= state.settings().max_iterations.0 => after_the_last_iteration(state),
        Some(Stall::InThisConversation) => Step::StartAfresh("three iterations made no progress"),
        None => Step::Turn,
    }
}

/// Whether the check was the whole report, and passes.
pub fn has_nothing_to_fix(state: &State) -> bool {
    state.header.bug().is_empty() && state.flow.baseline().is_some_and(|baseline| !baseline.failed())
}

/// What the last turn calls for, if anything.
fn follow_up(state: &State) -> Option<Step> {
    let turn = state.turns.last()?;
    let user_has_spoken = !state.unheard.is_empty();
    let user_has_resumed = state.overruled == state.turns.len();
    match &turn.verdict {
        Some(Verdict::Accepted(evidence)) => return Some(Step::End(Ending::resolved(evidence.clone()))),
        Some(Verdict::Unchanged) if !user_has_resumed => return Some(Step::End(Ending::Unchanged)),
        Some(Verdict::Unprovable(unprovable)) => return Some(Step::End(Ending::Unprovable(unprovable.clone()))),
        Some(_) => return None,
        None => {}
    }
    match turn.signal() {
        Some(Signal::Resolved) => Some(Step::Judge),
        Some(Signal::Blocked) if !user_has_resumed && !user_has_spoken => Some(Step::End(Ending::Blocked)),
        Some(Signal::Clarify) if !user_has_spoken => Some(Step::Ask(question(turn))),
        _ if turn.changed_files() && turn.check.is_none() => state.settings().check.clone().map(Step::Check),
        None if !user_has_spoken && has_come_to_pass(state) => Some(Step::Judge),
        _ => None,
    }
}

/// Whether the check that showed the bug now passes, on changes that the agent neither claims nor was refused for.
fn has_come_to_pass(state: &State) -> bool {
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

/// Without snapshots, only judging an unproved claim again can tell whether later turns have spoilt it.
fn after_the_last_iteration(state: &State) -> Step {
    let last_turn_is_unjudged = state.turns.last().is_some_and(|turn| turn.verdict.is_none());
    if state.trees.is_none() && last_turn_is_unjudged && UnprovedClaim::latest(state).is_some() {
        Step::Judge
    } else {
        Step::End(Ending::MaxIterations)
    }
}

fn question(turn: &Turn) -> String {
    let question = text::excerpt(&account::prose(turn.message()), LONGEST_QUESTION).into_owned();
    if question.is_empty() { "The agent asked for help, but did not include a question.".into() } else { question }
}

/// A claim that lacked only a good reproduction.
struct UnprovedClaim<'a> {
    turn: &'a Turn,
    /// What it amounts to without one.
    evidence: &'a Evidence,
}

impl<'a> UnprovedClaim<'a> {
    /// `None` if another signal or verdict has come since.
    fn latest(state: &'a State) -> Option<Self> {
        let turn = state.turns.iter().rfind(|turn| turn.signal().is_some() || turn.verdict.is_some())?;
        let Some(Verdict::Refused { fallback: Some(evidence), .. }) = &turn.verdict else { return None };
        Some(Self { turn, evidence })
    }

    fn files_are_as_it_left_them(&self, state: &State) -> bool {
        let Some(last) = state.turns.last() else { return false };
        // A turn that ran out of money never ends, and may have changed files all the same.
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

/// At a limit, a claim that lacked only a good reproduction stands, if the files are still as it left them.
pub fn at_the_end(ending: Ending, state: &State) -> Ending {
    if matches!(ending, Ending::MaxIterations | Ending::Limit { .. })
        && let Some(claim) = UnprovedClaim::latest(state)
        && claim.files_are_as_it_left_them(state)
    {
        // Past a limit there is no review, and so nothing to show that an earlier objection has been met.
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
