//! The interface between the judge and the lab: the judge asks for experiments, and the lab returns trials.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::evidence::Refusal;
use super::results::Results;
use super::settings::CommandLine;
use super::trial::{Role, Trial};

/// The versions of a project on which a command can be run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VersionKind {
    /// The whole change: the fix and its tests.
    WithFix,
    /// None of the change.
    Start,
    /// The change's tests and any of its scripts that the command runs, but not the fix.
    WithoutFix,
    /// The fix, with protected files reverted and newly added protected files removed.
    OriginalTests,
    /// The whole change, but with the test commands that recipes such as a `Makefile` had at the start.
    OriginalRecipes,
}

impl VersionKind {
    pub fn lacks_the_fix(self) -> bool {
        matches!(self, Self::Start | Self::WithoutFix)
    }
}

/// Why an experiment is run. The lab never runs the same experiment twice, so this distinguishes repeats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunPurpose {
    First,
    /// A repeat that checks whether a result was flaky. Counted from 1.
    Repeat(u32),
    /// A run with the fix after the runs without it, to confirm that the fix still passes.
    Final,
    /// A last run whose only purpose is to leave build output that contains the fix.
    Rebuild,
}

/// What a run of a command must show to count as a pass. Exit status 0 alone may come from running no test at all.
#[derive(Clone, Debug, PartialEq)]
pub enum PassCriteria {
    /// It exits 0, and no test fails.
    NoFailure,
    /// If it reports tests, it must also finish running them, and at least one must pass.
    TestsIfAny,
    /// It is known to run tests, so it must also report some.
    SomeTests,
    /// Each test that ran in these results must also run and pass.
    TheseTests(Rc<Results>),
}

impl PassCriteria {
    /// Returns the refusal if `trial` does not meet the criteria. `passes` is the number of passing runs before it.
    pub fn refusal_for(&self, role: Role, trial: &Trial, passes: u32) -> Option<Refusal> {
        if !trial.passed() {
            return Some(Refusal::Fails { role, score: trial.score(), passes });
        }
        let results = match (self, &trial.results) {
            (Self::NoFailure, _) | (Self::TestsIfAny, None) => return None,
            (_, None) => return Some(Refusal::NoTestsRan { role }),
            (_, Some(results)) => results,
        };
        if let Self::TheseTests(before) = self {
            let losses = before.unfixed(results);
            if !losses.is_empty() {
                return Some(Refusal::TestsLost { role, losses });
            }
        }
        if results.never_finished || results.total().passed == 0 {
            return Some(Refusal::NoTestsRan { role });
        }
        None
    }
}

/// A request to run a command a number of times on one version of the project.
#[derive(Clone, Debug)]
pub struct Experiment {
    pub role: Role,
    pub command: CommandLine,
    pub version: VersionKind,
    pub purpose: RunPurpose,
    /// The command is run this many times, or until a run does not meet `criteria`.
    pub runs: u32,
    pub criteria: PassCriteria,
}

impl Experiment {
    pub fn once(role: Role, command: &CommandLine, version: VersionKind) -> Self {
        Self {
            role,
            command: command.clone(),
            version,
            purpose: RunPurpose::First,
            runs: 1,
            criteria: PassCriteria::NoFailure,
        }
    }

    pub fn on(&self, version: VersionKind) -> Self {
        Self { version, ..self.clone() }
    }

    pub fn with_purpose(&self, purpose: RunPurpose) -> Self {
        Self { purpose, ..self.clone() }
    }

    /// Whether this experiment's result can be reused for `wanted`. The role is ignored, so a command that is both the
    /// check and the suite runs only once.
    fn can_be_reused_for(&self, wanted: &Self) -> bool {
        let is_same_run =
            self.version == wanted.version && self.purpose == wanted.purpose && self.command == wanted.command;
        let has_enough_runs = wanted.runs == 1 || (self.runs >= wanted.runs && self.criteria == wanted.criteria);
        is_same_run && has_enough_runs
    }
}

/// The result of an experiment.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The last run. If any run did not meet the criteria, it is this one.
    pub trial: Trial,
    /// How many runs met the criteria.
    pub passes: u32,
    /// The command ran without the fix, and may have built something that outlives the swap.
    pub left_build: bool,
}

/// Everything that has been measured in one judgement.
#[derive(Clone, Default)]
pub struct Trials {
    measured: Vec<(Experiment, Rc<Measurement>)>,
}

impl Trials {
    pub fn add(&mut self, experiment: Experiment, measurement: Measurement) {
        self.measured.push((experiment, Rc::new(measurement)));
    }

    pub fn get(&self, wanted: &Experiment) -> Option<&Measurement> {
        let (_, measurement) = self.measured.iter().find(|(experiment, _)| experiment.can_be_reused_for(wanted))?;
        Some(measurement)
    }

    /// Finds an experiment that left build output without the fix, and whose command has not run since.
    pub fn stale_build(&self) -> Option<&Experiment> {
        for (index, (experiment, measurement)) in self.measured.iter().enumerate() {
            let ran_again = self.measured[index + 1..].iter().any(|(later, _)| later.command == experiment.command);
            if measurement.left_build && !ran_again {
                return Some(experiment);
            }
        }
        None
    }
}

/// A claim that a lab can test. From the trials so far, it gives either the next experiment or its judgement.
pub trait TestableClaim {
    type Judgement;

    fn next_step(&self, trials: &Trials) -> JudgeStep<Self::Judgement>;
}

/// What the judge wants next.
pub enum JudgeStep<Conclusion> {
    Run(Experiment),
    Done(Conclusion),
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::tests::{results, trial};

    #[test]
    fn exit_zero_is_not_a_pass() {
        let (one_failure, two_tests) = (results("a-"), results("a- b+"));
        for (criteria, code, tests, wanted) in [
            (PassCriteria::NoFailure, 0, Some("a~"), "ok"),
            (PassCriteria::NoFailure, 0, Some("a-"), "fails"),
            (PassCriteria::TestsIfAny, 0, None, "ok"),
            (PassCriteria::TestsIfAny, 1, None, "fails"),
            (PassCriteria::TestsIfAny, 0, Some("a~"), "no_tests_ran"),
            (PassCriteria::SomeTests, 0, None, "no_tests_ran"),
            (PassCriteria::SomeTests, 0, Some("a+"), "ok"),
            (PassCriteria::TheseTests(Rc::new(one_failure.clone())), 0, Some("a+"), "ok"),
            (PassCriteria::TheseTests(Rc::new(one_failure.clone())), 0, Some("a-"), "fails"),
            (PassCriteria::TheseTests(Rc::new(one_failure.clone())), 0, None, "no_tests_ran"),
            (PassCriteria::TheseTests(Rc::new(two_tests.clone())), 0, Some("a~ b+"), "tests_lost"),
        ] {
            let trial = trial(code, tests);
            let kind = match criteria.refusal_for(Role::Check, &trial, 0) {
                Some(refusal) => serde_json::to_value(refusal).unwrap()["kind"].take(),
                None => "ok".into(),
            };
            assert_eq!(kind, wanted, "{criteria:?} of {tests:?}");
        }
    }
}
