//! The table of runs that is shown by `list` and at the end of a queue.

use super::headline::Headline;
use super::paint::{Tone, fit};
use super::screen::Screen;
use super::spend::Spend;
use crate::model::evidence::DoubtKind;
use crate::model::report::Report;
use crate::model::review::ReviewResult;
use crate::model::state::{Placement, State};
use crate::model::text;

/// The placeholder for a cell that has no value.
const EMPTY_CELL: &str = "-";
const COLUMN_GAP: usize = 2;
const MIN_TASK_WIDTH: usize = 12;
const MAX_PIPED_TASK_WIDTH: usize = 100;

pub fn runs(screen: &Screen, runs: &[State]) {
    let mut lines = vec![TableLine::heading()];
    lines.extend(runs.iter().map(TableLine::of));

    let id_width = column_width(&lines, |line| &line.id);
    let outcome_width = column_width(&lines, |line| &line.outcome);
    let iterations_width = column_width(&lines, |line| &line.iterations);
    let cost_width = column_width(&lines, |line| &line.cost);
    let task_width = match screen.width() {
        Some(width) => width.saturating_sub(id_width + outcome_width + iterations_width + cost_width),
        None => MAX_PIPED_TASK_WIDTH,
    };
    for line in &lines {
        screen.line(&[
            (line.tone, &fit(&line.id, id_width)),
            (line.outcome_tone, &fit(&line.outcome, outcome_width)),
            (line.tone, &fit(&line.iterations, iterations_width)),
            (line.tone, &fit(&line.cost, cost_width)),
            (line.tone, &text::clip(&line.task, task_width.max(MIN_TASK_WIDTH))),
        ]);
    }
}

/// Describes how the run ended and where its changes are.
pub(super) fn outcome(state: &State) -> String {
    let report = Report::of(state);
    let mut words = match report.proof {
        Some(proof) => format!("{}, {proof}", report.outcome),
        None => report.outcome.to_string(),
    };
    if report.review == Some(ReviewResult::Disputed) {
        words += ", disputed";
    } else if state.has_succeeded() && report.doubts.iter().any(|doubt| doubt.kind != DoubtKind::Unproved) {
        words += ", in doubt";
    }
    if state.has_parked_follow_up() {
        words += " in a follow-up";
    }
    words += match state.placement {
        Placement::InTree | Placement::OnBranch => "",
        Placement::Swapped => ", files swapped",
        Placement::Parked | Placement::Waiting if state.files.is_empty() => "",
        Placement::Parked => ", parked",
        Placement::Waiting if state.ending.is_none() => "",
        Placement::Waiting => ", waiting",
        Placement::Applied => ", applied",
        Placement::Undone => ", undone",
    };
    if state.any_pull_request().is_some() {
        words += ", in a PR";
    } else if state.branch.is_some() && state.placement != Placement::Waiting {
        words += ", on a branch";
    }
    words
}

fn column_width(lines: &[TableLine], cell: fn(&TableLine) -> &str) -> usize {
    let widest = lines.iter().map(|line| cell(line).len()).max().unwrap_or(0);
    widest + COLUMN_GAP
}

struct TableLine {
    id: String,
    outcome: String,
    iterations: String,
    cost: String,
    task: String,
    tone: Tone,
    outcome_tone: Tone,
}

impl TableLine {
    fn heading() -> Self {
        Self {
            id: "RUN".into(),
            outcome: "OUTCOME".into(),
            iterations: "ITER".into(),
            cost: "COST".into(),
            task: "TASK".into(),
            tone: Tone::Detail,
            outcome_tone: Tone::Detail,
        }
    }

    fn of(state: &State) -> Self {
        let report = Report::of(state);
        let iterations = if state.header.task.has_agent() { report.iterations.to_string() } else { EMPTY_CELL.into() };
        let cost = match Spend::of(state) {
            spend @ (Spend::Dollars(_) | Spend::Tokens(_)) if state.header.can_incur_cost() => spend.to_string(),
            Spend::AtLeast(dollars) => format!("{dollars}+"),
            Spend::Unknown => "unknown".into(),
            _ => EMPTY_CELL.into(),
        };
        Self {
            id: report.id.to_string(),
            outcome: outcome(state),
            iterations,
            cost,
            task: report.title,
            tone: Tone::Plain,
            outcome_tone: Headline::of(state).tone,
        }
    }
}
