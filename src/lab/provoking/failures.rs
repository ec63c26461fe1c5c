//! Decides which failures under a condition count.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::lab::conditions::{ConditionRow, TimeTaken, listed_tests};
use crate::model::failures::without_noise;
use crate::model::observation::Observation;
use crate::model::provocation::Condition;
use crate::model::text;
use crate::model::trial::{Exit, Trial};

/// The exit status of the `timeout` program.
const STATUS_TIMED_OUT: i32 = 124;

/// What test runners say when a test has used up its time.
static TEST_TIMED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"Failed: Timeout \(?>|\+{3,} Timeout \+{3,}|subprocess\.TimeoutExpired: |Timeout of \d+ms exceeded",
        r"|Exceeded timeout of \d|(?i:test|hook) timed out (in|after) \d|\*\*\*Timeout ",
    ))
});
/// What programs say when a time limit of their own has passed.
static PROGRAM_TIMED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(r"(?m)^(E +)?[\w.]*Timeout\w*(:|$)|(?i:error: .*\b(timeout|timed out)\b|deadline exceeded)|ETIMEDOUT")
});
/// A file and a line, as in `shop.py:12` or `shop.py", line 12`.
static PLACE: LazyLock<Regex> = LazyLock::new(|| text::compile(r#"\w+\.[a-z]+(:|", line )\d+"#));

#[derive(Debug, PartialEq)]
pub enum RunUnderCondition {
    Passed,
    Failed,
    /// It failed in a way that does not count. The text says how.
    Discounted(String),
}

/// If `same_as` is given, a failure counts only if it is like that one.
pub fn classify(trial: &Trial, condition: &Condition, same_as: Option<&Trial>) -> RunUnderCondition {
    if trial.passed() {
        return RunUnderCondition::Passed;
    }
    let row = ConditionRow::of(condition.kind);
    if matches!(trial.exit, Exit::TimedOut | Exit::Code(STATUS_TIMED_OUT))
        || TEST_TIMED_OUT.is_match(&trial.output)
        || (row.time_taken == TimeTaken::SlowsDown && PROGRAM_TIMED_OUT.is_match(&trial.output))
    {
        return RunUnderCondition::Discounted("a run timed out".into());
    }
    if trial.setup_failure.is_some() || !(row.can_be_a_bug)(trial) {
        let last_line = trial.output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        return RunUnderCondition::Discounted(format!("a run could not be made ({})", text::headline(last_line, 120)));
    }
    // When only listed tests are run, only a failure of the last one counts, since that test is the victim.
    if let Some(victim) = listed_tests(&condition.value).and_then(|mut tests| tests.pop())
        && !trial.observations.contains(&Observation::Test { id: victim, failed: true })
    {
        return RunUnderCondition::Passed;
    }
    if same_as.is_some_and(|known| !is_same_failure(known, trial)) {
        return RunUnderCondition::Discounted("a run failed in another way than the check did".into());
    }
    RunUnderCondition::Failed
}

/// Whether two runs show one bug. A race gives other numbers each time, and another order of tests gives other output.
fn is_same_failure(known: &Trial, trial: &Trial) -> bool {
    let failures = trial.failures();
    if failures.is_empty() {
        return known.exit == trial.exit && lines_without_numbers(known) == lines_without_numbers(trial);
    }
    if failures == known.failures() {
        return places_in(trial) == places_in(known);
    }
    failures.is_subset(&known.failures()) && places_in(trial).is_subset(&places_in(known))
}

fn lines_without_numbers(trial: &Trial) -> BTreeSet<String> {
    // Node's stack traces are left out, because they include the hook that has delayed a call.
    let output = without_noise(&trial.output);
    let lines = output.lines().filter(|line| !line.trim_start().starts_with("at "));
    lines.map(|line| line.replace(|char: char| char.is_ascii_digit(), "")).collect()
}

/// The places in the code that a failure names. Warnings are left out, since passing tests give them too.
fn places_in(trial: &Trial) -> BTreeSet<&str> {
    let lines = trial.output.lines().filter(|line| !line.contains("Warning: ") && !line.contains("node:internal"));
    lines.flat_map(|line| PLACE.find_iter(line)).map(|place| place.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::conditions::parse_condition;
    use crate::model::results::tests::trial;

    fn printing(output: &str, tests: Option<&str>) -> Trial {
        Trial { output: output.into(), ..trial(1, tests) }
    }

    #[test]
    fn a_time_out_or_a_refused_flag_is_no_failure() {
        for (condition, trial, counts) in [
            ("load=busy", printing("expected 2", None), true),
            ("load=busy", Trial { exit: Exit::TimedOut, ..trial(1, None) }, false),
            ("load=busy", printing("Error: Timeout of 2000ms exceeded.", Some("a-")), false),
            ("load=busy", printing("E   Failed: Timeout (>1.0s) from pytest-timeout.", Some("a-")), false),
            ("delays=io", printing("Error: timeout", None), false),
            ("delays=long", printing("E   concurrent.futures.TimeoutError", Some("a-")), false),
            ("delays=long", printing("    thread.join(timeout=5)\nE   assert 2 == 1", Some("a-")), true),
            ("order=1", printing("AssertionError: the timeout is 5", Some("a-")), true),
            ("order=1", printing("unknown option --shuffle-seed", None), false),
            ("order=1", printing("", Some("a-")), true),
            ("race_detector=go", printing("go: -race requires cgo", None), false),
            ("race_detector=go", printing("WARNING: DATA RACE", None), true),
        ] {
            let got = classify(&trial, &parse_condition(condition).unwrap(), None);
            assert_eq!(got == RunUnderCondition::Failed, counts, "{condition}: {}", trial.output);
        }
    }

    #[test]
    fn failures_are_the_same_if_they_differ_only_by_chance() {
        for (known, other, wanted) in [
            (printing("round 1\nlost 3 orders", None), printing("round 1\nround 2\nlost 12 orders", None), true),
            (printing("lost 3 orders", None), printing("wrong day", None), false),
            (printing("a.py:9: 2 == 1", Some("a- b+")), printing("b passed\na.py:9: 4 == 1", Some("b+ a-")), true),
            (printing("a.py:9: 2 == 1", Some("a- b+")), printing("a.py:4: wrong day", Some("a- b+")), false),
            (printing("a.py:9", Some("a- b+")), printing("a.py:9 b.py:2", Some("a- b-")), false),
            (printing("a.py:9 b.py:2", Some("a-")), printing("a.py:9 b.py:3", Some("a-")), false),
            (printing("a.py:9\nc.py:1: UserWarning: old", Some("a-")), printing("a.py:9", Some("a-")), true),
            (printing("a.py:9", Some("a-")), printing("out of memory", None), false),
        ] {
            assert_eq!(is_same_failure(&known, &other), wanted, "{}", other.output);
        }
    }
}
