//! Files as git records them, and changes to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::path::TreePath;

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
    /// `None` for a submodule, and for git's way of saying that there is no file.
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

/// What a path in a tree or an index is to become. `None` removes it.
pub struct Edit {
    pub path: TreePath,
    pub entry: Option<Entry>,
}

impl Edit {
    pub fn making(changes: &[Change]) -> Vec<Self> {
        changes.iter().map(|change| Self { path: change.path.clone(), entry: change.to.clone() }).collect()
    }

    pub fn setting_all(files: Files) -> Vec<Self> {
        files.into_iter().map(|(path, entry)| Self { path, entry: Some(entry) }).collect()
    }
}

/// One path's way from one state to another. `None` is a file that is not there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: TreePath,
    pub from: Option<Entry>,
    pub to: Option<Entry>,
    /// The file is ignored by git, so it may hold secrets.
    pub ignored: bool,
}

impl Change {
    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone(), ..self.clone() }
    }

    /// The same path, from the state that this change leaves it in to `to`.
    pub fn then(&self, to: Option<Entry>) -> Self {
        Self { from: self.to.clone(), to, ..self.clone() }
    }
}
