//! Cuts a failing command's output down to what explains the failure.

use std::sync::LazyLock;

use regex::Regex;

use super::cut::excerpt;
use super::pattern::compile;
use super::wording::count;

/// How many lines to keep above the first failure line, since the error message often comes before it.
const LINES_OF_CONTEXT: usize = 10;
const EARLIER_OUTPUT: &str = "[... earlier output: ...]";

/// Matches a package manager's own notices.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"^npm (notice|warn|WARN)\b|^npm (error|ERR!) A complete log",
        r"|^info Visit https://yarnpkg|^\[notice\] ",
    ))
});

/// A line that only says that a test began, passed or was skipped.
static ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"^\s*(ok \d+\b|# Subtest: )",                              // TAP
        r"|^\s*(=== (RUN|PAUSE|CONT) |--- (PASS|SKIP): )",          // go test
        r"|^(ok|\?) +\t",                                           // go test, a whole package
        r"| \.\.\. (ok$|ignored\b|skipped\b)",                      // cargo and unittest
        r"|^(PASSED|SKIPPED|XFAIL) |::.* (PASSED|SKIPPED|XFAIL)\b", // pytest
        r"|^\s*([✓✔√○↓﹣]|PASS|SKIP) ",                             // jest, vitest, mocha, node and nextest
    ))
});

static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"\b(FAIL|FAILED|FAILURES?|ERRORS?)\b|^\s*(not ok|\d+ failing|Failures?:|[✕✖✗✘×]) ?",
        r"|^Traceback |^panic: |panicked at |(Error|Exception)( \[\w+\])?:|(^|: )error(\[\w+\]| \w+)?:",
    ))
});

/// Whether the line is a package manager's own notice, such as npm announcing a new version.
pub fn is_notice(line: &str) -> bool {
    // This is far cheaper than compiling the pattern, and rules out most lines.
    line.starts_with(['n', 'i', '[']) && NOTICE.is_match(line)
}

/// Whether the line seems to report a failure. Lines about passing tests are excluded, since a title can look like one.
pub fn reports_failure(line: &str) -> bool {
    FAILURE.is_match(line) && !ROUTINE.is_match(line) && !is_notice(line)
}

/// At most about `limit` bytes of `output`, beginning at its first failure.
///
/// Where no failure is found, the tests that passed or were skipped stay, because they may be what is wrong.
pub fn failure_first(output: &str, limit: usize) -> String {
    let all: Vec<_> = output.lines().filter(|line| !is_notice(line)).collect();
    let lines = without_routine(&all);
    let Some(failure) = lines.iter().position(|line| reports_failure(line)) else {
        return excerpt(&all.join("\n"), limit).into_owned();
    };
    let start = if failure > 2 * LINES_OF_CONTEXT { failure - LINES_OF_CONTEXT } else { 0 };
    let earlier = lines[..start].join("\n");
    let room_for_earlier = earlier.len().min(limit / 8);

    let mut shown = excerpt(&lines[start..].join("\n"), limit - room_for_earlier).into_owned();
    if !earlier.is_empty() {
        let room = limit.saturating_sub(shown.len()).max(room_for_earlier);
        shown.push_str(&format!("\n{EARLIER_OUTPUT}\n{}", excerpt(&earlier, room)));
    }
    if lines.len() < all.len() {
        let left_out = count(all.len() - lines.len(), "line");
        shown.push_str(&format!("\n[... left out {left_out} about tests that started, passed or were skipped ...]"));
    }
    shown
}

fn without_routine<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::new();
    let mut follows_routine = false;
    // TAP puts a test's details between `---` and `...`.
    let mut in_routine_details = false;
    for line in lines {
        if in_routine_details && line.starts_with(' ') {
            in_routine_details = line.trim() != "...";
            continue;
        }
        in_routine_details = follows_routine && line.trim() == "---";
        follows_routine = ROUTINE.is_match(line);
        if !follows_routine && !in_routine_details {
            kept.push(*line);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn passed_and_skipped_tests_and_notices_are_dropped_if_there_is_a_failure() {
        for (routine, failure) in [
            ("# Subtest: a\nok 1 - a # SKIP\n  ---\n  duration_ms: 1\n  ...\n", "not ok 2 - b\n  ---\n  got: 3\n  ..."),
            ("=== RUN   TestA\n--- SKIP: TestA (0.00s)\n", "    a_test.go:9: got 3\n--- FAIL: TestB (0.00s)"),
            ("test a ... ignored, slow\ntest c ... ok\n", "test b ... FAILED"),
            ("test_a (t.T.test_a) ... skipped 'ERROR: no GPU'\n", "FAIL: test_b (t.T.test_b)"),
            ("t.py::test_a SKIPPED (no GPU)  [ 50%]\n", "t.py::test_b FAILED"),
            ("  ○ skipped a\n  ✓ throws TypeError: x\n", "  ✕ b (2 ms)"),
            ("npm notice New major version of npm available!\n", "TypeError: b is not a function"),
        ] {
            let shown = failure_first(&format!("{0}{failure}\n{0}", routine.repeat(500)), 1000);
            assert!(shown.starts_with(failure), "{shown}");
            assert!(routine.lines().take(1).all(|line| !shown.contains(line)), "{shown}");
        }
    }

    #[test]
    fn without_a_failure_the_skipped_tests_stay() {
        assert_eq!(failure_first("ok 1 - a # SKIP\nnpm notice x\ngot 3", 1000), "ok 1 - a # SKIP\ngot 3");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_failure_is_near_the_top_whatever_surrounds_it(
            noise in "[a-z語é ]{0,12}\n",
            above in 0..400usize,
            below in 0..400usize,
        ) {
            let output = format!("{}AssertionError: 3\n{}", noise.repeat(above), noise.repeat(below));
            let shown = failure_first(&output, 4000);
            let position = shown.lines().position(|line| line == "AssertionError: 3");
            prop_assert!(position.is_some_and(|position| position <= 2 * LINES_OF_CONTEXT), "{}", shown);
            prop_assert!(shown.len() <= 4200);
        }
    }
}
