//! How the judge asks for evidence without running anything.
//!
//! The rules are written as if every trial were already available. Asking for a missing one ends the pass with
//! [`EarlyExit::Needs`]. The lab then runs that experiment, and the judge starts again from the top.

use std::rc::Rc;
use std::time::Duration;

use super::claim::{Check, Claim, Claimant};
use crate::lab::runners::runs_tests;
use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::{Refusal, Verdict};
use crate::model::experiment::{Experiment, Measurement, PassCriteria, Repeats, RunPurpose, Trials, VersionKind};
use crate::model::sample::{REPEAT_TIME, RunSample};
use crate::model::settings::CommandLine;
use crate::model::trial::{CheckOutput, Role, Trial};

/// Why a pass over the rules ends early. It is returned as an error, so that `?` handles both cases.
pub enum EarlyExit {
    Needs(Box<Experiment>),
    Decided(Box<Verdict>),
}

pub type RuleResult<T> = Result<T, EarlyExit>;

/// Ends the pass with a refusal. `shown` is the trial whose output explains what went wrong.
pub fn refuse<T>(refusal: Refusal, shown: &Trial) -> RuleResult<T> {
    let verdict = Verdict::Refused { refusal, output: shown.output.clone(), fallback: None };
    Err(EarlyExit::Decided(Box::new(verdict)))
}

/// The state of one pass over the judge's rules.
pub struct JudgeContext<'a> {
    pub claim: &'a Claim,
    /// The change being judged. Without snapshots it is unknown, and this is the default value.
    pub change: &'a ChangeSummary,
    pub trials: &'a Trials,
    /// The check's latest run with the fix.
    pub check_output: Option<CheckOutput>,
}

/// The run that stands for an experiment, and the refusal if that run did not meet the pass criteria.
pub struct CheckedTrial<'a> {
    pub trial: &'a Trial,
    pub refusal: Option<Refusal>,
}

impl<'a> JudgeContext<'a> {
    pub fn has_snapshots(&self) -> bool {
        self.claim.change.is_some()
    }

    pub fn measurement(&self, experiment: &Experiment) -> RuleResult<&'a Measurement> {
        self.trials.get(experiment).ok_or_else(|| EarlyExit::Needs(Box::new(experiment.clone())))
    }

    pub fn trial(&self, experiment: &Experiment) -> RuleResult<&'a Trial> {
        Ok(&self.measurement(experiment)?.trial)
    }

    pub fn checked_trial(&self, experiment: &Experiment) -> RuleResult<CheckedTrial<'a>> {
        let Measurement { trial, sample, .. } = self.measurement(experiment)?;
        Ok(CheckedTrial { trial, refusal: experiment.criteria.refusal_for(experiment.role, trial, sample.passes()) })
    }

    /// Refuses the claim unless the command passes with the fix.
    pub fn require(&mut self, experiment: &Experiment) -> RuleResult<()> {
        let CheckedTrial { trial, refusal } = self.checked_trial(experiment)?;
        if experiment.role == Role::Check {
            self.check_output = Some(trial.check_output());
        }
        match refusal {
            Some(refusal) => refuse(refusal, trial),
            None => Ok(()),
        }
    }

    /// Refuses the claim unless a command that has run without the fix passes again with it. `first` is the experiment
    /// in which it passed before. Returns how many times it has passed in both together.
    pub fn require_again(&mut self, first: &Experiment, repeats: Repeats) -> RuleResult<u32> {
        let Measurement { trial, sample, .. } =
            self.measurement(&first.with_purpose(RunPurpose::Final).repeated(repeats))?;
        let passes = self.measurement(first)?.sample.passes() + sample.passes();
        let Some(refusal) = first.criteria.refusal_for(first.role, trial, passes) else { return Ok(passes) };
        if first.role == Role::Check {
            self.check_output = Some(trial.check_output());
        }
        refuse(refusal, trial)
    }

    /// How to run a reproduction without the fix. `so_far` holds the runs that it has had there already.
    pub fn runs_without_fix(&self, so_far: RunSample) -> Repeats {
        match self.claim.rules.runs {
            // The user has said how many passes are needed, so the failure rate does not matter.
            Some(runs) => Repeats::times(runs),
            None => Repeats::UntilRateIsKnown { so_far },
        }
    }

    /// Says how rarely a command failed without the fix, if that is too rarely for its passes to prove anything.
    pub fn why_too_rare(&self, without_fix: RunSample) -> Option<String> {
        let RunSample { runs, failures, .. } = without_fix;
        (self.claim.rules.runs.is_none() && without_fix.fails_too_rarely())
            .then(|| format!("failed in only {failures} of {runs} runs without the fix, so its passes may be luck"))
    }

    /// The runs that a command must pass with the fix, given how it did without it.
    pub fn runs_with_fix(&self, without_fix: RunSample) -> Repeats {
        if let Some(runs) = self.claim.rules.runs {
            return Repeats::times(runs);
        }
        // Each claim is one more chance to pass by luck. Asking more of each keeps the sum of those chances small.
        let claims = match self.claim.claimant {
            Claimant::Agent(earlier) if without_fix.failures > 0 && !without_fix.is_known_to_be_steady() => {
                earlier.count + 1
            }
            _ => 1,
        };
        let time_limit = if without_fix.always_failed() { REPEAT_TIME } else { Duration::MAX };
        Repeats::UntilFailure { runs: without_fix.passes_needed() * claims, time_limit }
    }

    /// The runs that the check must pass with the fix.
    pub fn required_check(&self, check: &Check) -> Experiment {
        Experiment {
            repeats: self.runs_with_fix(check.baseline.sample()),
            criteria: self.criteria_for_check(check),
            ..Experiment::once(Role::Check, &check.command, VersionKind::WithFix).under(check.condition.as_ref())
        }
    }

    fn criteria_for_check(&self, check: &Check) -> PassCriteria {
        let rules = self.claim.rules;
        let tests_at_start = check.baseline.trial.results.as_ref();
        let had_a_passing_test = tests_at_start.is_some_and(|tests| tests.total().passed > 0);
        if !check.baseline.failed() && !had_a_passing_test {
            // The check passed at the start without any passing test, so none is required with the fix.
            return PassCriteria::NoFailure;
        }
        let may_lose_tests = rules.doubts.allow_test_edits && !self.change.edited_test_files.is_empty();
        match tests_at_start {
            Some(_) if may_lose_tests => PassCriteria::SomeTests,
            Some(tests) => PassCriteria::TheseTests(Rc::new(tests.clone())),
            // With no suite, only the check can be what writes the reports.
            None if rules.junit_was_given && self.claim.suites.is_empty() => PassCriteria::SomeTests,
            None => criteria_for(&check.command),
        }
    }
}

/// The pass criteria for a command that has no earlier results to compare with.
pub fn criteria_for(command: &CommandLine) -> PassCriteria {
    if runs_tests(command) { PassCriteria::SomeTests } else { PassCriteria::TestsIfAny }
}
