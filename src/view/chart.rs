//! The bar charts on a run's page: failing tests and cost, by iteration.

use serde::Serialize;

use crate::model::evidence::{BeforeAndAfter, Verdict};
use crate::model::flow::FlowState;
use crate::model::state::State;
use crate::model::trial::Score;
use crate::model::turn::Turn;
use crate::model::units::Dollars;

// Sizes are in the units of the chart's `viewBox`.
const PLOT_WIDTH: f64 = 380.0;
const PLOT_HEIGHT: f64 = 110.0;
const MAX_BAR_WIDTH: f64 = 44.0;
/// A zero gets a short bar, to distinguish it from a value that was not measured.
const MIN_BAR_HEIGHT: f64 = 1.5;
/// How much of its slot a bar fills.
const BAR_SHARE: f64 = 0.6;
/// More labels than this would overlap.
const MAX_LABELS: usize = 10;

#[derive(Serialize)]
pub struct Chart {
    title: &'static str,
    /// The CSS class that colours the bars.
    class: &'static str,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    middle: f64,
    width: f64,
    height: f64,
    label: String,
    value: String,
    /// Whether the label and the value are written out, and not only in a tooltip.
    labelled: bool,
}

struct Point {
    label: String,
    /// `None` if it was not measured.
    value: Option<f64>,
}

/// The run's charts. A chart with no measured values is left out.
pub fn charts(state: &State) -> Vec<Chart> {
    let mut charts = Vec::new();
    if let FlowState::Verify(_) = state.flow {
        return charts;
    }
    if let Some(bars) = bars(&failing_tests(state), |count| count.to_string()) {
        charts.push(Chart { title: "Failing tests", class: "tests", bars });
    }
    if state.header.reports_cost
        && let Some(bars) = bars(&costs(state), |cost| Dollars(cost).to_string())
    {
        charts.push(Chart { title: "Cost", class: "cost", bars });
    }
    charts
}

/// The turns of each iteration. A round of a sweep has several.
fn iterations(state: &State) -> impl Iterator<Item = &[Turn]> {
    state.turns.chunk_by(|turn, next| turn.iteration == next.iteration)
}

fn iteration_point(turns: &[Turn], value: Option<f64>) -> Point {
    Point { label: turns[0].iteration.to_string(), value }
}

fn failing_tests(state: &State) -> Vec<Point> {
    let mut points = vec![Point { label: "start".into(), value: score_at_start(state).map(failures) }];
    for turns in iterations(state) {
        let score = turns.iter().find_map(score_after);
        points.push(iteration_point(turns, score.map(failures)));
    }
    points
}

fn costs(state: &State) -> Vec<Point> {
    let mut points = Vec::new();
    for turns in iterations(state) {
        let reported: Vec<_> = turns.iter().filter_map(|turn| turn.usage).map(|usage| usage.cost_usd).collect();
        let cost = if reported.is_empty() { None } else { Some(reported.iter().sum()) };
        points.push(iteration_point(turns, cost));
    }
    points
}

fn score_at_start(state: &State) -> Option<Score> {
    if let Some(baseline) = state.flow.baseline() {
        return Some(baseline.trial.score());
    }
    let first_proof = state.turns.iter().find_map(accepted_contrast)?;
    Some(first_proof.before)
}

/// The score of the check or proof after `turn`. `None` if no check ran and no fix was proved.
fn score_after(turn: &Turn) -> Option<Score> {
    match accepted_contrast(turn) {
        Some(before_and_after) => Some(before_and_after.after),
        None => Some(turn.check.as_ref()?.score),
    }
}

fn accepted_contrast(turn: &Turn) -> Option<&BeforeAndAfter> {
    let Some(Verdict::Accepted(evidence)) = &turn.verdict else { return None };
    evidence.proof.before_and_after()
}

/// The number of failing tests. A command that fails without naming a test counts as one.
fn failures(score: Score) -> f64 {
    match score.tests {
        Some(tests) if tests.failed > 0 => tests.failed.into(),
        _ if score.passed() => 0.0,
        _ => 1.0,
    }
}

/// Scales the points to bars. `None` if no point was measured.
fn bars(points: &[Point], format: fn(f64) -> String) -> Option<Vec<Bar>> {
    let highest = points.iter().filter_map(|point| point.value).reduce(f64::max)?;
    // A chart of zeros must not divide by zero.
    let full_scale = highest.max(f64::MIN_POSITIVE);
    let slot = PLOT_WIDTH / points.len() as f64;
    let label_every = points.len().div_ceil(MAX_LABELS);
    let mut bars = Vec::new();
    for (index, point) in points.iter().enumerate() {
        let mut bar = Bar {
            middle: slot * (index as f64 + 0.5),
            width: (slot * BAR_SHARE).min(MAX_BAR_WIDTH),
            height: 0.0,
            label: point.label.clone(),
            value: "–".into(),
            labelled: index.is_multiple_of(label_every),
        };
        if let Some(value) = point.value {
            bar.height = (value / full_scale * PLOT_HEIGHT).max(MIN_BAR_HEIGHT);
            bar.value = format(value);
        }
        bars.push(bar);
    }
    Some(bars)
}
