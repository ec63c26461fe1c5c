//! Keeps secrets out of logs and off the screen.
//!
//! A secret is found only while it is whole. So text is masked where it enters, before anything cuts, wraps or escapes
//! it: an agent's stream and a command's output as they are read, and all else before a view sees it.

mod json;
mod sources;
mod stream;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use memchr::memmem::Finder;

pub use sources::{NamedValue, dotenv_entries, looks_secret, password_in_url, secrets_in_command, secrets_in_file};
pub use stream::StreamMask;

use super::text;

/// Shorter values are words like `true` or `dummy`, and masking them would only garble the log.
pub const MIN_SECRET_BYTES: usize = 8;

/// The secret values to mask. Clones share the record of which secrets have been seen.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest first, so that a secret which holds another is masked whole.
    masks: Arc<[Mask]>,
}

impl Secrets {
    pub fn new(secrets: impl IntoIterator<Item = NamedValue>) -> Self {
        let mut masks = Vec::new();
        for NamedValue { name, value: secret } in secrets {
            // Each line has its own mask, so that a key of several lines is also found in text that arrives by line.
            for (index, line) in secret.lines().enumerate().filter(|(_, line)| line.len() >= MIN_SECRET_BYTES) {
                let label = if index == 0 { format!("[masked:{name}]") } else { format!("[masked:{name}:{index}]") };
                for form in forms_of(line) {
                    masks.push(Mask::new(&form, line, &label));
                }
            }
        }
        masks.sort_by_key(|mask| Reverse(mask.form.needle().len()));
        Self { masks: masks.into() }
    }

    pub fn is_empty(&self) -> bool {
        self.masks.is_empty()
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::Borrowed(bytes);
        for mask in self.masks.iter() {
            if let Some(masked) = mask.apply(&bytes) {
                bytes = Cow::Owned(masked);
            }
        }
        bytes
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(masked) => Cow::Owned(String::from_utf8_lossy(&masked).into_owned()),
        }
    }

    /// Also finds a secret with a colour code in its middle, which would be whole again once the text is cleaned.
    pub fn mask_even_if_coloured<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let masked = self.mask(text);
        if let Cow::Owned(cleaned) = text::clean(&masked)
            && let Cow::Owned(cleaned_and_masked) = self.mask(&cleaned)
        {
            return Cow::Owned(cleaned_and_masked);
        }
        masked
    }

    /// Turns labels back into secrets, for a command or a program that has to run as its author wrote it.
    ///
    /// Only secrets that this value has already masked are restored, so an agent cannot obtain a secret by writing its
    /// label.
    pub fn unmask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for mask in self.masks.iter().filter(|mask| mask.was_seen.load(Ordering::Relaxed)) {
            text = text.replace(&mask.label, &mask.secret);
        }
        text
    }

    fn occurs_in(&self, bytes: &[u8]) -> bool {
        self.masks.iter().any(|mask| mask.form.find(bytes).is_some())
    }
}

/// The forms in which a secret can appear: plain, JSON-escaped once or twice, and inside a shell's single quotes.
fn forms_of(secret: &str) -> Vec<String> {
    let in_json = json_escaped(secret);
    let mut forms = vec![json_escaped(&in_json), in_json, secret.replace('\'', r"'\''"), secret.to_owned()];
    forms.sort();
    forms.dedup();
    forms
}

/// Escapes `text` as a JSON string, without the surrounding quotes.
fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// One form of one secret, and the label that takes its place.
struct Mask {
    form: Finder<'static>,
    secret: String,
    label: String,
    was_seen: AtomicBool,
}

impl Mask {
    fn new(form: &str, secret: &str, label: &str) -> Self {
        Self {
            form: Finder::new(form).into_owned(),
            secret: secret.into(),
            label: label.into(),
            was_seen: false.into(),
        }
    }

    /// Replaces the secret with its label. Returns `None` if `bytes` does not contain the secret.
    fn apply(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut masked = Vec::new();
        let mut done = 0;
        for start in self.form.find_iter(bytes) {
            masked.extend_from_slice(&bytes[done..start]);
            masked.extend_from_slice(self.label.as_bytes());
            done = start + self.form.needle().len();
        }
        if masked.is_empty() {
            return None;
        }
        self.was_seen.store(true, Ordering::Relaxed);
        masked.extend_from_slice(&bytes[done..]);
        Some(masked)
    }
}

#[cfg(test)]
fn secrets_of(variables: &[(&str, &str)]) -> Secrets {
    Secrets::new(variables.iter().filter_map(|(name, value)| NamedValue::new(name, value).secret_of_variable()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secret_looking_values_are_masked() {
        let secrets = secrets_of(&[
            ("MY_API_KEY", "sk-12345678"),
            ("DATABASE_URL", "postgres://app:hunter2hunter2@db/app"),
            ("QUOTED_TOKEN", "with\"quote"),
            ("KEYBOARD", "dvorak-intl"),
            ("SHORT_TOKEN", "yes"),
        ]);
        assert_eq!(
            secrets.mask(r#"sk-12345678 hunter2hunter2 with\"quote dvorak-intl yes"#),
            "[masked:MY_API_KEY] [masked:DATABASE_URL] [masked:QUOTED_TOKEN] dvorak-intl yes"
        );
    }

    #[test]
    fn unmask_restores_only_secrets_that_were_masked() {
        let secrets = secrets_of(&[("SAID_TOKEN", "said-aloud"), ("OTHER_TOKEN", "never-seen")]);
        let masked = secrets.mask("curl said-aloud [masked:OTHER_TOKEN]");
        assert_eq!(secrets.unmask(&masked), "curl said-aloud [masked:OTHER_TOKEN]");
    }
}
