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
        self.context.trial(&with_fix(self.command).on(version).with_purpose(RunPurpose::Repeat(1)))
    }

    pub fn with_original_tests(self) -> RuleResult<Option<&'a Trial>> {
        if !self.context.change.touches_old_tests {
            return Ok(None);
        }
        Ok(Some(self.first(VersionKind::OriginalTests)?))
    }

    pub fn at_start(self) -> RuleResult<&'a Trial> {
        match self.known_start() {
            Some(trial) => Ok(trial),
            None => self.first(VersionKind::Start),
        }
    }

    /// The suite's result at the start, if it is known without another run.
    pub fn known_start(self) -> Option<&'a Trial> {
        let measured = |version| Some(&self.context.trials.get(&with_fix(self.command).on(version))?.trial);
        if let Some(trial) = measured(VersionKind::Start) {
            return Some(trial);
        }
        let mut remembered = self.baseline;
        if let Some(check) = &self.context.claim.check
            && check.command == *self.command
            && check.baseline_is_fresh
        {
            remembered = Some(&check.baseline.trial);
        }
        // The suite's program may have been installed since.
        let starts_now = measured(VersionKind::WithFix).is_some_and(|trial| !never_ran(trial));
        remembered.filter(|trial| !(never_ran(trial) && starts_now))
    }

    /// Returns the part of the regression `first` that a second run on `version` also shows.
    ///
    /// A test that fails only once is flaky, and does not count as a regression.
    pub fn confirmed(self, first: Refusal, before: &Trial, version: VersionKind) -> RuleResult<Option<Refusal>> {
        let Some(second) = regression::between(before, self.second(version)?) else { return Ok(None) };
        Ok(regression::in_both(first, second))
    }
}
