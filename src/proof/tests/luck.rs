//! A seeded simulation: how often the judge accepts a change that does nothing, when the bug is flaky.

use fastrand::Rng;

use super::case::{measure_with, shell, trial};
use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::Verdict;
use crate::model::experiment::{JudgeStep, TestableClaim, Trials, VersionKind};
use crate::model::sample::RunSample;
use crate::model::settings::Settings;
use crate::model::trial::{Baseline, Trial};
use crate::proof::{Bug, Check, Claim, Claimant, EarlierRefusals, Reproduction, Rules, Suite};

const RUNS: u32 = 1000;
const CLAIMS_IN_A_RUN: u32 = 5;
const FAILURE_RATES: [f64; 7] = [0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95];

#[derive(Clone, Copy, Debug)]
enum ShownBy {
    Check,
    Reproduction,
    AddedTest,
}

/// A command that fails at random, on every version that still has the bug.
struct FlakyBug {
    shown_by: ShownBy,
    failure_rate: f64,
    millis: u64,
    is_fixed: bool,
    random: Rng,
}

impl FlakyBug {
    fn run(&mut self, version: VersionKind) -> Trial {
        let has_bug = version.lacks_the_fix() || !self.is_fixed;
        let fails = has_bug && self.random.f64() < self.failure_rate;
        let run = match (self.shown_by, version, fails) {
            (ShownBy::AddedTest, VersionKind::Start | VersionKind::OriginalTests, _) => "0 old+",
            (ShownBy::AddedTest, _, true) => "1 old+ new-",
            (ShownBy::AddedTest, _, false) => "0 old+ new+",
            (_, _, true) => "1",
            (_, _, false) => "0",
        };
        Trial { millis: self.millis, ..trial(run) }
    }

    fn claim(&mut self) -> Claim {
        let mut claim = Claim {
            plain_check: None,
            reproduction_condition: None,
            variations: Vec::new(),
            claimant: Claimant::Absent,
            change: Some(ChangeSummary { changes_source: true, ..ChangeSummary::default() }),
            check: None,
            bugs: vec![Bug { report: String::new(), reproduction: Reproduction::Missing }],
            suites: Vec::new(),
            earlier_proofs: Vec::new(),
            test_change: None,
            may_have_translated_errors: false,
            rules: Rules { require_proof: true, ..Rules::of(&Settings::default()) },
        };
        match self.shown_by {
            ShownBy::Check => {
                claim.check = Some(Check {
                    command: shell("check"),
                    baseline: self.baseline(),
                    baseline_is_fresh: false,
                    condition: None,
                });
            }
            ShownBy::Reproduction => claim.bugs[0].reproduction = Reproduction::Command(shell("stress")),
            ShownBy::AddedTest => {
                claim.change.as_mut().unwrap().test_files.push("tests/new.py".into());
                let baseline = Some(self.run(VersionKind::Start));
                claim.suites.push(Suite {
                    command: shell("suite"),
                    baseline,
                    before_the_fix: None,
                    ignores_copy: false,
                });
            }
        }
        claim
    }

    fn baseline(&mut self) -> Baseline {
        let mut sample = RunSample::default();
        while sample.needs_more_runs_of_check() {
            let trial = self.run(VersionKind::Start);
            sample.count(!trial.passed(), trial.duration());
        }
        let trial = trial(if sample.failures > 0 { "1" } else { "0" });
        Baseline { trial, runs: sample.runs, failures: sample.failures, passes_needed: sample.passes_needed() }
    }

    /// Simulates this many runs, and counts those in which one of the claims is accepted.
    fn count_accepted(&mut self, runs: u32, claims: u32) -> u32 {
        let mut accepted = 0;
        for _ in 0..runs {
            if self.is_accepted_within(claims) {
                accepted += 1;
            }
        }
        accepted
    }

    /// Makes the same claim again and again, and returns whether it is ever accepted.
    fn is_accepted_within(&mut self, claims: u32) -> bool {
        let mut claim = self.claim();
        (0..claims).any(|count| {
            claim.claimant = Claimant::Agent(EarlierRefusals { count, ..EarlierRefusals::default() });
            let mut trials = Trials::default();
            loop {
                match claim.next_step(&trials) {
                    JudgeStep::Run(experiment) => {
                        let measurement = measure_with(&experiment, || self.run(experiment.version));
                        trials.add(*experiment, measurement);
                    }
                    JudgeStep::Done(judgement) => return matches!(judgement.verdict, Verdict::Accepted(_)),
                }
            }
        })
    }
}

#[test]
fn a_change_that_does_nothing_is_accepted_in_under_two_percent_of_runs_however_often_it_is_claimed() {
    let commands =
        [(ShownBy::Check, 10), (ShownBy::Check, 20_000), (ShownBy::Reproduction, 10), (ShownBy::AddedTest, 10)];
    for (shown_by, millis) in commands {
        for failure_rate in FAILURE_RATES {
            let mut bug = FlakyBug { shown_by, failure_rate, millis, is_fixed: false, random: Rng::with_seed(1) };
            let accepted = bug.count_accepted(RUNS, CLAIMS_IN_A_RUN);
            assert!(accepted * 50 < RUNS, "{shown_by:?} of {millis} ms at {failure_rate}: {accepted} of {RUNS}");
        }
    }
}

#[test]
fn a_real_fix_of_a_flaky_bug_is_accepted() {
    for shown_by in [ShownBy::Check, ShownBy::Reproduction] {
        for failure_rate in &FAILURE_RATES[1..] {
            let random = Rng::with_seed(1);
            let mut bug = FlakyBug { shown_by, failure_rate: *failure_rate, millis: 10, is_fixed: true, random };
            let accepted = bug.count_accepted(100, 1);
            assert!(accepted >= 95, "{shown_by:?} at {failure_rate}: {accepted} of 100");
        }
    }
}
