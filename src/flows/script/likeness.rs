//! How much a piece of a reply resembles a file, which tells new versions from quotations and commands.

use std::time::Duration;

use similar::TextDiff;

/// A shorter file has too few words to tell by, and is compared by letters.
const SHORTEST_BY_WORDS: usize = 200;

/// From 0 for nothing in common, to 1 for the same text.
pub fn likeness(old: &str, new: &str) -> f32 {
    let mut diff = TextDiff::configure();
    diff.timeout(Duration::from_secs(1));
    if old.len() < SHORTEST_BY_WORDS { diff.diff_chars(old, new).ratio() } else { diff.diff_words(old, new).ratio() }
}
