//! The results of `--good`, which searches for the commit that introduced a bug.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::ids::CommitId;

/// A revision that the user says does not have the bug.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GoodRevision {
    /// The revision as the user typed it.
    pub name: String,
    pub commit: CommitId,
}

/// The result of running the check on one commit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitStatus {
    Good,
    Bad,
    /// The check cannot tell whether this commit has the bug.
    Skipped,
}

impl Display for CommitStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Skipped => "skipped",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "found", rename_all = "snake_case")]
pub enum Bisection {
    /// The first commit at which the check fails. `text` is its message and its diff.
    Culprit { commit: CommitId, subject: String, text: String },
    /// The check passes at the last commit, and fails with the user's uncommitted work.
    Uncommitted,
    /// No single commit could be identified, for this `reason`. `text` is the log of the suspect commits.
    Range { reason: String, text: String },
}

impl Bisection {
    pub fn culprit(&self) -> Option<&CommitId> {
        if let Self::Culprit { commit, .. } = self { Some(commit) } else { None }
    }
}
