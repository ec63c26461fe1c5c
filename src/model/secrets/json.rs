//! Masks the strings in JSON and in events, and leaves their structure whole.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::Value;

use super::Secrets;
use crate::model::event::Event;

/// Fields by which an agent's lines are understood, whatever a secret happens to look like.
const STRUCTURE_OF_STREAMS: [&str; 6] = ["type", "subtype", "id", "tool_use_id", "session_id", "thread_id"];
/// Fields of events that name a file or a run, or that hold a program. They are of no use unless they are exact.
const EXACT_IN_EVENTS: [&str; 9] = ["id", "queue", "root", "dir", "log_dir", "path", "branch", "code", "diff"];
/// Fields of events that hold what somebody said. `resume` and `undo` need no more than their gist.
const FREE_TEXT: [&str; 10] =
    ["text", "message", "output", "reason", "question", "summary", "claim", "diff", "code", "command"];

static UNICODE_ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r"\u"));

impl Secrets {
    /// A line of an agent's output, which may be JSON.
    pub fn mask_line<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_empty() {
            return Cow::Borrowed(line);
        }
        // JSON can spell any character as an escape, and a colour code may lie inside a secret.
        let may_be_disguised = UNICODE_ESCAPE.find(line).is_some() || memchr::memchr(0x1b, line).is_some();
        if !may_be_disguised && !self.is_in(line) {
            return Cow::Borrowed(line);
        }
        let Ok(mut value @ Value::Object(_)) = serde_json::from_slice(line) else {
            return Cow::Owned(self.mask_even_if_coloured(&String::from_utf8_lossy(line)).into_owned().into_bytes());
        };
        if self.mask_fields(&mut value, &|name| !STRUCTURE_OF_STREAMS.contains(&name)) {
            Cow::Owned(value.to_string().into_bytes())
        } else {
            Cow::Borrowed(line)
        }
    }

    /// An event as it is stored: what a resumed run has to act on, such as its report and its check, stays exact.
    pub fn mask_for_journal(&self, event: &mut Value) {
        self.mask_fields(event, &|name| FREE_TEXT.contains(&name));
    }

    /// An event as views may see it. `None` if it holds no secret.
    pub fn mask_event(&self, event: &Event) -> Option<Event> {
        if self.is_empty() {
            return None;
        }
        let mut value = serde_json::to_value(event).ok()?;
        if !self.mask_fields(&mut value, &|name| !EXACT_IN_EVENTS.contains(&name)) {
            return None;
        }
        if let Ok(masked) = serde_json::from_value(value) {
            return Some(masked);
        }
        // The secret is one of the words that events are made of, such as `resolved`.
        let mut value = serde_json::to_value(event).ok()?;
        self.mask_for_journal(&mut value);
        serde_json::from_value(value).ok()
    }

    /// Masks the strings, at any depth, whose own field `is_wanted`. Returns whether there was a secret.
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
    fn a_line_loses_its_secrets_and_keeps_its_structure() {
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
