//! Reads bytes as text, in whichever common encoding they were saved.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Decodes UTF-8, UTF-16 or Windows-1252 and turns every line end into `\n`. `None` means binary data.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let text = if let Some((encoding, mark_length)) = Encoding::for_bom(bytes) {
        decode_as(encoding, &bytes[mark_length..])
    } else if let Some(encoding) = unmarked_utf16(bytes) {
        decode_as(encoding, bytes)
    } else {
        decode_utf8_with_legacy_bytes(bytes)
    };
    if is_binary(&text) {
        return None;
    }
    Some(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode_as(encoding: &'static Encoding, bytes: &[u8]) -> String {
    let (text, _had_errors) = encoding.decode_without_bom_handling(bytes);
    text.into_owned()
}

/// Goes chunk by chunk, because logs are often UTF-8 with a few legacy bytes pasted in.
fn decode_utf8_with_legacy_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&decode_as(WINDOWS_1252, chunk.invalid()));
    }
    text
}

/// Latin text in UTF-16 has a zero in every other byte.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let (units, []) = bytes.as_chunks::<2>() else { return None };
    let zeros_in_first = units.iter().filter(|[first, _]| *first == 0).count();
    let zeros_in_second = units.iter().filter(|[_, second]| *second == 0).count();
    let is_most = |zeros: usize| zeros * 2 > units.len();
    let is_rare = |zeros: usize| zeros * 20 <= units.len();
    if is_most(zeros_in_second) && is_rare(zeros_in_first) {
        Some(UTF_16LE)
    } else if is_most(zeros_in_first) && is_rare(zeros_in_second) {
        Some(UTF_16BE)
    } else {
        None
    }
}

/// Text has no zero, and few of the control characters that no editor or terminal writes.
fn is_binary(text: &str) -> bool {
    let odd_controls = text.bytes().filter(|byte| matches!(byte, 1..=6 | 14..=25 | 28..=31)).count();
    text.contains('\0') || odd_controls * 20 > text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn legacy_bytes_are_read_and_binary_data_is_not() {
        assert_eq!(decode(b"caf\xe9 \x80 and caf\xc3\xa9\r").as_deref(), Some("café € and café\n"));
        assert_eq!(decode(b"h\0i\0").as_deref(), Some("hi"));
        assert_eq!(decode(b"\0h\0i").as_deref(), Some("hi"));
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), None);
        assert_eq!(decode(&[0; 64]), None);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn unicode_encodings_round_trip(text in "[^\\pC]*") {
            let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            prop_assert_eq!(decode(&utf16), Some(text.clone()));
            prop_assert_eq!(decode(text.as_bytes()), Some(text));
        }
    }
}
