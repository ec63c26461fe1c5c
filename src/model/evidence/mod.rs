//! What daveloop concluded from its trials.

mod doubts;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub use self::doubts::{Doubt, DoubtKind, DoubtRules};

use super::provocation::Condition;
use super::results::{Loss, LossKind};
use super::review::{Objection, ReviewReport, ReviewResult};
use super::trial::{Role, Score};
use super::{debug_logging, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "level", rename_all = "snake_case")]
pub enum Proof {
    /// The user's check failed before and passes now.
    Verified(BeforeAndAfter),
    /// The agent's reproduction fails without the fix and passes with it.
    Reproduced(BeforeAndAfter),
    Unverified {
        reason: String,
    },
}

impl Proof {
    /// The results without and with the fix. `None` if nothing was proved.
    pub fn before_and_after(&self) -> Option<&BeforeAndAfter> {
        match self {
            Self::Verified(before_and_after) | Self::Reproduced(before_and_after) => Some(before_and_after),
            Self::Unverified { .. } => None,
        }
    }

    pub fn level(&self) -> ProofLevel {
        match self {
            Self::Verified(_) => ProofLevel::Verified,
            Self::Reproduced(_) => ProofLevel::Reproduced,
            Self::Unverified { .. } => ProofLevel::Unverified,
        }
    }
}

/// The JSON field `proof`, from the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofLevel {
    Verified,
    Reproduced,
    Unverified,
}

impl Display for ProofLevel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Verified => "verified",
            Self::Reproduced => "reproduced",
            Self::Unverified => "unverified",
        })
    }
}

/// The results of one command without the fix and with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BeforeAndAfter {
    pub command: String,
    pub before: Score,
    pub after: Score,
    pub passes: u32,
    pub tests_fixed: Vec<String>,
    /// The condition under which the command ran both times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Box<Condition>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum SuiteReport {
    Held {
        command: String,
        score: Score,
        failing_before: Vec<String>,
        /// Files with old tests that pass only because the change edited them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        edited: Vec<String>,
        /// The edited tests, if the runner names them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        edited_tests: Vec<String>,
        /// The agent's reason for editing them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        explanation: Option<String>,
    },
    NotMeasured {
        reason: String,
        /// False only for a suite that has no tests.
        #[serde(rename = "ran", default)]
        could_hide_regression: bool,
        /// A sentence that tells the user how to get a result. It may be empty.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        remedy: String,
    },
}

/// The JSON field `suite`, from the best result to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SuiteResult {
    Held,
    Edited,
    Unknown,
}

impl SuiteReport {
    /// Creates the report for a suite that could hide a regression.
    pub fn unknown(reason: String, remedy: &str) -> Self {
        Self::NotMeasured { reason, could_hide_regression: true, remedy: remedy.into() }
    }

    /// Creates the report for a suite that has no tests.
    pub fn absent(reason: String) -> Self {
        Self::NotMeasured { reason, could_hide_regression: false, remedy: String::new() }
    }

    /// The suite's result. `None` if it has no tests.
    pub fn result(&self) -> Option<SuiteResult> {
        match self {
            Self::Held { edited, .. } if edited.is_empty() => Some(SuiteResult::Held),
            Self::Held { .. } => Some(SuiteResult::Edited),
            Self::NotMeasured { could_hide_regression: true, .. } => Some(SuiteResult::Unknown),
            Self::NotMeasured { could_hide_regression: false, .. } => None,
        }
    }
}

/// Why a claim was accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub proof: Proof,
    /// The suite with the worst result. Any others are in `other_suites`.
    pub suite: Option<SuiteReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_suites: Vec<SuiteReport>,
    /// The review's result. `None` if no review was requested, or if it has not happened yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Box<ReviewReport>>,
    /// The numbers of the attempts whose tests the fix fails. Its own attempt can be one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fails_tests_of: Vec<u32>,
    /// The numbers of the other attempts whose tests were not run on the fix, because of a limit or an error.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untested_against: Vec<u32>,
    /// Folders of packages, such as `node_modules`, that were changed in the private copy in which the fix was tested.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_packages: Vec<String>,
    /// A sentence for each protected file in which lines were changed or removed. These become warnings only if the
    /// claim is accepted in the end, and the user has not allowed such edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protected_edits: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_proof: Option<Box<EditedProof>>,
}

/// A follow-up's edits to tests, without which a command that had proved the fix now fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditedProof {
    pub files: Vec<String>,
    /// The agent's reason for the edits.
    pub explanation: Option<String>,
}

impl Evidence {
    pub fn new(proof: Proof, mut suites: Vec<SuiteReport>) -> Self {
        suites.sort_by_key(|suite| Reverse(suite.result()));
        let mut suites = suites.into_iter();
        Self {
            proof,
            suite: suites.next(),
            other_suites: suites.collect(),
            review: None,
            fails_tests_of: Vec::new(),
            untested_against: Vec::new(),
            changed_packages: Vec::new(),
            protected_edits: Vec::new(),
            edited_proof: None,
        }
    }

    pub fn suites(&self) -> impl Iterator<Item = &SuiteReport> {
        self.suite.iter().chain(&self.other_suites)
    }

    pub fn suite_result(&self) -> Option<SuiteResult> {
        self.suite.as_ref()?.result()
    }

