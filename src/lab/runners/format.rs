//! The trait for parsers of runner output, the results that they collect, and helpers for parsing.

use std::collections::HashSet;
use std::mem;

use crate::model::results::{LossKind, MAX_TESTS, Results, Status, Tally};

/// A line-by-line parser for one runner's output.
pub trait OutputParser {
    /// Parses one line, with colours and trailing white space removed. The line may come from any program.
    fn line(&mut self, line: &str, found: &mut ParsedOutput);

    /// Whether the runner is repeating what a test printed. Other parsers are not given those lines, because they could
    /// mistake them for results that appear only when the test fails.
    fn is_echoing_test_output(&self) -> bool {
        false
    }

    /// Called when the output has ended.
    fn end(&mut self, _found: &mut ParsedOutput) {}
}

/// What a parser has found in the output so far.
#[derive(Default)]
pub struct ParsedOutput {
    pub results: Results,
    /// Whether the runner's banner or summary was seen. If not, lines that look like results are a coincidence.
    pub runner_seen: bool,
    named_since_summary: Tally,
    failed_since_summary: HashSet<String>,
}

impl ParsedOutput {
    pub fn record(&mut self, id: &str, status: Status) {
        self.named_since_summary.count(status);
        self.results.record(id, status);
    }

    /// Records a failure unless it has been recorded since the last summary. Some runners name a failure repeatedly.
    pub fn record_failure_once(&mut self, id: &str) {
        if self.failed_since_summary.len() < MAX_TESTS && self.failed_since_summary.insert(id.into()) {
            self.record(id, Status::Failed);
        }
    }

    pub fn file_did_not_load(&mut self, file: &str) {
        if self.results.unloaded.len() < MAX_TESTS {
            self.results.unloaded.insert(file.into(), LossKind::Fails);
        }
    }

    /// Records a summary line. Tests that it counts beyond those named since the last summary are recorded as unnamed.
    pub fn summary(&mut self, total: Tally) {
        self.runner_seen = true;
        self.failed_since_summary.clear();
        let named = mem::take(&mut self.named_since_summary);
        self.results.unnamed = self.results.unnamed.plus(total.minus(named));
    }
}

/// The number before `word`, as in "3 passed", or else 0.
pub fn number_before(line: &str, word: &str) -> u32 {
    let words: Vec<_> = line.split([' ', ',', ';']).collect();
    match words.array_windows().find(|[_, next]| *next == word) {
        Some([number, _]) => number.parse().unwrap_or(0),
        None => 0,
    }
}

/// The sum of the numbers before `words`, each of which may also be a plural.
pub fn numbers_before(line: &str, words: &[&str]) -> u32 {
    let numbers = words.iter().flat_map(|word| [number_before(line, word), number_before(line, &format!("{word}s"))]);
    numbers.fold(0, u32::saturating_add)
}

/// The number after `label`, as in "Failed:  3" or "skipped=3", or else 0.
pub fn number_after(line: &str, label: &str) -> u32 {
    let Some((_, rest)) = line.split_once(label) else { return 0 };
    rest.trim_start().split(|char: char| !char.is_ascii_digit()).next().unwrap_or_default().parse().unwrap_or(0)
}

/// Builds a tally for a runner that prints a total instead of the number of passes.
pub fn tally_of(all: u32, failed: u32, skipped: u32) -> Tally {
    Tally { passed: all.saturating_sub(failed).saturating_sub(skipped), failed, skipped }
}

/// Returns `name` from a heading such as `3) name`.
pub fn after_ordinal(line: &str) -> Option<&str> {
    let (number, name) = line.trim_start().split_once(") ")?;
    number.parse::<u32>().is_ok().then_some(name)
}

pub fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|char: char| char.is_ascii_digit())
}
