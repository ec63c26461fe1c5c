//! Read access to a project's files, for detecting its suites.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::model::text;

/// The files and installed programs that suite detection can see. Paths given to its methods are relative to `dir`.
#[derive(Clone, Copy)]
pub struct ProjectFiles<'a> {
    pub dir: &'a Path,
    /// Contents to assume instead of what is on disk, by absolute path. `None` marks a file as absent.
    pub replaced: &'a BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// Where a program is installed, if it is.
    pub find_program: fn(&str) -> Option<PathBuf>,
}

impl ProjectFiles<'_> {
    pub fn has(&self, file: &str) -> bool {
        let path = self.dir.join(file);
        match self.replaced.get(&path) {
            Some(contents) => contents.is_some(),
            None => path.exists(),
        }
    }

    /// The text of a file. One that is absent or binary reads as empty.
    pub fn read(&self, file: &str) -> String {
        let path = self.dir.join(file);
        let contents = match self.replaced.get(&path) {
            Some(contents) => contents.clone(),
            None => fs::read(path).ok(),
        };
        contents.and_then(|bytes| text::decode(&bytes)).unwrap_or_default()
    }

    /// The names of the files and folders directly in `folder`.
    pub fn names_in(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let folder = self.dir.join(folder);
        let mut names = BTreeSet::new();
        if let Ok(entries) = fs::read_dir(&folder) {
            for entry in entries.flatten() {
                if !self.replaced.contains_key(&entry.path()) {
                    names.insert(entry.file_name().into());
                }
            }
        }
        for (path, contents) in self.replaced {
            if contents.is_some()
                && let Ok(below) = path.strip_prefix(&folder)
                && let Some(name) = below.iter().next()
            {
                names.insert(name.into());
            }
        }
        names
    }

    /// Whether a file with such a name is in `folder`, or at most `levels` folders below it.
    pub fn has_file_named(&self, folder: impl AsRef<Path>, levels: u32, is_wanted: fn(&str) -> bool) -> bool {
        let folder = folder.as_ref();
        let names = self.names_in(folder);
        names.iter().any(|name| is_wanted(&name.to_string_lossy()))
            || (levels > 0 && names.iter().any(|name| self.has_file_named(folder.join(name), levels - 1, is_wanted)))
    }

    pub fn is_installed(&self, program: &str) -> bool {
        (self.find_program)(program).is_some()
    }

    pub fn are_installed_together(&self, first: &str, second: &str) -> bool {
        match ((self.find_program)(first), (self.find_program)(second)) {
            (Some(first), Some(second)) => first.parent() == second.parent(),
            _ => false,
        }
    }

    /// How to start a build tool: through the project's own wrapper script, if it has one.
    pub fn wrapper_or(&self, script: &str, program: &str) -> String {
        if self.has(script) { format!("./{script}") } else { program.into() }
    }
}
