//! A sweep's dashboard: a box with a row for each phase.

use unicode_width::UnicodeWidthStr;

use super::paint::{StyledRow, Tone, fit};
use super::spend::Spend;
use crate::model::state::State;
use crate::model::sweep::{Phase, PhaseReport, PhaseStatus, Sweep};
use crate::model::text;
use crate::model::units::Span;

pub struct Dashboard {
    ended: Vec<PhaseReport>,
    running: Option<RoundPhase>,
    totals: String,
}

/// One phase of one round.
#[derive(Clone, Copy)]
struct RoundPhase {
    round: u32,
    phase: Phase,
}

/// What the current phase is doing.
pub struct Activity<'a> {
    pub spinner: &'a str,
    pub action: &'a str,
}

impl Dashboard {
    pub fn of(state: &State, sweep: &Sweep) -> Self {
        let latest = RoundPhase::latest(state);
        let rounds = text::count(latest.map_or(0, |latest| latest.round), "round");
        let fixes = sweep.count(Phase::Fix, PhaseStatus::Fixed);
        let issues = sweep.count(Phase::Break, PhaseStatus::Issues);
        Self {
            ended: sweep.phases.clone(),
            // A phase continues after its turn ends, while daveloop checks the turn's work.
            running: latest.filter(|latest| !latest.has_ended(sweep)),
            totals: format!("{rounds} · fixes {fixes} · breaker issues {issues} · {}", Spend::of(state)),
        }
    }

    /// Draws the dashboard. Without an `activity`, only the phases that have ended are shown.
    pub fn rows(&self, width: usize, elapsed: Span, activity: Option<Activity>) -> Vec<StyledRow> {
        let frame = Frame { width };
        let mut rows = vec![frame.rule('╭', '╮')];
        for report in &self.ended {
            rows.push(frame.around(phase_row(report, frame.inside())));
        }
        if let Some(running) = self.running
            && let Some(activity) = activity
        {
            rows.push(frame.around(running.running_row(&activity, frame.inside())));
        }
        let totals = fit(&format!("{} · {elapsed}", self.totals), frame.inside());
        rows.push(frame.rule('├', '┤'));
        rows.push(frame.around(StyledRow::new(Tone::Plain, totals)));
        rows.push(frame.rule('╰', '╯'));
        rows
    }
}

impl RoundPhase {
    fn latest(state: &State) -> Option<Self> {
        let turn = state.current.as_ref().or(state.turns.last())?;
        Some(Self { round: turn.iteration, phase: turn.phase? })
    }

    fn has_ended(self, sweep: &Sweep) -> bool {
        sweep.phases.last().is_some_and(|report| report.round == self.round && report.phase == self.phase)
    }

    fn running_row(self, activity: &Activity, width: usize) -> StyledRow {
        let start = format!("{}{:>2} {:8} {:12}", activity.spinner, self.round, self.phase, "running");
        let action = text::headline(activity.action, width.saturating_sub(start.width()));
        StyledRow::new(Tone::Active, start).with(Tone::Detail, action)
    }
}

/// The row of a phase that has ended.
pub fn phase_row(report: &PhaseReport, width: usize) -> StyledRow {
    let (mark, tone) = match report.status {
        PhaseStatus::Clear | PhaseStatus::Fixed => ("✓ ", Tone::Good),
        PhaseStatus::Issues | PhaseStatus::NoChange => ("! ", Tone::Warning),
        PhaseStatus::RolledBack | PhaseStatus::Failed => ("✗ ", Tone::Bad),
    };
    let start = StyledRow::new(tone, mark)
        .with(Tone::Plain, format!("{:>2} {:8} ", report.round, report.phase))
        .with(tone, format!("{:12}", report.status));
    let room = width.saturating_sub(start.width()).max(1);
    start.with(Tone::Plain, text::headline(&report.summary, room))
}

/// The dashboard's border.
struct Frame {
    width: usize,
}

impl Frame {
    /// The width available for content. Each side uses two columns: the border and a space.
    fn inside(&self) -> usize {
        self.width - 4
    }

    fn rule(&self, left: char, right: char) -> StyledRow {
        StyledRow::new(Tone::Detail, format!("{left}{}{right}", "─".repeat(self.width - 2)))
    }

    fn around(&self, row: StyledRow) -> StyledRow {
        let padding = " ".repeat(self.inside().saturating_sub(row.width()));
        StyledRow::new(Tone::Detail, "│ ").followed_by(row).with(Tone::Detail, format!("{padding} │"))
    }
}
