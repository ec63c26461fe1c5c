//! Files as git records them, and changes to them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::path::TreePath;
use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    File,
    Executable,
    Link,
}

impl Mode {
    pub(super) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }
}

/// One version of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    pub(super) blob: String,
}

impl Entry {
    /// Parses git's mode and object id. Returns `None` for a submodule, and for the zero mode of a missing file.
    pub(super) fn parse(mode: &str, blob: &str) -> Option<Self> {
        let mode = [Mode::File, Mode::Executable, Mode::Link].into_iter().find(|known| known.octal() == mode)?;
        Some(Self { mode, blob: blob.into() })
    }

    /// Equal ids mean equal contents.
    pub fn contents_id(&self) -> &str {
        &self.blob
    }

    pub fn with_mode(&self, mode: Mode) -> Self {
        Self { mode, blob: self.blob.clone() }
    }
}

pub type Files = BTreeMap<TreePath, Entry>;

/// The new version of a path in a tree or an index. An `entry` of `None` removes the path.
pub struct Edit {
    pub path: TreePath,
    pub entry: Option<Entry>,
}

impl Edit {
    pub fn from_changes(changes: &[Change]) -> Vec<Self> {
        changes.iter().map(|change| Self { path: change.path.clone(), entry: change.to.clone() }).collect()
    }

    pub fn from_files(files: Files) -> Vec<Self> {
        files.into_iter().map(|(path, entry)| Self { path, entry: Some(entry) }).collect()
    }
}

/// A change to one path. `None` on either side means that the file does not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: TreePath,
    pub from: Option<Entry>,
    pub to: Option<Entry>,
    /// The file is ignored by git, so it may hold secrets.
    pub ignored: bool,
}

impl Change {
    /// Lists the first few paths of `changes`, for a message.
    pub fn list_paths(changes: &[Self]) -> String {
        text::list(&Vec::from_iter(BTreeSet::from_iter(changes.iter().map(|change| &change.path))), 10)
    }

    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone(), ..self.clone() }
    }

    /// Returns the change that follows this one: from this change's result to `to`.
    pub fn then(&self, to: Option<Entry>) -> Self {
        Self { from: self.to.clone(), to, ..self.clone() }
    }
}
