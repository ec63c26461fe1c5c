//! Reads minitest, verbose or not, and so Rails' runner too.

use crate::lab::runners::format::{
    OutputParser, ParsedOutput, after_ordinal, numbers_before, starts_with_digit, tally_of,
};
use crate::model::results::Status;

#[derive(Default)]
pub struct Minitest {
    /// Whether the previous line was a failure's heading, so that this one names the test.
    follows_heading: bool,
}

impl OutputParser for Minitest {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        let is_heading = line.ends_with(':') && matches!(after_ordinal(line).unwrap_or(line), "Failure:" | "Error:");
        if std::mem::replace(&mut self.follows_heading, is_heading) && line.contains('#') {
            let name = line.rsplit_once(" [").map_or(line, |(name, _place)| name);
            found.record_failure_once(&test_id(name.trim_end_matches(':')));
        } else if starts_with_digit(line) && line.contains(" assertion") && line.contains(" skip") {
            let failed = numbers_before(line, &["failure", "error"]);
            found.summary(tally_of(numbers_before(line, &["run", "test"]), failed, numbers_before(line, &["skip"])));
        } else if let Some((rest, mark)) = line.rsplit_once(" s = ")
            && let Some((name, _seconds)) = rest.rsplit_once(" = ")
        {
            match mark {
                "." => found.record(&test_id(name), Status::Passed),
                "S" => found.record(&test_id(name), Status::Skipped),
                "F" | "E" => found.record_failure_once(&test_id(name)),
                _ => {}
            }
        }
    }
}

/// Removes the number from a spec's name, as in `Calc#test_0002_adds`, because adding a spec renumbers the others.
fn test_id(name: &str) -> String {
    if let Some((class, rest)) = name.split_once("#test_")
        && let Some((number, title)) = rest.split_once('_')
        && number.len() == 4
        && starts_with_digit(number)
    {
        return format!("{class}#{title}");
    }
    name.into()
}
