//! Makes untrusted text safe to put on a terminal, in JSON and in Markdown.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

const BELL: char = '\x07';
const ESCAPE: char = '\x1b';
const BYTE_ORDER_MARK: char = '\u{feff}';
// These four are one-character forms of `ESC P`, `ESC [`, `ESC \` and `ESC ]`.
const DEVICE_CONTROL_STRING: char = '\u{90}';
const CONTROL_SEQUENCE: char = '\u{9b}';
const STRING_TERMINATOR: char = '\u{9c}';
const OPERATING_SYSTEM_COMMAND: char = '\u{9d}';
/// Prefixes that GitHub Actions, Azure Pipelines or TeamCity treat as a command anywhere in a log line.
const CI_MARKERS: [&str; 3] = ["##[", "##vso[", "##teamcity["];

/// Removes escape sequences, control characters and direction overrides. Tabs and line ends stay.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !may_need_cleaning(text) {
        return Cow::Borrowed(text);
    }
    let mut kept = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            ESCAPE => skip_after_escape(&mut chars),
            CONTROL_SEQUENCE => skip_control_sequence(&mut chars),
            DEVICE_CONTROL_STRING | OPERATING_SYSTEM_COMMAND => skip_control_string(&mut chars),
            '\r' if chars.peek() != Some(&'\n') => kept.push('\n'),
            '\n' | '\t' => kept.push(char),
            BYTE_ORDER_MARK => {}
            _ if acts_on_terminal(char) => {}
            _ => kept.push(char),
        }
    }
    Cow::Owned(kept)
}

/// A fast check for whether `clean` has work to do. It has no early exit, so that the compiler can vectorise it.
fn may_need_cleaning(text: &str) -> bool {
    let mut found = false;
    for byte in text.bytes() {
        let is_low_control = byte < 0x20 && byte != b'\n' && byte != b'\t';
        // 0xC2, 0xE2 and 0xEF lead the C1 controls, the direction overrides and the byte order mark.
        found |= is_low_control | matches!(byte, 0x7F | 0xC2 | 0xE2 | 0xEF);
    }
    found
}

fn skip_after_escape(chars: &mut Peekable<Chars>) {
    if chars.next_if_eq(&'[').is_some() {
        skip_control_sequence(chars);
    } else if chars.next_if(|char| matches!(char, ']' | 'P' | 'X' | '^' | '_')).is_some() {
        skip_control_string(chars);
    } else {
        // A short sequence, such as `ESC ( B`.
        skip_while(chars, |char| (' '..='/').contains(char));
        chars.next_if(char::is_ascii_graphic);
    }
}

/// Skips parameters and a final character, such as the `1;31m` that makes text red.
fn skip_control_sequence(chars: &mut Peekable<Chars>) {
    skip_while(chars, |char| (' '..='?').contains(char));
    chars.next_if(char::is_ascii_graphic);
}

/// Skips a window title, a link's target or the like. Stops at a line end, so that an unterminated one cannot hide
/// what follows.
fn skip_control_string(chars: &mut Peekable<Chars>) {
    skip_while(chars, |char| !matches!(*char, BELL | ESCAPE | STRING_TERMINATOR | '\n'));
}

fn skip_while(chars: &mut Peekable<Chars>, is_skipped: impl Fn(&char) -> bool) {
    while chars.next_if(&is_skipped).is_some() {}
}

fn acts_on_terminal(char: char) -> bool {
    let is_direction_override = matches!(char, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    char.is_control() || is_direction_override
}

/// Serialises to one line of JSON that is safe on a terminal. Plain JSON allows C1 controls and direction overrides.
pub fn json_line(value: &impl serde::Serialize) -> String {
    let json = match serde_json::to_string(value) {
        Ok(json) => json,
        Err(error) => serde_json::json!({"error": error.to_string()}).to_string(),
    };
    // A CI runner finds its `##[` commands anywhere in a line. In JSON, `##` can only be inside a string.
    let json =
        if CI_MARKERS.iter().any(|marker| json.contains(marker)) { json.replace("##", r"#\u0023") } else { json };
    if !json.contains(acts_on_terminal) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for char in json.chars() {
        if acts_on_terminal(char) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(char)));
        } else {
            escaped.push(char);
        }
    }
    escaped
}

/// Inserts a space into anything that a CI runner would treat as a command, such as `::add-mask::` or `##[error]`.
pub fn escape_ci_commands(text: &str) -> Cow<'_, str> {
    // Most lines of test output have names such as `module::test`, so avoid copying the text for those.
    if !text.contains("##") && !text.lines().any(|line| line.trim_start().starts_with("::")) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for line in text.split_inclusive('\n') {
        let words = line.trim_start();
        escaped += &line[..line.len() - words.len()];
        match words.strip_prefix("::") {
            Some(rest) => escaped.extend([": :", rest]),
            None => escaped += words,
        }
    }
    for marker in CI_MARKERS {
        escaped = escaped.replace(marker, &marker.replace("##", "## "));
    }
    Cow::Owned(escaped)
}

/// A Markdown code block that `text` cannot break out of.
pub fn fenced(text: &str, language: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|char| char != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escape_sequences_are_removed_and_text_is_kept() {
        for (dirty, wanted) in [
            ("\x1b[1;31mred\x1b[0m", "red"),
            ("a\x1b]0;title\x07b", "ab"),
            ("a\x1b]8;;http://x\x1b\\b", "ab"),
            ("a\x1b]never closed\nb", "a\nb"),
            ("a\u{9b}77;77Hb\x1b(Bc", "abc"),
            ("a\u{202e}b\r\nc\rd", "ab\nc\nd"),
            ("café – €5\tok", "café – €5\tok"),
        ] {
            assert_eq!(clean(dirty), wanted);
        }
    }

    #[test]
    fn ci_commands_are_escaped() {
        for (outside, wanted) in [
            ("  ::error::x\n::stop-commands::y", "  : :error::x\n: :stop-commands::y"),
            ("see ##[error]x and ##vso[task.complete]", "see ## [error]x and ## vso[task.complete]"),
            ("tests/a.py::test_b ## heading", "tests/a.py::test_b ## heading"),
        ] {
            assert_eq!(escape_ci_commands(outside), wanted);
        }
        let line = json_line(&"###[error]x");
        assert!(!line.contains("##["), "{line}");
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), "###[error]x");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_control_survives_cleaning(text in "[\\x00-\\x{a0}\\[\\];\u{202e}]*") {
            let cleaned = clean(&text);
            prop_assert!(cleaned.chars().all(|char| !char.is_control() || char == '\n' || char == '\t'));
            prop_assert_eq!(clean(&cleaned), cleaned.as_ref());
        }
    }
}
