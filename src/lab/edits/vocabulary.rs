//! Collects the names that a change adds. It matches words without parsing, so it works for any language.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::lab::paths::file_name;
use crate::model::text;

/// A larger file is assumed to be data or generated code, and is not searched.
const MAX_SOURCE_BYTES: usize = 1 << 20;
/// Stems of files that other code refers to by their folder's name.
const ENTRY_POINTS: [&str; 3] = ["__init__", "index", "mod"];

static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"\b(?:def (?:self\.)?|(?:fn|func|function|class|struct|enum|type) |exports\.)(\w+)",
        r"|(?m)^(?:(?:export|pub|const|static|let|var) )*(\w+)(?:: [^=\n]+)? = ", // outside any function
        r"|^\s+([A-Z_]{3,}) = ",                                                  // a constant, as in a `try`
    );
    text::compile(pattern)
});

#[derive(Default)]
pub struct ChangedNames {
    /// For each source file, the words that it did not contain, or did not define, at the start.
    pub new_names: BTreeMap<String, BTreeSet<String>>,
    /// The words on the new lines of tests.
    pub in_tests: BTreeSet<String>,
}

impl ChangedNames {
    pub fn note_source(&mut self, path: &str, old: &str, new: &str) {
        if old.len().max(new.len()) > MAX_SOURCE_BYTES {
            return;
        }
        let old_words: BTreeSet<_> = text::words(old).collect();
        let old_definitions = definitions(old);
        let new_definitions = definitions(new);

        let mut names: BTreeSet<_> = text::words(new).filter(|word| !old_words.contains(word)).collect();
        // In a new file every word is new, so only the names that it defines count.
        names.retain(|word| !old.is_empty() && !word.starts_with(|char: char| char.is_numeric()));
        names.extend(new_definitions.difference(&old_definitions));
        self.new_names.insert(path.into(), names.into_iter().map(String::from).collect());
    }

    pub fn note_tests(&mut self, old: &str, new: &str) {
        if new.len() <= MAX_SOURCE_BYTES {
            self.in_tests.extend(words_on_lines_only_in(new, old));
        }
    }
}

/// The name by which other code refers to the file at `path`.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    let stem = name.split('.').find(|part| !part.is_empty()).unwrap_or(name);
    match path.rsplit('/').nth(1) {
        Some(folder) if ENTRY_POINTS.contains(&stem) => folder,
        _ => stem,
    }
}

fn words_on_lines_only_in<'a>(code: &'a str, other: &'a str) -> impl Iterator<Item = String> {
    let other_lines: BTreeSet<_> = other.lines().collect();
    code.lines().filter(move |line| !other_lines.contains(line)).flat_map(text::words).map(String::from)
}

pub fn definitions(code: &str) -> BTreeSet<&str> {
    DEFINITION.captures_iter(code).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_new_if_the_file_lacked_it_or_did_not_define_it() {
        for (old, new, wanted) in [
            ("def half(n): n // 2", "def half(n, exact): n / 20", "exact"),
            ("# clamp it\ndef half(): 1", "# clamp it\ndef half(): 1\ndef clamp(): 1", "clamp"),
            ("", "import os\ndef clamp(): return 1", "clamp"),
        ] {
            let mut vocabulary = ChangedNames::default();
            vocabulary.note_source("calc.py", old, new);
            assert_eq!(Vec::from_iter(&vocabulary.new_names["calc.py"]), [wanted], "{new}");
        }
    }
}
