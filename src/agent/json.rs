//! Lenient serde types for agents' JSON, so that one field of an unexpected type does not make the whole line
//! unreadable.
//!
//! A struct made of [`Field`], [`Object`] and [`List`], with `#[serde(default)]`, can be read from any JSON object.
//! It borrows from the line and takes one pass over it, which matters because most of an agent's output is long
//! strings four levels down. `#[serde(tag)]`, `untagged` and `flatten` would copy each line into a buffer first.
//!
//! The visitors are written by hand because `serde_with::DefaultOnError` also copies each value into a buffer, once for
//! each level. A [`RawValue`] cannot be read from that buffer, so every string would be decoded in full. Parsing would
//! take about 1.5 times as long, and a huge line would need 2.5 to 13 times the memory.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::driver::DecoderOutput;
use crate::model::text;

/// The limit is large because a reply in `daveloop script` contains whole programs.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// The longest JSON escape is a surrogate pair, such as `\ud83c\udf89`.
const MAX_ESCAPE_BYTES: usize = 12;

/// Replaces what a Rust string cannot hold: invalid UTF-8, and the lone surrogate that JavaScript leaves when it
/// truncates a string in the middle of a pair.
pub fn repair(json: &[u8]) -> Cow<'_, str> {
    // `from_utf8_lossy` is much slower than `from_utf8` on valid text.
    let json = match str::from_utf8(json) {
        Ok(valid) => Cow::Borrowed(valid),
        Err(_) => String::from_utf8_lossy(json),
    };
    if may_have_surrogates(json.as_bytes()) { Cow::Owned(replace_lone_surrogates(&json)) } else { json }
}

fn may_have_surrogates(json: &[u8]) -> bool {
    static UNICODE_ESCAPE: LazyLock<memchr::memmem::Finder> = LazyLock::new(|| memchr::memmem::Finder::new(r"\u"));
    UNICODE_ESCAPE.find_iter(json).any(|start| matches!(json.get(start + 2), Some(b'd' | b'D')))
}

fn replace_lone_surrogates(json: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let backslash = r"\\\\";
        let pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        let half = r"\\u[dD][89a-fA-F][[:xdigit:]]{2}";
        Regex::new(&format!("(?<valid>{backslash}|{pair})|{half}")).expect("a valid pattern")
    });
    let replacement = |escape: &Captures| escape.name("valid").map_or("\u{fffd}", |valid| valid.as_str()).to_owned();
    ESCAPE.replace_all(json, replacement).into_owned()
}

/// Parses `json`, or returns `None` if it is not exactly one JSON object.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    // serde would also read a struct from an array.
    if !json.trim_ascii_start().starts_with('{') {
        return None;
    }
    serde_json::from_str(json).ok()
}

/// An optional JSON value of any type. It is decoded only on demand, as the type that the caller asks for.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Field<'a> {
    #[serde(borrow)]
    raw: Option<&'a RawValue>,
}

impl<'a> Field<'a> {
    /// Whether the field is there, and not null.
    pub fn is_present(self) -> bool {
        self.raw.is_some()
    }

    pub fn is_true(self) -> bool {
        self.json() == "true"
    }

    /// A plain identifier such as an event's type, with no escapes decoded. Empty unless the value is a string.
    pub fn word(self) -> &'a str {
        let unquoted = self.json().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        unquoted.unwrap_or_default()
    }

    pub fn get<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.raw?.get()).ok()
    }

    /// Decodes the value as an object, or returns the default if it is not one. Unlike [`Object`], this takes a second
    /// pass over the value.
    pub fn object<T: Deserialize<'a> + Default>(self) -> T {
        parse(self.json()).unwrap_or_default()
    }

    pub fn text(self) -> Option<String> {
        self.excerpt(MAX_TEXT_BYTES)
    }

    /// The string, shortened to the size that is kept of a tool's input or output.
    pub fn short_text(self) -> Option<String> {
        self.excerpt(DecoderOutput::MAX_SHOWN_BYTES)
    }

    fn json(self) -> &'a str {
        self.raw.map_or("null", RawValue::get)
    }

    /// Decodes the start and end of a string that may be huge, without decoding its middle.
    fn excerpt(self, limit: usize) -> Option<String> {
        let json = self.json();
        if !json.starts_with('"') {
            return None;
        }
        if json.len() <= limit {
            return self.get();
        }
        // A cut may fall inside an escape or a character, so each end is shortened until it can be decoded.
        let lengths = (0..MAX_ESCAPE_BYTES).map(|shorter_by| limit / 2 - shorter_by);
        let head = lengths.clone().find_map(|length| decode_head(json, length))?;
        let tail = lengths.clone().find_map(|length| decode_tail(json, length))?;
        Some(format!("{head}\n{}\n{tail}", text::GAP))
    }
}

fn decode_head(json_string: &str, length: usize) -> Option<String> {
    let head = json_string.get(..length)?;
    serde_json::from_str(&format!("{head}\"")).ok()
}

fn decode_tail(json_string: &str, length: usize) -> Option<String> {
    let tail = json_string.get(json_string.len() - length..)?;
    serde_json::from_str(&format!("\"{tail}")).ok()
}

