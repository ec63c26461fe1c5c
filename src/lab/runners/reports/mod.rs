//! Reads report files: JUnit XML from anyone, and jest's JSON.

mod jest;
pub mod junit;
mod junit_files;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

pub use self::junit_files::JunitFiles;

use crate::model::results::Results;

/// The results in all of `files`, from a command that ran in `dir`. `None` if none of the files is a report.
pub fn read(files: &[PathBuf], dir: &Path) -> Option<Results> {
    let mut results = Results::default();
    let mut found_a_report = false;
    for path in files {
        let Ok(file) = File::open(path) else { continue };
        let file = BufReader::new(file);
        found_a_report |= match path.extension().and_then(|extension| extension.to_str()) {
            Some("json") => jest::read(file, dir, &mut results),
            _ => junit::read(file, &mut results),
        };
    }
    found_a_report.then_some(results)
}
