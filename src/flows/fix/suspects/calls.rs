//! Writes a recorded call as one short line, with its secrets masked.

use crate::model::observation::{RecordedCall, RecordedValue};
use crate::model::secrets::{MIN_SECRET_BYTES, NamedValue, Secrets, looks_secret, secrets_in_command, secrets_in_file};
use crate::model::text;

const HIDDEN: &str = "[masked]";
/// These mark a secret in a program's names, though not in the environment, where `PWD` is a folder.
const MORE_SECRET_WORDS: [&str; 3] = ["AUTHORIZATION", "COOKIES", "PWD"];

pub struct CallWriter {
    secrets: Secrets,
}

impl CallWriter {
    /// A text that has a secret's name in any of the `calls` is masked in all of them, like the `known` secrets.
    pub fn new(calls: &[&RecordedCall], mut known: Vec<NamedValue>) -> Self {
        for call in calls {
            for (name, value) in named_arguments(call) {
                collect_secrets(name, value, &mut known);
            }
            if let Some(result) = &call.result {
                collect_secrets(short_name(call), result, &mut known);
            }
        }
        Self { secrets: Secrets::new(known) }
    }

    /// Writes a line such as `add(a=2, b=3) returned -1`, in about `max_bytes`.
    pub fn write(&self, call: &RecordedCall, max_bytes: usize) -> String {
        let name = short_name(call);
        let ending = match &call.result {
            Some(result) => format!(" returned {}", cut(&self.named(name, result), max_bytes / 3)),
            None if call.raised => " raised an exception".into(),
            None => String::new(),
        };
        let room = max_bytes.saturating_sub(name.len() + ending.len());
        let values = named_arguments(call).into_iter().map(|(name, value)| self.named(name, value));
        let mut arguments: Vec<_> =
            call.arguments.iter().zip(values).map(|((parameter, _), value)| format!("{parameter}={value}")).collect();
        // The longest arguments are cut first, so that a large `self` leaves room for the others.
        let mut by_length: Vec<_> = arguments.iter_mut().collect();
        by_length.sort_by_key(|argument| argument.len());
        let (mut room_left, count) = (room, by_length.len());
        for (done, argument) in by_length.into_iter().enumerate() {
            *argument = cut(argument, (room_left / (count - done)).saturating_sub(", ".len()));
            room_left = room_left.saturating_sub(argument.len() + ", ".len());
        }
        cut(&format!("{name}({}){ending}", cut(&arguments.join(", "), room)), max_bytes + "()".len())
    }

    fn named(&self, name: &str, value: &RecordedValue) -> String {
        match value {
            RecordedValue::Literal { literal } if matches!(literal.as_str(), "None" | "True" | "False") => {
                literal.clone()
            }
            _ if names_secret(name) => HIDDEN.into(),
            // A short secret has no mask, since it would match ordinary text.
            RecordedValue::Text { text, .. }
                if secrets_inside(text).iter().any(|secret| secret.value.len() < MIN_SECRET_BYTES) =>
            {
                HIDDEN.into()
            }
            RecordedValue::Literal { literal } => self.secrets.mask(literal).into_owned(),
            RecordedValue::Text { text, is_bytes } => {
                format!("{}{:?}", if *is_bytes { "b" } else { "" }, self.secrets.mask(text))
            }
            RecordedValue::Items { type_name, items, length } => {
                let items = with_names(items.iter().map(|item| (name, item)));
                let listed = with_rest(items.iter().map(|(name, item)| self.named(name, item)).collect(), *length);
                if type_name == "list" { format!("[{listed}]") } else { format!("{type_name}({listed})") }
            }
            RecordedValue::Fields { type_name, fields, length } if type_name == "dict" => {
                let entry = |(key, value): &_| format!("{}: {}", self.named("", key), self.named(text_of(key), value));
                format!("{{{}}}", with_rest(fields.iter().map(entry).collect(), *length))
            }
            RecordedValue::Fields { type_name, fields, length } => {
                let field = |(key, value): &_| {
                    format!("{}={}", self.secrets.mask(text_of(key)), self.named(text_of(key), value))
                };
                format!("{type_name}({})", with_rest(fields.iter().map(field).collect(), *length))
            }
        }
    }
}

/// Whether a name is that of a secret, as an argument, a key or an HTTP header would spell it.
fn names_secret(name: &str) -> bool {
    let name = name.replace(['-', '.', ' '], "_").to_uppercase();
    looks_secret(&name) || name.split('_').any(|word| MORE_SECRET_WORDS.contains(&word))
}

/// Gives each value its name. A value that follows a secret's name, as in `("password", "x")`, gets that name.
fn with_names<'a>(values: impl Iterator<Item = (&'a str, &'a RecordedValue)>) -> Vec<(&'a str, &'a RecordedValue)> {
    let mut previous_text = "";
    let mut named = Vec::new();
    for (name, value) in values {
        let follows_name = names_secret(previous_text) && !previous_text.contains(' ');
        named.push((if follows_name { previous_text } else { name }, value));
        previous_text = text_of(value);
    }
    named
}

