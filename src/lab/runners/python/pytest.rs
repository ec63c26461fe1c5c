//! Parses pytest's output. This is needed when pytest writes no report, as in a container that daveloop's environment
//! variables do not reach.

use crate::lab::runners::format::{OutputParser, ParsedOutput, number_before, starts_with_digit};
use crate::model::results::Tally;

#[derive(Default)]
pub struct Pytest {
    /// Whether the parser is in the failure details, which include the output of the failed tests.
    in_details: bool,
}

impl OutputParser for Pytest {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        let words = line.trim_matches(['=', '!', ' ']);
        if line.starts_with("===") && matches!(words, "FAILURES" | "ERRORS" | "short test summary info") {
            self.in_details = !words.starts_with("short");
        } else if line.starts_with("!!!") && (words.contains("stopping after ") || words.contains("Interrupted: ")) {
            found.results.left_tests_out = true;
        } else if let Some(failure) = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR ")) {
            let id = failure.split_once(" - ").map_or(failure, |(id, _message)| id);
            if id.contains("::") {
                found.record_failure_once(id);
            } else if id.ends_with(".py") && !self.in_details {
                found.file_did_not_load(id);
            }
        } else if let Some(total) = summary(words) {
            self.in_details = false;
            found.summary(total);
        }
    }

    fn is_echoing_test_output(&self) -> bool {
        self.in_details
    }
}

/// Reads `1 failed, 2 passed in 0.03s`.
fn summary(line: &str) -> Option<Tally> {
    if !starts_with_digit(line) {
        return None;
    }
    let first_outcome = line.split(' ').nth(1)?.trim_end_matches(',');
    let (_, after_counts) = line.split_once(" in ")?;
    let time = after_counts.split(' ').next()?;
    let is_in_seconds = time.contains('.') && time.ends_with('s');
    if !(matches!(first_outcome, "passed" | "failed" | "skipped" | "error" | "errors") && is_in_seconds) {
        return None;
    }
    Some(Tally {
        passed: number_before(line, "passed"),
        failed: number_before(line, "failed"),
        skipped: number_before(line, "skipped").saturating_add(number_before(line, "xfailed")),
    })
}
