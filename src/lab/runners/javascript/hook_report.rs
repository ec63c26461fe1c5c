//! Reads the mocha and Playwright reports of `report.cjs`. Each line is a word, a space and an optional test name.

use std::io::BufRead;
use std::path::Path;

use crate::model::results::{Results, Status};

/// Adds the report's tests to `results`. Returns whether it was a report.
pub fn read(report: &mut dyn BufRead, _dir: &Path, results: &mut Results) -> bool {
    let mut has_started = false;
    let mut has_ended = false;
    for line in report.lines().map_while(Result::ok) {
        match line.split_once(' ') {
            Some(("started", _)) => has_started = true,
            Some(("passed", name)) => results.record(name, Status::Passed),
            Some(("failed", name)) => results.record(name, Status::Failed),
            Some(("skipped", name)) => results.record(name, Status::Skipped),
            Some(("stopped", _)) => results.left_tests_out = true,
            Some(("finished", _)) => has_ended = true,
            _ => {}
        }
    }
    results.never_finished = !has_ended && !results.left_tests_out;
    has_started
}
