//! Decodes a source file, and encodes edited text in the file's original encoding and line endings.

use std::collections::HashMap;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::model::text::Decoded;

#[derive(Clone)]
pub struct SourceText {
    pub bytes: Vec<u8>,
    pub text: String,
    encoding: &'static Encoding,
    has_mostly_crlf: bool,
}

impl SourceText {
    /// Decodes `bytes`. Returns `None` for binary data.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        let decoded = Decoded::new(&bytes)?;
        let has_mostly_crlf = decoded.text.matches("\r\n").count() * 2 > decoded.text.matches('\n').count();
        Some(Self { text: decoded.normalized(), encoding: decoded.encoding, has_mostly_crlf, bytes })
    }

    /// Returns `text` with this file's line endings, encoding and byte order mark. If the encoding lacks one of the
    /// characters, the result is UTF-8.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.has_mostly_crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let bom_length = Encoding::for_bom(&self.bytes).map_or(0, |(_, length)| length);
        let (bom, original) = self.bytes.split_at(bom_length);
        // encoding_rs has no encoder for UTF-16.
        let encoded = if self.encoding == UTF_16LE {
            Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
        } else if self.encoding == UTF_16BE {
            Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
        } else {
            encode_changed_lines(&text, original, self.encoding)
        };
        encoded.map_or(text.into_bytes(), |encoded| [bom, &encoded].concat())
    }
}

/// Copies the lines that are in `original` and encodes the others, because decoding and encoding a line does not always
/// give its bytes back. Returns `None` if `encoding` lacks a character.
fn encode_changed_lines(text: &str, original: &[u8], encoding: &'static Encoding) -> Option<Vec<u8>> {
    let original_lines: HashMap<_, _> = original
        .split_inclusive(|byte| *byte == b'\n')
        .map(|line| (encoding.decode_without_bom_handling(line).0, line))
        .collect();
    let mut bytes = Vec::new();
    for line in text.split_inclusive('\n') {
        if let Some(unchanged) = original_lines.get(line) {
            bytes.extend_from_slice(unchanged);
            continue;
        }
        let (encoded, _encoding, lacks_a_character) = encoding.encode(line);
        if lacks_a_character {
            return None;
        }
        bytes.extend_from_slice(&encoded);
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    /// Returns the bytes that are saved after "wrong" in the file is replaced with `replacement`.
    fn edited(bytes: &[u8], replacement: &str) -> Vec<u8> {
        let source = SourceText::new(bytes.into()).unwrap();
        source.encode(&source.text.replace("wrong", replacement))
    }

    #[test]
    fn an_edit_is_saved_in_the_files_encoding_and_line_ends() {
        type Save = fn(&str) -> Vec<u8>;
        let forms: [(&str, Save); 6] = [
            ("café", |text| text.into()),
            ("café", |text| format!("\u{feff}{text}").into()),
            ("café", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("café", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()),
            ("café", |text| WINDOWS_1252.encode(text).0.into()),
            ("Сумма считается неверно", |text| WINDOWS_1251.encode(text).0.into()),
        ];
        for (words, save) in forms {
            for end in ["\n", "\r\n"] {
                let file = |value: &str| save(&format!("# {words}{end}x = '{value}'{end}"));
                assert_eq!(edited(&file("wrong"), words), file(words));
            }
        }
    }

    #[test]
    fn unchanged_lines_keep_their_bytes() {
        // Shift_JIS has two codes for "≒", and its encoder writes the other one.
        let shift_jis = [&*SHIFT_JIS.encode("# 合計が間違っています").0, b"\x87\x90\n"].concat();
        let invalid_utf8 = b"\xef\xbb\xbf# caf\xe9\n";
        for comment in [&shift_jis[..], invalid_utf8] {
            assert_eq!(edited(&[comment, b"wrong\n"].concat(), "right"), [comment, b"right\n"].concat());
        }
    }

    #[test]
    fn a_character_that_the_encoding_lacks_makes_the_file_utf8() {
        assert_eq!(edited(b"# caf\xe9\nwrong\n", "語"), "# café\n語\n".as_bytes());
    }
}
