//! What a repair consists of.

use std::collections::BTreeMap;

/// The whole text of each file that differs from the original, by its name below the program's folder.
pub type Edits = BTreeMap<String, String>;
