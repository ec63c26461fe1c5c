//! The files in a project that daveloop itself causes to change. Snapshots leave them out.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::settings::Settings;
use crate::model::sweep;

/// The files that change because daveloop runs: its redirected output, the JUnit report and sweep reports.
pub fn own_files(settings: &Settings, dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        ["/dev/stdout", "/dev/stderr"].iter().filter_map(|link| fs::canonicalize(link).ok()).collect();
    if let Some(report) = &settings.junit {
        files.push(dir.join(report));
    }
    files.push(etch_reports(dir));
    files
}

pub fn etch_reports(dir: &Path) -> PathBuf {
    dir.join(sweep::FOLDER).join("etch-reports")
}
