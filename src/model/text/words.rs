//! The words of source code: runs of letters, digits and underscores.

fn is_in_a_word(char: char) -> bool {
    char.is_alphanumeric() || char == '_'
}

pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|char| !is_in_a_word(char)).filter(|word| !word.is_empty())
}

/// Whether `text` has `word`, other than as a part of a longer one.
pub fn has_word(text: &str, word: &str) -> bool {
    let stands_alone =
        |start: usize| !text[..start].ends_with(is_in_a_word) && !text[start + word.len()..].starts_with(is_in_a_word);
    !word.is_empty() && text.match_indices(word).any(|(start, _)| stands_alone(start))
}
