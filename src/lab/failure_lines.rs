//! Extracts the failures from a long output. Otherwise only its head and tail are kept, which may show only passes.

use crate::model::text;
use crate::process::{OutputLine, Splitter, secrets};

const MAX_LINE_BYTES: usize = 500;
/// How many lines to keep from the first line of a failure, since its details follow.
const LINES_AFTER: u32 = 20;
const KEPT_BYTES: usize = 6 << 10;
/// Output beyond this size is not searched.
const MAX_SEARCHED_BYTES: usize = 16 << 20;

pub struct FailureLines {
    splitter: Splitter,
    searched: usize,
    max_searched: usize,
    kept: String,
    lines_to_keep: u32,
}

impl Default for FailureLines {
    fn default() -> Self {
        Self {
            splitter: Splitter::new(MAX_LINE_BYTES),
            searched: 0,
            max_searched: MAX_SEARCHED_BYTES,
            kept: String::new(),
            lines_to_keep: 0,
        }
    }
}

impl FailureLines {
    /// Searches an output of any size. That is too slow for a command that runs many times.
    pub fn unlimited() -> Self {
        Self { max_searched: usize::MAX, ..Self::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let is_head = self.searched + bytes.len() < KEPT_BYTES;
        self.searched += bytes.len();
        if self.searched > self.max_searched {
            return;
        }
        self.splitter.feed(bytes, |line| {
            // The head is kept anyway, so a short output costs no search.
            if is_head || self.kept.len() > KEPT_BYTES {
                return;
            }
            let OutputLine::Whole(bytes) = line else { return };
            let decoded = String::from_utf8_lossy(bytes);
            let line = text::clean(&decoded);
            if text::reports_failure(&line) {
                self.lines_to_keep = LINES_AFTER;
            }
            if self.lines_to_keep > 0 {
                self.lines_to_keep -= 1;
                self.kept.push_str(&line);
                self.kept.push('\n');
            }
        });
    }

    /// Prepends the extracted failures to `output`, unless it already contains the first of them.
    pub fn prepend_to(self, output: String) -> String {
        if self.kept.is_empty() {
            return output;
        }
        let kept = secrets().mask(&self.kept).into_owned();
        match kept.lines().next() {
            Some(first) if !output.contains(first.trim()) => {
                format!("{kept}[... the start and end of the output follow ...]\n{output}")
            }
            _ => output,
        }
    }
}
