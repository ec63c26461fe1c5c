//! What happened in a run, step by step.

use serde::Serialize;

use super::review;
use crate::model::evidence::Verdict;
use crate::model::state::State;
use crate::model::sweep::PhaseReport;
use crate::model::turn::{Turn, TurnEnd};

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
    let mut title = match state.attempts().and_then(|attempts| attempts.choice.as_ref()) {
        Some(choice) => format!("Attempt {}, iteration {}", choice.number, turn.iteration),
        None => format!("Iteration {}", turn.iteration),
    };
    if state.before_each_follow_up().any(|before| before.iterations() + 1 == turn.iteration) {
        title += ", a follow-up";
    }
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
