//! The files in a project that daveloop itself causes to change. Snapshots leave them out.

use std::path::{Path, PathBuf};

use crate::model::settings::Settings;
use crate::model::sweep;
use crate::process::output_files;

/// The files that change because daveloop runs: its redirected output, the JUnit report and sweep reports.
pub fn own_files(settings: &Settings, dir: &Path) -> Vec<PathBuf> {
    let mut files = output_files().to_vec();
    if let Some(report) = &settings.junit {
        files.push(dir.join(report));
    }
    files.push(etch_reports(dir));
    files
}

pub fn etch_reports(dir: &Path) -> PathBuf {
    dir.join(sweep::FOLDER).join("etch-reports")
}
