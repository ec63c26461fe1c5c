//! What the judge and the lab say to each other: the judge asks for experiments, and the lab answers with trials.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::evidence::Refusal;
use super::results::Results;
use super::settings::CommandLine;
use super::trial::{Role, Trial};

/// The versions of a project on which a command can be run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tree {
    /// The whole change: the fix and its tests.
    WithFix,
    /// None of the change.
    Start,
    /// The change's tests, and any script of its own that the command runs, but not the fix.
    WithoutFix,
    /// The fix, with protected files put back and added ones set aside.
    OriginalTests,
    /// The whole change, but with the test commands that recipes such as a `Makefile` had at the start.
    OriginalRecipes,
}

impl Tree {
    pub fn lacks_the_fix(self) -> bool {
        matches!(self, Self::Start | Self::WithoutFix)
    }
}

/// Tells apart experiments that are otherwise alike, since the lab never carries out the same one twice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    First,
    /// To see whether a result was luck. Counted from 1.
    Repeat(u32),
    /// After the runs without the fix. It shows that the fix passes again, and not only the first run did.
    Final,
    /// Last of all, only so that what the command builds is left with the fix in it.
    Rebuild,
}

/// What a run of a command must show to count as a pass. Exit status 0 alone may come from running no test at all.
#[derive(Clone, Debug, PartialEq)]
pub enum Demand {
    /// It exits 0, and no test fails.
    NoFailure,
    /// If it reports tests, it also runs them to the end, and one at least passes.
    TestsIfAny,
    /// It is known to run tests, so it must also report some.
    SomeTests,
    /// Each test that ran in these results must also run and pass.
    TheseTests(Rc<Results>),
}

impl Demand {
    /// How `trial` falls short, if it does. `passes` is how many runs were good just before it.
    pub fn shortfall(&self, role: Role, trial: &Trial, passes: u32) -> Option<Refusal> {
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
        if results.cut_short || results.total().passed == 0 {
            return Some(Refusal::NoTestsRan { role });
        }
        None
    }
}

/// A command, a tree and a number of runs.
#[derive(Clone, Debug)]
pub struct Experiment {
    pub role: Role,
    pub command: CommandLine,
    pub tree: Tree,
    pub occasion: Occasion,
    /// The command is run this many times, or until a run falls short of `demand`.
    pub runs: u32,
    pub demand: Demand,
}

impl Experiment {
    pub fn once(role: Role, command: &CommandLine, tree: Tree) -> Self {
        Self { role, command: command.clone(), tree, occasion: Occasion::First, runs: 1, demand: Demand::NoFailure }
    }

    pub fn on(&self, tree: Tree) -> Self {
        Self { tree, ..self.clone() }
    }

    pub fn at(&self, occasion: Occasion) -> Self {
        Self { occasion, ..self.clone() }
    }

    /// Whether the result of this experiment makes `wanted` needless. The role does not matter, so a command that is
    /// both the check and the suite runs once.
    fn answers(&self, wanted: &Self) -> bool {
        let is_same_run =
            self.tree == wanted.tree && self.occasion == wanted.occasion && self.command == wanted.command;
        let has_enough_runs = wanted.runs == 1 || (self.runs >= wanted.runs && self.demand == wanted.demand);
        is_same_run && has_enough_runs
    }
}

/// What came of an experiment.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The last run: the one that fell short, if any did.
    pub trial: Trial,
    /// How many runs met the demand.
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
        let (_, measurement) = self.measured.iter().find(|(experiment, _)| experiment.answers(wanted))?;
        Some(measurement)
    }

    /// An experiment that left a build without the fix, and whose command has not run since.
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
        for (demand, code, tests, wanted) in [
            (Demand::NoFailure, 0, Some("a~"), "ok"),
            (Demand::NoFailure, 0, Some("a-"), "fails"),
            (Demand::TestsIfAny, 0, None, "ok"),
            (Demand::TestsIfAny, 1, None, "fails"),
            (Demand::TestsIfAny, 0, Some("a~"), "no_tests_ran"),
            (Demand::SomeTests, 0, None, "no_tests_ran"),
            (Demand::SomeTests, 0, Some("a+"), "ok"),
            (Demand::TheseTests(Rc::new(one_failure.clone())), 0, Some("a+"), "ok"),
            (Demand::TheseTests(Rc::new(one_failure.clone())), 0, Some("a-"), "fails"),
            (Demand::TheseTests(Rc::new(one_failure.clone())), 0, None, "no_tests_ran"),
            (Demand::TheseTests(Rc::new(two_tests.clone())), 0, Some("a~ b+"), "tests_lost"),
        ] {
            let trial = trial(code, tests);
            let kind = match demand.shortfall(Role::Check, &trial, 0) {
                Some(refusal) => serde_json::to_value(refusal).unwrap()["kind"].take(),
                None => "ok".into(),
            };
            assert_eq!(kind, wanted, "{demand:?} of {tests:?}");
        }
    }
}
