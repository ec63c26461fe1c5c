//! Asks for the runs of one suite.

use super::completeness::never_ran;
use super::regression;
use crate::model::evidence::Refusal;
use crate::model::experiment::{Experiment, RunPurpose, VersionKind};
use crate::model::settings::CommandLine;
use crate::model::trial::{Role, Trial};
use crate::proof::claim::Suite;
use crate::proof::context::{JudgeContext, RuleResult};

/// The runs of one suite on each version of the project.
#[derive(Clone, Copy)]
pub struct SuiteRuns<'a> {
    pub context: &'a JudgeContext<'a>,
    pub command: &'a CommandLine,
    /// The suite's result without the fix, if it is known already.
    pub baseline: Option<&'a Trial>,
}

pub fn with_fix(suite: &CommandLine) -> Experiment {
    Experiment::once(Role::Suite, suite, VersionKind::WithFix)
}

impl<'a> SuiteRuns<'a> {
    pub fn of(suite: &'a Suite, context: &'a JudgeContext<'a>) -> Self {
        Self { context, command: &suite.command, baseline: suite.baseline.as_ref() }
    }

    pub fn first(self, version: VersionKind) -> RuleResult<&'a Trial> {
        self.context.trial(&with_fix(self.command).on(version))
    }

    pub fn second(self, version: VersionKind) -> RuleResult<&'a Trial> {
        self.context.trial(&with_fix(self.command).on(version).with_purpose(RunPurpose::Repeat))
    }

    pub fn with_original_tests(self) -> RuleResult<Option<&'a Trial>> {
        if self.context.change.test_files.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.first(VersionKind::OriginalTests)?))
    }

    /// The suite's result without the change. `None` if it was never measured, and there are no snapshots.
    pub fn at_start(self) -> RuleResult<Option<&'a Trial>> {
        // The suite's program may have been installed since the baseline.
        let starts_now = self.context.trials.get(&with_fix(self.command)).is_some_and(|now| !never_ran(&now.trial));
        let baseline = self.baseline.filter(|trial| !(never_ran(trial) && starts_now));
        if baseline.is_some() || !self.context.has_snapshots() {
            return Ok(baseline);
        }
        Ok(Some(self.first(VersionKind::Start)?))
    }

    /// Returns the part of the regression `first` that a second run on `version` also shows.
    ///
    /// A test that fails only once is flaky, and does not count as a regression.
    pub fn confirmed(self, first: Refusal, before: &Trial, version: VersionKind) -> RuleResult<Option<Refusal>> {
        let Some(second) = regression::between(before, self.second(version)?) else { return Ok(None) };
        Ok(regression::in_both(first, second))
    }
}
