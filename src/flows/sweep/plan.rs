//! Which phase comes next, from the state alone.

use crate::flows::run::crash_streak;
use crate::model::outcome::Ending;
use crate::model::state::State;
use crate::model::sweep::{Phase, PhaseStatus};

const MOST_RETURNS: u32 = 3;

pub enum Step {
    Phase(u32, Phase),
    End(Ending),
}

pub fn next(state: &State) -> Step {
    let Some(sweep) = state.flow.sweep() else { return Step::End(Ending::Clean) };
    let Some(last) = sweep.phases.last() else { return Step::Phase(1, Phase::Scan) };
    let returning = sweep.open().find(|finding| finding.returns >= MOST_RETURNS && !finding.attempted);
    if let Some(finding) = returning.filter(|_| state.turns.len() > state.overruled) {
        return Step::End(Ending::Stalled {
            reason: format!("this finding came back {} times: {finding}", finding.returns),
        });
    }
    if let Some(ending) = crash_streak(state) {
        return Step::End(ending);
    }
    let unsettled = last.status == PhaseStatus::Failed || sweep.open().next().is_some();
    match (last.phase, last.status) {
        (Phase::Scan, PhaseStatus::Issues) => Step::Phase(last.round, Phase::Fix),
        (Phase::Fix, PhaseStatus::Fixed) => Step::Phase(last.round, Phase::Break),
        _ if unsettled && last.round >= state.settings().max_iterations.0 => Step::End(Ending::MaxIterations),
        _ if unsettled => Step::Phase(last.round + 1, Phase::Scan),
        (phase, _) if phase != Phase::Run && sweep.count(Phase::Fix, PhaseStatus::Fixed) > 0 => {
            Step::Phase(last.round, Phase::Run)
        }
        _ => Step::End(Ending::Clean),
    }
}
