//! The suite's baseline is measured before the first turn, once for each starting tree.

use serde_json::json;

use crate::support::*;

/// Counts its runs. The test `old` always fails, and `stored` passes until the "database" has been migrated.
const SUITE: [&str; 2] = [
    "--suite",
    "echo >> $LAB/runs; . ./calc.sh; echo 1..2; echo not ok 1 - old; \
     [ -e $LAB/migrated ] && echo not ok 2 - stored || echo ok 2 - stored; false",
];

fn suite_runs(lab: &Lab) -> usize {
    lab.read("../runs").lines().count()
}

#[test]
fn a_test_that_the_fix_breaks_through_a_database_is_no_old_failure() {
    for flags in [&[][..], &["--no-git"]] {
        let lab = Lab::new(&[solve_after("touch ../migrated")]);
        lab.fix(&[&CHECK, &SUITE, flags, &["-m", "1"]].concat()).says("stored (fails)").ends("max_iterations", 1);
        contains(lab.prompt(1), "These failed before you began");
        contains(lab.prompt(1), "```text\nold\n```");
        lab.run(&["resume", "-m", "2", "--json"]).says("stored (fails)").ends("max_iterations", 2);
    }
}

#[test]
fn a_baseline_that_is_measured_after_the_fix_clears_no_test_that_passed_before_it() {
    let lab = Lab::new(&[vec![sh("touch ../migrated"), say("I need one more turn.")], solve()]);
    lab.fix(&[&CHECK[..], &SUITE, &["-m", "1"]].concat()).ends("max_iterations", 1);
    lab.write("notes", "The starting files have changed.");
    let result = lab.run(&["resume", "-m", "2", "--json"]).ends("resolved/verified", 2);
    assert_eq!(result["suite"], "unknown");
    contains(&result["doubts"][0]["text"], "passed stored before the first turn");
}

#[test]
fn what_the_suite_writes_does_not_make_it_be_measured_again() {
    let lab = Lab::new(&[solve()]);
    lab.fix(&[&CHECK[..], &["--suite", "echo >> ../runs; cp ../runs report.txt"]].concat()).exits(0);
    assert_eq!(suite_runs(&lab), 2);
}

#[test]
fn a_queue_from_one_tree_measures_it_once_and_so_do_attempts() {
    // In a private copy, each run also tests whether its suite uses the copy. That run ends at the missing source.
    let suite = format!("ls calc.sh || exit; {}", SUITE[1]);
    for flags in [&["another bug"][..], &["another bug", "-j", "2"], &["--attempts", "2"]] {
        let lab = Lab::new(&[give_up()]);
        lab.fix(&[&["--suite", &suite], flags].concat()).exits(1);
        assert_eq!(suite_runs(&lab), 1, "{flags:?}");
    }
}

#[test]
fn a_named_suite_that_cannot_be_found_costs_no_turn() {
    let lab = Lab::new(&[solve()]);
    for suite in ["pytets -q", "cd . && pytets -q"] {
        lab.fix(&["--suite", suite]).exits(2).says("the suite cannot start").says("pytets");
    }
    assert!(lab.turns().is_empty());
}

#[test]
fn a_suite_that_a_workflow_names_replaces_a_guess_that_loads_no_test() {
    let lab = Lab::new(&[solve()]);
    lab.write_script(
        "run-tests.sh",
        "echo 1..1; . ./calc.sh; [ $(add 1 1) = 0 ] && echo ok 1 - zero || echo not ok 1 - zero",
    );
    lab.commit(&[("Makefile", "test:\n\tfalse\n"), (".github/workflows/ci.yml", "      - run: ./run-tests.sh\n")]);
    let ran = lab.fix(&[&CHECK[..], &["-m", "1"]].concat()).says("make test loads no test");
    ran.says("zero (fails)").ends("max_iterations", 1);
    contains(lab.prompt(1), "./run-tests.sh");
    let result = lab.run(&["verify", "--json"]).says("zero (fails)").ends("refused", 0);
    assert_eq!(result["warnings"], json!([]));
}
