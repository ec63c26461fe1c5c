//! Reads `go test -v` and `go test -json`.

use crate::lab::runners::format::{OutputParser, ParsedOutput};
use crate::model::results::{MAX_TESTS, Status};

#[derive(Default)]
pub struct Go {
    /// Tests whose package is not known yet. Go prints the package after its tests, and the id needs it because test
    /// names repeat between packages.
    awaiting_package: Vec<GoCase>,
}

struct GoCase {
    name: String,
    status: Status,
}

impl OutputParser for Go {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.starts_with("{\"Time\"") {
            // The events of -json carry the lines that -v would print.
            let event: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
            if let Some(output) = event["Output"].as_str() {
                self.line(output.trim_end(), found);
            }
        } else if let Some(test) = read_test(line) {
            if self.awaiting_package.len() < MAX_TESTS {
                self.awaiting_package.push(test);
            }
        } else if line.starts_with("panic: ") {
            // A panic ends the package's whole binary.
            found.results.left_tests_out = true;
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            self.end_package(rest, found);
        }
    }
}

impl Go {
    /// Records the pending tests under their package. `line` has the package's name, then its time or a remark.
    fn end_package(&mut self, line: &str, found: &mut ParsedOutput) {
        let did_not_build = line.ends_with("[build failed]") || line.ends_with("[setup failed]");
        // A package that says only "ok" was not run verbosely, so nothing is known of its tests.
        if !self.awaiting_package.is_empty() || line.contains("[no tests to run]") || did_not_build {
            found.runner_seen = true;
        }
        let package = line.split_whitespace().next().unwrap_or_default();
        if did_not_build {
            found.file_did_not_load(package);
        }
        for GoCase { name, status } in self.awaiting_package.drain(..) {
            found.record(&format!("{package}::{name}"), status);
        }
    }
}

/// Reads `--- PASS: TestName (0.00s)`.
fn read_test(line: &str) -> Option<GoCase> {
    let (verdict, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
    let status = match verdict {
        "PASS" => Status::Passed,
        "FAIL" => Status::Failed,
        "SKIP" => Status::Skipped,
        _ => return None,
    };
    let name = rest.rsplit_once(" (").map_or(rest, |(name, _time)| name);
    Some(GoCase { name: name.into(), status })
}
