//! `--good`: the search for the commit that brought a bug.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::ids::CommitId;

/// A version in which the user says that it worked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GoodRevision {
    /// As the user gave it.
    pub name: String,
    pub commit: CommitId,
}

/// What the check makes of one commit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitStatus {
    Good,
    Bad,
    /// The check says nothing about the bug there.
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
    /// No one commit can be named, for this reason. `text` is the log of those that are suspected.
    Range { reason: String, text: String },
}

impl Bisection {
    pub fn culprit(&self) -> Option<&CommitId> {
        if let Self::Culprit { commit, .. } = self { Some(commit) } else { None }
    }
}
