//! Reads bytes as text, in whichever common encoding they were saved.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// The detector takes a top-level domain as a hint. A Western European one makes it prefer Windows-1252 when a text is
/// too short to tell. Without it, "£5" is read as "Ł5".
const REGION_HINT: &[u8] = b"uk";

/// A text with its original line ends, and the encoding that it was read in.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
}

impl<'a> Decoded<'a> {
    /// Returns `None` for binary data. A byte order mark overrides the detector's guess.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        let (text, encoding, _had_errors) = detector.guess(Some(REGION_HINT), Utf8Detection::Allow).decode(bytes);
        (!text.contains('\0')).then_some(Self { text, encoding })
    }

    /// Returns the text with every line end turned into `\n`.
    pub fn normalized(&self) -> String {
        self.text.replace("\r\n", "\n").replace('\r', "\n")
    }
}

/// Decodes `bytes` and turns every line end into `\n`. Returns `None` for binary data.
pub fn decode(bytes: &[u8]) -> Option<String> {
    Some(Decoded::new(bytes)?.normalized())
}

#[cfg(test)]
mod tests {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn short_texts_in_windows_1252_are_read() {
        for text in ["café", "“total” isn’t €5", "£5 is wrong", "naïve", "Größe", "5 µs ± ½"] {
            assert_eq!(decode(&WINDOWS_1252.encode(text).0).as_deref(), Some(text));
        }
    }

    #[test]
    fn other_legacy_encodings_are_detected() {
        for (encoding, text) in [(WINDOWS_1251, "Сумма считается неверно"), (SHIFT_JIS, "合計が間違っています")]
        {
            assert_eq!(decode(&encoding.encode(text).0).as_deref(), Some(text));
        }
    }

    #[test]
    fn every_line_end_becomes_a_line_feed() {
        assert_eq!(decode(b"a\r\nb\rc\n").as_deref(), Some("a\nb\nc\n"));
    }

    #[test]
    fn binary_data_is_refused() {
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
