//! The files that a repair changes.

use std::collections::BTreeMap;

/// The full text of each edited file, keyed by its path relative to the program's folder.
pub type EditedFiles = BTreeMap<String, String>;
