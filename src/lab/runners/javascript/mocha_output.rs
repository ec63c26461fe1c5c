//! Reads a mocha that the hook does not reach. It counts its tests, and then names those that fail.

use crate::lab::runners::format::{Format, Found, after_ordinal, number_before, starts_with_digit};
use crate::model::results::Tally;

/// Bounds memory when a title never ends.
const LONGEST_TITLE: usize = 2000;

#[derive(Default)]
pub struct Mocha {
    /// The counts of the run whose failures are being listed.
    counts: Option<Tally>,
    listed: u32,
    /// A failure's title has a line for each of its groups, and ends in a colon.
    title: Option<String>,
}

impl Format for Mocha {
    fn line(&mut self, line: &str, found: &mut Found) {
        let Some(line) = line.strip_prefix("  ") else { return };
        if starts_with_digit(line) && line.contains(" passing (") {
            self.end(found);
            self.counts = Some(Tally { passed: number_before(line, "passing"), ..Tally::default() });
            return;
        }
        let Some(counts) = &mut self.counts else { return };
        if let Some(title) = &mut self.title {
            title.push(' ');
            title.push_str(line.trim_start());
        } else if let Some(title) = after_ordinal(line)
            && line.starts_with(&format!("{})", self.listed + 1))
            && self.listed < counts.failed
        {
            self.listed += 1;
            self.title = Some(title.into());
        } else if self.listed == 0 {
            counts.failed = counts.failed.max(number_before(line, "failing"));
            counts.skipped = counts.skipped.max(number_before(line, "pending"));
        }
        if let Some(title) = self.title.take_if(|title| title.ends_with(':') || title.len() > LONGEST_TITLE) {
            found.record_failure_once(title.trim_end_matches(':'));
        }
    }

    fn end(&mut self, found: &mut Found) {
        if let Some(counts) = std::mem::take(self).counts {
            found.summary(counts);
        }
    }
}
