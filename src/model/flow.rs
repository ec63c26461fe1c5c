//! The part of a run's state that is specific to its flow.

use super::attempts::Attempts;
use super::bisection::Bisection;
use super::event::Event;
use super::evidence::Verdict;
use super::header::Task;
use super::provocation::{Condition, FoundCondition, RunProvocation};
use super::suspects::Suspects;
use super::sweep::Sweep;
use super::trial::Baseline;

#[derive(Clone, Debug)]
pub enum FlowState {
    Fix(Box<Fix>),
    Verify(Box<Verify>),
    Sweep(Sweep),
    Script(Script),
    Init,
}

#[derive(Clone, Debug, Default)]
pub struct Fix {
    /// The check without the fix, and without any condition.
    pub baseline: Option<Baseline>,
    pub provocation: Option<RunProvocation>,
    /// The number of turns before the search for a condition.
    pub turns_before_provocation: usize,
    pub suspects: Option<Suspects>,
    /// The number of turns before the search for suspects.
    pub turns_before_suspects: usize,
    /// Whether `resume` has changed the check or its setup since `baseline` was measured.
    pub baseline_is_outdated: bool,
    /// Whether `resume` has changed the check or its setup since the check last ran with the agent's changes.
    pub last_check_is_outdated: bool,
    /// For each stall that led to a fresh conversation, the number of turns before it.
    pub stalls: Vec<usize>,
    pub bisection: Option<Bisection>,
    /// Empty without `--attempts`.
    pub attempts: Attempts,
}

#[derive(Clone, Debug, Default)]
pub struct Verify {
    /// The check without the change.
    pub baseline: Option<Baseline>,
    pub provocation: Option<RunProvocation>,
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub repair: Option<Repair>,
}

/// The program that works, and how it differs from the original.
#[derive(Clone, Debug)]
pub struct Repair {
    pub code: String,
    pub diff: String,
}

impl FlowState {
    pub fn new(task: &Task) -> Self {
        match task {
            Task::Fix { .. } => Self::Fix(Box::default()),
            Task::Verify(_) => Self::Verify(Box::default()),
            Task::Sweep(_) => Self::Sweep(Sweep::default()),
            Task::Script(_) => Self::Script(Script::default()),
            Task::Init => Self::Init,
        }
    }

    /// `turns` is how many turns have ended before the event.
    pub(super) fn apply(&mut self, event: &Event, turns: usize) {
        match (self, event) {
            (Self::Fix(fix), Event::Baseline(baseline)) => {
                fix.baseline = Some(baseline.clone());
                fix.baseline_is_outdated = false;
                // The condition and the suspects were found with an earlier check.
                fix.provocation = None;
                fix.suspects = None;
            }
            (Self::Fix(fix), Event::Provoked(provocation)) => {
                fix.provocation = Some((**provocation).clone());
                fix.turns_before_provocation = turns;
                // The check has not run under this condition with the agent's changes.
                fix.last_check_is_outdated |= turns > 0 && provocation.baseline.is_some();
            }
            (Self::Fix(fix), Event::Suspects(suspects)) => {
                fix.suspects = Some(suspects.clone());
                fix.turns_before_suspects = turns;
            }
            (Self::Fix(fix), Event::Checked(_)) => fix.last_check_is_outdated = false,
            (Self::Fix(fix), Event::ConversationDropped { stalled: true, .. }) => fix.stalls.push(turns),
            (Self::Fix(fix), Event::Bisected(bisection)) => fix.bisection = Some(bisection.clone()),
            (Self::Fix(fix), Event::Attempt(report)) => fix.attempts.update_report(report),
            (Self::Fix(fix), Event::Chosen(choice)) => fix.attempts.choice = Some((**choice).clone()),
            (Self::Fix(fix), Event::Ended(ending)) => fix.attempts.ended_externally = ending.is_external(),
            (Self::Verify(verify), Event::Baseline(baseline)) => verify.baseline = Some(baseline.clone()),
            (Self::Verify(verify), Event::Provoked(provocation)) => verify.provocation = Some((**provocation).clone()),
            (Self::Verify(verify), Event::Judged(verdict)) => verify.verdict = Some(verdict.clone()),
            (Self::Sweep(sweep), Event::PhaseEnded { report, findings }) => {
                sweep.phases.push(report.clone());
                sweep.findings.clone_from(findings);
            }
            (Self::Script(script), Event::Repaired { code, diff }) => {
                script.repair = Some(Repair { code: code.clone(), diff: diff.clone() });
            }
            _ => {}
        }
    }

    /// The check as it was measured without the fix, in the flows that have a check. If a condition has been found,
    /// these are its runs under that condition.
    pub fn baseline(&self) -> Option<&Baseline> {
        self.provocation().and_then(|provocation| provocation.baseline.as_ref()).or(self.plain_baseline())
    }

    pub fn provocation(&self) -> Option<&RunProvocation> {
        match self {
            Self::Fix(fix) => fix.provocation.as_ref(),
            Self::Verify(verify) => verify.provocation.as_ref(),
            Self::Sweep(_) | Self::Script(_) | Self::Init => None,
        }
    }

    pub fn found_condition(&self) -> Option<&FoundCondition> {
        self.provocation()?.search.condition.as_ref()
    }

    /// The condition under which the bug shows, and under which the fix must therefore pass.
    pub fn condition(&self) -> Option<&Condition> {
        Some(&self.found_condition()?.condition)
    }

    /// The check as it was measured without the fix, and without any condition.
    pub fn plain_baseline(&self) -> Option<&Baseline> {
        match self {
            Self::Fix(fix) => fix.baseline.as_ref(),
            Self::Verify(verify) => verify.baseline.as_ref(),
            Self::Sweep(_) | Self::Script(_) | Self::Init => None,
        }
    }

    pub fn fix(&self) -> Option<&Fix> {
        if let Self::Fix(fix) = self { Some(fix) } else { None }
    }

    pub fn bisection(&self) -> Option<&Bisection> {
        self.fix()?.bisection.as_ref()
    }

    pub fn sweep(&self) -> Option<&Sweep> {
        if let Self::Sweep(sweep) = self { Some(sweep) } else { None }
    }

    pub fn repair(&self) -> Option<&Repair> {
        if let Self::Script(script) = self { script.repair.as_ref() } else { None }
    }
}
