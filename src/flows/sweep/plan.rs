//! Which phase comes next, from the state alone.

use crate::model::outcome::Ending;
use crate::model::state::State;
use crate::model::sweep::{Phase, PhaseStatus, Sweep};
use crate::run::crash_streak;

/// A finding that comes back this often after a fixer had it is not going to be fixed.
const MOST_RETURNS: u32 = 3;

pub enum Step {
    Phase { round: u32, phase: Phase },
    End(Ending),
}

pub fn next(state: &State, sweep: &Sweep) -> Step {
    let Some(last) = sweep.phases.last() else { return Step::Phase { round: 1, phase: Phase::Scan } };
    let user_has_resumed = state.turns.len() <= state.overruled;
    if !user_has_resumed
        && let Some(finding) = sweep.open().find(|finding| finding.returns >= MOST_RETURNS && !finding.attempted)
    {
        let reason = format!("this finding came back {} times: {finding}", finding.returns);
        return Step::End(Ending::Stalled { reason });
    }
    if let Some(ending) = crash_streak(state) {
        return Step::End(ending);
    }

    let round = last.round;
    match (last.phase, last.status) {
        (Phase::Scan, PhaseStatus::Issues) => return Step::Phase { round, phase: Phase::Fix },
        (Phase::Fix, PhaseStatus::Fixed) => return Step::Phase { round, phase: Phase::Break },
        _ => {}
    }
    let needs_another_round = last.status == PhaseStatus::Failed || sweep.open().next().is_some();
    if needs_another_round && round >= state.settings().max_iterations.0 {
        Step::End(Ending::MaxIterations)
    } else if needs_another_round {
        Step::Phase { round: round + 1, phase: Phase::Scan }
    } else if last.phase != Phase::Run && sweep.count(Phase::Fix, PhaseStatus::Fixed) > 0 {
        Step::Phase { round, phase: Phase::Run }
    } else {
        Step::End(Ending::Clean)
    }
}
