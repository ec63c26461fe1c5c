//! Finds tests in documentation: Rust's examples and Python's `>>>` sessions.

use std::ops::Range;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

/// Returns `new` with every edit that touches only examples reverted to `old`, or `None` if there is no such edit.
pub fn restore(name: &str, old: &str, new: &str) -> Option<String> {
    let find_examples = if name.ends_with(".py") && old.contains(">>> ") {
        python_examples
    } else if name.ends_with(".rs") && old.contains("```") {
        rust_examples
    } else {
        return None;
    };
    let before = DocLines::of(old, find_examples);
    let after = DocLines::of(new, find_examples);
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&before.lines, &after.lines);

    let mut restored = String::new();
    for step in diff.ops() {
        let only_examples = before.are_examples(step.old_range()) && after.are_examples(step.new_range());
        if only_examples && step.tag() != DiffTag::Insert {
            restored += &before.lines[step.old_range()].concat();
        } else {
            restored += &after.lines[step.new_range()].concat();
        }
    }
    (restored != new).then_some(restored)
}

struct DocLines<'a> {
    lines: Vec<&'a str>,
    /// For each line, whether it is part of an example.
    in_example: Vec<bool>,
}

impl<'a> DocLines<'a> {
    fn of(text: &'a str, find_examples: fn(&[&str]) -> Vec<bool>) -> Self {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        Self { in_example: find_examples(&lines), lines }
    }

    fn are_examples(&self, lines: Range<usize>) -> bool {
        !self.in_example[lines].contains(&false)
    }
}

/// Marks the lines that are in a session, which runs from a `>>>` to the next blank line or the end of the docstring.
fn python_examples(lines: &[&str]) -> Vec<bool> {
    let mut in_example = Vec::new();
    let mut in_session = false;
    for line in lines {
        let line = line.trim();
        if line.is_empty() || toggles_triple_quote(line) {
            in_session = false;
        } else if line.starts_with(">>> ") {
            in_session = true;
        }
        in_example.push(in_session);
    }
    in_example
}

/// Marks the lines that are in an example: a code block in a doc comment, including its fences.
fn rust_examples(lines: &[&str]) -> Vec<bool> {
    let mut in_example = Vec::new();
    let mut in_block = false;
    for line in lines {
        let comment = doc_comment(line);
        let is_fence = comment.is_some_and(|text| text.trim_start().starts_with("```"));
        if is_fence {
            in_block = !in_block;
        } else if comment.is_none() {
            in_block = false;
        }
        in_example.push(in_block || is_fence);
    }
    in_example
}

fn doc_comment(line: &str) -> Option<&str> {
    let line = line.trim_start();
    line.strip_prefix("///").or(line.strip_prefix("//!"))
}

/// Whether this line opens or closes one of Python's triple-quoted strings.
pub fn toggles_triple_quote(line: &str) -> bool {
    (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_example_is_put_back_and_the_fix_beside_it_stays() {
        let python = "def add():\n    \"\"\"Adds.\n    >>> add()\n    WANT\n    \"\"\"\n    return GOT\n";
        let rust = "/// Adds.\n/// ```\n/// assert_eq!(add(), WANT);\n/// ```\nfn add() -> u8 { GOT }\n";
        for (name, source) in [("a.py", python), ("a.rs", rust)] {
            let with = |want, got| source.replace("WANT", want).replace("GOT", got);
            assert_eq!(restore(name, &with("5", "1"), &with("2", "2")), Some(with("5", "2")));
            assert_eq!(restore(name, &with("5", "1"), &with("5", "5").replace("Adds", "Sums")), None);
        }
    }
}
