//! Tests which commands the judge runs, how often, and in what order. `case.rs` explains the notation.

use super::{added_test, fixed_check, good_reproduction, green_suite};
use crate::model::experiment::VersionKind::{OriginalRecipes, OriginalTests, Start, WithFix, WithoutFix};

#[test]
fn the_order_of_experiments() {
    for (rule, case, wanted) in [
        ("a refuted claim costs no more runs", green_suite().check(WithFix, "1 a-"), "check WithFix"),
        (
            "a check runs last with the fix, so that its build has it",
            fixed_check(),
            "check WithFix, check Start, check WithFix",
        ),
        (
            "so does a reproduction",
            good_reproduction(),
            "reproduction WithFix, reproduction WithoutFix, reproduction WithFix",
        ),
        (
            "a suite that is the check adds no run",
            fixed_check().suite_is_the_check(),
            "check WithFix, check Start, check WithFix",
        ),
        (
            "original recipes come first, since a new one may rewrite the tests",
            fixed_check().rewrites_recipe().check(OriginalRecipes, "0 a+"),
            "check OriginalRecipes, check WithFix, check Start, check WithFix",
        ),
        (
            "runs on one version follow each other",
            green_suite().edits_test().suite(WithFix, "0 x+ y+").suite(OriginalTests, "0 x+ y+"),
            "check WithFix, check OriginalTests, suite OriginalTests, check Start, check WithFix, suite WithFix",
        ),
    ] {
        assert_eq!(case.judge().experiments.join(", "), wanted, "{rule}");
    }
}

#[test]
fn how_often_the_suite_runs() {
    let green = || green_suite().suite(WithFix, "0 x+ y+").suite(OriginalTests, "0 x+ y+");
    let red = || green_suite().suite(Start, "1 x+ y-").suite(WithFix, "1 x+ y-");
    for (rule, case, wanted) in [
        ("once if no test changes", green(), "WithFix"),
        ("once if it has old failures", red(), "WithFix"),
        ("twice for a new file of tests", green().adds_test(), "OriginalTests WithFix"),
        ("twice if old tests were touched", green().edits_test(), "OriginalTests WithFix"),
        (
            "twice if new tests that can be picked are the reproduction",
            added_test().picked(WithFix, "0 new+").picked(WithoutFix, "1 new-"),
            "OriginalTests WithFix",
        ),
        (
            "and once more if they are old tests",
            added_test()
                .suite(WithFix, "0 x+")
                .suite(WithoutFix, "1 x-")
                .picked(WithFix, "0 x+")
                .picked(WithoutFix, "1 x-"),
            "OriginalTests WithFix WithoutFix",
        ),
        (
            "last with the fix, if it has left a build of the bug",
            added_test().suite(WithoutFix, "0 x+ new+").suite_builds(),
            "OriginalTests WithFix WithoutFix WithFix",
        ),
        ("at the start if that has changed", red().start_has_changed_since("1 x+ y-"), "Start WithFix"),
    ] {
        let experiments = case.judge().experiments;
        let versions: Vec<_> = experiments.iter().filter_map(|experiment| experiment.strip_prefix("suite ")).collect();
        assert_eq!(versions.join(" "), wanted, "{rule}");
    }
}
