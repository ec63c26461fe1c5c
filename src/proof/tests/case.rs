//! A claim, and a stand-in for the lab that answers from a script.
//!
//! A run is written as its exit status and its tests: `"1 a+ b- c~"` exits 1, and `a` passes, `b` fails and `c` is
//! skipped. `"0; 1"` is a command that passes once, and fails from then on.

use crate::model::evidence::{Baseline, Exit, Refusal, Trial, Verdict};
use crate::model::experiment::{Experiment, Measurement, Step, Tree, Trials};
use crate::model::outline::{LostLines, Outline};
use crate::model::results::tests::results;
use crate::model::settings::CommandLine;
use crate::proof::judge::Judgement;
use crate::proof::{Check, Claim, Claimant, Precedent, Reproduction, Rules, next_step};

const CHECK: &str = "check";
const REPRODUCTION: &str = "reproduction";
const SUITE: &str = "suite";
const TEST_FILE: &str = "tests/calc.py";

pub struct Case {
    claimant: Claimant,
    change: Option<Outline>,
    baseline: Option<Baseline>,
    baseline_is_stale: bool,
    reproduction: Reproduction,
    suite: Option<&'static str>,
    suite_baseline: Option<Trial>,
    rules: Rules,
    saves_during_swap: bool,
    script: Vec<Scripted>,
}

/// How one command does on one tree.
struct Scripted {
    command: &'static str,
    tree: Tree,
    /// The runs to come. The last one repeats.
    runs: Vec<Trial>,
}

pub struct Judged {
    /// The verdict in a few words.
    pub gist: String,
    pub experiments: Vec<String>,
}

/// An agent's first claim for a change to the source, with no check, reproduction or suite.
pub fn case() -> Case {
    Case {
        claimant: Claimant::Agent(Precedent::default()),
        change: Some(Outline { changes_source: true, ..Outline::default() }),
        baseline: None,
        baseline_is_stale: false,
        reproduction: Reproduction::Missing,
        suite: None,
        suite_baseline: None,
        rules: Rules::default(),
        saves_during_swap: false,
        script: Vec::new(),
    }
}

