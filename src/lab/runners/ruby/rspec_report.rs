//! Reads the report of `rspec --format json`.

use std::io::BufRead;
use std::path::Path;

use serde::Deserialize;

use crate::model::results::{Results, Status};

#[derive(Deserialize)]
struct RspecReport {
    examples: Vec<RspecExample>,
}

#[derive(Deserialize)]
struct RspecExample {
    file_path: String,
    full_description: String,
    status: String,
}

/// Adds the report's tests to `results`. Returns whether it was a report.
pub fn read(json: &mut dyn BufRead, _dir: &Path, results: &mut Results) -> bool {
    let Ok(report) = serde_json::from_reader::<_, RspecReport>(json) else { return false };
    for example in &report.examples {
        let status = match example.status.as_str() {
            "passed" => Status::Passed,
            "failed" => Status::Failed,
            _ => Status::Skipped,
        };
        results.record(&super::rspec_output::test_id(&example.file_path, &example.full_description), status);
    }
    true
}
