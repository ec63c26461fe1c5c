//! Reads SymPy's own `bin/test --verbose`, which its SWE-bench tasks use.

use crate::lab::runners::format::{OutputParser, ParsedOutput};
use crate::model::results::Status;

pub struct Sympy;

impl OutputParser for Sympy {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.starts_with('=') && line.contains(" test process starts ") {
            found.runner_seen = true;
        }
        let mut words = line.split_whitespace();
        if found.runner_seen
            && let Some(name) = words.next()
            && name.starts_with("test_")
        {
            let status = match words.next() {
                // "X" is a pass where a failure was expected.
                Some("ok" | "X") => Status::Passed,
                Some("F" | "E") => Status::Failed,
                Some("f") => Status::Expected,
                _ => Status::Skipped,
            };
            found.record(name, status);
        }
    }
}
