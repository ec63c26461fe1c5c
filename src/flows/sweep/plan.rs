//! Decides which phase comes next, using only the run's state.

use crate::model::outcome::Ending;
use crate::model::state::State;
use crate::model::sweep::{Phase, PhaseStatus, Sweep};
use crate::run::crash_streak;

/// The sweep stalls when a finding has come back this many times, because another round is unlikely to fix it.
const MAX_RETURNS: u32 = 3;

pub enum SweepStep {
    Phase { round: u32, phase: Phase },
    End(Ending),
}

pub fn next(state: &State, sweep: &Sweep) -> SweepStep {
    let Some(last) = sweep.phases.last() else { return SweepStep::Phase { round: 1, phase: Phase::Scan } };
    let user_has_resumed = state.turns.len() <= state.ignore_stops_before;
    if !user_has_resumed
        && let Some(finding) = sweep.open().find(|finding| finding.returns >= MAX_RETURNS && !finding.attempted)
    {
        let reason = format!("this finding came back {} times: {finding}", finding.returns);
        return SweepStep::End(Ending::Stalled { reason });
    }
    if let Some(ending) = crash_streak(state) {
        return SweepStep::End(ending);
    }

    let round = last.round;
    match (last.phase, last.status) {
        (Phase::Scan, PhaseStatus::Issues) => return SweepStep::Phase { round, phase: Phase::Fix },
        (Phase::Fix, PhaseStatus::Fixed) => return SweepStep::Phase { round, phase: Phase::Break },
        _ => {}
    }
    let needs_another_round = last.status == PhaseStatus::Failed || sweep.open().next().is_some();
    if needs_another_round && round >= state.settings().max_iterations.0 {
        SweepStep::End(Ending::MaxIterations)
    } else if needs_another_round {
        SweepStep::Phase { round: round + 1, phase: Phase::Scan }
    } else if last.phase != Phase::Run && sweep.count(Phase::Fix, PhaseStatus::Fixed) > 0 {
        SweepStep::Phase { round, phase: Phase::Run }
    } else {
        SweepStep::End(Ending::Clean)
    }
}
