//! What happened in a run, step by step and in the agent's own words.

use serde::Serialize;

use super::review;
use crate::model::agent_message::{self, Section};
use crate::model::evidence::Verdict;
use crate::model::state::State;
use crate::model::sweep::PhaseReport;
use crate::model::text;
use crate::model::turn::{Turn, TurnEnd};

/// How much of the agent's message is read to find its account.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// One iteration, or one phase of a sweep.
#[derive(Serialize)]
pub struct TimelineStep {
    pub title: String,
    pub notes: Vec<String>,
}

/// The run's steps, from the first to the last.
pub fn timeline(state: &State) -> Vec<TimelineStep> {
    match state.flow.sweep() {
        Some(sweep) => sweep.phases.iter().map(phase_step).collect(),
        None => state.turns.iter().map(|turn| turn_step(turn, state)).collect(),
    }
}

fn phase_step(report: &PhaseReport) -> TimelineStep {
    let mut notes = Vec::new();
    if !report.reported.contains(&report.summary) {
        notes.push(report.summary.clone());
    }
    notes.extend_from_slice(&report.reported);
    TimelineStep { title: format!("Round {}, {}: {}", report.round, report.phase, report.status), notes }
}

fn turn_step(turn: &Turn, state: &State) -> TimelineStep {
    let mut notes: Vec<_> = turn.hypotheses.iter().map(|hypothesis| format!("Hypothesis: {hypothesis}")).collect();
    for past in state.reviews.past.iter().filter(|past| past.iteration == turn.iteration) {
        notes.push(review::sentence(&past.opinion));
    }
    notes.push(turn_result(turn));
    let title = match state.attempts().and_then(|attempts| attempts.choice.as_ref()) {
        Some(choice) => format!("Attempt {}, iteration {}", choice.number, turn.iteration),
        None => format!("Iteration {}", turn.iteration),
    };
    TimelineStep { title, notes }
}

fn turn_result(turn: &Turn) -> String {
    match &turn.verdict {
        Some(Verdict::Accepted(evidence)) => return format!("Claim accepted: {}.", evidence.proof.level()),
        Some(Verdict::Refused { refusal, .. }) => return format!("Claim refused: {refusal}."),
        Some(Verdict::Unchanged | Verdict::Unprovable(_)) | None => {}
    }
    match &turn.end {
        TurnEnd::TimedOut => "The turn timed out.".into(),
        TurnEnd::Crashed { message } => format!("Crashed: {message}"),
        TurnEnd::Interrupted => "The turn was interrupted.".into(),
        TurnEnd::Replied { signal: Some(signal), .. } => format!("The agent signalled {signal}."),
        TurnEnd::Replied { signal: None, .. } => match &turn.check {
            Some(check) => format!("The agent claimed no fix. Check result: {}.", check.score),
            None => "The agent claimed no fix.".into(),
        },
    }
}

/// The agent's latest account of the cause and the fix, or else its last message. Empty unless the run is a fix.
pub fn closing_account(state: &State) -> Vec<Section> {
    if state.flow.fix().is_none() {
        return Vec::new();
    }
    let mut accounts = state.turns.iter().rev().map(account_in).filter(|sections| !sections.is_empty());
    let latest = accounts.next().unwrap_or_default();
    // A turn that was only asked for a reproduction may not repeat the full account, so a fuller earlier one is used.
    if last_turn_was_asked_for_proof(state)
        && let Some(earlier) = accounts.next()
        && earlier.len() > latest.len()
    {
        return earlier;
    }
    latest
}

fn account_in(turn: &Turn) -> Vec<Section> {
    agent_message::sections(&text::excerpt(turn.message(), MAX_MESSAGE_BYTES))
}

fn last_turn_was_asked_for_proof(state: &State) -> bool {
    let [.., previous, _last] = state.turns.as_slice() else { return false };
    matches!(previous.verdict, Some(Verdict::Refused { fallback: Some(_), .. }))
}
