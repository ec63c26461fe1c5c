//! Reads TAP, which is also what `node --test` prints into a pipe up to version 22.

use crate::lab::runners::format::{OutputParser, ParsedOutput, starts_with_digit};
use crate::lab::runners::script_paths::is_script_path;
use crate::model::results::Status;

#[derive(Default)]
pub struct Tap {
    /// The last result, held back until it is known to belong to a test rather than a group.
    held: Option<TapCase>,
    /// Whether a test has failed in the open group. A file that fails without a failed test did not load.
    has_failure: bool,
}

struct TapCase {
    name: String,
    status: Status,
}

impl OutputParser for Tap {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        let is_plan = line.strip_prefix("1..").is_some_and(|count| count.parse::<u32>().is_ok());
        if is_plan || line.starts_with("TAP version ") {
            found.runner_seen = true;
        }
        let is_nested = line.starts_with(' ');
        let line = line.trim_start();
        if line.starts_with("Bail out!") {
            found.results.left_tests_out = true;
        } else if line == "type: 'suite'" {
            self.held = None;
        } else if let Some(test) = read_test(line) {
            self.record_held(found);
            if !is_script_path(&test.name) {
                self.has_failure |= is_nested && test.status == Status::Failed;
                self.held = Some(test);
            } else if test.status == Status::Failed && !self.has_failure {
                found.file_did_not_load(&test.name);
            }
            self.has_failure &= is_nested;
        }
    }

    fn end(&mut self, found: &mut ParsedOutput) {
        self.record_held(found);
    }
}

impl Tap {
    fn record_held(&mut self, found: &mut ParsedOutput) {
        if let Some(test) = self.held.take() {
            found.record(&test.name, test.status);
        }
    }
}

/// Reads `not ok 3 - name # DIRECTIVE`. A test without a name is identified by its number.
fn read_test(line: &str) -> Option<TapCase> {
    let (mut status, rest) = match line.strip_prefix("not ") {
        Some(rest) => (Status::Failed, rest.strip_prefix("ok ")?),
        None => (Status::Passed, line.strip_prefix("ok ")?),
    };
    if !starts_with_digit(rest) {
        return None;
    }
    let (title, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
    let directive = directive.to_uppercase();
    if directive.starts_with("SKIP") || directive.starts_with("TODO") {
        status = Status::Skipped;
    }
    let name = title.split_once(' ').map_or(title, |(_number, name)| name.trim_start_matches("- "));
    Some(TapCase { name: name.into(), status })
}
