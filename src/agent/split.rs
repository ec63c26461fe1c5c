//! Cuts a JSON object or array into its members, without decoding or checking them.
//!
//! serde_json can do that too, but it checks each string again at every level of nesting, and most of an agent's
//! output is strings four levels down.

/// The keys and values of an object in turn, or the items of an array. `None` unless `json` is exactly one of them.
pub fn members(json: &str, opener: u8) -> Option<Vec<&str>> {
    let json = json.trim_ascii();
    let (bytes, mut members) = (json.as_bytes(), Vec::with_capacity(12));
    let (mut at, mut start, mut depth) = (1, 1, 1_usize);
    if *bytes.first()? != opener {
        return None;
    }
    while depth > 0 {
        let byte = *bytes.get(at)?;
        match byte {
            b'"' => at = closing_quote(bytes, at + 1)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        if depth == 0 || (depth == 1 && matches!(byte, b',' | b':')) {
            members.extend(Some(json[start..at].trim_ascii()).filter(|member| !member.is_empty()));
            start = at + 1;
        }
        at += 1;
    }
    (at == bytes.len()).then_some(members)
}

fn closing_quote(bytes: &[u8], from: usize) -> Option<usize> {
    let is_escaped = |at: usize| bytes[from..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    // Most strings are keys and short words, for which a plain loop is quicker.
    let near = bytes[from..].iter().take(16).position(|byte| *byte == b'"').map(|offset| from + offset);
    let all = || memchr::memchr_iter(b'"', &bytes[from..]).map(|offset| from + offset).find(|at| !is_escaped(*at));
    near.filter(|at| !is_escaped(*at)).or_else(all)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        let text = "[a\"\\\\{}\\[\\],: é\n]{0,24}";
        let leaf = prop_oneof![Just(Value::Null), any::<i32>().prop_map(Value::from), text.prop_map(Value::from)];
        leaf.prop_recursive(3, 20, 4, move |inner| {
            let object = prop::collection::vec((text, inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
        })
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn it_agrees_with_serde_json_and_takes_no_torn_line(items in prop::collection::vec(any_json(), 0..4), cut: usize) {
            for json in [serde_json::to_string(&items)?, serde_json::to_string_pretty(&items)?] {
                let parsed = members(&json, b'[').unwrap().into_iter().map(serde_json::from_str::<Value>);
                prop_assert_eq!(&parsed.collect::<Result<Vec<_>, _>>()?, &items);
                prop_assert_eq!(members(&json[..json.floor_char_boundary(cut % json.len())], b'['), None);
                prop_assert!(members(&(json + "x"), b'[').is_none());
            }
        }
    }
}
