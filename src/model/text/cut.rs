//! Cuts text to a number of bytes or of terminal columns.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::safety::clean;

/// Marks omitted text whose size is not known.
pub const GAP: &str = "[...]";
const MAX_ERROR_SUMMARY_WIDTH: usize = 600;

/// Shortens text to about `limit` bytes: a quarter from the start and the rest from the end, where failures are.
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
    // Text is never wider than its length in bytes, which is much faster to check.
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

/// The first line that is not blank, cleaned for display and at most `width` columns wide.
pub fn headline(text: &str, width: usize) -> String {
    let line = text.lines().map(clean).find(|line| !line.trim().is_empty()).unwrap_or_default();
    clip(line.replace(['\t', '\n'], " ").trim(), width).into_owned()
}

/// Condenses a failed program's output into one line for an error message.
pub fn error_summary(output: &str) -> String {
    let lines: Vec<_> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    headline(&lines.join("; "), MAX_ERROR_SUMMARY_WIDTH)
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
