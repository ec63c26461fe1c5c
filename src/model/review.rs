//! Reviews: a second agent's opinion of a fix, and the outcome.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::trial::Score;

/// The variable `DAVELOOP_ROLE`, and the field `agent_role` of an event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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

/// The outcome of one review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "opinion", rename_all = "snake_case")]
pub enum Opinion {
    Approved,
    Objected(Objection),
    /// The reviewer objected with this `text`, but the objection does not count against the fix, for this `reason`.
    Unfounded {
        text: String,
        reason: String,
        /// True if its command ran and passed. False if the command could not be tried, so the reviewer may be right.
        #[serde(default)]
        disproved: bool,
    },
    /// The reviewer gave no opinion.
    Failed {
        reason: String,
    },
}

impl Opinion {
    /// Why the review gave no usable result. `None` if it gave one.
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

/// A reviewer's complaint, with a command that daveloop has seen fail with the fix in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    pub text: String,
    pub command: String,
    pub score: Score,
    /// The reviewer's tests outside its scratch folder, as paths from the tree's root. They are put in place for the
    /// command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastReview {
    /// The iteration whose claim was reviewed.
    pub iteration: u32,
    pub reviewer: String,
    pub opinion: Opinion,
}

/// The review status of an accepted fix.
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
    /// No objection is unresolved.
    Approved,
    /// An objection is unresolved, but the fix was accepted because the agent says that the objection is wrong.
    Disputed,
    /// The run ended with an objection unresolved.
    Objected,
}

/// An objection whose command still fails, and the fixer's reason for rejecting it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispute {
    pub objection: Objection,
    pub reason: String,
}

/// The result of reverting each hunk of a fix in turn. A hunk is a block of adjacent changed lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UntestedHunks {
    /// The hunks that can be reverted without making any test result worse.
    pub found: Vec<HunkPlace>,
    /// How many hunks were not tried because time ran out.
    pub not_tried: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HunkPlace {
    pub file: String,
    /// The line number in the fixed file, counted from 1.
    pub line: usize,
}

impl Display for HunkPlace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
