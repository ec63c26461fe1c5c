//! The rules for testing a proved fix once more, in the tree that is delivered. `case.rs` explains the notation.

use super::case::trial;
use crate::model::evidence::BeforeAndAfter;
use crate::proof::retest::{SuiteComparison, compare_suite, shows_fix};

#[test]
fn a_proof_holds_if_the_tests_that_showed_the_bug_pass() {
    for (judged, now, holds) in [
        ("0", "0", true),
        ("0", "1", false),
        ("0 a+", "0 a+", true),
        ("0 a+", "0", false),
        ("1 a+ old-", "1 a+ old-", true),
        ("1 a+ old-", "1 a- b+", false),
    ] {
        let (before, after) = (trial("1").score(), trial(judged).score());
        let proof = BeforeAndAfter {
            command: "x".into(),
            before,
            after,
            passes: 3,
            tests_fixed: vec!["a".into()],
            condition: None,
        };
        assert_eq!(shows_fix(&proof, &trial(now)), holds, "{judged}, then {now}");
    }
}

#[test]
fn a_suite_counts_against_a_commit_only_if_two_runs_agree() {
    for (parent, first, second, wanted) in [
        ("0 x+", "1 x-", "1 x-", "regression"),
        ("0 x+", "1 x-", "0 x+", "held"),
        ("1 x+ old-", "1 x+ old-", "1 x+ old-", "held"),
        ("1 x+ old-", "1 x+ old- new-", "1 x+ old- new-", "regression"),
        ("1", "1", "1", "unknown"),
    ] {
        let got = match compare_suite(&trial(parent), [&trial(first), &trial(second)]) {
            SuiteComparison::Held => "held",
            SuiteComparison::Regression(_) => "regression",
            SuiteComparison::Unknown(_) => "unknown",
        };
        assert_eq!(got, wanted, "{parent}, then {first} and {second}");
    }
}
