//! Keeps the values of secret-looking environment variables out of logs and off the screen.

use std::borrow::Cow;
use std::cmp::Reverse;

use memchr::memmem::Finder;

/// Shorter values are words like `true` or `dummy`, and masking them would only garble the log.
const SHORTEST: usize = 8;

/// These mark a secret only as whole words of a name: `API_KEY` is one, and `KEYBOARD` is not.
const SECRET_WORDS: [&str; 7] = ["KEY", "APIKEY", "PASS", "PAT", "AUTH", "COOKIE", "DSN"];
/// These mark a secret anywhere in a name.
const SECRET_PARTS: [&str; 6] = ["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"];

pub fn looks_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    name.split('_').any(|word| SECRET_WORDS.contains(&word)) || SECRET_PARTS.iter().any(|part| name.contains(part))
}

/// The password in `scheme://user:password@host/path`.
pub fn password_in_url(value: &str) -> Option<&str> {
    let (_scheme, rest) = value.split_once("://")?;
    let authority = rest.split('/').next()?;
    let (credentials, _host) = authority.rsplit_once('@')?;
    let (_user, password) = credentials.split_once(':')?;
    Some(password)
}

#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest first, so that a secret which holds another is masked whole.
    masks: Vec<Mask>,
}

impl Secrets {
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut masks = Vec::new();
        for (name, value) in variables {
            let Some(secret) = secret_in(&name, &value) else { continue };
            // Each line has its own mask, so that a key of several lines is also found in text that arrives by line.
            for line in secret.lines().filter(|line| line.len() >= SHORTEST) {
                let in_json = json_escaped(line);
                if in_json != line {
                    masks.push(Mask::new(&in_json, &name));
                }
                masks.push(Mask::new(line, &name));
            }
        }
        masks.sort_by_key(|mask| Reverse(mask.secret.needle().len()));
        Self { masks }
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::Borrowed(bytes);
        for mask in &self.masks {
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
}

fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    if looks_secret(name) { Some(value) } else { password_in_url(value) }
}

/// `text` as it stands between the quotes of a JSON string.
fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// One form of one secret, and the label that takes its place.
#[derive(Clone)]
struct Mask {
    secret: Finder<'static>,
    label: String,
}

impl Mask {
    fn new(secret: &str, variable: &str) -> Self {
        Self { secret: Finder::new(secret).into_owned(), label: format!("[masked:{variable}]") }
    }

    /// `None` if the secret is not there.
    fn apply(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut masked = Vec::new();
        let mut done = 0;
        for start in self.secret.find_iter(bytes) {
            masked.extend_from_slice(&bytes[done..start]);
            masked.extend_from_slice(self.label.as_bytes());
            done = start + self.secret.needle().len();
        }
        if masked.is_empty() {
            return None;
        }
        masked.extend_from_slice(&bytes[done..]);
        Some(masked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secret_looking_values_are_masked() {
        let variables = [
            ("MY_API_KEY", "sk-12345678"),
            ("DATABASE_URL", "postgres://app:hunter2hunter2@db/app"),
            ("QUOTED_TOKEN", "with\"quote"),
            ("KEYBOARD", "dvorak-intl"),
            ("SHORT_TOKEN", "yes"),
        ];
        let secrets = Secrets::from_variables(variables.map(|(name, value)| (name.into(), value.into())));
        assert_eq!(
            secrets.mask(r#"sk-12345678 hunter2hunter2 with\"quote dvorak-intl yes"#),
            "[masked:MY_API_KEY] [masked:DATABASE_URL] [masked:QUOTED_TOKEN] dvorak-intl yes"
        );
    }
}
