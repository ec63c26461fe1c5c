//! Types for runs that work in a private copy, and for the branches that receive their changes.

use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::ids::{CommitId, TreeId};
use super::snapshot::Snapshot;

/// Which form of copy the user wants.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// Use a mount if that works, and otherwise a plain copy.
    Auto,
    Mount,
    Copy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyForm {
    /// Commands find the copy at the project's own path.
    Mount,
    /// Commands find it in another folder.
    #[serde(rename = "copy")]
    Plain,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyPlace {
    pub form: CopyForm,
    /// The copy's top folder on the disk.
    pub path: PathBuf,
}

/// The user's folder as it was when the command was given, for a copy that is made later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub snapshot: Snapshot,
    pub commit: Option<CommitId>,
}

/// A branch that daveloop created for a run's changes, as daveloop last wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    #[serde(rename = "branch")]
    pub name: String,
    pub commit: CommitId,
    /// The tree of the run's snapshot whose changes the commit has.
    pub tree: TreeId,
}
