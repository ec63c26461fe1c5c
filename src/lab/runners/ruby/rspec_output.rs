//! Parses RSpec's output, for runs that wrote no report. RSpec counts its examples, and then names those that fail.

use crate::lab::runners::format::{OutputParser, ParsedOutput, numbers_before, starts_with_digit, tally_of};
use crate::model::results::{Status, Tally};

#[derive(Default)]
pub struct Rspec {
    /// The counts of the run whose failures are being listed.
    counts: Option<Tally>,
}

impl OutputParser for Rspec {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if starts_with_digit(line) && line.contains(" example") && line.contains(" failure") {
            self.end(found);
            let (all, failed) = (numbers_before(line, &["example"]), numbers_before(line, &["failure"]));
            self.counts = Some(tally_of(all, failed, numbers_before(line, &["pending"])));
        } else if let Some(rest) = line.strip_prefix("rspec ")
            && let Some((place, description)) = rest.split_once(" # ")
        {
            // The place is `./spec/a_spec.rb:4`, or `'./spec/a_spec.rb[1:2]'`.
            let file = place.trim_start_matches('\'').split([':', '[']).next().unwrap_or_default();
            found.record(&test_id(file, description), Status::Failed);
        }
    }

    fn end(&mut self, found: &mut ParsedOutput) {
        if let Some(counts) = self.counts.take() {
            found.summary(counts);
        }
    }
}

/// A stable id for an example. RSpec generates the title of an unnamed example from its matcher, which can include an
/// object's address, so addresses are removed.
pub fn test_id(file: &str, description: &str) -> String {
    let mut parts = description.split(":0x");
    let mut id = format!("{}::{}", file.trim_start_matches("./"), parts.next().unwrap_or_default().trim_end());
    for part in parts {
        id.push_str(part.trim_start_matches(|char: char| char.is_ascii_hexdigit()));
    }
    id
}
