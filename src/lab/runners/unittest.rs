//! Reads Python's unittest, verbose or not, and so Django's runner too.

use std::collections::BTreeSet;

use super::console::{Format, Found};
use crate::model::results::{MOST_TESTS, Status, Tally};

#[derive(Default)]
pub struct Unittest {
    /// The test whose verdict is awaited. A docstring or the test's own output can come in between.
    pending: Option<String>,
    /// Its docstring, by which SWE-bench names it.
    description: Option<String>,
    /// Failures come from the closing report, which names them in every mode, once per subtest.
    failed: BTreeSet<String>,
    /// Modules that did not load. unittest counts them as tests.
    unloadable: u32,
    ran: Option<u32>,
}

impl Format for Unittest {
    fn line(&mut self, line: &str, found: &mut Found) {
        if let Some(count) = line.strip_prefix("Ran ").filter(|rest| rest.contains(" test")) {
            self.ran = count.split(' ').next().and_then(|count| count.parse().ok());
        } else if let Some(ran) =
            self.ran.filter(|_| ["OK", "FAILED", "NO TESTS RAN"].iter().any(|it| line.starts_with(it)))
        {
            self.summary(line, ran, found);
        } else if let Some(id) = line.strip_prefix("FAIL: ").or_else(|| line.strip_prefix("ERROR: ")).and_then(test_id)
        {
            if id.starts_with("unittest.loader.") {
                self.unloadable += 1;
            } else if self.failed.len() < MOST_TESTS && !id.contains(".setUp") && !id.contains(".tearDown") {
                self.failed.insert(id);
            }
        } else {
            self.progress(line, found);
        }
    }
}

impl Unittest {
    fn progress(&mut self, line: &str, found: &mut Found) {
        if let Some(id) = line.starts_with("test").then(|| test_id(line)).flatten() {
            (self.pending, self.description) = (Some(id), None);
        }
        let Some(id) = &self.pending else { return };
        let (description, verdict) = line.rsplit_once(" ... ").unwrap_or(("", line));
        if !description.is_empty() && test_id(description).is_none() {
            self.description.get_or_insert_with(|| description.into());
        }
        let status = match verdict {
            "ok" => Status::Passed,
            "expected failure" => Status::Expected,
            _ if verdict.starts_with("skipped ") => Status::Skipped,
            _ => return,
        };
        found.record(id, status);
        let alias = self.description.take().filter(|_| found.results.aliases.len() < MOST_TESTS);
        found.results.aliases.extend(alias.map(|alias| (alias, status)));
        self.pending = None;
    }

    fn summary(&mut self, line: &str, ran: u32, found: &mut Found) {
        let number = |name| {
            line.split_once(name).and_then(|(_, rest)| rest.split([',', ')']).next()?.parse().ok()).unwrap_or(0u32)
        };
        let done = std::mem::take(self);
        done.failed.iter().for_each(|id| found.record(id, Status::Failed));
        let failed = number("unexpected successes=").saturating_add(done.failed.len() as u32);
        let skipped = number("skipped=").saturating_add(number("expected failures="));
        let passed = [failed, skipped, done.unloadable].into_iter().fold(ran, u32::saturating_sub);
        found.summary(Tally { passed, failed, skipped });
    }
}

/// `test_a (pkg.Case)`, or since Python 3.11 `test_a (pkg.Case.test_a)`, as `pkg.Case.test_a`.
pub fn test_id(line: &str) -> Option<String> {
    let (name, rest) = line.split_once(" (")?;
    let place = rest.split_once(')')?.0;
    let dotted =
        |text: &str| !text.is_empty() && text.chars().all(|char| char.is_alphanumeric() || "._".contains(char));
    (dotted(name) && dotted(place))
        .then(|| format!("{}.{name}", place.strip_suffix(&format!(".{name}")).unwrap_or(place)))
}
