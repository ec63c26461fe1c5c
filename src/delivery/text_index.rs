//! Finds which of very many texts occur anywhere in another.
//!
//! The user's uncommitted files can have millions of lines. An Aho-Corasick automaton needs many times their size in
//! memory, so this index keeps only a fingerprint of each text.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use crate::model::secrets::MIN_SECRET_BYTES;

/// Texts are looked up by this many of their first bytes, so a shorter one is never found.
const START_BYTES: usize = MIN_SECRET_BYTES;
/// A fingerprint covers this much of each end of a text, so that a very long text is also quick to look up.
const FINGERPRINTED_BYTES: usize = 256;

/// A set of texts, each with a value.
pub struct TextIndex<V> {
    starts_and_lengths: BTreeSet<([u8; START_BYTES], usize)>,
    values: HashMap<u64, V>,
    hasher: RandomState,
}

impl<V> TextIndex<V> {
    pub fn new() -> Self {
        Self { starts_and_lengths: BTreeSet::new(), values: HashMap::new(), hasher: RandomState::new() }
    }

    /// Adds a text. One that is there already keeps its value.
    pub fn insert(&mut self, text: &str, value: V) {
        if let Some(start) = text.as_bytes().first_chunk() {
            self.starts_and_lengths.insert((*start, text.len()));
            self.values.entry(self.fingerprint(text)).or_insert(value);
        }
    }

    /// The texts that `searched` contains, with their values, once each and in the order in which they first occur.
    pub fn find_in<'a>(&self, searched: &'a str) -> Vec<(&'a str, &V)> {
        let mut seen = BTreeSet::new();
        let mut found = Vec::new();
        for (position, start) in searched.as_bytes().array_windows().enumerate() {
            for (_, length) in self.starts_and_lengths.range((*start, 0)..=(*start, usize::MAX)) {
                if let Some(text) = searched.get(position..position + length)
                    && let Some(value) = self.values.get(&self.fingerprint(text))
                    && seen.insert(text)
                {
                    found.push((text, value));
                }
            }
        }
        found
    }

    fn fingerprint(&self, text: &str) -> u64 {
        let bytes = text.as_bytes();
        let covered = bytes.len().min(FINGERPRINTED_BYTES);
        self.hasher.hash_one((bytes.len(), &bytes[..covered], &bytes[bytes.len() - covered..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_exactly_the_texts_that_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(7);
        // With only two letters, texts often overlap and share their starts. One of the letters takes two bytes.
        let mut text_of = |length: usize| String::from_iter((0..length).map(|_| if random.bool() { 'a' } else { 'é' }));
        let texts = BTreeSet::from_iter((0..400).map(|number| text_of(START_BYTES + number % 5)));
        let mut index = TextIndex::new();
        for text in &texts {
            index.insert(text, text);
        }
        for length in 0..200 {
            let searched = text_of(length);
            let mut found = index.find_in(&searched);
            found.sort();
            let expected = texts.iter().filter(|text| searched.contains(*text));
            assert!(found.iter().all(|(text, value)| text == *value));
            assert!(found.iter().map(|(text, _)| *text).eq(expected), "{searched}");
        }
    }
}
