//! A sweep at a glance: a box with a row for each phase.

use unicode_width::UnicodeWidthStr;

use super::Tone;
use super::paint::{Row, fit, row};
use crate::model::state::State;
use crate::model::sweep::{Phase, PhaseReport, PhaseStatus};
use crate::model::text::{self, count};
use crate::model::units::Span;

pub struct Dashboard {
    phases: Vec<PhaseReport>,
    current: Option<(u32, Phase)>,
    totals: String,
}

impl Dashboard {
    pub fn of(state: &State, sweep: &crate::model::sweep::Sweep) -> Self {
        // A phase goes on after its turn, while daveloop checks what it did.
        let latest = state.current.as_ref().or(state.turns.last()).and_then(|turn| Some((turn.iteration, turn.phase?)));
        let current =
            latest.filter(|latest| sweep.phases.last().is_none_or(|last| (last.round, last.phase) != *latest));
        let (fixes, issues) =
            (sweep.count(Phase::Fix, PhaseStatus::Fixed), sweep.count(Phase::Break, PhaseStatus::Issues));
        let rounds = count(latest.map_or(0, |(round, _)| round), "round");
        let totals = format!("{rounds} · fixes {fixes} · breaker issues {issues} · {}", super::ending::spend(state));
        Self { phases: sweep.phases.clone(), current, totals }
    }

    /// `activity` is the spinner and what the current phase is doing.
    pub fn rows(&self, width: usize, elapsed: Span, activity: Option<(&str, &str)>) -> Vec<Row> {
        let inside = width - 4;
        let mut rows: Vec<_> = self.phases.iter().map(|report| phase_row(report, inside)).collect();
        if let (Some((round, phase)), Some((spinner, action))) = (self.current, activity) {
            let start = format!("{spinner}{round:>2} {phase:8} {:12}", "running");
            rows.push(row(&[
                (Tone::Active, &start),
                (Tone::Detail, &text::headline(action, inside.saturating_sub(start.width()))),
            ]));
        }
        let boxed = |mut row: Row| {
            let used: usize = row.iter().map(|(_, text)| text.width()).sum();
            row.insert(0, (Tone::Detail, "│ ".into()));
            row.push((Tone::Detail, format!("{} │", " ".repeat(inside.saturating_sub(used)))));
            row
        };
        let rule = |left, right| row(&[(Tone::Detail, &format!("{left}{}{right}", "─".repeat(width - 2)))]);
        let totals = boxed(row(&[(Tone::Plain, &fit(&format!("{} · {elapsed}", self.totals), inside))]));
        [rule('╭', '╮')]
            .into_iter()
            .chain(rows.into_iter().map(boxed))
            .chain([rule('├', '┤'), totals, rule('╰', '╯')])
            .collect()
    }
}

pub fn phase_row(report: &PhaseReport, width: usize) -> Row {
    let (mark, tone) = match report.status {
        PhaseStatus::Clear | PhaseStatus::Fixed => ("✓ ", Tone::Good),
        PhaseStatus::Issues | PhaseStatus::NoChange => ("! ", Tone::Warning),
        PhaseStatus::RolledBack | PhaseStatus::Failed => ("✗ ", Tone::Bad),
    };
    let (name, status) = (format!("{:>2} {:8} ", report.round, report.phase), format!("{:12}", report.status));
    let summary = text::headline(&report.summary, width.saturating_sub(2 + name.len() + status.len()).max(1));
    row(&[(tone, mark), (Tone::Plain, &name), (tone, &status), (Tone::Plain, &summary)])
}
