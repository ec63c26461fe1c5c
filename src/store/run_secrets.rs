//! Remembers which parts of a run's records are secrets, for later commands that have another environment.
//!
//! It adds no secret to the records: it repeats only values that the journal has, and points into stored files.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::files;
use crate::model::secrets::NamedValue;

#[derive(Default, Serialize, Deserialize)]
pub struct RunSecrets {
    /// The secrets in the bug report and the settings, which the journal holds unmasked.
    pub in_journal: Vec<NamedValue>,
    pub in_files: Vec<SecretInFile>,
}

/// The place of a secret in a version of a file that the run has written.
#[derive(Serialize, Deserialize)]
pub struct SecretInFile {
    pub name: String,
    /// The id of the file's contents in the snapshot store.
    pub contents: String,
    pub bytes: Range<usize>,
}

impl RunSecrets {
    /// Most runs have no such record.
    pub fn load(run_dir: &Path) -> Self {
        fs::read(path_in(run_dir)).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// Adds these secrets to those that are stored.
    pub fn add_to(self, run_dir: &Path) -> Result<()> {
        if self.in_journal.is_empty() && self.in_files.is_empty() {
            return Ok(());
        }
        let mut stored = Self::load(run_dir);
        stored.in_journal.extend(self.in_journal);
        stored.in_files.extend(self.in_files);
        files::write_atomically(&path_in(run_dir), serde_json::to_vec(&stored)?)
    }
}

fn path_in(run_dir: &Path) -> PathBuf {
    run_dir.join("secrets.json")
}
