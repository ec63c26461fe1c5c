//! Formats counts and lists for use in sentences.

/// Formats a count with its noun, as in "1 file" or "2 files".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// Turns a clause, such as an error's message, into a sentence.
pub fn sentence(clause: &str) -> String {
    capitalised(clause.trim_end_matches('.')) + "."
}

/// Gives a text a capital first letter.
pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Lists up to `max_shown` items, as in "a, b, c and 4 more".
pub fn list(items: &[impl ToString], max_shown: usize) -> String {
    let shown = items.iter().take(max_shown).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > max_shown { format!("{shown} and {} more", items.len() - max_shown) } else { shown }
}
