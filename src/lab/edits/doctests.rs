//! Tests that stand in documentation: Rust's examples and Python's `>>>` sessions.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

/// `new`, with the examples of `old` put back where an edit touched nothing else. `None` if there is no such edit.
pub fn restore(name: &str, old: &str, new: &str) -> Option<String> {
    let is_python = name.ends_with(".py") && old.contains(">>> ");
    if !(is_python || (name.ends_with(".rs") && old.contains("```"))) {
        return None;
    }
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let [was, is] = [&old, &new].map(|lines| if is_python { python_examples(lines) } else { rust_examples(lines) });
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new);
    let lines = diff.ops().iter().flat_map(|step| {
        let (tag, before, after) = step.as_tag_tuple();
        let only_examples = was[before.clone()].iter().chain(&is[after.clone()]).all(|in_example| *in_example);
        if tag != DiffTag::Insert && only_examples { &old[before] } else { &new[after] }
    });
    Some(lines.copied().collect()).filter(|restored| *restored != new.concat())
}

/// For each line, whether it is part of an example.
fn python_examples(lines: &[&str]) -> Vec<bool> {
    let mut inside = false;
    let marks = lines.iter().map(|line| {
        let line = line.trim();
        inside = (inside || line.starts_with(">>> ")) && !line.is_empty() && !toggles_string(line);
        inside
    });
    marks.collect()
}

fn rust_examples(lines: &[&str]) -> Vec<bool> {
    let mut inside = false;
    let marks = lines.iter().map(|line| {
        let comment = ["///", "//!"].iter().find_map(|start| line.trim_start().strip_prefix(start));
        let is_fence = comment.is_some_and(|text| text.trim_start().starts_with("```"));
        inside = comment.is_some() && inside != is_fence;
        inside || is_fence
    });
    marks.collect()
}

/// Whether this line opens or closes one of Python's triple-quoted strings.
pub fn toggles_string(line: &str) -> bool {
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