/// Each row is a rule, a case of it, and the verdict. All rows that do not hold are reported together.
#[track_caller]
pub fn assert_rows(rows: impl IntoIterator<Item = (&'static str, Case, &'static str)>) {
    let mut wrong = Vec::new();
    for (rule, case, wanted) in rows {
        let Judged { gist, experiments } = case.judge();
        if gist != wanted {
            wrong.push(format!("{rule}: wanted {wanted:?}, got {gist:?} after {experiments:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

impl Case {
    pub fn check_at_start(mut self, run: &str) -> Self {
        let trial = trial(run);
        let failures = if trial.passed() { 0 } else { 1 };
        self.baseline = Some(Baseline { trial, runs: 1, failures, passes_needed: 1 });
        self
    }

    pub fn passes_needed(mut self, passes: u32) -> Self {
        self.baseline.as_mut().expect("a check").passes_needed = passes;
        self
    }

    pub fn check(self, tree: Tree, runs: &str) -> Self {
        self.scripted(CHECK, tree, runs)
    }

    pub fn reproduction(mut self, tree: Tree, runs: &str) -> Self {
        self.reproduction = Reproduction::Command(shell(REPRODUCTION));
        self.scripted(REPRODUCTION, tree, runs)
    }

    pub fn no_reproduction_possible(self) -> Self {
        Self { reproduction: Reproduction::Impossible("no database".into()), ..self }
    }

    pub fn suite(self, tree: Tree, runs: &str) -> Self {
        Self { suite: Some(SUITE), ..self }.scripted(SUITE, tree, runs)
    }

    pub fn suite_is_the_check(self) -> Self {
        Self { suite: Some(CHECK), ..self }
    }

    pub fn known_baseline(self, run: &str) -> Self {
        Self { suite_baseline: Some(trial(run)), ..self }
    }

    pub fn changes_nothing(self) -> Self {
        Self { change: Some(Outline { is_empty: true, ..Outline::default() }), ..self }
    }

    pub fn changes_only_tests(self) -> Self {
        self.change(|change| change.changes_source = false)
    }

    pub fn changes_manifest(self) -> Self {
        self.change(|change| change.changes_manifest = true)
    }

    pub fn adds_test(self) -> Self {
        self.change(|change| change.test_files.push("tests/new.py".into()))
    }

    pub fn edits_test(self) -> Self {
        self.change(|change| {
            change.test_files.push(TEST_FILE.into());
            change.edited_test_files.push(TEST_FILE.into());
            change.lost_lines.push(LostLines { file: TEST_FILE.into(), lines: vec!["assert 1".into()] });
        })
    }

    pub fn changes_recipe(self) -> Self {
        self.change(|change| {
            change.check_recipes.changed = Some("Makefile".into());
            change.reproduction_recipes.changed = Some("Makefile".into());
        })
    }

    pub fn rewrites_recipe(self) -> Self {
        self.changes_recipe().change(|change| change.check_recipes.rewritten.push("Makefile".into()))
    }

    pub fn without_snapshots(self) -> Self {
        Self { change: None, ..self }
    }

    pub fn after_user_edits(self) -> Self {
        Self { baseline_is_stale: true, ..self }
    }

    pub fn saves_during_swap(self) -> Self {
        Self { saves_during_swap: true, ..self }
    }

    /// Every doubt has refused an earlier claim already.
    pub fn asked_before(self) -> Self {
        let precedent = Precedent { nothing_changed: true, weak_reproduction: true, suite_edited: true };
        Self { claimant: Claimant::Agent(precedent), ..self }
    }

    /// As `verify` brings it.
    pub fn by_anybody(self) -> Self {
        Self { claimant: Claimant::Absent, reproduction: Reproduction::ChangedTests, ..self }
    }

    pub fn require_proof(self) -> Self {
        self.rules(|rules| rules.require_proof = true)
    }

    pub fn allow_test_edits(self) -> Self {
        self.rules(|rules| rules.allow_test_edits = true)
    }

    pub fn runs(self, runs: u32) -> Self {
        self.rules(|rules| rules.runs = Some(runs))
    }

    pub fn rules(mut self, set: impl FnOnce(&mut Rules)) -> Self {
        set(&mut self.rules);
        self
    }

    fn change(mut self, set: impl FnOnce(&mut Outline)) -> Self {
        set(self.change.as_mut().expect("snapshots"));
        self
    }

    /// Replaces what was said before of this command on this tree.
    fn scripted(mut self, command: &'static str, tree: Tree, runs: &str) -> Self {
        self.script.retain(|earlier| earlier.command != command || earlier.tree != tree);
        self.script.push(Scripted { command, tree, runs: runs.split("; ").map(trial).collect() });
        self
    }

    pub fn judge(mut self) -> Judged {
        let command = shell(CHECK);
        let suite = self.suite.map(shell);
        let baseline_is_stale = self.baseline_is_stale;
        let claim = Claim {
            claimant: self.claimant,
            change: self.change.as_ref(),
            check: self.baseline.as_ref().map(|baseline| Check { command: &command, baseline, baseline_is_stale }),
            reproduction: &self.reproduction,
            suite: suite.as_ref(),
            suite_baseline: self.suite_baseline.as_ref(),
            rules: self.rules,
        };
        let mut trials = Trials::default();
        let mut experiments = Vec::new();
        loop {
            let experiment = match next_step(&claim, &trials) {
                Step::Run(experiment) => experiment,
                Step::Done(judgement) => return Judged { gist: gist(&judgement), experiments },
            };
            experiments.push(format!("{} {:?}", experiment.command, experiment.tree));
            let Some(measurement) = measure(&mut self.script, &experiment) else {
                return Judged { gist: "an experiment that the row does not expect".into(), experiments };
            };
            trials.add(experiment, measurement);
            trials.saved_during_swap |= self.saves_during_swap && experiment.tree != Tree::WithFix;
        }
    }
}

fn measure(script: &mut [Scripted], experiment: &Experiment) -> Option<Measurement> {
    let command = experiment.command.to_string();
    let scripted = script.iter_mut().find(|entry| entry.command == command && entry.tree == experiment.tree)?;
    let mut passes = 0;
    loop {
        let trial = if scripted.runs.len() > 1 { scripted.runs.remove(0) } else { scripted.runs[0].clone() };
        if experiment.demand.shortfall(experiment.role, &trial, passes).is_some() {
            return Some(Measurement { trial, passes, left_build: false });
        }
        passes += 1;
        if passes == experiment.runs {
            return Some(Measurement { trial, passes, left_build: false });
        }
    }
}

fn gist(judgement: &Judgement) -> String {
    let mut parts = Vec::new();
    match &judgement.verdict {
        Verdict::Accepted(evidence) => {
            parts.push(evidence.proof.level().to_string());
            if let Some(result) = evidence.suite_result() {
                parts.push(format!("suite {result:?}").to_lowercase());
            }
        }
        Verdict::Refused { refusal: Refusal::WeakReproduction { .. }, fallback: Some(_), .. } => {
            parts.push("asked for a reproduction".into());
        }
        Verdict::Refused { refusal, .. } => {
            parts.push(format!("refused: {}", serde_json::to_value(refusal).unwrap()["kind"].as_str().unwrap()));
        }
        Verdict::Unprovable { .. } => parts.push("blocked".into()),
        Verdict::Unchanged => parts.push("unchanged".into()),
    }
    if !judgement.warnings.is_empty() {
        parts.push("warned".into());
    }
    parts.join(", ")
}

fn trial(run: &str) -> Trial {
    let (status, tests) = match run.split_once(' ') {
        Some((status, tests)) => (status, Some(results(tests))),
        None => (run, None),
    };
    let exit = if status == "timeout" { Exit::TimedOut } else { Exit::Code(status.parse().unwrap()) };
    Trial { exit, millis: 0, output: String::new(), results: tests, setback: None }
}

fn shell(line: &str) -> CommandLine {
    CommandLine::Shell(line.into())
}
