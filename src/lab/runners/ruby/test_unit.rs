//! Reads Ruby's test-unit, verbose or not.

use crate::lab::runners::format::{OutputParser, ParsedOutput, numbers_before, starts_with_digit, tally_of};
use crate::model::results::Status;

const MIN_RULE_LENGTH: usize = 40;

#[derive(Default)]
pub struct TestUnit {
    /// The class whose tests are being listed.
    class: String,
    /// Whether the parser is among a failure's details, which lie between two rules in the middle of the list.
    in_details: bool,
}

impl OutputParser for TestUnit {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.len() >= MIN_RULE_LENGTH && line.bytes().all(|byte| byte == b'=') {
            self.in_details = !self.in_details;
        } else if let Some(failure) = line.strip_prefix("Failure: ").or(line.strip_prefix("Error: ")) {
            // As in `test_adds(CalcTest)`, which a message may follow.
            let test = failure.split_once("):").map_or(failure.trim_end_matches(')'), |(test, _)| test);
            if test.starts_with("test")
                && let Some((name, class)) = test.rsplit_once('(')
            {
                found.record_failure_once(&format!("{class}#{name}"));
            }
        } else if starts_with_digit(line) && line.contains(" assertion") && line.contains(" omission") {
            let failed = numbers_before(line, &["failure", "error"]);
            found.summary(tally_of(
                numbers_before(line, &["test"]),
                failed,
                numbers_before(line, &["pending", "omission"]),
            ));
        } else if let Some((name, result)) = line.trim_start().split_once(":\t") {
            if result.trim_start().starts_with(".: (") {
                found.record(&format!("{}#{name}", self.class), Status::Passed);
            }
        } else if let Some(class) = line.strip_suffix(':').filter(|class| !self.in_details && !class.contains(' ')) {
            self.class = class.into();
        }
    }
}
