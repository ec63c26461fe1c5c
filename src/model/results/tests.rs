//! Tests for comparing results, and a short notation for results that other modules' tests also use.

use proptest::prelude::*;

use super::comparison::UNNAMED;
use super::*;
use crate::model::trial::{Exit, Trial};

/// Builds results from short notation. In `"a+ b- c~ +"`, a passes, b fails, c is skipped and an unnamed test passes.
pub fn results(notation: &str) -> Results {
    let mut results = Results::default();
    for word in notation.split_whitespace() {
        let (id, mark) = word.split_at(word.len() - 1);
        let status = match mark {
            "." => {
                results.left_tests_out = true;
                continue;
            }
            "!" => {
                results.unloaded.insert(id.into(), LossKind::Fails);
                continue;
            }
            "+" => Status::Passed,
            "-" => Status::Failed,
            "~" => Status::Skipped,
            _ => panic!("{word} does not end in +, - or ~"),
        };
        if id.is_empty() { results.unnamed.count(status) } else { results.record(id, status) }
    }
    results
}

fn described(losses: Vec<Loss>) -> String {
    losses.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ").replace(UNNAMED, "?")
}

#[test]
fn a_regression_is_a_pass_that_was_lost() {
    for (before, after, wanted) in [
        ("a+ b-", "a+ b-", ""),
        ("a+ b-", "a- b+", "a (fails)"),
        ("a+ b+", "a~", "a (skipped), b (did not run)"),
        ("t[10:01]+ t[x]+", "t[10:02]+ t[x]+", ""),
        ("t[1]+ t[2]+", "t[1]+", "t (did not run)"),
        ("t[1]+ t[2]-", "t[1]- t[2]+", "t[1] (fails)"),
        ("a+ a-", "a- a+", "a (fails)"),
        ("a+ a-", "a- a- a+", "a (fails)"),
        ("+ a-", "+ b-", "b (fails)"),
        ("+ +", "+ ~", "? (skipped)"),
    ] {
        assert_eq!(described(results(before).regressions(&results(after))), wanted, "{before} then {after}");
    }
}

#[test]
fn what_failed_must_run_and_pass() {
    for (before, after, wanted) in [
        ("a- b+", "a+ b+ c+", ""),
        ("a- b+", "b+ c+", "a (did not run)"),
        ("a- b+", "a- b+", "a (fails)"),
        ("a- a- a+", "a+", ""),
        ("a- a+", "a- a+", "a (fails)"),
        ("t[1]- t[2]+", "t[2]+", "t (did not run)"),
        ("a- +", "+ +", ""),
        ("a- +", "+ ~", "a (did not run)"),
    ] {
        assert_eq!(described(results(before).unfixed(&results(after))), wanted, "{before} then {after}");
    }
}

#[test]
fn a_title_whose_numbers_changed_substitutes_for_one_test() {
    let passing = |titles: &[&str]| {
        let mut results = Results::default();
        for title in titles {
            results.record(title, Status::Passed);
        }
        results
    };
    let after = passing(&["up to 12"]);
    assert_eq!(described(passing(&["up to 10"]).regressions(&after)), "");
    assert_eq!(described(passing(&["up to 10", "up to 11"]).regressions(&after)), "up to 11 (did not run)");
}

#[test]
fn line_numbers_are_not_part_of_an_id() {
    assert_eq!(group_of("src/lib.rs - add (line 12) - compile"), "src/lib.rs - add - compile");
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn nothing_regresses_against_itself(notation in "([a-c]?[-+~] )*") {
        prop_assert_eq!(results(&notation).regressions(&results(&notation)), vec![]);
    }

    #[test]
    fn skipping_a_failure_never_fixes_it(notation in "([a-c]?[-+~] )*[a-c]?- ") {
        prop_assert!(!results(&notation).unfixed(&results(&notation.replace('-', "~"))).is_empty());
    }
}

/// Builds a trial with this exit status, and with tests in the notation of [`results`].
pub fn trial(status: i32, tests: Option<&str>) -> Trial {
    Trial { results: tests.map(results), ..Trial::of_exit(Exit::Code(status)) }
}
