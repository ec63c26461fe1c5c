//! Reads a pytest that the environment does not reach, as in a container. Any other writes a report.

use crate::lab::runners::format::{Format, Found, number_before, starts_with_digit};
use crate::model::results::{Status, Tally};

pub struct Pytest;

impl Format for Pytest {
    fn line(&mut self, line: &str, found: &mut Found) {
        if let Some(failure) = line.strip_prefix("FAILED ")
            && failure.contains("::")
        {
            let id = failure.split_once(" - ").map_or(failure, |(id, _message)| id);
            found.record(id, Status::Failed);
        } else if let Some(total) = summary(line.trim_matches(['=', ' '])) {
            found.summary(total);
        }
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
    if !(matches!(first_outcome, "passed" | "failed" | "skipped") && is_in_seconds) {
        return None;
    }
    Some(Tally {
        passed: number_before(line, "passed"),
        failed: number_before(line, "failed"),
        skipped: number_before(line, "skipped").saturating_add(number_before(line, "xfailed")),
    })
}
