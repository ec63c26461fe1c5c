//! Parses vitest's output, for runs that the hook does not reach. vitest names failed tests and counts the rest.

use super::jest_output::tally;
use crate::lab::runners::format::{OutputParser, ParsedOutput, number_after};

pub struct Vitest;

impl OutputParser for Vitest {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if let Some(failure) = line.strip_prefix(" FAIL  ") {
            if let Some((file, title)) = failure.split_once(" > ") {
                found.record_failure_once(&format!("{}::{title}", file.trim()));
            } else if let Some((file, _)) = failure.split_once(" [ ") {
                found.file_did_not_load(file.trim());
            }
        } else if line.starts_with(" Test Files  ") {
            // As in "1 failed | 1 passed (5)".
            found.results.left_tests_out |= tally(line).all() < number_after(line, "(");
        } else if line.starts_with("      Tests  ") {
            found.summary(tally(line));
        }
    }
}
