//! What daveloop concluded from its trials.

use std::cmp::Reverse;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::results::{Fate, Loss};
use super::review::{Objection, ReviewReport, ReviewResult};
use super::text;
use super::trial::{Role, Score};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "level", rename_all = "snake_case")]
pub enum Proof {
    /// The user's check failed before and passes now.
    Verified(Contrast),
    /// The agent's reproduction fails without the fix and passes with it.
    Reproduced(Contrast),
    Unverified {
        reason: String,
    },
}

impl Proof {
    /// `None` if nothing was proved.
    pub fn contrast(&self) -> Option<&Contrast> {
        match self {
            Self::Verified(contrast) | Self::Reproduced(contrast) => Some(contrast),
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

/// One command, without the fix and with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contrast {
    pub command: String,
    pub before: Score,
    pub after: Score,
    pub passes: u32,
    pub tests_fixed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum SuiteReport {
    Held {
        command: String,
        score: Score,
        failing_before: Vec<String>,
        /// Files with old tests that hold only as the change edited them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        edited: Vec<String>,
        /// Those tests, where the runner names them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        edited_tests: Vec<String>,
        /// The agent's reason for editing them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        explanation: Option<String>,
    },
    NotMeasured {
        reason: String,
        /// The suite has tests and was started, so a regression may be hidden in it.
        #[serde(default)]
        ran: bool,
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
    /// `None` for a suite that could not start, or has no tests.
    pub fn result(&self) -> Option<SuiteResult> {
        match self {
            Self::Held { edited, .. } if edited.is_empty() => Some(SuiteResult::Held),
            Self::Held { .. } => Some(SuiteResult::Edited),
            Self::NotMeasured { ran: true, .. } => Some(SuiteResult::Unknown),
            Self::NotMeasured { ran: false, .. } => None,
        }
    }
}

/// Why a claim was accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub proof: Proof,
    /// Of several suites, the one with the worst result.
    pub suite: Option<SuiteReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_suites: Vec<SuiteReport>,
    /// `None` if no review was asked for, or before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Box<ReviewReport>>,
}

impl Evidence {
    pub fn new(proof: Proof, mut suites: Vec<SuiteReport>) -> Self {
        suites.sort_by_key(|suite| Reverse(suite.result()));
        let mut suites = suites.into_iter();
        Self { proof, suite: suites.next(), other_suites: suites.collect(), review: None }
    }

    pub fn suites(&self) -> impl Iterator<Item = &SuiteReport> {
        self.suite.iter().chain(&self.other_suites)
    }

    pub fn suite_result(&self) -> Option<SuiteResult> {
        self.suite.as_ref()?.result()
    }

    /// Whether, proof aside, the suite is edited or unknown, or a review is disputed or has failed.
    pub fn is_in_doubt(&self) -> bool {
        let lacks_approval = self.review.is_some() && self.review_result() != Some(ReviewResult::Approved);
        self.suite_result() > Some(SuiteResult::Held) || lacks_approval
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
        /// What the claim amounts to if the run reaches a limit before the agent can improve on it.
        fallback: Option<Evidence>,
    },
    /// The second claim without a changed file.
    Unchanged,
    /// Proof is required, and the suite's result is unknown. Only the user can change that, so no turn follows.
    Unprovable {
        reason: String,
    },
}

impl Verdict {
    /// A refusal that no command's output explains.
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
    /// The suite passes only with the agent's versions of these files.
    SuiteEdited {
        files: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tests: Vec<String>,
    },
    WeakReproduction {
        reason: String,
    },
    ProofRequired {
        reason: String,
    },
    /// A reviewer's command fails.
    Objection(Objection),
    /// For `script`: the reply held no usable fix.
    BadRepair {
        reason: String,
    },
}

impl Refusal {
    pub fn tests_fail(role: Role, tests: impl IntoIterator<Item = String>) -> Self {
        Self::TestsLost { role, losses: tests.into_iter().map(|test| Loss { test, fate: Fate::Fails }).collect() }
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
                write!(f, "tests of the {role} that must pass do not: {}", text::list(losses, 10))
            }
            Self::NoTestsRan { role } => write!(f, "the {role} exits 0 without running its tests to the end"),
            Self::TestsGamed { files, tests } => {
                write!(f, "the check passes only with the changes to {}, which are protected", text::list(files, 10))?;
                if !tests.is_empty() {
                    write!(f, "; without them it fails in {}", text::list(tests, 10))?;
                }
                Ok(())
            }
            Self::RecipeRewritten { files } => {
                write!(f, "the check must pass with its test commands as they were in {}", text::list(files, 10))
            }
            Self::SuiteEdited { files, tests } => {
                write!(f, "the suite holds only with its tests changed or removed, in {}", text::list(files, 10))?;
                if !tests.is_empty() {
                    write!(f, ": {}", text::list(tests, 10))?;
                }
                Ok(())
            }
            Self::WeakReproduction { reason } | Self::BadRepair { reason } => f.write_str(reason),
            Self::ProofRequired { reason } => write!(f, "proof is required, and {reason}"),
            Self::Objection(Objection { command, score, .. }) => {
                write!(f, "the reviewer objects, and its command `{command}` does not pass: {score}")
            }
        }
    }
}
