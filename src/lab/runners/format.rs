//! What the reader of one runner's output implements, and where it puts what it finds.

use std::mem;

use crate::model::results::{Results, Status, Tally};

/// One runner's way of printing.
pub trait Format {
    /// Reads one line, which has no colours and no white space at its end. It may be from any program.
    fn line(&mut self, line: &str, found: &mut Found);

    /// The output has ended.
    fn end(&mut self, _found: &mut Found) {}
}

#[derive(Default)]
pub struct Found {
    pub results: Results,
    /// The runner's own banner or summary was seen. Without that, lines that look like results are a coincidence.
    pub runner_seen: bool,
    named_since_summary: Tally,
}

impl Found {
    pub fn record(&mut self, id: &str, status: Status) {
        self.named_since_summary.count(status);
        self.results.record(id, status);
    }

    /// A summary line. What it counts beyond the tests named so far ran without a name.
    pub fn summary(&mut self, total: Tally) {
        self.runner_seen = true;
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

pub fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|char: char| char.is_ascii_digit())
}
