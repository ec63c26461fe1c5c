//! Reads Python's unittest, verbose or not, and so Django's runner too.

use std::collections::BTreeSet;

use crate::lab::runners::format::{OutputParser, ParsedOutput, number_after, tally_of};
use crate::model::results::{MAX_TESTS, Status};

#[derive(Default)]
pub struct Unittest {
    /// The test whose result has not been printed yet. A docstring or the test's own output can come in between.
    pending: Option<String>,
    /// The pending test's docstring, by which SWE-bench names it.
    description: Option<String>,
    /// The failed tests. They are taken from the final report, which names them in every mode, once per subtest.
    failed: BTreeSet<String>,
    /// Modules that did not load. unittest counts them as tests.
    unloadable: u32,
    /// The count in `Ran 3 tests`, which comes just before the summary.
    ran: Option<u32>,
}

impl OutputParser for Unittest {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if let Some(rest) = line.strip_prefix("Ran ")
            && rest.contains(" test")
        {
            self.ran = rest.split(' ').next().and_then(|count| count.parse().ok());
        } else if let Some(ran) = self.ran
            && is_summary(line)
        {
            self.summary(line, ran, found);
        } else if let Some(id) = failure_heading(line) {
            self.failure(id, found);
        } else {
            self.progress(line, found);
        }
    }
}

impl Unittest {
    /// Reads `test_a (pkg.Case) ... ok`, which may be spread over several lines.
    fn progress(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.starts_with("test")
            && let Some(id) = test_id(line)
        {
            self.pending = Some(id);
            self.description = None;
        }
        let Some(id) = &self.pending else { return };
        let (description, verdict) = line.rsplit_once(" ... ").unwrap_or(("", line));
        if self.description.is_none() && !description.is_empty() && test_id(description).is_none() {
            self.description = Some(description.into());
        }
        let status = match verdict {
            "ok" => Status::Passed,
            "expected failure" => Status::Expected,
            _ if verdict.starts_with("skipped ") => Status::Skipped,
            _ => return,
        };
        found.record(id, status);
        if let Some(alias) = self.description.take()
            && found.results.aliases.len() < MAX_TESTS
        {
            found.results.aliases.push((alias, status));
        }
        self.pending = None;
    }

    fn failure(&mut self, id: String, found: &mut ParsedOutput) {
        let is_fixture = id.contains(".setUp") || id.contains(".tearDown");
        if id.starts_with("unittest.loader.") {
            self.unloadable += 1;
            found.file_did_not_load(id.split_once("._FailedTest.").map_or(&id, |(_, module)| module));
        } else if is_fixture {
            // A failed fixture keeps its tests from running, like a file that does not load.
            found.file_did_not_load(&id);
        } else if self.failed.len() < MAX_TESTS {
            self.failed.insert(id);
        }
    }

    /// Reads `FAILED (failures=1, skipped=2)`, and resets the parser for another run.
    fn summary(&mut self, line: &str, ran: u32, found: &mut ParsedOutput) {
        for id in &self.failed {
            found.record(id, Status::Failed);
        }
        let failed = number_after(line, "unexpected successes=").saturating_add(self.failed.len() as u32);
        let skipped = number_after(line, "skipped=").saturating_add(number_after(line, "expected failures="));
        found.summary(tally_of(ran.saturating_sub(self.unloadable), failed, skipped));
        *self = Self::default();
    }
}

fn is_summary(line: &str) -> bool {
    line.starts_with("OK") || line.starts_with("FAILED") || line.starts_with("NO TESTS RAN")
}

/// The id in `FAIL: test_a (pkg.Case)`.
fn failure_heading(line: &str) -> Option<String> {
    test_id(line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: "))?)
}

/// Converts `test_a (pkg.Case)`, or Python 3.11's `test_a (pkg.Case.test_a)`, to `pkg.Case.test_a`.
pub fn test_id(line: &str) -> Option<String> {
    let (name, rest) = line.split_once(" (")?;
    let (place, _) = rest.split_once(')')?;
    if !(is_dotted_name(name) && is_dotted_name(place)) {
        return None;
    }
    let class = place.strip_suffix(&format!(".{name}")).unwrap_or(place);
    Some(format!("{class}.{name}"))
}

fn is_dotted_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|char| char.is_alphanumeric() || matches!(char, '.' | '_'))
}
