//! Finds the secrets in environment variables, `.env` files and the text of commands.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::text;

/// These mark a secret only as whole words of a name: `API_KEY` is one, and `KEYBOARD` is not.
const SECRET_WORDS: [&str; 7] = ["KEY", "APIKEY", "PASS", "PAT", "AUTH", "COOKIE", "DSN"];
/// These mark a secret anywhere in a name.
const SECRET_PARTS: [&str; 6] = ["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"];
/// A variable whose name ends in one of these words chooses among well-known values.
const ORDINARY_SETTINGS: &str =
    "LEVEL ENV ENVIRONMENT MODE DRIVER BACKEND ENGINE FORMAT REGION TZ TIMEZONE LANG LOCALE";
/// A run of letters and digits that is at least this long, and has both, looks like a generated key.
const MIN_KEY_LENGTH: usize = 12;

static DOTENV_ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(r#"(?m)^[ \t]*(?:export +)?([\w.]+) *= *(?:"([^"]*)"|'([^']*)'|([^\n]*?)(?:[ \t]+#[^\n]*)?\s*$)"#)
});
/// Matches `NAME=value`, `--name value`, `--name=value` and a header such as `Authorization: Bearer value`.
static COMMAND_ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"(?:--([\w-]+) +|([\w-]+)(?:=|: +(?:(?i:bearer|basic|token) +)?))",
        r#"(?:"([^"]*)"|'([^']*)'|([^\s'";&|-][^\s'";&|]*))"#,
    ))
});
/// Matches an assignment in most languages and settings files, if its value is quoted or has a digit.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| text::compile(r#"(?m)(\w+)["']? *[=:] *(?:"([^"\s]+)"|'([^'\s]+)'|([^\s"'(]*\d[^\s"'(]*)\s*$)"#));
/// Values that many projects have in a `.env` file: a mode, a number, a path, a local address or another variable.
static ORDINARY_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"(?i)^(development|production|disabled|postgres(ql)?|[\d.:]+|(~|\.*)/.*|.*\$\{.*",
        r"|(\S+://)?(localhost|127\.0\.0\.1|0\.0\.0\.0)([:/].*)?)$",
    ))
});

/// A value, and the name of the variable or option that holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedValue {
    pub name: String,
    pub value: String,
}

impl NamedValue {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.into(), value: value.into() }
    }

    /// The secret that a variable holds: its whole value if its name says so, or else the password in its URL.
    pub fn secret_of_variable(&self) -> Option<Self> {
        let secret = if looks_secret(&self.name) { &self.value } else { password_in_url(&self.value)? };
        Some(Self::new(&self.name, secret))
    }

    /// The secret that an entry of a `.env` file holds. There, a value that looks like a key is one under any name.
    pub fn secret_of_dotenv_entry(&self) -> Option<Self> {
        self.secret_of_variable().or_else(|| (self.looks_like_a_key() && !self.is_ordinary()).then(|| self.clone()))
    }

    pub fn looks_like_a_key(&self) -> bool {
        self.value.split(|char: char| !char.is_ascii_alphanumeric()).any(|word| {
            word.len() >= MIN_KEY_LENGTH
                && word.contains(|char: char| char.is_ascii_digit())
                && word.contains(|char: char| char.is_ascii_alphabetic())
        })
    }

    pub fn is_ordinary(&self) -> bool {
        let last_word = self.name.rsplit('_').next().unwrap_or_default();
        ORDINARY_SETTINGS.split(' ').any(|setting| setting == last_word) || ORDINARY_VALUE.is_match(&self.value)
    }
}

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

pub fn dotenv_entries(contents: &str) -> Vec<NamedValue> {
    DOTENV_ENTRY.captures_iter(contents).filter_map(|entry| named_value(&entry)).collect()
}

/// The secrets that source code or a settings file assigns to variables.
pub fn secrets_in_file(contents: &str) -> Vec<NamedValue> {
    ASSIGNMENT.captures_iter(contents).filter_map(|entry| named_value(&entry)?.secret_of_variable()).collect()
}

