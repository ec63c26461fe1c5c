//! A claim that a change is a fix: all that the judge knows before anything is run.

use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::{BeforeAndAfter, DoubtRules, Refusal};
use crate::model::provocation::Condition;
use crate::model::settings::{CommandLine, Settings};
use crate::model::trial::{Baseline, Trial};

pub struct Claim {
    pub claimant: Claimant,
    /// A summary of the change. `None` without snapshots, in which case only the version with the fix can be tested.
    pub change: Option<ChangeSummary>,
    pub check: Option<Check>,
    /// If `check` runs under a condition, this is the same command without it, which must pass too.
    pub plain_check: Option<Check>,
    /// The condition under which the reproductions show the bug. They must also pass without it.
    pub reproduction_condition: Option<Condition>,
    /// Other conditions of the kind that shows the bug. The bug must not show under any of them.
    pub variations: Vec<Condition>,
    /// The bugs that the change is said to fix. Never empty.
    pub bugs: Vec<Bug>,
    pub suites: Vec<Suite>,
    /// In a follow-up, what has proved the fix before.
    pub earlier_proofs: Vec<EarlierProof>,
    /// Why the claimant changed what old tests expect.
    pub test_change: Option<String>,
    /// The user's locale may make tools print their errors in a language other than English.
    pub may_have_translated_errors: bool,
    pub rules: Rules,
}

impl Claim {
    /// The check, under its condition and without it.
    pub(super) fn checks(&self) -> impl Iterator<Item = &Check> {
        self.check.iter().chain(&self.plain_check)
    }

    /// The check, if it showed the bug at the start.
    pub(super) fn failing_check(&self) -> Option<&Check> {
        self.check.as_ref().filter(|check| check.baseline.failed())
    }
}

/// Who makes a claim.
#[derive(Clone, Copy)]
pub enum Claimant {
    /// An agent. It takes another turn after a refusal, so it can be asked once to resolve a doubt.
    Agent(EarlierRefusals),
    /// The author of a change that `verify` judges. The author cannot be asked anything, so the first verdict is final.
    Absent,
}

impl Claimant {
    /// The word for the claimant in messages.
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Agent(_) => "agent",
            Self::Absent => "author",
        }
    }
}

/// The user's own command, which has been measured without the fix.
pub struct Check {
    pub command: CommandLine,
    pub baseline: Baseline,
    /// The baseline was measured for this claim, so nothing can have changed since.
    pub baseline_is_fresh: bool,
    /// The condition under which the command runs, and under which the baseline was measured.
    pub condition: Option<Condition>,
}

pub struct Suite {
    pub command: CommandLine,
    /// Its result on the starting tree. `None` if that tree has changed since, as when the user edits between turns.
    pub baseline: Option<Trial>,
    /// Its result before any fix was made, if `baseline` is missing or was measured later.
    pub before_the_fix: Option<Trial>,
    /// The suite passes even when the private copy has no source, so it tests other code than the fix.
    pub ignores_copy: bool,
}

pub struct EarlierProof {
    pub command: CommandLine,
    pub result: BeforeAndAfter,
}

/// One thing that the change is said to fix.
#[derive(Clone)]
pub struct Bug {
    /// The description of the bug, from the user or from a sweep's finding. Empty if there is none.
    pub report: String,
    pub reproduction: Reproduction,
}

/// The claimant's own way to show the bug.
#[derive(Clone)]
pub enum Reproduction {
    Command(CommandLine),
    /// The tests that the change adds or edits.
    ChangedTests,
    /// The claimant says that no reproduction is possible, for this reason.
    Impossible(String),
    Missing,
}

impl Reproduction {
    pub fn command(&self) -> Option<&CommandLine> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }
}

/// The settings that affect a verdict.
#[derive(Clone, Copy)]
pub struct Rules {
    pub doubts: DoubtRules,
    pub require_proof: bool,
    /// Whether a claim with a weak reproduction or leftover files is refused once, so that the agent can improve it.
    pub ask_for_better_claim: bool,
    /// From `--runs`: how many times in a row a check or a reproduction must pass.
    pub runs: Option<u32>,
    /// Whether the user passed `--junit` to say where tests write their reports.
    pub junit_was_given: bool,
}

impl Rules {
    /// The rules for judging a claim before any review.
    pub fn of(settings: &Settings) -> Self {
        Self {
            doubts: DoubtRules { review_is_due: false, ..DoubtRules::of(settings) },
            require_proof: settings.require_proof,
            ask_for_better_claim: true,
            runs: settings.runs.map(|runs| runs.0),
            junit_was_given: settings.junit.is_some(),
        }
    }

    /// The rules for a fix that should have passed a review by now.
    pub fn after_review(self) -> Self {
        Self { doubts: DoubtRules { review_is_due: true, ..self.doubts }, ..self }
    }
}

/// Records how many refusals the agent has already received, and which of the one-time refusals were among them.
#[derive(Clone, Copy, Default)]
pub struct EarlierRefusals {
    pub count: u32,
    pub nothing_changed: bool,
    pub weak_reproduction: bool,
    pub suite_edited: bool,
    pub leftovers: bool,
}

impl EarlierRefusals {
    pub fn of<'a>(refusals: impl IntoIterator<Item = &'a Refusal>) -> Self {
        let mut earlier = Self::default();
        for refusal in refusals {
            // These refusals are not about the tests, so they do not count as chances to pass by luck.
            if !matches!(refusal, Refusal::Leftovers { .. } | Refusal::NamesCopy { .. } | Refusal::LoggingLeft { .. }) {
                earlier.count += 1;
            }
            match refusal {
                Refusal::NothingChanged => earlier.nothing_changed = true,
                Refusal::WeakReproduction { .. } => earlier.weak_reproduction = true,
                Refusal::SuiteEdited { .. } => earlier.suite_edited = true,
                Refusal::Leftovers { .. } => earlier.leftovers = true,
                _ => {}
            }
        }
        earlier
    }
}
