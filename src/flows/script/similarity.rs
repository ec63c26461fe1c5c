//! Measures how similar part of a reply is to a file, to distinguish new versions from quotations and commands.

use std::time::Duration;

use similar::TextDiff;

/// A file shorter than this has too few words to compare, so it is compared by characters.
const MIN_WORD_DIFF_BYTES: usize = 200;

/// Returns a value from 0 (nothing in common) to 1 (identical).
pub fn similarity(old: &str, new: &str) -> f32 {
    let mut diff = TextDiff::configure();
    diff.timeout(Duration::from_secs(1));
    if old.len() < MIN_WORD_DIFF_BYTES { diff.diff_chars(old, new).ratio() } else { diff.diff_words(old, new).ratio() }
}
