//! Masks secrets in the strings of JSON and of events, without changing their structure.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::Value;

use super::Secrets;
use crate::model::event::Event;

/// Fields that are needed to parse an agent's output. They are never masked, even if they match a secret.
const STREAM_STRUCTURE_FIELDS: [&str; 6] = ["type", "subtype", "id", "tool_use_id", "session_id", "thread_id"];
/// Event fields that name a file or a run, or that hold a program. Masking would make them useless.
const EXACT_EVENT_FIELDS: [&str; 9] = ["id", "queue", "root", "dir", "log_dir", "path", "branch", "code", "diff"];
/// Event fields that hold free text. They can be masked, because `resume` and `undo` do not need them to be exact.
const FREE_TEXT_FIELDS: [&str; 10] =
    ["text", "message", "output", "reason", "question", "summary", "claim", "diff", "code", "command"];

static UNICODE_ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r"\u"));

impl Secrets {
    /// Masks a line of an agent's output, which may be JSON.
    pub fn mask_line<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_empty() {
            return Cow::Borrowed(line);
        }
        // JSON can spell any character as an escape, and a colour code may lie inside a secret.
        let may_be_escaped = UNICODE_ESCAPE.find(line).is_some() || memchr::memchr(0x1b, line).is_some();
        if !may_be_escaped && !self.occurs_in(line) {
            return Cow::Borrowed(line);
        }
        let Ok(mut value @ Value::Object(_)) = serde_json::from_slice(line) else {
            return Cow::Owned(self.mask_even_if_coloured(&String::from_utf8_lossy(line)).into_owned().into_bytes());
        };
        if self.mask_fields(&mut value, &|name| !STREAM_STRUCTURE_FIELDS.contains(&name)) {
            Cow::Owned(value.to_string().into_bytes())
        } else {
            Cow::Borrowed(line)
        }
    }

    /// Masks an event for the journal. Fields that a resumed run needs, such as the bug report and the check, stay
    /// exact.
    pub fn mask_for_journal(&self, event: &mut Value) {
        self.mask_fields(event, &|name| FREE_TEXT_FIELDS.contains(&name));
    }

    /// Returns a masked copy of an event for the views, or `None` if it holds no secret.
    pub fn mask_event(&self, event: &Event) -> Option<Event> {
        if self.is_empty() {
            return None;
        }
        let mut value = serde_json::to_value(event).ok()?;
        if !self.mask_fields(&mut value, &|name| !EXACT_EVENT_FIELDS.contains(&name)) {
            return None;
        }
        if let Ok(masked) = serde_json::from_value(value) {
            return Some(masked);
        }
        // Masking broke the event, because a secret equals a tag such as `resolved`. Mask only the free text instead.
        let mut value = serde_json::to_value(event).ok()?;
        self.mask_for_journal(&mut value);
        serde_json::from_value(value).ok()
    }

    /// Masks every string, at any depth, whose field name satisfies `is_wanted`. Returns whether it found a secret.
    fn mask_fields(&self, value: &mut Value, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let mut found = false;
        let mut open = vec![("", value)];
        while let Some((name, value)) = open.pop() {
            match value {
                Value::Object(fields) => open.extend(fields.iter_mut().map(|(name, value)| (name.as_str(), value))),
                Value::Array(items) => open.extend(items.iter_mut().map(|item| (name, item))),
                Value::String(text) if is_wanted(name) => {
                    if let Cow::Owned(masked) = self.mask_even_if_coloured(text) {
                        *text = masked;
                        found = true;
                    }
                }
                _ => {}
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::super::secrets_of;

    #[test]
    fn masking_a_line_keeps_its_structure() {
        let secrets = secrets_of(&[("A_KEY", "12345678"), ("B_KEY", "assistant"), ("C_KEY", "caf\u{e9}&more")]);
        for (line, wanted) in [
            (r#"{"cost":0.12345678,"text":"12345678"}"#, r#"{"cost":0.12345678,"text":"[masked:A_KEY]"}"#),
            (r#"{"text":"assistant","type":"assistant"}"#, r#"{"text":"[masked:B_KEY]","type":"assistant"}"#),
            (r#"{"text":"caf\u00e9\u0026more"}"#, r#"{"text":"[masked:C_KEY]"}"#),
            (r#"{"text":"1234\u001b[0m5678"}"#, r#"{"text":"[masked:A_KEY]"}"#),
            ("plain 1234\x1b[1m5678", "plain [masked:A_KEY]"),
        ] {
            assert_eq!(String::from_utf8_lossy(&secrets.mask_line(line.as_bytes())), wanted);
        }
    }
}
