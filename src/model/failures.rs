//! Whether the check keeps failing in the same way.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::trial::CheckOutput;

/// Parts of a command's output that differ from run to run.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"\d+(\.\d+)? ?([mµun]?s|secs?|(milli)?seconds?)\b", // a duration
        r"\d{4}-\d\d-\d\dT?",                                // a date
        r"\d\d:\d\d:\d\d\S*",                                // a time of day
        r"0x[0-9a-f]+",                                      // an address
        r"/(tmp|var/folders)/\S+",                           // a temporary name
        r"duration_ms.*",                                    // a duration in TAP
        r"' \(\d+\) panicked",                               // the id of a Rust thread
        r"(?m:^ *(Compiling|Finished) .*\n)",                // cargo's progress
    ];
    Regex::new(&patterns.join("|")).expect("a valid pattern")
});

/// Whether two failures differ only in times, addresses and temporary names.
pub fn same_failure(first: &CheckOutput, second: &CheckOutput) -> bool {
    !first.score.passed() && first.score == second.score && same_output(&first.output, &second.output)
}

pub fn same_output(first: &str, second: &str) -> bool {
    without_noise(first) == without_noise(second)
}

pub fn without_noise(output: &str) -> Cow<'_, str> {
    NOISE.replace_all(output, "")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::trial::{Exit, Score};

    #[test]
    fn failures_differ_by_what_they_say_not_by_how_long_they_took() {
        let score = Score::of_exit(Exit::Code(1));
        let failure = |output: &str| CheckOutput { score, output: output.into() };
        assert!(same_failure(&failure("gave 6 in 0.12s at 0x7f1"), &failure("gave 6 in 1.50s at 0x7e2")));
        assert!(!same_failure(&failure("gave 6"), &failure("gave 7")));
    }
}
