//! A second agent's opinion of a fix, and what came of it.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::trial::Score;

/// The variable `DAVELOOP_ROLE`, and the field `agent_role` of an event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentRole {
    Fixer,
    Reviewer,
}

impl Display for AgentRole {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Fixer => "fixer",
            Self::Reviewer => "reviewer",
        })
    }
}

/// What one review came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "opinion", rename_all = "snake_case")]
pub enum Opinion {
    Approved,
    Objected(Objection),
    /// The reviewer objected with this `text`, but the objection does not count against the fix, for this `reason`.
    Unfounded {
        text: String,
        reason: String,
        /// Whether its command ran and passed. Otherwise it could not be tried, and the reviewer may well be right.
        #[serde(default)]
        disproved: bool,
    },
    /// The reviewer gave no opinion.
    Failed {
        reason: String,
    },
}

impl Opinion {
    /// Why the review says nothing about the fix. `None` if it does say something.
    pub fn failure(&self) -> Option<String> {
        match self {
            Self::Approved | Self::Objected(_) | Self::Unfounded { disproved: true, .. } => None,
            Self::Unfounded { reason, .. } => {
                Some(format!("the reviewer's objection could not be tried, since {reason}"))
            }
            Self::Failed { reason } => Some(reason.clone()),
        }
    }
}

/// A complaint with a command that daveloop has seen fail on the fixed tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    pub text: String,
    pub command: String,
    pub score: Score,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastReview {
    /// The iteration whose claim was reviewed.
    pub iteration: u32,
    pub reviewer: String,
    pub opinion: Opinion,
}

/// How an accepted fix stands with its reviewer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewReport {
    /// `None` if the review failed.
    pub result: Option<ReviewResult>,
    /// Why the review failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    pub dispute: Option<Dispute>,
    pub hunks: UntestedHunks,
}

/// The JSON field `review`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewResult {
    /// No objection stands.
    Approved,
    /// An objection stands, and the fix was accepted because the agent says that the objection is wrong.
    Disputed,
    /// The run has ended without a fix that meets an objection.
    Objected,
}

/// An objection whose command still fails, and the fixer's reason for thinking it wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispute {
    pub objection: Objection,
    pub reason: String,
}

/// What came of taking each hunk of a fix out in turn. A hunk is a run of changed lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UntestedHunks {
    /// The hunks without which every test does as well as with them.
    pub found: Vec<HunkPlace>,
    /// How many hunks there was no time for.
    pub not_tried: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HunkPlace {
    pub file: String,
    /// In the file with the fix, counted from 1.
    pub line: usize,
}

impl Display for HunkPlace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
