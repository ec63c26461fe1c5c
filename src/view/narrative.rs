//! What happened in a run, step by step and in the agent's own words.

use serde::Serialize;

use super::review;
use crate::model::account::{self, Section};
use crate::model::evidence::Verdict;
use crate::model::state::State;
use crate::model::sweep::PhaseReport;
use crate::model::text;
use crate::model::turn::{Turn, TurnEnd};

/// In bytes, for the message that an account is read from.
const LONGEST_MESSAGE: usize = 8 << 10;

/// One iteration, or one phase of a sweep.
#[derive(Serialize)]
pub struct Step {
    pub title: String,
    pub notes: Vec<String>,
}

/// The run's steps, from the first to the last.
pub fn trail(state: &State) -> Vec<Step> {
    match state.flow.sweep() {
        Some(sweep) => sweep.phases.iter().map(phase_step).collect(),
        None => state.turns.iter().map(|turn| turn_step(turn, state)).collect(),
    }
}

fn phase_step(report: &PhaseReport) -> Step {
    let mut notes = Vec::new();
    if !report.reported.contains(&report.summary) {
        notes.push(report.summary.clone());
    }
    notes.extend_from_slice(&report.reported);
    Step { title: format!("Round {}, {}: {}", report.round, report.phase, report.status), notes }
}

fn turn_step(turn: &Turn, state: &State) -> Step {
    let mut notes: Vec<_> = turn.hypotheses.iter().map(|hypothesis| format!("Hypothesis: {hypothesis}")).collect();
    for past in state.reviews.past.iter().filter(|past| past.iteration == turn.iteration) {
        notes.push(review::sentence(&past.opinion));
    }
    notes.push(turn_result(turn));
    let title = match state.attempts().and_then(|attempts| attempts.choice.as_ref()) {
        Some(choice) => format!("Attempt {}, iteration {}", choice.number, turn.iteration),
        None => format!("Iteration {}", turn.iteration),
    };
    Step { title, notes }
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
        TurnEnd::Cut => "The turn was interrupted.".into(),
        TurnEnd::Replied { signal: Some(signal), .. } => format!("The agent signalled {signal}."),
        TurnEnd::Replied { signal: None, .. } => match &turn.check {
            Some(check) => format!("The agent claimed no fix. Check result: {}.", check.score),
            None => "The agent claimed no fix.".into(),
        },
    }
}

/// The latest account of cause and fix, or else the agent's last words. Only the run of a fix has one.
pub fn closing_account(state: &State) -> Vec<Section> {
    if state.flow.fix().is_none() {
        return Vec::new();
    }
    let mut accounts = state.turns.iter().rev().map(account_in).filter(|sections| !sections.is_empty());
    let latest = accounts.next().unwrap_or_default();
    // A claim that was only asked for its reproduction need not tell the whole story again.
    if last_turn_was_asked_for_proof(state)
        && let Some(earlier) = accounts.next()
        && earlier.len() > latest.len()
    {
        return earlier;
    }
    latest
}

fn account_in(turn: &Turn) -> Vec<Section> {
    account::sections(&text::excerpt(turn.message(), LONGEST_MESSAGE))
}

fn last_turn_was_asked_for_proof(state: &State) -> bool {
    let [.., previous, _last] = state.turns.as_slice() else { return false };
    matches!(previous.verdict, Some(Verdict::Refused { fallback: Some(_), .. }))
}
