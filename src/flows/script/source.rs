//! A source file as text, and the way back to bytes in the form that it was saved in.

use encoding_rs::WINDOWS_1252;

use crate::model::text;

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone)]
pub struct Source {
    pub bytes: Vec<u8>,
    pub text: String,
}

impl Source {
    /// `None` for binary data.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        Some(Self { text: text::decode(&bytes)?, bytes })
    }

    /// `text` with this file's line ends and encoding. UTF-16 becomes UTF-8, which interpreters can read.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.has_mostly_crlf() { text.replace('\n', "\r\n") } else { text.to_owned() };
        if self.has_legacy_encoding() {
            let (legacy, _encoding, lost_characters) = WINDOWS_1252.encode(&text);
            if !lost_characters {
                return legacy.into_owned();
            }
        }
        if self.bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            return format!("{BYTE_ORDER_MARK}{text}").into_bytes();
        }
        text.into_bytes()
    }

    fn has_mostly_crlf(&self) -> bool {
        let count = |line_end: &[u8]| memchr::memmem::find_iter(&self.bytes, line_end).count();
        count(b"\r\n") * 2 > count(b"\n")
    }

    /// Whether it is neither UTF-8 nor UTF-16, which has zeros.
    fn has_legacy_encoding(&self) -> bool {
        str::from_utf8(&self.bytes).is_err() && !self.bytes.contains(&0)
    }
}
