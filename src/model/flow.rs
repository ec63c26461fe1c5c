//! The part of a run's state that is specific to its flow.

use super::attempts::Attempts;
use super::bisection::Bisection;
use super::event::Event;
use super::evidence::Verdict;
use super::header::Task;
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
    pub baseline: Option<Baseline>,
    /// Whether `resume` has changed the check or its conditions since `baseline` was measured.
    pub baseline_is_outdated: bool,
    /// Whether `resume` has changed the check or its conditions since the check last ran with the agent's changes.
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
            }
            (Self::Fix(fix), Event::Checked(_)) => fix.last_check_is_outdated = false,
            (Self::Fix(fix), Event::ConversationDropped { stalled: true, .. }) => fix.stalls.push(turns),
            (Self::Fix(fix), Event::Bisected(bisection)) => fix.bisection = Some(bisection.clone()),
            (Self::Fix(fix), Event::Attempt(report)) => fix.attempts.update_report(report),
            (Self::Fix(fix), Event::Chosen(choice)) => fix.attempts.choice = Some((**choice).clone()),
            (Self::Fix(fix), Event::Ended(ending)) => fix.attempts.ended_externally = ending.is_external(),
            (Self::Verify(verify), Event::Baseline(baseline)) => verify.baseline = Some(baseline.clone()),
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

    /// The check as it was measured without the fix, in the flows that have a check.
    pub fn baseline(&self) -> Option<&Baseline> {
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
