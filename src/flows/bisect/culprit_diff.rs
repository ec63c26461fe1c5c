//! Fits a commit's message and diff into a prompt, with the source first.

use crate::lab::Protected;
use crate::lab::edits::is_documentation;
use crate::model::text;

const FILE_START: &str = "\ndiff --git ";
/// The limit for the commit's message and its list of files.
const MAX_HEADER_BYTES: usize = 4 << 10;
/// A file's diff that has to be cut to less than this shows too little to be of use.
const MIN_FILE_BYTES: usize = 400;

#[derive(Clone, Copy, PartialEq)]
enum CulpritFileKind {
    Source,
    Test,
    Documentation,
}

/// Orders and cuts `shown`, which is git's output for one commit, to about `limit` bytes. Tests get only the room that
/// the source leaves, and documentation what the tests leave.
pub fn source_first(shown: &str, protected: &Protected, limit: usize) -> String {
    let mut parts = shown.split(FILE_START);
    let mut fitted = text::excerpt(parts.next().unwrap_or_default(), MAX_HEADER_BYTES).into_owned();
    let files: Vec<_> = parts.map(|diff| (kind_of(diff, protected), diff)).collect();
    let mut left_out = 0;
    for wanted in [CulpritFileKind::Source, CulpritFileKind::Test, CulpritFileKind::Documentation] {
        let mut diffs: Vec<_> = files.iter().filter(|(kind, _)| *kind == wanted).map(|(_, diff)| *diff).collect();
        // The short ones come first, so that one long file cannot take the room of all the others.
        diffs.sort_by_key(|diff| diff.len());
        for (index, diff) in diffs.iter().enumerate() {
            let room = limit.saturating_sub(fitted.len());
            if room < MIN_FILE_BYTES {
                left_out += 1;
                continue;
            }
            fitted += FILE_START;
            fitted += &text::excerpt(diff, (room / (diffs.len() - index)).max(MIN_FILE_BYTES));
        }
    }
    if left_out > 0 {
        fitted += &format!("\n[... the changes to {} are left out ...]", text::count(left_out, "more file"));
    }
    fitted
}

/// `diff` begins with the file's old and new path, as in `a/lib.rs b/lib.rs`.
fn kind_of(diff: &str, protected: &Protected) -> CulpritFileKind {
    let paths = diff.lines().next().unwrap_or_default();
    // git puts a path with unusual characters in quotes.
    let (_, path) = paths.split_once(" b/").or_else(|| paths.split_once(" \"b/")).unwrap_or_default();
    let path = path.trim_end_matches('"');
    if protected.covers(path) {
        CulpritFileKind::Test
    } else if is_documentation(path) || path.starts_with("docs/") || path.starts_with("doc/") {
        CulpritFileKind::Documentation
    } else {
        CulpritFileKind::Source
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_source_comes_first_and_whole_however_long_the_rest_is() {
        let file = |path: &str, lines: usize| format!("{FILE_START}a/{path} b/{path}\n{}", "+line\n".repeat(lines));
        let files = [("NEWS.md", 9000), ("lib/long.py", 9000), ("lib/short.py", 3), ("tests/test_a.py", 9000)];
        let shown = format!("Rework the sums{}", files.map(|(path, lines)| file(path, lines)).concat());
        let protected = Protected::new(&[], Path::new(""), Path::new(""), &[]).unwrap();

        let fitted = source_first(&shown, &protected, 2000);
        assert!(fitted.starts_with(&format!("Rework the sums{}{FILE_START}a/lib/long.py", file("lib/short.py", 3))));
        assert!(fitted.ends_with("[... the changes to 2 more files are left out ...]") && fitted.len() < 2200);

        let whole = source_first(&shown, &protected, usize::MAX);
        assert!(whole.len() == shown.len() && whole.find("test_a.py") < whole.find("NEWS.md"));
    }
}
