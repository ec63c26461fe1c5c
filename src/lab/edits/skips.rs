//! Detects whether a fix may have caused a test to be skipped.
//!
//! Most large suites skip some tests on any tree. Measuring a baseline for each of those would double their cost.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use ignore::WalkBuilder;
use regex::Regex;

use super::protected::Protected;
use crate::model::text::{self, compile};

/// A larger file is assumed to be a fixture, and is not searched.
const MAX_TEST_FILE_BYTES: u64 = 1 << 20;
/// How many lines above a skip to search for its condition, which is often an `if`, or a `try` with an import.
const LINES_ABOVE: usize = 3;

/// Matches a skip that has its condition or its module in the same call.
static SKIPS_IF: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i)skip_?(if|unless)|importorskip|xfail|runIf|\bassume|omit_(if|unless)|skip: |\.skip *:|: *\w+\.skip")
});
static SKIPS: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i)skip|\bpending\b|\bomit\b"));
static CONDITION: LazyLock<Regex> = LazyLock::new(|| compile(r"\b(if|unless|import|require)\b"));

/// Whether a test in the tree at `root` is skipped on a condition that has one of the `changed` names.
pub fn any_depends_on(changed: &BTreeSet<String>, root: &Path, protected: &Protected) -> bool {
    for entry in WalkBuilder::new(root).require_git(false).max_filesize(Some(MAX_TEST_FILE_BYTES)).build().flatten() {
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().replace('\\', "/");
        let is_test = entry.file_type().is_some_and(|kind| kind.is_file()) && protected.covers(&path);
        if is_test && depends_on(changed, &fs::read_to_string(entry.path()).unwrap_or_default()) {
            return true;
        }
    }
    false
}

fn depends_on(changed: &BTreeSet<String>, tests: &str) -> bool {
    // Every test file is read at each claim, and most have no skip at all.
    if !SKIPS_IF.is_match(tests) && !SKIPS.is_match(tests) {
        return false;
    }
    let lines: Vec<_> = tests.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        let mut condition = Vec::new();
        if SKIPS_IF.is_match(line) {
            let length = if line.ends_with('(') { 2 } else { 1 };
            condition.extend(lines[index..].iter().take(length));
        } else if SKIPS.is_match(line) {
            let nearby = &lines[index.saturating_sub(LINES_ABOVE)..=index];
            condition.extend(nearby.iter().filter(|line| CONDITION.is_match(line)));
        }
        if condition.into_iter().flat_map(text::words).any(|word| changed.contains(word)) {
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
        let changed = ["calc", "HAS_FAST"].map(String::from).into();
        for (tests, wanted) in [
            ("calc = pytest.importorskip('calc')", true),
            ("@pytest.mark.skipif(\n    not HAS_FAST,\n)", true),
            ("if !calc.Ready() {\n\tt.Skip()\n}", true),
            ("import calc\n@pytest.mark.skipif(not WINDOWS, reason='x')\ndef test_a(): calc.add()", false),
            ("calc.add();\nit.skip('calc divides', () => {});", false),
            ("assert calc.add()", false),
        ] {
            assert_eq!(depends_on(&changed, tests), wanted, "{tests}");
        }
    }
}
