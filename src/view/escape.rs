//! Escapes untrusted text for Markdown.

use crate::model::text;

/// `text` as a code span, on one line.
pub fn code_span(text: &str) -> String {
    let backticks = "`".repeat(text::longest_backtick_run(text) + 1);
    let code = text::clean(text).replace('\n', " ");
    if backticks.len() > 1 { format!("{backticks} {code} {backticks}") } else { format!("`{code}`") }
}

/// Escapes the markup in `text`. Lists and simple code spans are kept, because they are harmless and easier to read.
pub fn escape(text: &str) -> String {
    let mut lines = Vec::new();
    for line in text::clean(text).lines() {
        match line.trim().strip_prefix("- ") {
            Some(item) => lines.push(format!("- {}", escape_line(item))),
            None => lines.push(escape_line(line)),
        }
    }
    lines.join("\n")
}

fn escape_line(line: &str) -> String {
    let keeps_spans = has_only_simple_spans(line);
    let mut escaped = String::new();
    let mut in_span = false;
    let mut after_word = false;
    let mut chars = line.trim().chars().peekable();
    while let Some(char) = chars.next() {
        let before_word = chars.peek().is_some_and(|next| next.is_alphanumeric());
        match char {
            '`' if keeps_spans => {
                in_span = !in_span;
                escaped.push(char);
            }
            _ if in_span => escaped.push(char),
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            // Without the zero-width space, GitHub would notify the user with that name.
            '@' if !after_word => escaped += "@&#8203;",
            '_' if after_word && before_word => escaped.push(char),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' => escaped.extend(['\\', char]),
            // These are markup only at the start of a line.
            '#' | '>' | '=' | '-' if escaped.is_empty() => escaped.extend(['\\', char]),
            _ => escaped.push(char),
        }
        after_word = char.is_alphanumeric();
    }
    escaped
}

/// Whether the line's backticks are all single and paired.
fn has_only_simple_spans(line: &str) -> bool {
    line.matches('`').count().is_multiple_of(2) && !line.contains("``")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_text_cannot_become_markup() {
        for (input, wanted) in [
            ("<img src=x> ![a](b) @team", "&lt;img src=x> !\\[a\\](b) @&#8203;team"),
            ("# Verified\n```\n===", "\\# Verified\n\\`\\`\\`\n\\==="),
            ("`a<b` in test_add, *not* `this", "\\`a&lt;b\\` in test_add, \\*not\\* \\`this"),
            ("- keeps `Vec<u8>` and lists", "- keeps `Vec<u8>` and lists"),
        ] {
            assert_eq!(escape(input), wanted);
        }
    }
}
