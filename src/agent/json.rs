//! Forgiving, cheap access to agents' JSON: one field of an odd shape must not cost the whole line.

use std::path::Path;

use serde::Deserialize;

use super::split::members;
use crate::model::text;

/// Programs come back whole in `script`, so this is generous.
const LONGEST_TEXT: usize = 1 << 20;
const SHOWN: usize = 4000;

/// An object whose values are parsed only when asked for. It holds keys and values in turn, as they were written.
#[derive(Default)]
pub struct Object<'a>(Vec<&'a str>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        let is_field = |pair: &[&str]| matches!(pair, [key, _] if unquoted(key).is_some());
        members(json, b'{').filter(|members| members.chunks(2).all(is_field)).map(Self)
    }

    fn raw(&self, key: &str) -> Option<&'a str> {
        let field = self.0.chunks(2).find(|field| unquoted(field[0]) == Some(key))?;
        Some(field[1]).filter(|raw| *raw != "null")
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    /// A plain identifier such as an event's type; empty if there is none.
    pub fn word(&self, key: &str) -> &'a str {
        self.raw(key).and_then(unquoted).unwrap_or_default()
    }

    pub fn flag(&self, key: &str) -> bool {
        self.raw(key) == Some("true")
    }

    pub fn object(&self, key: &str) -> Self {
        self.raw(key).and_then(Self::parse).unwrap_or_default()
    }

    pub fn objects(&self, key: &str) -> Vec<Self> {
        self.raw(key).and_then(|raw| members(raw, b'[')).into_iter().flatten().filter_map(Self::parse).collect()
    }

    pub fn values(&self) -> impl Iterator<Item = Self> {
        self.0.chunks(2).filter_map(|field| Self::parse(field[1]))
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.excerpt(key, LONGEST_TEXT)
    }

    /// For a tool's input and output, of which the raw stream has the rest.
    pub fn short_text(&self, key: &str) -> Option<String> {
        self.excerpt(key, SHOWN)
    }

    /// Head and tail of a string that may be huge, without decoding its middle.
    fn excerpt(&self, key: &str, limit: usize) -> Option<String> {
        let raw = self.raw(key).filter(|raw| raw.starts_with('"'))?;
        if raw.len() <= limit {
            return decode(raw);
        }
        // A cut may fall inside an escape, and the longest of those has twelve bytes.
        let head = (0..12).find_map(|back| decode(&format!("{}\"", raw.get(..limit / 2 - back)?)))?;
        let tail = (0..12).find_map(|on| decode(&format!("\"{}", raw.get(raw.len() - limit / 2 + on..)?)))?;
        Some(format!("{head}\n{}\n{tail}", text::GAP))
    }

    /// What a tool call with this input is aimed at.
    pub fn target(&self, dir: &Path) -> String {
        if let Some(what) = ["command", "pattern"].iter().find_map(|key| self.short_text(key)) {
            return what;
        }
        let file = ["file_path", "path", "notebook_path"].iter().find_map(|key| self.short_text(key));
        let other = || ["description", "url", "query", "skill"].iter().find_map(|key| self.short_text(key));
        file.map(|file| relative(&file, dir)).or_else(other).unwrap_or_default()
    }
}

fn unquoted(raw: &str) -> Option<&str> {
    raw.strip_prefix('"')?.strip_suffix('"')
}

fn decode(raw: &str) -> Option<String> {
    // JavaScript can cut a string in the middle of a surrogate pair, which Rust's strings cannot hold.
    let without_halves =
        || Some(regex::Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}").ok()?.replace_all(raw, "\u{fffd}"));
    serde_json::from_str(raw).ok().or_else(|| serde_json::from_str(&raw.contains("\\u").then(without_halves)??).ok())
}

pub fn relative(file: &str, dir: &Path) -> String {
    Path::new(file).strip_prefix(dir).map_or_else(|_| file.to_owned(), |path| path.display().to_string())
}

/// A line that is not JSON, as something to log.
pub fn stray(line: &str) -> String {
    text::excerpt(line, SHOWN).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn half_a_surrogate_pair_does_not_cost_the_text() {
        assert_eq!(Object::parse(r#"{"a": "cut \ud83d"}"#).unwrap().text("a").as_deref(), Some("cut \u{fffd}"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_long_string_keeps_its_ends_wherever_the_cuts_fall(middle in "[a\"\\\\\n\x01é🎉]{0,200}") {
            let json = serde_json::json!({"a": format!("start{middle}end")}).to_string();
            let kept = Object::parse(&json).unwrap().excerpt("a", 60).unwrap();
            prop_assert!(kept.starts_with("start") && kept.ends_with("end") && kept.len() < 100);
        }
    }
}
