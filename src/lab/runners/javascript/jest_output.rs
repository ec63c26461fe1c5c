//! Parses jest's output, for runs that the hook does not reach. jest names failed tests and counts the rest.

use crate::lab::runners::format::{OutputParser, ParsedOutput, number_before, numbers_before};
use crate::model::results::Tally;

#[derive(Default)]
pub struct Jest {
    /// The file whose failures are being listed.
    failing_file: Option<String>,
}

impl OutputParser for Jest {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        // In coloured output, a file's PASS or FAIL label is padded with spaces.
        let bare = line.trim_start();
        if let Some(rest) = bare.strip_prefix("FAIL ") {
            let file = rest.split(" (").next().unwrap_or(rest).trim_start();
            self.failing_file = Some(file.trim_start_matches("./").into());
        } else if bare.starts_with("PASS ") {
            self.failing_file = None;
        } else if let (Some(file), Some(title)) = (&self.failing_file, line.strip_prefix("  ● ")) {
            match title {
                "Test suite failed to run" => found.file_did_not_load(file),
                "Console" => {}
                _ => found.record_failure_once(&format!("{file}::{}", title.replace(" › ", " "))),
            }
        } else if line.starts_with("Test Suites: ") {
            // As in "1 failed, 2 of 5 total", where files that were skipped are not counted as run.
            let accounted_for = number_before(line, "of").saturating_add(number_before(line, "skipped"));
            found.results.left_tests_out |= line.contains(" of ") && accounted_for < number_before(line, "total");
        } else if line.starts_with("Tests: ") && line.ends_with(" total") {
            self.failing_file = None;
            found.summary(tally(line));
        }
    }
}

/// The counts in a summary line. jest and vitest use the same wording.
pub fn tally(line: &str) -> Tally {
    Tally {
        passed: number_before(line, "passed"),
        failed: number_before(line, "failed"),
        skipped: numbers_before(line, &["skipped", "todo"]),
    }
}
