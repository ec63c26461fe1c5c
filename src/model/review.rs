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
    /// The reviewer objected in these words, and for this reason that does not count.
    Unfounded {
        text: String,
        reason: String,
    },
    /// The reviewer gave no opinion.
    Failed {
        reason: String,
    },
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewReport {
    /// `None` if the review failed.
    pub result: Option<ReviewResult>,
    pub dispute: Option<Dispute>,
    pub hunks: UntestedHunks,
}

/// The JSON field `review`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewResult {
    /// No objection stands.
    Approved,
    Disputed,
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
