//! A source file as text, and the way back to bytes in the form that it was saved in.

use encoding_rs::WINDOWS_1252;

use crate::model::text;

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
        let count = |needle: &[u8]| memchr::memmem::find_iter(&self.bytes, needle).count();
        let text = if count(b"\r\n") * 2 > count(b"\n") { text.replace('\n', "\r\n") } else { text.into() };
        let is_legacy = str::from_utf8(&self.bytes).is_err() && !self.bytes.contains(&0);
        match WINDOWS_1252.encode(&text) {
            (legacy, _, false) if is_legacy => legacy.into_owned(),
            _ if self.bytes.starts_with("\u{feff}".as_bytes()) => format!("\u{feff}{text}").into(),
            _ => text.into(),
        }
    }
}