/// A nested object. A value of any other type reads as the default.
#[derive(Default)]
pub struct Object<T>(T);

/// An array of objects. A value of any other type reads as empty, and an item of any other type as the default.
#[derive(Default)]
pub struct List<T>(Vec<T>);

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        let Self(object) = self;
        object
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        let Self(items) = self;
        items
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OrDefault(PhantomData))
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OrDefault(PhantomData))
    }
}

/// A type that is read from one kind of JSON container, and skips the other kind.
trait Container<'de>: Default {
    fn from_object<A: MapAccess<'de>>(fields: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(fields)?;
        Ok(Self::default())
    }

    fn from_array<A: SeqAccess<'de>>(items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items)?;
        Ok(Self::default())
    }
}

impl<'de, T: Deserialize<'de> + Default> Container<'de> for Object<T> {
    fn from_object<A: MapAccess<'de>>(fields: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(Self)
    }
}

impl<'de, T: Deserialize<'de> + Default> Container<'de> for List<T> {
    fn from_array<A: SeqAccess<'de>>(mut items: A) -> Result<Self, A::Error> {
        // Nearly every list in a stream has one item.
        let mut list = Vec::with_capacity(1);
        while let Some(Object(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(Self(list))
    }
}

/// Visits a [`Container`], and returns its default where serde would report a type error.
struct OrDefault<T>(PhantomData<T>);

impl<'de, T: Container<'de>> Visitor<'de> for OrDefault<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
        T::from_object(fields)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        T::from_array(items)
    }

    fn visit_str<E>(self, _: &str) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_bool<E>(self, _: bool) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_u64<E>(self, _: u64) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_i64<E>(self, _: i64) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_f64<E>(self, _: f64) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_unit<E>(self) -> Result<T, E> {
        Ok(T::default())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct SampleLine<'a> {
        #[serde(borrow)]
        field: Field<'a>,
        object: Object<SamplePart<'a>>,
        list: List<SamplePart<'a>>,
        wanted: Field<'a>,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct SamplePart<'a> {
        #[serde(borrow)]
        name: Field<'a>,
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = "[a\"\\\\{}\\[\\],: é\n]{0,24}";
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            any::<f32>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 20, 4, move |inner| {
            let object = prop::collection::vec((text, inner.clone()), 0..4).prop_map(Value::from_iter);
            let array = prop::collection::vec(inner, 0..4).prop_map(Value::from);
            prop_oneof![object, array]
        })
    }

    #[test]
    fn a_lone_surrogate_is_replaced_and_the_text_is_kept() {
        for (string, wanted) in [
            (r"cut \ud83d", "cut \u{fffd}"),
            (r"\uDF89 cut", "\u{fffd} cut"),
            (r"\ud83c\udf89 \ud83c", "🎉 \u{fffd}"),
            (r"\\ud83d", r"\ud83d"),
        ] {
            let line = format!(r#"{{"field": "{string}", "list": "{string}"}}"#);
            let line = repair(line.as_bytes());
            let sample: SampleLine = parse(&line).unwrap();
            assert_eq!(sample.field.text().as_deref(), Some(wanted));
        }
    }

    #[test]
    fn an_item_of_the_wrong_type_does_not_discard_the_list() {
        let sample: SampleLine = parse(r#"{"list": [7, ["a"], {"name": "b"}]}"#).unwrap();
        let names: Vec<_> = sample.list.iter().map(|part| part.name.word()).collect();
        assert_eq!(names, ["", "", "b"]);
    }

    #[test]
    fn only_an_object_is_parsed() {
        for line in ["[]", r#"["a"]"#, "null", "7", r#""{}""#, ""] {
            assert!(parse::<SampleLine>(line).is_none(), "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_field_is_read_whatever_the_other_fields_hold(odd in any_json()) {
            let line = json!({"field": odd, "object": odd, "list": odd, "unknown": odd, "wanted": "yes"}).to_string();
            let sample: SampleLine = parse(&line).unwrap();
            prop_assert_eq!(sample.wanted.word(), "yes");
            prop_assert_eq!(sample.field.is_present(), !odd.is_null());
            prop_assert!(!sample.object.name.is_present());
        }

        #[test]
        fn a_line_that_is_truncated_or_has_trailing_text_is_rejected(value in any_json(), cut: usize) {
            let line = json!({"field": value}).to_string();
            let torn = &line[..line.floor_char_boundary(cut % line.len())];
            prop_assert!(parse::<SampleLine>(torn).is_none());
            prop_assert!(parse::<SampleLine>(&(line + "x")).is_none());
        }

        #[test]
        fn a_long_string_keeps_its_ends_wherever_the_cuts_fall(middle in "[a\"\\\\\n\x01é🎉]{0,200}") {
            let line = json!({"field": format!("start{middle}end")}).to_string();
            let kept = parse::<SampleLine>(&line).unwrap().field.excerpt(60).unwrap();
            prop_assert!(kept.starts_with("start") && kept.ends_with("end") && kept.len() < 100);
        }
    }
}
