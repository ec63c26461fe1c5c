//! Builds a claim, and judges it with a fake lab that returns scripted results.
//!
//! A run is written as its exit status and its tests: `"1 a+ b- c~"` exits 1, and `a` passes, `b` fails and `c` is
//! skipped. `"0; 1"` is a command that passes once, and fails from then on. `f!` is a file that does not load, and
//! `...` says that the runner stopped early.

use crate::lab::parse_condition;
use crate::model::change_summary::{ChangeSummary, EffectOnCommand, LostLines};
use crate::model::evidence::{BeforeAndAfter, Refusal, Verdict};
use crate::model::experiment::{Experiment, JudgeStep, Measurement, RunsSoFar, TestableClaim, Trials, VersionKind};
use crate::model::results::tests::results;
use crate::model::settings::{CommandLine, Settings};
use crate::model::trial::{Baseline, Exit, Trial};
use crate::proof::judge::Judgement;
use crate::proof::{Bug, Check, Claim, Claimant, EarlierProof, EarlierRefusals, Reproduction, Rules, Suite};

const CHECK: &str = "check";
const REPRODUCTION: &str = "reproduction";
const SUITE: &str = "suite";
const PICKED: &str = "picked";
const IN_ENGLISH: &str = "English";
const PROVOKED: &str = "provoked";
const VARIED: &str = "varied";
const OTHER: &str = "other";
const TEST_FILE: &str = "tests/calc.py";

pub struct Case {
    claimant: Claimant,
    change: Option<ChangeSummary>,
    baseline: Option<Baseline>,
    provoked_baseline: Option<Baseline>,
    reproduction: Reproduction,
    other_reproductions: Vec<Reproduction>,
    report: &'static str,
    earlier_proofs: Vec<EarlierProof>,
    test_change: Option<&'static str>,
    suites: Vec<&'static str>,
    outdated_baseline: Option<Trial>,
    rules: Rules,
    suite_builds: bool,
    suite_ignores_copy: bool,
    script: Vec<Scripted>,
}

/// The scripted results of one command on one version of the project.
struct Scripted {
    command: &'static str,
    version: VersionKind,
    /// The runs to come. The last one repeats.
    runs: Vec<Trial>,
}

pub struct Judged {
    /// The verdict in a few words.
    pub summary: String,
    pub experiments: Vec<String>,
}

/// An agent's first claim for a change to the source, with no check, reproduction or suite.
pub fn case() -> Case {
    Case {
        claimant: Claimant::Agent(EarlierRefusals::default()),
        change: Some(ChangeSummary { changes_source: true, ..ChangeSummary::default() }),
        baseline: None,
        provoked_baseline: None,
        reproduction: Reproduction::Missing,
        other_reproductions: Vec::new(),
        report: "",
        earlier_proofs: Vec::new(),
        test_change: None,
        suites: Vec::new(),
        outdated_baseline: None,
        rules: Rules::of(&Settings::default()),
        suite_builds: false,
        suite_ignores_copy: false,
        script: Vec::new(),
    }
}

