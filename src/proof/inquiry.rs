//! How the judge asks for evidence without running anything.
//!
//! Its rules are written as if every trial were at hand. Asking for one that is not there yet ends the pass with
//! [`Interruption::Needs`]; the lab carries that experiment out, and the judge starts again from the top.

use std::rc::Rc;

use super::claim::{Check, Claim};
use crate::lab::runners::runs_tests;
use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::{Refusal, Verdict};
use crate::model::experiment::{Demand, Experiment, Measurement, Occasion, Tree, Trials};
use crate::model::settings::CommandLine;
use crate::model::trial::{CheckOutput, Role, Trial};

/// Why a pass over the rules ends early. It travels as an error, so that `?` leaves for both reasons.
pub enum Interruption {
    Needs(Experiment),
    Decided(Box<Verdict>),
}

pub type Answer<T> = Result<T, Interruption>;

/// `shown` is the trial whose output says what went wrong.
pub fn refuse<T>(refusal: Refusal, shown: &Trial) -> Answer<T> {
    let verdict = Verdict::Refused { refusal, output: shown.output.clone(), fallback: None };
    Err(Interruption::Decided(Box::new(verdict)))
}

/// One pass over the rules.
pub struct Inquiry<'a> {
    pub claim: &'a Claim,
    /// Without snapshots nothing is known of the change, and this is blank.
    pub change: &'a ChangeSummary,
    pub trials: &'a Trials,
    /// The check's latest run with the fix.
    pub check_output: Option<CheckOutput>,
}

/// The last run of an experiment, and how it fell short of its demand, if it did.
pub struct Attempt<'a> {
    pub trial: &'a Trial,
    pub shortfall: Option<Refusal>,
}

impl<'a> Inquiry<'a> {
    pub fn has_snapshots(&self) -> bool {
        self.claim.change.is_some()
    }

    fn measurement(&self, experiment: &Experiment) -> Answer<&'a Measurement> {
        self.trials.get(experiment).ok_or_else(|| Interruption::Needs(experiment.clone()))
    }

    pub fn trial(&self, experiment: &Experiment) -> Answer<&'a Trial> {
        Ok(&self.measurement(experiment)?.trial)
    }

    pub fn attempt(&self, experiment: &Experiment) -> Answer<Attempt<'a>> {
        let Measurement { trial, passes, .. } = self.measurement(experiment)?;
        Ok(Attempt { trial, shortfall: experiment.demand.shortfall(experiment.role, trial, *passes) })
    }

    /// Refuses the claim unless the command passes with the fix.
    pub fn require(&mut self, experiment: &Experiment) -> Answer<()> {
        let Attempt { trial, shortfall } = self.attempt(experiment)?;
        if experiment.role == Role::Check {
            self.check_output = Some(trial.check_output());
        }
        match shortfall {
            Some(refusal) => refuse(refusal, trial),
            None => Ok(()),
        }
    }

    /// The runs that a reproduction must pass with the fix.
    pub fn required_reproduction(&self, command: &CommandLine) -> Experiment {
        Experiment {
            runs: self.claim.rules.runs.unwrap_or(1),
            demand: demand_on(command),
            ..Experiment::once(Role::Reproduction, command, Tree::WithFix)
        }
    }

    /// Refuses the claim unless a command that has run without the fix passes once more with it.
    pub fn require_again(&mut self, with_fix: &Experiment) -> Answer<()> {
        let last = Experiment { runs: 1, ..with_fix.at(Occasion::Final) };
        let trial = self.trial(&last)?;
        let Some(refusal) = last.demand.shortfall(last.role, trial, with_fix.runs) else { return Ok(()) };
        if last.role == Role::Check {
            self.check_output = Some(trial.check_output());
        }
        refuse(refusal, trial)
    }

    /// The runs that the check must pass with the fix.
    pub fn required_pass(&self, check: &Check) -> Experiment {
        Experiment {
            runs: check.baseline.passes_needed,
            demand: self.demand_on_check(check),
            ..Experiment::once(Role::Check, &check.command, Tree::WithFix)
        }
    }

    fn demand_on_check(&self, check: &Check) -> Demand {
        let rules = self.claim.rules;
        let tests_at_start = check.baseline.trial.results.as_ref();
        let had_a_passing_test = tests_at_start.is_some_and(|tests| tests.total().passed > 0);
        if !check.baseline.failed() && !had_a_passing_test {
            // It was good enough at the start without a passing test, so none can be asked of it now.
            return Demand::NoFailure;
        }
        let may_lose_tests = rules.doubts.allow_test_edits && !self.change.edited_test_files.is_empty();
        match tests_at_start {
            Some(_) if may_lose_tests => Demand::SomeTests,
            Some(tests) => Demand::TheseTests(Rc::new(tests.clone())),
            // With no suite, only the check can be what writes the reports.
            None if rules.junit_was_given && self.claim.suites.is_empty() => Demand::SomeTests,
            None => demand_on(&check.command),
        }
    }
}

/// What can be asked of a command with no known past.
pub fn demand_on(command: &CommandLine) -> Demand {
    if runs_tests(command) { Demand::SomeTests } else { Demand::TestsIfAny }
}