fn named_arguments(call: &RecordedCall) -> Vec<(&str, &RecordedValue)> {
    with_names(call.arguments.iter().map(|(name, value)| (name.as_str(), value)))
}

/// The secrets that are written out inside a text, as in a URL, a header or JSON.
fn secrets_inside(text: &str) -> Vec<NamedValue> {
    [secrets_in_command(text), secrets_in_file(text)].concat()
}

/// Collects the texts that have a secret's name, or that look like a key.
fn collect_secrets(name: &str, value: &RecordedValue, secrets: &mut Vec<NamedValue>) {
    match value {
        RecordedValue::Literal { .. } => {}
        RecordedValue::Text { text, .. } => {
            let whole = NamedValue::new(name, text);
            secrets.extend(if names_secret(name) { Some(whole) } else { whole.secret_of_dotenv_entry() });
            secrets.extend(secrets_inside(text));
        }
        RecordedValue::Items { items, .. } => {
            for (name, item) in with_names(items.iter().map(|item| (name, item))) {
                collect_secrets(name, item, secrets);
            }
        }
        RecordedValue::Fields { fields, .. } => {
            for (key, value) in fields {
                collect_secrets(if names_secret(name) { name } else { text_of(key) }, value, secrets);
            }
        }
    }
}

fn short_name(call: &RecordedCall) -> &str {
    call.function.name.rsplit('.').next().unwrap_or_default()
}

fn text_of(key: &RecordedValue) -> &str {
    if let RecordedValue::Text { text, .. } = key { text } else { "" }
}

fn with_rest(mut shown: Vec<String>, length: usize) -> String {
    if length > shown.len() {
        shown.push(format!("and {} more", length - shown.len()));
    }
    shown.join(", ")
}

fn cut(words: &str, max_bytes: usize) -> String {
    const ELLIPSIS: &str = "…";
    // A long run of backticks would make the fence around the prompt's list as long.
    let words = text::headline(words, usize::MAX).replace("```", "`\\`\\`");
    if words.len() <= max_bytes {
        return words;
    }
    format!("{}{ELLIPSIS}", &words[..words.floor_char_boundary(max_bytes.saturating_sub(ELLIPSIS.len()))])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn text(text: &str) -> Value {
        json!({"text": text, "is_bytes": false})
    }

    fn written(arguments: Value, result: Value, max_bytes: usize) -> String {
        let function = json!({"file": "/shop.py", "line": 1, "name": "Shop.pay"});
        let call = json!({"function": function, "arguments": arguments, "result": result});
        let call: RecordedCall = serde_json::from_value(call).unwrap();
        CallWriter::new(&[&call], vec![NamedValue::new("KNOWN", "quoted \"secret\"")]).write(&call, max_bytes)
    }

    #[test]
    fn secrets_are_masked_wherever_they_turn_up() {
        let headers = json!({"type": "dict", "fields": [[text("password"), text("abc")]], "length": 3});
        for (arguments, result, wanted) in [
            (json!([["note", text("a quoted \"secret\"")]]), text("x"), r#"pay(note="a [masked:KNOWN]") returned "x""#),
            (
                json!([["api_key", text("open sesame")]]),
                text("Bearer open sesame"),
                r#"pay(api_key=[masked]) returned "Bearer [masked:api_key]""#,
            ),
            (json!([["headers", headers]]), Value::Null, r#"pay(headers={"password": [masked], and 2 more})"#),
            (
                json!([["url", text("db://me:hunter2hunter@host")]]),
                Value::Null,
                r#"pay(url="db://me:[masked:url]@host")"#,
            ),
            (json!([["value", text("sk1234567890abcdef")]]), Value::Null, r#"pay(value="[masked:value]")"#),
        ] {
            assert_eq!(written(arguments, result, 200), wanted);
        }
    }

    #[test]
    fn a_secret_is_recognised_in_the_usual_shapes() {
        let dict = |key, value| json!({"type": "dict", "fields": [[text(key), value]], "length": 1});
        let pair = json!({"type": "tuple", "items": [text("password"), text("LEAK")], "length": 2});
        for arguments in [
            json!([["headers", dict("Authorization", text("Bearer LEAK"))]]),
            json!([["headers", dict("X-Api-Key", text("LEAK"))]]),
            json!([["credentials", dict("user", text("LEAK"))]]),
            json!([["body", text(r#"{"password": "LEAK"}"#)]]),
            json!([["url", text("https://host/?api_key=LEAK-and-longer")]]),
            json!([["field", pair]]),
            json!([["name", text("DB_PASSWORD")], ["value", text("LEAK")]]),
            json!([["pwd", text("LEAK")]]),
            json!([["api_key", {"literal": "UUID('LEAK')"}]]),
        ] {
            let line = written(arguments, Value::Null, 200);
            assert!(line.contains("[masked") && !line.contains("LEAK"), "{line}");
        }
    }

    #[test]
    fn a_long_argument_leaves_room_for_the_others_and_the_result() {
        let arguments = json!([["self", text(&"語".repeat(90))], ["cents", {"literal": "1990"}]]);
        assert_eq!(written(arguments, json!({"literal": "1710"}), 50), "pay(self=\"語語語…, cents=1990) returned 1710");
    }
}