/// Each row is a rule, a case of it, and the verdict. All rows that do not hold are reported together.
#[track_caller]
pub fn assert_rows(rows: impl IntoIterator<Item = (&'static str, Case, &'static str)>) {
    let mut wrong = Vec::new();
    for (rule, case, wanted) in rows {
        let Judged { summary, experiments } = case.judge();
        if summary != wanted {
            wrong.push(format!("{rule}: wanted {wanted:?}, got {summary:?} after {experiments:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

impl Case {
    pub fn check_at_start(mut self, run: &str) -> Self {
        let trial = trial(run);
        let failures = if trial.passed() { 0 } else { 10 };
        self.baseline = Some(Baseline { trial, runs: 10, failures, passes_needed: 3 });
        self.scripted(CHECK, VersionKind::Start, run)
    }

    /// Sets how often the check failed at the start.
    pub fn failed_in(mut self, failures: u32, runs: u32) -> Self {
        let baseline = self.baseline.as_mut().expect("a check");
        (baseline.failures, baseline.runs) = (failures, runs);
        self
    }

    pub fn check(self, version: VersionKind, runs: &str) -> Self {
        self.scripted(CHECK, version, runs)
    }

    /// A condition has been found, under which the check failed this often in ten runs at the start.
    pub fn provoked_to_fail(mut self, failures: u32, run: &str) -> Self {
        self.provoked_baseline = Some(Baseline { trial: trial(run), runs: 10, failures, passes_needed: 3 });
        self.scripted(PROVOKED, VersionKind::Start, run)
    }

    /// Sets the results of the check under its condition. Without a check, they are those of the reproduction.
    pub fn under_condition(self, version: VersionKind, runs: &str) -> Self {
        self.scripted(PROVOKED, version, runs)
    }

    /// Sets the results with the fix under three other conditions of the same kind.
    pub fn under_variations(self, runs: &str) -> Self {
        self.scripted(VARIED, VersionKind::WithFix, runs)
    }

    pub fn reproduction(mut self, version: VersionKind, runs: &str) -> Self {
        self.reproduction = Reproduction::Command(shell(REPRODUCTION));
        self.scripted(REPRODUCTION, version, runs)
    }

    /// A follow-up, to a fix that another command has proved. That command gives `now` with the whole change.
    pub fn follows_up(mut self, now: &str) -> Self {
        let (before, after) = (trial("1 a-").score(), trial("0 a+").score());
        let result = BeforeAndAfter {
            command: OTHER.into(),
            before,
            after,
            passes: 4,
            tests_fixed: vec!["a".into()],
            condition: None,
        };
        self.earlier_proofs.push(EarlierProof { command: shell(OTHER), result });
        self.scripted(OTHER, VersionKind::WithFix, now)
    }

    /// The follow-up edits a test. Without that edit, the earlier proof gives `run`.
    pub fn edits_accepted_test(mut self, run: &str) -> Self {
        self.change.as_mut().unwrap().tests_changed_by_follow_up.push(TEST_FILE.into());
        self.scripted(OTHER, VersionKind::AcceptedTests, run)
    }

    pub fn no_reproduction_possible(self) -> Self {
        Self { reproduction: Reproduction::Impossible("no database".into()), ..self }
    }

    /// A second bug, with a reproduction of its own.
    pub fn other_bug(mut self, with_fix: &str, without_fix: &str) -> Self {
        self.other_reproductions.push(Reproduction::Command(shell(OTHER)));
        self.scripted(OTHER, VersionKind::WithFix, with_fix).scripted(OTHER, VersionKind::WithoutFix, without_fix)
    }

    pub fn suite(self, version: VersionKind, runs: &str) -> Self {
        Self { suites: vec![SUITE], ..self }.scripted(SUITE, version, runs)
    }

    pub fn other_suite(mut self, at_start: &str, with_fix: &str) -> Self {
        self.suites.push(OTHER);
        self.scripted(OTHER, VersionKind::Start, at_start).scripted(OTHER, VersionKind::WithFix, with_fix)
    }

    pub fn suite_is_the_check(self) -> Self {
        Self { suites: vec![CHECK], ..self }
    }

    pub fn suite_builds(self) -> Self {
        Self { suite_builds: true, ..self }
    }

    pub fn suite_ignores_copy(self) -> Self {
        Self { suite_ignores_copy: true, ..self }
    }

    pub fn explained(self) -> Self {
        Self { test_change: Some("it expected the bug"), ..self }
    }

    pub fn reported_as(self, report: &'static str) -> Self {
        Self { report, ..self }
    }

    /// The suite's baseline was measured before the first turn, but the starting files have changed since.
    pub fn start_has_changed_since(self, run: &str) -> Self {
        Self { outdated_baseline: Some(trial(run)), ..self }
    }

    /// The results of the suite when it is told to pick some of its tests.
    pub fn picked(self, version: VersionKind, runs: &str) -> Self {
        self.can_pick_tests().scripted(PICKED, version, runs)
    }

    /// The reproduction's failure without the fix, in the user's language and in English.
    pub fn fails_in_translation(mut self, translated: &str, english: &str) -> Self {
        self = self.scripted(REPRODUCTION, VersionKind::WithoutFix, "1").scripted(
            IN_ENGLISH,
            VersionKind::WithoutFix,
            "1",
        );
        for (scripted, output) in self.script.iter_mut().rev().zip([english, translated]) {
            scripted.runs[0].output = output.into();
        }
        self.effect(&[REPRODUCTION], |effect| effect.new_names_used = ["plus".into()].into())
    }

    pub fn changes_nothing(self) -> Self {
        Self { change: Some(ChangeSummary { is_empty: true, ..ChangeSummary::default() }), ..self }
    }

    pub fn changes_only_tests(self) -> Self {
        self.change(|change| change.changes_source = false)
    }

    fn can_pick_tests(self) -> Self {
        self.effect(&[SUITE], |effect| effect.can_pick_tests = true)
    }

    /// The fix is one new file, `helper`, which the tests import.
    pub fn adds_only_a_helper(self) -> Self {
        self.effect(&[REPRODUCTION, SUITE], |effect| effect.only_new_file_used = Some("helper".into()))
    }

    pub fn adds_test(self) -> Self {
        self.change(|change| change.test_files.push("tests/new.py".into()))
    }

    pub fn edits_test(self) -> Self {
        self.change(|change| {
            change.test_files.push(TEST_FILE.into());
            change.edited_test_files.push(TEST_FILE.into());
            change.lost_lines.push(LostLines {
                file: TEST_FILE.into(),
                lines: vec!["assert 1".into()],
                names: ["z".into()].into(),
            });
        })
    }

    pub fn adds_file(self, path: &str) -> Self {
        self.change(|change| change.new_files.push(path.into()))
    }

    pub fn names_the_copy(self) -> Self {
        self.change(|change| change.files_naming_copy.push("calc.py".into()))
    }

    pub fn leaves_logging(self) -> Self {
        self.change(|change| change.files_with_logging.push("calc.py".into()))
    }

    pub fn changes_recipe(self) -> Self {
        self.effect(&[CHECK, REPRODUCTION, SUITE], |effect| effect.changed_recipe = Some("Makefile".into()))
    }

    pub fn rewrites_recipe(self) -> Self {
        self.changes_recipe().effect(&[CHECK, SUITE], |effect| effect.rewritten_recipes.push("Makefile".into()))
    }

    pub fn without_snapshots(self) -> Self {
        Self { change: None, ..self }
    }

    /// The agent has already received each one-time refusal.
    pub fn asked_before(self) -> Self {
        let earlier = EarlierRefusals {
            count: 0,
            nothing_changed: true,
            weak_reproduction: true,
            suite_edited: true,
            leftovers: true,
        };
        Self { claimant: Claimant::Agent(earlier), ..self }
    }

    pub fn refused_before(self, count: u32) -> Self {
        Self { claimant: Claimant::Agent(EarlierRefusals { count, ..EarlierRefusals::default() }), ..self }
    }

    /// Makes the claim as `verify` does, with no agent to ask.
    pub fn claimed_by_verify(self) -> Self {
        Self { claimant: Claimant::Absent, reproduction: Reproduction::ChangedTests, ..self }
    }

    /// Makes the claim as an agent does that gives no `REPRO:` line.
    pub fn by_an_agent(self) -> Self {
        Self { claimant: Claimant::Agent(EarlierRefusals::default()), reproduction: Reproduction::Missing, ..self }
    }

    pub fn require_proof(self) -> Self {
        self.rules(|rules| rules.require_proof = true)
    }

    pub fn allow_test_edits(self) -> Self {
        self.rules(|rules| rules.doubts.allow_test_edits = true)
    }

    pub fn runs(self, runs: u32) -> Self {
        self.rules(|rules| rules.runs = Some(runs))
    }

    pub fn rules(mut self, set: impl FnOnce(&mut Rules)) -> Self {
        set(&mut self.rules);
        self
    }

    fn change(mut self, set: impl FnOnce(&mut ChangeSummary)) -> Self {
        set(self.change.as_mut().expect("snapshots"));
        self
    }

    fn effect(self, commands: &[&str], set: impl Fn(&mut EffectOnCommand)) -> Self {
        self.change(|change| {
            for command in commands {
                set(change.effects.entry((*command).into()).or_default());
            }
        })
    }

    /// Sets the results of this command on this version, replacing any earlier ones.
    fn scripted(mut self, command: &'static str, version: VersionKind, runs: &str) -> Self {
        self.script.retain(|earlier| earlier.command != command || earlier.version != version);
        self.script.push(Scripted { command, version, runs: runs.split("; ").map(trial).collect() });
        self
    }

    pub fn judge(mut self) -> Judged {
        let command = shell(CHECK);
        let mut suites = Vec::new();
        for name in self.suites {
            let at_start =
                self.script.iter().find(|entry| entry.command == name && entry.version == VersionKind::Start);
            let baseline = match at_start {
                Some(entry) if self.outdated_baseline.is_none() => Some(entry.runs[0].clone()),
                _ => None,
            };
            suites.push(Suite {
                command: shell(name),
                baseline,
                before_the_fix: self.outdated_baseline.clone(),
                ignores_copy: self.suite_ignores_copy,
            });
        }
        let baseline_is_fresh = matches!(self.claimant, Claimant::Absent);
        let mut bugs = Vec::new();
        for reproduction in [self.reproduction].into_iter().chain(self.other_reproductions) {
            bugs.push(Bug { report: self.report.into(), reproduction });
        }
        let check_with =
            |baseline, condition| Check { command: command.clone(), baseline, baseline_is_fresh, condition };
        let mut check = self.baseline.map(|baseline| check_with(baseline, None));
        let mut plain_check = None;
        let condition = parse_condition("load=busy").unwrap();
        if let Some(baseline) = self.provoked_baseline {
            plain_check = check.replace(check_with(baseline, Some(condition.clone())));
        }
        let has_provoked_reproduction = check.is_none() && self.script.iter().any(|entry| entry.command == PROVOKED);
        let reproduction_condition = has_provoked_reproduction.then_some(condition);
        let has_variations = self.script.iter().any(|entry| entry.command == VARIED);
        let claim = Claim {
            claimant: self.claimant,
            change: self.change,
            check,
            plain_check,
            reproduction_condition,
            variations: vec![parse_condition("hash_seed=2").unwrap(); if has_variations { 3 } else { 0 }],
            bugs,
            suites,
            earlier_proofs: self.earlier_proofs,
            test_change: self.test_change.map(String::from),
            may_have_translated_errors: self.script.iter().any(|entry| entry.command == IN_ENGLISH),
            rules: self.rules,
        };
        let mut trials = Trials::default();
        let mut experiments = Vec::new();
        loop {
            let experiment = match claim.next_step(&trials) {
                JudgeStep::Run(experiment) => experiment,
                JudgeStep::Done(judgement) => return Judged { summary: summary(&judgement), experiments },
            };
            experiments.push(format!("{} {:?}", script_name(&experiment), experiment.version));
            let Some(mut measurement) = measure(&mut self.script, &experiment) else {
                return Judged { summary: "an experiment that the row does not expect".into(), experiments };
            };
            measurement.left_build = self.suite_builds && experiment.version.lacks_the_fix();
            trials.add(*experiment, measurement);
        }
    }
}

fn script_name(experiment: &Experiment) -> String {
    if !experiment.variations.is_empty() {
        VARIED.into()
    } else if experiment.options.condition.is_some() {
        PROVOKED.into()
    } else if !experiment.options.picked_tests.is_empty() {
        PICKED.into()
    } else if experiment.options.in_english {
        IN_ENGLISH.into()
    } else {
        experiment.command.to_string()
    }
}

fn measure(script: &mut [Scripted], experiment: &Experiment) -> Option<Measurement> {
    let name = script_name(experiment);
    let Scripted { runs, .. } =
        script.iter_mut().find(|entry| entry.command == name && entry.version == experiment.version)?;
    Some(measure_with(experiment, || if runs.len() > 1 { runs.remove(0) } else { runs[0].clone() }))
}

/// Carries out an experiment as the lab does, with `run_once` in place of its command.
pub fn measure_with(experiment: &Experiment, mut run_once: impl FnMut() -> Trial) -> Measurement {
    let mut runs = RunsSoFar::of(experiment);
    loop {
        if let Some(measurement) = runs.add(run_once()) {
            return measurement;
        }
    }
}

fn summary(judgement: &Judgement) -> String {
    let mut parts = Vec::new();
    match &judgement.verdict {
        Verdict::Accepted(evidence) => {
            parts.push(evidence.proof.level().to_string());
            if let Some(result) = evidence.suite_result() {
                parts.push(format!("suite {result:?}").to_lowercase());
            }
            if evidence.edited_proof.is_some() {
                parts.push("proof edited".into());
            }
            if !evidence.protected_edits.is_empty() {
                parts.push("lines listed".into());
            }
        }
        Verdict::Refused { refusal: Refusal::WeakReproduction { .. }, fallback: Some(_), .. } => {
            parts.push("asked for a reproduction".into());
        }
        Verdict::Refused { refusal, .. } => {
            parts.push(format!("refused: {}", serde_json::to_value(refusal).unwrap()["kind"].as_str().unwrap()));
        }
        Verdict::Unprovable(_) => parts.push("blocked".into()),
        Verdict::Unchanged => parts.push("unchanged".into()),
    }
    parts.join(", ")
}

pub fn trial(run: &str) -> Trial {
    let (status, tests) = match run.split_once(' ') {
        Some((status, tests)) => (status, Some(results(tests))),
        None => (run, None),
    };
    let exit = if status == "timeout" { Exit::TimedOut } else { Exit::Code(status.parse().unwrap()) };
    Trial { results: tests, ..Trial::of_exit(exit) }
}

pub fn shell(line: &str) -> CommandLine {
    CommandLine::Shell(line.into())
}
