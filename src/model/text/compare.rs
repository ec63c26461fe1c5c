//! Tells how alike texts are.

/// Longer lines would take too long to compare.
const LONGEST_COMPARED: usize = 500;

/// The candidate that `word` is most likely a slip for. Of equally near ones, the first in the alphabet.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let slips = |candidate: &str| strsim::damerau_levenshtein(&word, candidate);
    let near = candidates.into_iter().filter(|candidate| slips(candidate) <= most_slips_in(candidate));
    near.min_by_key(|candidate| (slips(candidate), *candidate))
}

/// Two slips turn a short word into almost any other.
fn most_slips_in(word: &str) -> usize {
    if word.len() > 4 { 2 } else { 1 }
}

/// From 0 to 1, how alike two lines are. Very long ones count as unlike.
pub fn likeness(first: &str, second: &str) -> f64 {
    if first.len() > LONGEST_COMPARED || second.len() > LONGEST_COMPARED {
        return 0.0;
    }
    strsim::normalized_levenshtein(first.trim(), second.trim())
}

/// FNV-1a. Stored names depend on it, and the standard hasher may change between compilers.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    let mut hash = OFFSET_BASIS;
    for byte in bytes {
        hash = (hash ^ u64::from(*byte)).wrapping_mul(PRIME);
    }
    hash
}
