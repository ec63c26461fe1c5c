//! The interface between the judge and the lab: the judge asks for experiments, and the lab returns trials.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::evidence::Refusal;
use super::provocation::Condition;
use super::results::Results;
use super::sample::{MAX_RUNS_WITHOUT_FAILURE, MAX_TIME_WITHOUT_FAILURE, RunSample};
use super::settings::CommandLine;
use super::trial::{Role, Score, Trial};

/// More tests than this are not picked, because their names would make the command line too long.
pub const MAX_PICKED_TESTS: usize = 100;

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
    /// The whole change, but with the tests and scratch files that the fix had before its follow-up.
    AcceptedTests,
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
    /// A second run, which shows whether a result was flaky.
    Repeat,
    /// The runs with the fix that follow those without it.
    Final,
    /// Runs with the fix under other conditions of the kind that shows the bug.
    Variations,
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
    /// Each test that ran in these results must run and pass. Other tests and the exit status do not matter.
    OnlyTheseTests(Rc<Results>),
}

impl PassCriteria {
    /// Returns the refusal if `trial` does not meet the criteria. `passes` is the number of passing runs before it.
    pub fn refusal_for(&self, role: Role, trial: &Trial, passes: u32) -> Option<Refusal> {
        if let (Self::OnlyTheseTests(wanted), Some(results)) = (self, &trial.results) {
            let losses = wanted.unfixed(results);
            return (!losses.is_empty()).then_some(Refusal::TestsLost { role, losses });
        }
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

/// How often an experiment runs its command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeats {
    /// Until a run does not meet the criteria, or one of these limits is reached.
    UntilFailure { runs: u32, time_limit: Duration },
    /// Until the failure rate is known. `so_far` holds earlier runs that count toward it.
    UntilRateIsKnown { so_far: RunSample },
}

impl Repeats {
    pub const ONCE: Self = Self::times(1);
    /// Looks for a failure of a command that may be flaky.
    pub const UNTIL_FIRST_FAILURE: Self =
        Self::UntilFailure { runs: MAX_RUNS_WITHOUT_FAILURE, time_limit: MAX_TIME_WITHOUT_FAILURE };

    pub const fn times(runs: u32) -> Self {
        Self::UntilFailure { runs, time_limit: Duration::MAX }
    }

    fn needs_more_runs(self, sample: RunSample) -> bool {
        match self {
            Self::UntilFailure { runs, time_limit } => {
                sample.failures == 0 && sample.runs < runs && sample.has_time_for_another_run(time_limit)
            }
            Self::UntilRateIsKnown { .. } => sample.needs_more_failures(),
        }
    }
}

/// What the lab asks of the test runners and other tools that a command starts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunOptions {
    /// The ids of the tests to pick. A runner may run others too. If this is empty, all tests run.
    pub picked_tests: Vec<String>,
    /// A runner that shuffles its tests must use the same order every time, so that its runs can be compared.
    pub fixed_order: bool,
    /// Error messages must be in English, because a rule is going to read them.
    pub in_english: bool,
    /// A condition that makes a rare failure frequent.
    pub condition: Option<Condition>,
    pub observe: Observe,
}

/// What the hooks are to report from inside a command.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Observe {
    #[default]
    Nothing,
    /// Which runtimes and runners the command uses.
    Runtimes,
    /// Which lines each test runs. Of the tests that fail, only those with these ids count.
    Coverage(Vec<String>),
}

/// A request to run a command a number of times on one version of the project.
#[derive(Clone, Debug)]
pub struct Experiment {
    pub role: Role,
    pub command: CommandLine,
    pub version: VersionKind,
    pub purpose: RunPurpose,
    pub repeats: Repeats,
    pub criteria: PassCriteria,
    pub options: RunOptions,
    /// If this is not empty, each run has the next of these conditions in place of the one in `options`.
    pub variations: Vec<Condition>,
}

impl Experiment {
    pub fn once(role: Role, command: &CommandLine, version: VersionKind) -> Self {
        Self {
            role,
            command: command.clone(),
            version,
            purpose: RunPurpose::First,
            repeats: Repeats::ONCE,
            criteria: PassCriteria::NoFailure,
            // A check or a reproduction stays shuffled, because the bug may show only in some orders.
            options: RunOptions { fixed_order: role == Role::Suite, ..RunOptions::default() },
            variations: Vec::new(),
        }
    }

    pub fn on(&self, version: VersionKind) -> Self {
        Self { version, ..self.clone() }
    }

    pub fn with_purpose(&self, purpose: RunPurpose) -> Self {
        Self { purpose, ..self.clone() }
    }

    pub fn under(mut self, condition: Option<&Condition>) -> Self {
        self.options.condition = condition.cloned();
        self
    }

    pub fn repeated(&self, repeats: Repeats) -> Self {
        Self { repeats, ..self.clone() }
    }

    /// Whether this experiment's result can be reused for `wanted`. The role and the order of tests are ignored, so a
    /// command that is both the check and the suite runs only once.
    fn can_be_reused_for(&self, wanted: &Self) -> bool {
        let is_same_run = self.version == wanted.version
            && self.purpose == wanted.purpose
            && self.command == wanted.command
            && self.options.picked_tests == wanted.options.picked_tests
            && self.options.condition == wanted.options.condition
            && self.options.in_english == wanted.options.in_english;
        let has_the_same_runs = || self.repeats == wanted.repeats && self.criteria == wanted.criteria;
        is_same_run && (wanted.repeats == Repeats::ONCE || has_the_same_runs())
    }
}

/// A command and its score with the fix. Other versions of the project are compared with that score.
#[derive(Clone, Debug)]
pub struct ExpectedResult {
    pub command: CommandLine,
    pub score: Score,
    /// The condition under which the command had that score.
    pub condition: Option<Condition>,
}

/// The result of an experiment.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The first run that did not meet the criteria, or else the last run.
    pub trial: Trial,
    /// How many runs there were, and how many did not meet the criteria.
    pub sample: RunSample,
    /// The command ran without the fix, and may have built something that outlives the swap.
    pub left_build: bool,
}

/// Collects the runs of an experiment, and decides when there are enough.
pub struct RunsSoFar<'a> {
    experiment: &'a Experiment,
    sample: RunSample,
    first_failure: Option<Trial>,
}

impl<'a> RunsSoFar<'a> {
    pub fn of(experiment: &'a Experiment) -> Self {
        let sample = match experiment.repeats {
            Repeats::UntilFailure { .. } => RunSample::default(),
            Repeats::UntilRateIsKnown { so_far } => so_far,
        };
        Self { experiment, sample, first_failure: None }
    }

    /// Counts a run. Returns the measurement if no further run is needed.
    pub fn add(&mut self, trial: Trial) -> Option<Measurement> {
        let Experiment { role, criteria, repeats, .. } = self.experiment;
        let fell_short = criteria.refusal_for(*role, &trial, 0).is_some();
        self.sample.count(fell_short, trial.duration());
        if !repeats.needs_more_runs(self.sample) {
            let trial = self.first_failure.take().unwrap_or(trial);
            return Some(Measurement { trial, sample: self.sample, left_build: false });
        }
        if fell_short {
            self.first_failure.get_or_insert(trial);
        }
        None
    }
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

    pub fn has_run(&self, command: &CommandLine) -> bool {
        self.measured.iter().any(|(experiment, _)| experiment.command == *command)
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
    Run(Box<Experiment>),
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
