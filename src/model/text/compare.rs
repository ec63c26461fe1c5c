//! Compares and hashes text.

/// Longer lines would take too long to compare.
const MAX_COMPARED_BYTES: usize = 500;

/// The candidate that `word` is most likely a typo for. Ties go to the first in alphabetical order.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let typos = |candidate: &str| strsim::damerau_levenshtein(&word, candidate);
    let near = candidates.into_iter().filter(|candidate| typos(candidate) <= max_typos(candidate));
    near.min_by_key(|candidate| (typos(candidate), *candidate))
}

/// How many typos to tolerate. Short words get only one, because two can turn them into almost any other word.
fn max_typos(word: &str) -> usize {
    if word.len() > 4 { 2 } else { 1 }
}

/// How similar two lines are, from 0 to 1. Very long lines score 0.
pub fn similarity(first: &str, second: &str) -> f64 {
    if first.len() > MAX_COMPARED_BYTES || second.len() > MAX_COMPARED_BYTES {
        return 0.0;
    }
    strsim::normalized_levenshtein(first.trim(), second.trim())
}

/// Hashes with FNV-1a. Stored names depend on the result, and the standard hasher may change between Rust versions.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    let mut hash = OFFSET_BASIS;
    for byte in bytes {
        hash = (hash ^ u64::from(*byte)).wrapping_mul(PRIME);
    }
    hash
}
