//! Parses mocha's output, for runs that the hook does not reach. mocha counts its tests, then names those that fail.

use crate::lab::runners::format::{OutputParser, ParsedOutput, after_ordinal, number_before, starts_with_digit};
use crate::model::results::Tally;

/// Bounds memory when a title never ends.
const MAX_TITLE_BYTES: usize = 2000;

#[derive(Default)]
pub struct Mocha {
    /// The counts of the run whose failures are being listed.
    counts: Option<Tally>,
    listed: u32,
    /// The failure title read so far. It has a line for each enclosing group, and ends in a colon.
    title: Option<String>,
}

impl OutputParser for Mocha {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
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
        if let Some(title) = self.title.take_if(|title| title.ends_with(':') || title.len() > MAX_TITLE_BYTES) {
            found.record_failure_once(title.trim_end_matches(':'));
        }
    }

    fn end(&mut self, found: &mut ParsedOutput) {
        if let Some(counts) = std::mem::take(self).counts {
            found.summary(counts);
        }
    }
}
