//! Reads `cargo test`, quiet or not.

use crate::lab::runners::format::{OutputParser, ParsedOutput, number_before};
use crate::model::results::{Status, Tally};

/// The parser's position in the output of a test binary.
#[derive(Default, PartialEq)]
pub enum Cargo {
    #[default]
    BetweenBinaries,
    Running,
    /// Past `failures:`, where the tests' own output is repeated.
    Replaying,
}

impl OutputParser for Cargo {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        // A binary that exits early prints no summary, so cargo's "Running" line has to show that it ran.
        if line.starts_with("     Running ") && line.contains("deps") && line.ends_with(')') {
            found.runner_seen = true;
        }
        // With --no-fail-fast, cargo ends with a count of the failed targets, which shows that all targets ran.
        if line.starts_with("error: test failed, to rerun") {
            found.results.left_tests_out = true;
        } else if line.starts_with("error: ")
            && (line.ends_with(" target failed:") || line.ends_with(" targets failed:"))
        {
            found.results.left_tests_out = false;
        }
        if line.starts_with("test result: ") {
            *self = Self::BetweenBinaries;
            found.summary(Tally {
                passed: number_before(line, "passed"),
                failed: number_before(line, "failed"),
                skipped: number_before(line, "ignored"),
            });
            return;
        }
        match self {
            Self::BetweenBinaries if begins_a_binary(line) => *self = Self::Running,
            Self::Running if begins_a_binary(line) => found.results.never_finished = true,
            Self::Running if line == "failures:" => *self = Self::Replaying,
            Self::Running => read_test(line, found),
            Self::BetweenBinaries | Self::Replaying => {}
        }
    }

    fn is_echoing_test_output(&self) -> bool {
        *self == Self::Replaying
    }

    fn end(&mut self, found: &mut ParsedOutput) {
        found.results.never_finished |= *self != Self::BetweenBinaries;
    }
}

/// Whether the line is like `running 3 tests`.
fn begins_a_binary(line: &str) -> bool {
    let Some(rest) = line.strip_prefix("running ") else { return false };
    rest.trim_end_matches('s').strip_suffix(" test").is_some_and(|count| count.parse::<u32>().is_ok())
}

/// Reads `test NAME ... ok`, or in quiet mode `NAME --- FAILED`.
fn read_test(line: &str, found: &mut ParsedOutput) {
    if let Some(name) = line.strip_suffix(" --- FAILED") {
        found.record(name, Status::Failed);
    } else if let Some(rest) = line.strip_prefix("test ")
        && let Some((name, verdict)) = rest.split_once(" ... ")
    {
        let status = match verdict.split([',', ' ']).next() {
            Some("ok") => Status::Passed,
            Some("FAILED") => Status::Failed,
            Some("ignored") => Status::Skipped,
            _ => return,
        };
        found.record(name.trim_end_matches(" - should panic"), status);
    }
}
