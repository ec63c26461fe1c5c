//! Reads the report of `jest --json`.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::model::results::{Results, Status};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<TestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestFile {
    name: PathBuf,
    assertion_results: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    full_name: String,
    status: String,
}

/// Adds the report's tests to `results`, with their files named from `dir`. Returns whether it was a report.
pub fn read(json: &mut dyn BufRead, dir: &Path, results: &mut Results) -> bool {
    let Ok(report) = serde_json::from_reader::<_, Report>(json) else { return false };
    for file in &report.test_results {
        let path = file.name.strip_prefix(dir).unwrap_or(&file.name);
        for case in &file.assertion_results {
            let status = match case.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            results.record(&format!("{}::{}", path.display(), case.full_name), status);
        }
    }
    true
}
