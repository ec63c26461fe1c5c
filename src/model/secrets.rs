//! Keeps the values of secret-looking environment variables out of logs and off the screen.

use std::borrow::Cow;

use memchr::memmem::Finder;

/// Shorter values are words like `true` or `dummy`, and masking them would only garble the log.
const SHORTEST: usize = 8;

#[derive(Clone, Default)]
pub struct Secrets(Vec<(Finder<'static>, String)>);

pub fn looks_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    let word = |word| matches!(word, "KEY" | "APIKEY" | "PASS" | "PAT" | "AUTH" | "COOKIE" | "DSN");
    let part = ["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"];
    name.split('_').any(word) || part.iter().any(|part| name.contains(part))
}

impl Secrets {
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in variables {
            let secret = if looks_secret(&name) { Some(value.as_str()) } else { password_in_url(&value) };
            // Line by line, so that a key of several lines is also found in text that arrives that way.
            for line in secret.unwrap_or_default().lines().filter(|line| line.len() >= SHORTEST) {
                let json = serde_json::Value::from(line).to_string();
                let escaped = Some(&json[1..json.len() - 1]).filter(|escaped| *escaped != line);
                let forms = escaped.into_iter().chain([line]);
                secrets.extend(forms.map(|form| (Finder::new(form).into_owned(), format!("[masked:{name}]"))));
            }
        }
        secrets.sort_by_key(|(finder, _)| std::cmp::Reverse(finder.needle().len()));
        Self(secrets)
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.iter().fold(Cow::Borrowed(bytes), |bytes, (finder, label)| {
            let (mut masked, mut done) = (Vec::new(), 0);
            for start in finder.find_iter(&bytes) {
                masked.extend_from_slice(&bytes[done..start]);
                masked.extend_from_slice(label.as_bytes());
                done = start + finder.needle().len();
            }
            if done == 0 {
                return bytes;
            }
            masked.extend_from_slice(&bytes[done..]);
            Cow::Owned(masked)
        })
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(masked) => Cow::Owned(String::from_utf8_lossy(&masked).into_owned()),
        }
    }
}

pub fn password_in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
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
