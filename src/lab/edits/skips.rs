//! Whether a fix may have made a test skip itself.
//!
//! Most large suites skip some tests on any tree. Measuring a baseline for each of those would double their cost.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use ignore::WalkBuilder;
use regex::Regex;

use super::protected::Protected;
use crate::model::text;

/// In bytes. A larger file is a fixture.
const LARGEST_TEST: u64 = 1 << 20;
/// The condition of a skip is often just above it, as an `if` or a `try` with an import.
const LINES_ABOVE: usize = 3;
/// Words that stand in conditions and on changed lines alike, in any program.
const COMMON_WORDS: &str = "and assert const def else end except false False for from function func import let nil None \
    not null raise require return self the this true True try var with";

static SKIP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)skip|xfail|\bpending\b|\bomit|\bassume|runIf").expect("a valid pattern"));

/// Whether a test in the tree at `root` is skipped on a condition that has one of the `changed` names.
pub fn any_depends_on(changed: &BTreeSet<String>, root: &Path, protected: &Protected) -> bool {
    for entry in WalkBuilder::new(root).require_git(false).max_filesize(Some(LARGEST_TEST)).build().flatten() {
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().replace('\\', "/");
        let is_test = entry.file_type().is_some_and(|kind| kind.is_file()) && protected.covers(&path);
        if is_test && depends_on(changed, &fs::read_to_string(entry.path()).unwrap_or_default()) {
            return true;
        }
    }
    false
}

fn depends_on(changed: &BTreeSet<String>, tests: &str) -> bool {
    if !SKIP.is_match(tests) {
        return false;
    }
    let is_changed_name =
        |word: &str| word.len() > 2 && changed.contains(word) && !COMMON_WORDS.split(' ').any(|common| common == word);
    let lines: Vec<_> = tests.lines().collect();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| SKIP.is_match(line)) {
        // A decorator has its condition after it, and above it is another test.
        let condition = if line.trim_start().starts_with('@') {
            let end = if line.ends_with('(') { index + 2 } else { index + 1 };
            &lines[index..end.min(lines.len())]
        } else {
            &lines[index.saturating_sub(LINES_ABOVE)..=index]
        };
        if condition.iter().flat_map(|line| text::words(line)).any(is_changed_name) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_matters_if_its_condition_names_what_changed() {
        let changed = ["calc", "HAS_FAST", "not"].map(String::from).into();
        for (tests, wanted) in [
            ("calc = pytest.importorskip('calc')", true),
            ("@pytest.mark.skipif(\n    not HAS_FAST,\n)", true),
            ("if !calc.Ready() {\n\tt.Skip()\n}", true),
            ("import calc\n@pytest.mark.skipif(not WINDOWS, reason='x')\ndef test_a(): calc.add()", false),
            ("assert calc.add()", false),
        ] {
            assert_eq!(depends_on(&changed, tests), wanted, "{tests}");
        }
    }
}
