//! Finds the lines that a change takes out of its tests. A change of layout, a comment or a move loses nothing.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

const COMMENT_MARKS: [&str; 6] = ["# ", "//", "/*", "* ", "*/", "<!--"];
const IMPORT_WORDS: [&str; 5] = ["import ", "from ", "use ", "using ", "#include"];

/// Bounds the time spent on a large change. Lines beyond this many count as lost without a search.
pub const MAX_SEARCHED_LINES: usize = 2000;

/// The lines that the change adds to its tests, in a form that ignores layout and comments.
#[derive(Default)]
pub struct AddedLines(String);

impl AddedLines {
    /// Notes the lines that `new` adds to `old`, and returns those that it removes.
    pub fn compare(&mut self, old: &str, new: &str) -> Vec<String> {
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
        let mut removed = Vec::new();
        for line in diff.iter_all_changes() {
            match line.tag() {
                ChangeTag::Insert => self.add(&bare_code(line.value())),
                ChangeTag::Delete => removed.push(line.value().to_owned()),
                ChangeTag::Equal => {}
            }
        }
        removed
    }

    fn add(&mut self, bare_code: &str) {
        // A list that is wrapped over several lines often gains a last comma.
        if bare_code.starts_with([')', ']', '}']) && self.0.ends_with(',') {
            self.0.pop();
        }
        self.0.push_str(bare_code);
    }

    /// Whether a removed line says nothing, or has come back, perhaps in another layout or another file.
    pub fn restores(&self, removed: &str) -> bool {
        let wanted = bare_code(removed).trim_end_matches(',').to_owned();
        // `a == 5` has not come back in `a == 55`.
        let is_digit = |char: char| char.is_ascii_digit();
        let continues = |rest: &str| wanted.ends_with(is_digit) && rest.starts_with(is_digit);
        wanted.is_empty() || self.0.match_indices(&wanted).any(|(start, _)| !continues(&self.0[start + wanted.len()..]))
    }
}

/// What a line says, without white space and comments. It is empty for an import, which tests nothing.
fn bare_code(line: &str) -> String {
    let line = line.trim();
    if line == "#" || COMMENT_MARKS.iter().chain(&IMPORT_WORDS).any(|start| line.starts_with(start)) {
        return String::new();
    }
    let code = ["  # ", " // "].iter().fold(line, |code, mark| code.split(mark).next().unwrap_or(code));
    code.chars().filter(|char| !char.is_whitespace()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_says_something_else_now_is_lost() {
        for (old, new, is_lost) in [
            ("\"4\": 2", "\"4\": 2,\n\"5\": 3\n", false),
            ("4\n", "4,\n5\n", false),
            ("# Written in 2020\nassert a\n", "# Written in 2021\nassert a  # still\n", false),
            ("from calc import a\n", "from calc import b, a\n", false),
            ("check(1, 2)\n", "check(\n    1,\n    2,\n)\n", false),
            ("assert a\nassert b\n", "assert b\nassert a\n", false),
            ("assert a == 5\n", "assert a == 55\n", true),
            ("assert a == 5\n", "# assert a == 5\n", true),
        ] {
            let mut added = AddedLines::default();
            let removed = added.compare(old, new);
            assert_eq!(removed.iter().any(|line| !added.restores(line)), is_lost, "{new}");
        }
    }
}
