//! Names for states of the working tree.

use serde::{Deserialize, Serialize};

use super::ids::TreeId;

/// A stored version of the project's files, as two tree ids in the private store. Equal ids mean equal files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// Small ignored files such as `.env`. Kept apart so that no diff can show them.
    pub ignored: TreeId,
    /// The id of a list of the files' permissions. A git tree records only the executable bit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<String>,
    /// The branch that was checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl Snapshot {
    /// A snapshot of these files alone, with no ignored files and no record of permissions.
    pub fn of_tree(tree: TreeId) -> Self {
        Self { tree, ignored: TreeId::empty(), permissions: None, branch: None }
    }
}

/// The snapshots before and after the run's changes, which are the difference between `base` and `head`.
///
/// Changes by anyone else are folded into `base` and `mark`, which keeps them out of `diff` and `undo`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trees {
    /// The tree as it would be without the run.
    pub base: Snapshot,
    /// The tree as it would be without the current phase of a sweep, or without the latest follow-up.
    pub mark: Option<Snapshot>,
    pub head: Snapshot,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub added: u32,
    pub removed: u32,
}

/// Summarises changes, as in "2 files, +10 -3".
pub fn diffstat(files: &[FileChange]) -> String {
    let added: u32 = files.iter().map(|file| file.added).sum();
    let removed: u32 = files.iter().map(|file| file.removed).sum();
    format!("{}, +{added} -{removed}", super::text::count(files.len(), "file"))
}
