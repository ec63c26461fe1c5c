//! Keeps the failures in a long output. Otherwise only its head and tail are kept, and those may be all passes.

use crate::model::text;
use crate::process::{Line, Splitter, secrets};

const LONGEST_LINE: usize = 500;
/// The details of a failure follow its first line.
const LINES_AFTER: u32 = 20;
const KEPT_BYTES: usize = 6 << 10;
/// In bytes. A command that floods its output is searched no further.
const MOST_SEARCHED: usize = 16 << 20;

pub struct FailureLines {
    splitter: Splitter,
    searched: usize,
    kept: String,
    lines_to_keep: u32,
}

impl Default for FailureLines {
    fn default() -> Self {
        Self { splitter: Splitter::new(LONGEST_LINE), searched: 0, kept: String::new(), lines_to_keep: 0 }
    }
}

impl FailureLines {
    pub fn feed(&mut self, bytes: &[u8]) {
        let is_head = self.searched + bytes.len() < KEPT_BYTES;
        self.searched += bytes.len();
        if self.searched > MOST_SEARCHED {
            return;
        }
        self.splitter.feed(bytes, |line| {
            // The head is kept anyway, so a short output costs no search.
            if is_head || self.kept.len() > KEPT_BYTES {
                return;
            }
            let Line::Whole(bytes) = line else { return };
            let decoded = String::from_utf8_lossy(bytes);
            let line = text::clean(&decoded);
            if text::tells_of_failure(&line) {
                self.lines_to_keep = LINES_AFTER;
            }
            if self.lines_to_keep > 0 {
                self.lines_to_keep -= 1;
                self.kept.push_str(&line);
                self.kept.push('\n');
            }
        });
    }

    /// `output`, after those failures if it has lost the first of them.
    pub fn added_to(self, output: String) -> String {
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