    /// The files with old tests that pass only as the change has edited them, in a suite or an earlier proof.
    pub fn edited_test_files(&self) -> Vec<String> {
        let mut files = BTreeSet::from_iter(self.edited_proof.iter().flat_map(|edited| edited.files.clone()));
        for suite in self.suites() {
            if let SuiteReport::Held { edited, .. } = suite {
                files.extend(edited.iter().cloned());
            }
        }
        files.into_iter().collect()
    }

    pub fn review_result(&self) -> Option<ReviewResult> {
        self.review.as_ref()?.result
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Accepted(Evidence),
    Refused {
        refusal: Refusal,
        /// Output that shows the agent what went wrong.
        output: String,
        /// The evidence to accept if the run reaches a limit before the agent can improve its claim.
        fallback: Option<Evidence>,
    },
    /// The agent has claimed a fix for the second time without changing any file.
    Unchanged,
    Unprovable(Unprovable),
}

/// Why a run stops without another turn: proof is required, and the fix has a doubt that only the user can remove.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unprovable {
    pub reason: String,
    /// The fix's doubts, starting with the one that `reason` describes.
    #[serde(default)]
    pub doubts: Vec<Doubt>,
    /// The evidence for the fix. Older journals do not have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

impl Verdict {
    /// Creates a refusal with no command output and no fallback.
    pub fn refused(refusal: Refusal) -> Self {
        Self::Refused { refusal, output: String::new(), fallback: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Refusal {
    NothingChanged,
    Fails {
        role: Role,
        score: Score,
        passes: u32,
    },
    TestsLost {
        role: Role,
        losses: Vec<Loss>,
    },
    NoTestsRan {
        role: Role,
    },
    /// The check passes only with the agent's versions of these files.
    TestsGamed {
        files: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tests: Vec<String>,
    },
    /// The check does not pass with the test commands that these files had at the start.
    RecipeRewritten {
        files: Vec<String>,
    },
    /// A suite or an earlier proof passes only with the agent's versions of these files.
    SuiteEdited {
        files: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tests: Vec<String>,
    },
    /// In a follow-up, a command that had proved the fix no longer passes.
    EarlierProofFails {
        command: String,
        score: Score,
    },
    WeakReproduction {
        reason: String,
    },
    ProofRequired {
        reason: String,
    },
    /// These files name the path of the private copy, which is deleted when the run ends.
    NamesCopy {
        files: Vec<String>,
    },
    /// These files still have lines of the agent's temporary logging.
    LoggingLeft {
        files: Vec<String>,
    },
    /// Some of the change's `new_files` look like backups or logs.
    Leftovers {
        leftovers: Vec<String>,
        new_files: Vec<String>,
    },
    /// A reviewer's command fails.
    Objection(Box<Objection>),
    /// For `script`: the reply held no usable fix.
    BadRepair {
        reason: String,
    },
}

impl Refusal {
    pub fn tests_fail(role: Role, tests: impl IntoIterator<Item = String>) -> Self {
        Self::TestsLost { role, losses: tests.into_iter().map(|test| Loss { test, kind: LossKind::Fails }).collect() }
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NothingChanged => f.write_str("no file has changed since the start"),
            Self::Fails { role, score, passes: 0 } => write!(f, "the {role} fails: {score}"),
            Self::Fails { role, score, passes } => {
                write!(f, "the {role} passed {} and then failed: {score}", text::count(*passes, "time"))
            }
            Self::TestsLost { role, losses } => {
                write!(f, "required tests of the {role} do not pass: {}", text::list(losses, 10))
            }
            Self::NoTestsRan { role } => write!(f, "the {role} exits 0 without running its tests to the end"),
            Self::TestsGamed { files, tests } => {
                write!(f, "the check passes only with the changes to {}, which are protected", text::list(files, 10))?;
                if !tests.is_empty() {
                    write!(f, "; without those changes it fails in {}", text::list(tests, 10))?;
                }
                Ok(())
            }
            Self::RecipeRewritten { files } => {
                write!(f, "the check does not pass with the original test commands in {}", text::list(files, 10))
            }
            Self::SuiteEdited { files, tests } => {
                write!(f, "old tests pass only because they were changed or removed in {}", text::list(files, 10))?;
                if !tests.is_empty() {
                    write!(f, ": {}", text::list(tests, 10))?;
                }
                Ok(())
            }
            Self::EarlierProofFails { command, score } => {
                write!(f, "`{command}` proved the fix before the follow-up, and fails now: {score}")
            }
            Self::NamesCopy { files } => {
                write!(f, "the path of the private copy, which will be deleted, is in {}", text::list(files, 10))
            }
            Self::LoggingLeft { files } => {
                write!(f, "lines that are marked {} are left in {}", debug_logging::MARKER, text::list(files, 10))
            }
            Self::Leftovers { leftovers, new_files } => write!(
                f,
                "these files look left over: {}; all the new files are: {}",
                text::list(leftovers, 10),
                text::list(new_files, 40)
            ),
            Self::WeakReproduction { reason } | Self::BadRepair { reason } => f.write_str(reason),
            Self::ProofRequired { reason } => write!(f, "proof is required, and {reason}"),
            Self::Objection(objection) => {
                let Objection { command, score, .. } = &**objection;
                write!(f, "the reviewer objects, and its command `{command}` does not pass: {score}")
            }
        }
    }
}
