//! A claim that a change is a fix: all that the judge knows before anything is run.

use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::{DoubtRules, Refusal};
use crate::model::settings::{CommandLine, Settings};
use crate::model::trial::{Baseline, Trial};

pub struct Claim {
    pub claimant: Claimant,
    /// `None` without snapshots. Only the tree with the fix can then be tested.
    pub change: Option<ChangeSummary>,
    pub check: Option<Check>,
    /// Never empty.
    pub bugs: Vec<Bug>,
    pub suites: Vec<Suite>,
    /// Why the claimant changed what old tests expect.
    pub test_change: Option<String>,
    pub rules: Rules,
}

impl Claim {
    /// The check, if it showed the bug at the start.
    pub(super) fn failing_check(&self) -> Option<&Check> {
        self.check.as_ref().filter(|check| check.baseline.failed())
    }
}

#[derive(Clone, Copy)]
pub enum Claimant {
    /// Takes another turn after a refusal, so a doubt can be put to it once.
    Agent(EarlierRefusals),
    /// Whoever made the change that `verify` judges. Nobody can be asked anything, so the first verdict is final.
    Absent,
}

impl Claimant {
    /// What messages call them.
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
    /// The baseline was measured for this very claim, so nothing can have changed since.
    pub baseline_is_fresh: bool,
}

pub struct Suite {
    pub command: CommandLine,
    /// Its result without the fix, if an earlier judgement has measured it.
    pub baseline: Option<Trial>,
    /// The suite passes even when the private copy has no source, so it tests other code than the fix.
    pub ignores_copy: bool,
}

/// One thing that the change is said to fix.
#[derive(Clone)]
pub struct Bug {
    /// What was said to be wrong, by the user or in a sweep's finding. Empty if nothing was.
    pub report: String,
    pub reproduction: Reproduction,
}

/// The claimant's own way to show the bug.
#[derive(Clone)]
pub enum Reproduction {
    Command(CommandLine),
    /// The tests that the change adds or edits.
    ChangedTests,
    /// The claimant says that there can be none, and why.
    Impossible(String),
    Missing,
}

impl Reproduction {
    pub fn command(&self) -> Option<&CommandLine> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }
}

/// The settings that bear on a verdict.
#[derive(Clone, Copy)]
pub struct Rules {
    pub doubts: DoubtRules,
    pub require_proof: bool,
    /// Whether a claim without a good reproduction is refused once, so that the agent can supply one.
    pub ask_for_better_reproduction: bool,
    /// From `--runs`: how many times in a row a reproduction must pass.
    pub runs: Option<u32>,
    /// The user said where tests write their reports.
    pub junit_was_given: bool,
}

impl Rules {
    /// The rules of the judge, which comes before any review.
    pub fn of(settings: &Settings) -> Self {
        Self {
            doubts: DoubtRules { review_is_due: false, ..DoubtRules::of(settings) },
            require_proof: settings.require_proof,
            ask_for_better_reproduction: true,
            runs: settings.runs.map(|runs| runs.0),
            junit_was_given: settings.junit.is_some(),
        }
    }

    /// The rules for a fix that should have passed a review by now.
    pub fn after_review(self) -> Self {
        Self { doubts: DoubtRules { review_is_due: true, ..self.doubts }, ..self }
    }
}

/// Doubts that refuse a claim only once, and whether each has done so.
#[derive(Clone, Copy, Default)]
pub struct EarlierRefusals {
    pub nothing_changed: bool,
    pub weak_reproduction: bool,
    pub suite_edited: bool,
}

impl EarlierRefusals {
    pub fn of<'a>(refusals: impl IntoIterator<Item = &'a Refusal>) -> Self {
        let mut earlier = Self::default();
        for refusal in refusals {
            match refusal {
                Refusal::NothingChanged => earlier.nothing_changed = true,
                Refusal::WeakReproduction { .. } => earlier.weak_reproduction = true,
                Refusal::SuiteEdited { .. } => earlier.suite_edited = true,
                _ => {}
            }
        }
        earlier
    }
}
