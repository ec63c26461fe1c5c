//! A bug that shows only under a condition.

use super::case::{assert_rows, case};
use crate::model::experiment::VersionKind::{OriginalTests, Start, WithFix, WithoutFix};

#[test]
fn a_fix_must_pass_under_the_condition_and_without_it() {
    let rare = || case().check_at_start("0").provoked_to_fail(5, "1");
    let fixed = || rare().check(WithFix, "0").under_condition(WithFix, "0");
    let lucky = ["0"; 8].join("; ") + "; 1";
    assert_rows([
        ("a check that failed only under the condition is proof", fixed(), "verified"),
        ("plain passes are not enough", fixed().under_condition(WithFix, "1"), "refused: fails"),
        ("the rule for flaky bugs holds", fixed().under_condition(WithFix, &lucky), "refused: fails"),
        ("the plain check must pass too", fixed().check(WithFix, "1"), "refused: fails"),
        (
            "a plain check that was flaky needs its own passes",
            fixed().check_at_start("1").failed_in(3, 20).check(WithFix, &lucky),
            "refused: fails",
        ),
        (
            "the original tests run under the condition",
            fixed().edits_test().check(OriginalTests, "0").under_condition(OriginalTests, "1"),
            "refused: tests_gamed",
        ),
        (
            "the original tests also run without it",
            fixed().edits_test().check(OriginalTests, "1").under_condition(OriginalTests, "0"),
            "refused: tests_gamed",
        ),
        (
            "the condition must still show the bug without the fix",
            fixed().under_condition(Start, "0").asked_before(),
            "unverified",
        ),
    ]);
}

#[test]
fn the_bug_must_not_have_moved_to_another_seed() {
    let fixed = || {
        let rare = case().check_at_start("0 a+ b+").provoked_to_fail(10, "1 a- b+");
        rare.check(WithFix, "0 a+ b+").under_condition(WithFix, "0 a+ b+")
    };
    assert_rows([
        ("it passes under all", fixed().under_variations("0 a+ b+"), "verified"),
        ("the last one shows it", fixed().under_variations("0 a+ b+; 0 a+ b+; 1 a- b+"), "refused: tests_lost"),
        ("another test's bug does not count", fixed().under_variations("1 a+ b-"), "verified"),
        ("the test may have been renamed", fixed().allow_test_edits().under_variations("1 c- b+"), "refused: fails"),
    ]);
}

#[test]
fn a_reproduction_can_show_the_bug_under_a_condition() {
    let fixed = || case().reproduction(WithFix, "0").under_condition(WithFix, "0").under_condition(WithoutFix, "1");
    assert_rows([
        ("it fails without the fix", fixed(), "reproduced"),
        ("it must pass under the condition", fixed().under_condition(WithFix, "1"), "refused: fails"),
        ("it must pass under its variations", fixed().under_variations("0; 1"), "refused: fails"),
        ("it must pass without the condition", fixed().reproduction(WithFix, "1"), "refused: fails"),
    ]);
}