/// The secrets that are written out in a command: in a variable, an option, a header or a URL.
pub fn secrets_in_command(line: &str) -> Vec<NamedValue> {
    // Most commands have none of these, which saves compiling the pattern.
    if !line.contains(['=', ':']) && !line.contains("--") {
        return Vec::new();
    }
    let mut secrets = Vec::new();
    for entry in COMMAND_ENTRY.captures_iter(line).filter_map(|entry| named_value(&entry)) {
        let name = entry.name.trim_start_matches('-').replace('-', "_").to_uppercase();
        let names_a_file = name.ends_with("FILE") || entry.value.starts_with(['/', '.', '~']);
        if (looks_secret(&name) || name == "AUTHORIZATION") && !names_a_file && !entry.value.starts_with('$') {
            secrets.push(NamedValue::new(&name, &entry.value));
        }
    }
    let words: Vec<_> = line.split([' ', '\'', '"']).collect();
    let in_urls = words.iter().filter_map(|word| password_in_url(word));
    let logins = words.array_windows().filter(|[flag, _]| matches!(*flag, "-u" | "--user"));
    let in_logins = logins.filter_map(|[_, login]| Some(login.split_once(':')?.1));
    let written_out = in_urls.chain(in_logins).filter(|password| !password.starts_with('$'));
    secrets.extend(written_out.map(|password| NamedValue::new("PASSWORD", password)));
    secrets
}

/// Reads a match in which one group holds the name, and one later group the value.
fn named_value(entry: &regex::Captures) -> Option<NamedValue> {
    let mut groups = entry.iter().skip(1).flatten();
    Some(NamedValue::new(groups.next()?.as_str(), groups.next()?.as_str()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn values(secrets: impl IntoIterator<Item = NamedValue>) -> String {
        secrets.into_iter().map(|secret| secret.value).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_dotenv_value_is_a_secret_by_its_name_its_url_or_its_look() {
        for (contents, wanted) in [
            ("export API_KEY = 'with # sign'\r\n", "with # sign"),
            ("DB=postgres://shop:hunter22@db/shop # live\r\n", "hunter22"),
            ("STRIPE=sk_live_Zq8vLm2xR7pw\n", "sk_live_Zq8vLm2xR7pw"),
            ("SIGNING_KEY=\"first\nsecond\"\nEMPTY=\nB_TOKEN=b", "first\nsecond b"),
            ("# OLD_TOKEN=gone\nAPP=myproject\nNODE_ENV=development\nTMP=/tmp/Zq8vLm2xR7pw", ""),
        ] {
            let secrets = dotenv_entries(contents).into_iter().filter_map(|entry| entry.secret_of_dotenv_entry());
            assert_eq!(values(secrets), wanted, "{contents}");
        }
    }

    #[test]
    fn secrets_are_found_in_the_text_of_a_command() {
        for (line, wanted) in [
            ("API_TOKEN=one pytest --verbose --password 'two words' --api-key=three", "one two words three"),
            ("curl -H 'Authorization: Bearer one' -H \"X-Api-Key: two\" -u me:three localhost", "one two three"),
            ("psql postgres://shop:one@db/shop", "one"),
            ("API_TOKEN=$REAL run --token-file token.txt --key ./id --passes 3 -k test_token", ""),
        ] {
            assert_eq!(values(secrets_in_command(line)), wanted, "{line}");
        }
    }

    #[test]
    fn only_literal_values_are_secrets_in_a_file() {
        let contents =
            "API_KEY=one1\npassword = 'two'\n{\"token\": \"three\"}\ntoken = get_token2(user)\nname = 'shop'\n";
        assert_eq!(values(secrets_in_file(contents)), "one1 two three");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_dotenv_value_is_read_whole(
            value in "[a-z0-9=$:/+-]{1,20}",
            quote in "(|\"|')",
            end in "(| # note)(\n|\r\n)",
        ) {
            let entries = dotenv_entries(&format!("# Settings\nA={quote}{value}{quote}{end}B=b"));
            prop_assert_eq!(entries, [NamedValue::new("A", &value), NamedValue::new("B", "b")]);
        }
    }
}
