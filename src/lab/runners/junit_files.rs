//! Finds the JUnit files that a command has just written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use globset::{Glob, GlobMatcher};
use ignore::{DirEntry, WalkBuilder};

/// Files, and when each was last written.
type ModifiedTimes = BTreeMap<PathBuf, Option<SystemTime>>;

/// A file, folder or glob where a runner writes JUnit files. Files left by an earlier run are ignored.
pub struct JunitFiles {
    /// The pattern up to its first wildcard.
    base: PathBuf,
    /// What the rest of a path must match, below `base`.
    glob: GlobMatcher,
    stale: ModifiedTimes,
}

impl JunitFiles {
    /// Notes what is there before the command runs in `dir`.
    pub fn watch(dir: &Path, pattern: &str) -> Result<Self> {
        let mut base = PathBuf::new();
        let mut rest = Vec::new();
        for part in Path::new(pattern) {
            let text = part.to_string_lossy();
            if rest.is_empty() && !text.contains(['*', '?', '[', '{']) {
                base.push(part);
            } else {
                rest.push(text);
            }
        }
        let glob = if rest.is_empty() { "*.xml".into() } else { rest.join("/") };
        let glob = Glob::new(&glob).with_context(|| format!("--junit {pattern} is not a valid glob"))?;
        let mut files = Self { base: dir.join(base), glob: glob.compile_matcher(), stale: ModifiedTimes::new() };
        files.stale = files.list();
        Ok(files)
    }

    /// The files that are new or were written again since [`Self::watch`].
    pub fn written(&self) -> Vec<PathBuf> {
        let mut files = self.list();
        files.retain(|path, time| self.stale.get(path) != Some(time));
        files.into_keys().collect()
    }

    fn list(&self) -> ModifiedTimes {
        if self.base.is_file() {
            return ModifiedTimes::from([(self.base.clone(), modified(&self.base))]);
        }
        let mut files = ModifiedTimes::new();
        // Reports are usually in folders that git ignores.
        let walk = WalkBuilder::new(&self.base).standard_filters(false).filter_entry(may_lead_to_reports).build();
        for entry in walk.flatten() {
            let path = entry.path();
            let matches = path.strip_prefix(&self.base).is_ok_and(|rest| self.glob.is_match(rest));
            if matches && entry.depth() > 0 && !is_folder(&entry) {
                files.insert(path.into(), modified(path));
            }
        }
        files
    }
}

fn may_lead_to_reports(entry: &DirEntry) -> bool {
    entry.file_name() != ".git" && entry.file_name() != "node_modules"
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_reports_from_this_run_count_and_ignore_files_do_not_hide_them() {
        for pattern in ["out", "out/.new/a.xml", "**/*.xml", "out/*/a.xml"] {
            let folder = tempfile::tempdir().unwrap();
            let write = |name: &str| {
                let path = folder.path().join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(&path, "*").unwrap();
                path
            };
            write("out/old/a.xml");
            let files = JunitFiles::watch(folder.path(), pattern).unwrap();
            write("out/.ignore");
            write("out/node_modules/a.xml");
            let report = write("out/.new/a.xml");
            assert_eq!(files.written(), [report], "{pattern}");
        }
    }
}
