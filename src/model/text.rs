//! Outside text: decoding it, making it safe to show, and cutting it to size.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Stands for the middle of a text when its size is not known.
pub const GAP: &str = "[...]";

/// Decodes UTF-8, UTF-16 or Windows-1252 and turns every line end into `\n`. `None` means binary data.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let text = match Encoding::for_bom(bytes).or_else(|| unmarked_utf16(bytes)) {
        Some((encoding, bom)) => encoding.decode_without_bom_handling(&bytes[bom..]).0.into_owned(),
        // Chunk by chunk, because logs are often UTF-8 with a few legacy bytes pasted in.
        None => bytes.utf8_chunks().fold(String::with_capacity(bytes.len()), |text, chunk| {
            text + chunk.valid() + &WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0
        }),
    };
    let odd = text.bytes().filter(|byte| matches!(byte, 1..=6 | 14..=25 | 28..=31)).count();
    let binary = text.contains('\0') || odd * 20 > text.len();
    (!binary).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Latin text in UTF-16 has a zero in every other byte.
fn unmarked_utf16(bytes: &[u8]) -> Option<(&'static Encoding, usize)> {
    let zeros = |offset| bytes.iter().skip(offset).step_by(2).filter(|byte| **byte == 0).count();
    let (even, odd, units) = (zeros(0), zeros(1), bytes.len() / 2);
    let mostly = |many: usize, few: usize| bytes.len().is_multiple_of(2) && many * 2 > units && few * 20 <= units;
    [(mostly(odd, even), UTF_16LE), (mostly(even, odd), UTF_16BE)].into_iter().find(|it| it.0).map(|it| (it.1, 0))
}

/// Removes escape sequences, control characters and direction overrides. Tabs and line ends stay.
pub fn clean(text: &str) -> Cow<'_, str> {
    // 0xC2, 0xE2 and 0xEF lead the C1 controls, the direction overrides and the byte order mark.
    let suspect =
        |byte: u8| (byte < 0x20 && byte != b'\n' && byte != b'\t') | matches!(byte, 0x7F | 0xC2 | 0xE2 | 0xEF);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) {
        return Cow::Borrowed(text);
    }
    let mut kept = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '\x1b' if chars.next_if_eq(&'[').is_some() => skip_sequence(&mut chars, '?'),
            '\x1b' if chars.next_if(|next| "]PX^_".contains(*next)).is_some() => skip_string(&mut chars),
            '\x1b' => skip_sequence(&mut chars, '/'),
            '\u{9b}' => skip_sequence(&mut chars, '?'),
            '\u{90}' | '\u{9d}' => skip_string(&mut chars),
            '\r' if chars.peek() != Some(&'\n') => kept.push('\n'),
            '\n' | '\t' => kept.push(char),
            _ if char.is_control() || is_direction_override(char) || char == '\u{feff}' => {}
            _ => kept.push(char),
        }
    }
    Cow::Owned(kept)
}

fn skip_sequence(chars: &mut Peekable<Chars>, last_parameter: char) {
    while chars.next_if(|char| (' '..=last_parameter).contains(char)).is_some() {}
    chars.next_if(char::is_ascii_graphic);
}

/// Stops at a line end, so that an unterminated sequence cannot hide what follows.
fn skip_string(chars: &mut Peekable<Chars>) {
    while chars.next_if(|char| !matches!(char, '\x07' | '\x1b' | '\u{9c}' | '\n')).is_some() {}
}

/// At most about `limit` bytes: a quarter from the head, the rest from the tail, where failures are.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit / 4);
    let tail = text.ceil_char_boundary(text.len() - limit * 3 / 4);
    Cow::Owned(format!("{}\n[... {} bytes left out ...]\n{}", &text[..head], tail - head, &text[tail..]))
}

/// Cuts one line to `width` terminal columns.
pub fn clip(line: &str, width: usize) -> Cow<'_, str> {
    if line.len() <= width || line.width() <= width {
        return Cow::Borrowed(line);
    }
    let mut used = 0;
    let fitting = line.chars().take_while(|char| {
        used += char.width().unwrap_or(0);
        used < width
    });
    Cow::Owned(fitting.chain(['…']).collect())
}

/// The first line that says something, safe to show and at most `width` columns wide.
pub fn headline(text: &str, width: usize) -> String {
    let line = text.lines().map(clean).find(|line| !line.trim().is_empty()).unwrap_or_default();
    clip(line.replace(['\t', '\n'], " ").trim(), width).into_owned()
}

/// JSON that is also safe on a terminal: JSON itself lets C1 controls and direction overrides through.
pub fn json_line(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value)
        .unwrap_or_else(|error| serde_json::json!({"error": error.to_string()}).to_string());
    let risky = |char: char| char.is_control() || is_direction_override(char);
    if !json.contains(risky) {
        return json;
    }
    json.chars().map(|char| if risky(char) { format!("\\u{:04x}", u32::from(char)) } else { char.into() }).collect()
}

fn is_direction_override(char: char) -> bool {
    matches!(char, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A Markdown code block that `text` cannot break out of.
pub fn fenced(text: &str, language: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|char| char != '`').map(str::len).max().unwrap_or(0)
}

/// "1 file", "2 files".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b, c and 4 more".
pub fn list(items: &[impl ToString], most: usize) -> String {
    let shown = items.iter().take(most).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > most { format!("{shown} and {} more", items.len() - most) } else { shown }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|name| (strsim::damerau_levenshtein(&word.to_lowercase(), name), name));
    scored.filter(|(distance, name)| *distance <= if name.len() > 4 { 2 } else { 1 }).min().map(|(_, name)| name)
}

/// From 0 to 1, how alike two lines are. Very long ones would take too long to compare, and count as unlike.
pub fn likeness(first: &str, second: &str) -> f64 {
    if first.len().max(second.len()) > 500 { 0.0 } else { strsim::normalized_levenshtein(first.trim(), second.trim()) }
}

/// FNV-1a. Stored names depend on it, and the standard hasher may change between compilers.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escapes_go_and_text_stays() {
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
    fn legacy_bytes_are_read_and_binary_data_is_not() {
        assert_eq!(decode(b"caf\xe9 \x80 and caf\xc3\xa9\r").as_deref(), Some("café € and café\n"));
        assert_eq!(decode(b"h\0i\0").as_deref(), Some("hi"));
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), None);
        assert_eq!(decode(&[0; 64]), None);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_control_survives_cleaning(text in "[\\x00-\\x{a0}\\[\\];\u{202e}]*") {
            let cleaned = clean(&text);
            prop_assert!(cleaned.chars().all(|char| !char.is_control() || char == '\n' || char == '\t'));
            prop_assert_eq!(clean(&cleaned), cleaned.as_ref());
        }

        #[test]
        fn unicode_encodings_round_trip(text in "[^\\pC]*") {
            let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            prop_assert_eq!(decode(&utf16), Some(text.clone()));
            prop_assert_eq!(decode(text.as_bytes()), Some(text));
        }

        #[test]
        fn cuts_respect_their_bounds(text in "[a-z 語é]*", limit in 1..40usize) {
            prop_assert!(clip(&text, limit).width() <= limit);
            prop_assert!(excerpt(&text, limit).len() <= limit + 40);
        }
    }
}
