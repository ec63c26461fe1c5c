//! Cuts text to a number of bytes or of terminal columns.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::safety::clean;

/// Stands for the middle of a text when its size is not known.
pub const GAP: &str = "[...]";
const WIDEST_COMPLAINT: usize = 600;

/// At most about `limit` bytes: a quarter from the head, the rest from the tail, where failures are.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = &text[..text.floor_char_boundary(limit / 4)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit * 3 / 4)..];
    let left_out = text.len() - head.len() - tail.len();
    Cow::Owned(format!("{head}\n[... {left_out} bytes left out ...]\n{tail}"))
}

/// Cuts one line to `width` terminal columns.
pub fn clip(line: &str, width: usize) -> Cow<'_, str> {
    // No text is wider than it has bytes, and bytes are far quicker to count.
    if line.len() <= width || line.width() <= width {
        return Cow::Borrowed(line);
    }
    let mut clipped = String::new();
    let mut used = 0;
    for char in line.chars() {
        used += char.width().unwrap_or(0);
        if used >= width {
            break;
        }
        clipped.push(char);
    }
    clipped.push('…');
    Cow::Owned(clipped)
}

/// The first line that says something, safe to show and at most `width` columns wide.
pub fn headline(text: &str, width: usize) -> String {
    let line = text.lines().map(clean).find(|line| !line.trim().is_empty()).unwrap_or_default();
    clip(line.replace(['\t', '\n'], " ").trim(), width).into_owned()
}

/// What a program that failed has said, as one line for an error message.
pub fn complaint(output: &str) -> String {
    let lines: Vec<_> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    headline(&lines.join("; "), WIDEST_COMPLAINT)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn cuts_respect_their_bounds(text in "[a-z 語é]*", limit in 1..40usize) {
            prop_assert!(clip(&text, limit).width() <= limit);
            prop_assert!(excerpt(&text, limit).len() <= limit + 40);
        }
    }
}
