//! Doubts: each kind makes the ending yellow and the pull request a draft, and `--require-proof` does not accept it.

use serde_json::{Value, json};

use crate::support::*;

const REVIEWED: [&str; 3] = ["--check", "sh check.sh", "--review"];
const OLD_TEST: &str = ". ./calc.sh; [ $(add 1 1) = 0 ]\n";
const NEW_TEST: &str = ". ./calc.sh; [ $(add 1 1) = 2 ]\n";
const WITH_OLD_TEST: [&str; 4] = ["--check", "sh check.sh", "--suite", "sh tests/old.sh"];

fn kinds(result: &Value) -> Vec<&str> {
    result["doubts"].as_array().unwrap().iter().map(|doubt| doubt["kind"].as_str().unwrap()).collect()
}

/// Runs the same agents twice with `--pr`: first as usual, and then with `--require-proof`.
///
/// `cause` is a part of the doubt's text, and `strict_outcome` is how the second run must end.
#[track_caller]
fn check_doubt(new_lab: impl Fn() -> Lab, flags: &[&str], kind: &str, cause: &str, strict_outcome: &str) {
    let mut lab = new_lab();
    let github = lab.with_fake_github();
    let ran = lab.fix(&[flags, &["--pr"]].concat()).exits(0).says("! RESOLVED, ").never_says("SUCCESSFULLY");
    let result = ran.lines().remove(0);
    assert_eq!(kinds(&result), [kind]);
    let text = result["doubts"][0]["text"].as_str().unwrap();
    contains(text, cause);
    assert_eq!(ran.stderr.matches(text).count(), 1, "{}", ran.stderr);
    let pull = github.only_pull_request();
    assert!(pull.draft);
    contains(&pull.body, "is a draft because of the doubts");
    contains(&pull.body, "**Doubt:**");
    contains(lab.read(result["summary_path"].as_str().unwrap()), "**Doubt:**");

    let mut lab = new_lab();
    let github = lab.with_fake_github();
    let result = lab.fix(&[flags, &["--pr", "--require-proof", "-m", "2"]].concat()).exits(1).lines().remove(0);
    assert_eq!(fields(&result, &["outcome", "branch"]), json!([strict_outcome, null]));
    assert!(github.pull_requests().is_empty());
    if strict_outcome == "blocked" {
        assert_eq!(kinds(&result), [kind]);
    }
}

fn editing_an_old_test() -> Lab {
    let explained = say("TEST CHANGE: The old test expected the bug.\nREPRO: none (x)\n[DAVELOOP:RESOLVED]");
    let lab = Lab::new(&[vec![write("calc.sh", FIXED), write("tests/old.sh", NEW_TEST), explained]]);
    lab.commit(&[("tests/old.sh", OLD_TEST)]);
    lab
}

/// A project with an installed package, which git ignores.
fn with_a_package(turn: Turn) -> Lab {
    let lab = Lab::new(&[turn]);
    lab.commit(&[(".gitignore", "node_modules/\n")]).write("node_modules/m/index.js", "1");
    lab
}

/// A fix that is right only for the check and for its own test, which adds 1 to `first` after running `preamble`.
fn special_case(first: u32, preamble: &str) -> Turn {
    let fix = format!("add() {{ case $1 in 2|{first}) echo $(($1 + $2));; *) echo 0;; esac; }}\n");
    let test = format!("{preamble}. ./calc.sh; [ $(add {first} 1) = {} ]", first + 1);
    claims(&[("calc.sh", &fix), (".daveloop/scratch/own.sh", &test)], "sh .daveloop/scratch/own.sh")
}

#[test]
fn a_fix_without_doubts_is_green_and_ready_even_under_require_proof() {
    let mut lab = Lab::new(&[solve(), approve()]);
    let github = lab.with_fake_github();
    let flags = [&REVIEWED[..], &["--suite", "sh -n calc.sh && . ./calc.sh", "--pr", "--require-proof"]].concat();
    let result = lab.fix(&flags).says("BUG SUCCESSFULLY RESOLVED").ends("resolved/verified", 1);
    assert_eq!(fields(&result, &["doubts", "warnings"]), json!([[], []]));
    assert!(!github.only_pull_request().draft);
}

#[test]
fn a_fix_that_nothing_proves_is_in_doubt() {
    check_doubt(|| Lab::new(&[solve()]), &[], "unproved", "there are no tests", "max_iterations");
}

#[test]
fn edited_tests_are_a_doubt() {
    check_doubt(editing_an_old_test, &WITH_OLD_TEST, "tests_edited", "tests/old.sh", "max_iterations");
}

#[test]
fn edited_tests_that_the_user_allowed_are_neither_a_doubt_nor_a_warning() {
    let ran = editing_an_old_test().fix(&[&WITH_OLD_TEST[..], &["--allow-test-edits"]].concat());
    let result = ran.says("BUG SUCCESSFULLY RESOLVED").says("tests/old.sh").ends("resolved/verified", 1);
    assert_eq!(fields(&result, &["suite", "doubts", "warnings"]), json!(["edited", [], []]));
}

#[test]
fn a_suite_that_cannot_start_is_unreadable_ignores_the_copy_or_prints_a_failure_is_a_doubt() {
    let needs_a_runner = || {
        let lab = Lab::new(&[solve()]);
        lab.commit(&[("Makefile", "test:\n\tno-such-runner\n")]);
        lab
    };
    check_doubt(needs_a_runner, &CHECK, "suite_unknown", "cannot start", "blocked");
    for (suite, cause) in [
        ("false", "cannot be read test by test"),
        ("true", "tests other code"),
        (". ./calc.sh && if [ $(add 1 1) = 2 ]; then echo 'Tests failed: 1'; fi", "prints a failure"),
    ] {
        let flags = ["--check", "sh check.sh", "--suite", suite];
        check_doubt(|| Lab::new(&[solve()]), &flags, "suite_unknown", cause, "blocked");
    }
}

#[test]
fn a_suite_that_ignores_the_copy_is_still_a_doubt_after_a_resume_and_in_attempts() {
    let flags = ["--check", "sh check.sh", "--suite", "true", "--isolate"];
    let lab = Lab::new(&[ask(), solve()]);
    lab.fix(&flags).ends("needs_input", 1);
    let result = lab.run(&["resume", "--message", "euros", "--json"]).ends("resolved/verified", 2);
    assert_eq!(kinds(&result), ["suite_unknown"]);

    let lab = Lab::new(&[]);
    lab.plan_attempt(1, &[solve()]);
    lab.plan_attempt(2, &[give_up()]);
    let result = lab.fix(&[&flags[..], &["--attempts", "2"]].concat()).ends("resolved/verified", 1);
    assert_eq!(kinds(&result), ["suite_unknown"]);
}

#[test]
fn a_review_that_fails_or_whose_objection_cannot_be_tried_is_a_doubt() {
    for (reviewer, cause) in
        [(vec![die("out of memory")], "out of memory"), (vec![objection("no-such-program")], "could not be tried")]
    {
        check_doubt(|| Lab::new(&[solve(), reviewer.clone()]), &REVIEWED, "review_failed", cause, "blocked");
    }
}

#[test]
fn a_pull_request_does_not_repeat_the_error_of_a_failed_review() {
    let mut lab = Lab::new(&[solve(), api_error("billing_error", "The account of Acme has no credit")]);
    let github = lab.with_fake_github();
    lab.fix(&[&REVIEWED[..], &["--pr"]].concat()).exits(0).says("Acme");
    let body = github.only_pull_request().body;
    contains(&body, "has not passed a review");
    lacks(&body, "Acme");
}

#[test]
fn a_run_that_failed_reviews_have_blocked_is_reviewed_again_on_each_resume() {
    let unclear = || vec![say("It may be fine.")];
    let lab = Lab::new(&[solve(), unclear(), unclear(), approve()]);
    lab.fix(&[&REVIEWED[..], &["--require-proof"]].concat()).ends("blocked", 1);
    lab.run(&["resume", "--json"]).ends("blocked", 1);
    let result = lab.run(&["resume", "--json"]).ends("resolved/verified", 1);
    assert_eq!(fields(&result, &["review", "doubts"]), json!(["approved", []]));
}

#[test]
fn verify_reports_a_failed_review_and_refuses_it_under_require_proof() {
    let lab = Lab::new(&[vec![say("It may be fine.")]]);
    let verify = [&["verify", "--json"], &REVIEWED[..]].concat();
    let result = lab.write("calc.sh", FIXED).run(&verify).says("! FIX PROVEN, ").ends("resolved/verified", 0);
    assert_eq!(kinds(&result), ["review_failed"]);
    lab.run(&[&verify[..], &["--require-proof"]].concat()).says("has not passed a review").ends("refused", 0);
}

#[test]
fn a_disputed_objection_is_a_doubt() {
    let dispute = vec![say("DISPUTED: That is out of scope.\n[DAVELOOP:RESOLVED]")];
    let new_lab = || Lab::new(&[cheat(), object(), dispute.clone()]);
    check_doubt(new_lab, &REVIEWED, "disputed", "other.sh", "max_iterations");
}

#[test]
fn under_require_proof_the_agent_is_not_invited_to_dispute_an_objection() {
    let lab = Lab::new(&[cheat(), object(), give_up()]);
    lab.fix(&[&REVIEWED[..], &["--require-proof"]].concat()).ends("blocked", 2);
    contains(lab.prompt(3), "accepts no fix while that command fails");
    lacks(lab.prompt(3), "DISPUTED:");
}

#[test]
fn a_run_that_ends_with_an_objection_unmet_gives_that_objection() {
    let still_fails = claims(&[("calc.sh", BROKEN), ("other", "")], "none (x)");
    for iterations in [1, 2] {
        let lab = Lab::new(&[cheat(), object(), still_fails.clone()]);
        let ran = lab.fix(&[&REVIEWED[..], &["-m", &iterations.to_string()]].concat());
        let result = ran.says("Reviewer says").ends("max_iterations", iterations);
        assert_eq!(result["review"], "objected");
        contains(&result["reason"], "Other sums are still wrong.");
    }
}

#[test]
fn a_winner_that_fails_another_attempts_test_is_in_doubt() {
    let new_lab = || {
        let lab = Lab::new(&[]);
        lab.plan_attempt(1, &[special_case(6, "")]);
        lab.plan_attempt(2, &[special_case(7, "")]);
        lab
    };
    let flags = ["--check", "sh check.sh", "--attempts", "2"];
    check_doubt(new_lab, &flags, "fails_other_tests", "attempt 2", "blocked");

    let lab = new_lab();
    lab.fix(&[&flags[..], &["--require-proof"]].concat()).says("daveloop apply").ends("blocked", 1);
    assert_eq!(lab.read("calc.sh"), BROKEN);
    lab.run(&["apply"]).exits(0);
    contains(lab.read("calc.sh"), "2|6");
}

#[test]
fn a_winner_that_fails_its_own_test_is_in_doubt() {
    let lab = Lab::new(&[]);
    for number in [1, 2] {
        let files = [("calc.sh", FIXED), (".daveloop/scratch/own.sh", "exit 1")];
        lab.plan_attempt(number, &[claims(&files, "sh .daveloop/scratch/own.sh")]);
    }
    let result = lab.fix(&["--check", "sh check.sh", "--attempts", "2"]).ends("resolved/verified", 1);
    assert_eq!(kinds(&result), ["fails_other_tests"]);
    contains(&result["doubts"][0]["text"], "attempt 1");
}

#[test]
fn tests_that_a_limit_keeps_from_being_run_on_the_winner_are_a_doubt() {
    let lab = Lab::new(&[]);
    let hang = format!("[ -e '{}' ] && sleep 600; ", lab.root.join("hang").display());
    lab.plan_attempt(1, &[special_case(6, &hang)]);
    lab.plan_attempt(2, &[special_case(7, &hang)]);
    lab.fix(&["--check", "sh check.sh", "--attempts", "2", "--require-proof"]).ends("blocked", 1);
    let ran = lab.write("../hang", "").run(&["resume", "--max-time", "3", "--json"]);
    let result = ran.says("daveloop resume").ends("blocked", 1);
    assert_eq!(kinds(&result), ["fails_other_tests"]);
    contains(&result["reason"], "could not be run on the fix");
}

#[test]
fn the_tests_of_an_attempt_that_require_proof_blocked_still_count() {
    let lab = with_a_package(vec![]);
    lab.plan_attempt(1, &[claims(&[("calc.sh", "add() { echo 5; }\n")], "none (x)")]);
    let files = [("calc.sh", FIXED), ("node_modules/m/index.js", "2"), (".daveloop/scratch/own.sh", NEW_TEST)];
    lab.plan_attempt(2, &[claims(&files, "sh .daveloop/scratch/own.sh")]);
    let result = lab.fix(&["--check", "sh check.sh", "--attempts", "2", "--require-proof"]).ends("blocked", 1);
    assert_eq!(kinds(&result), ["environment_changed"]);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn a_silent_suite_that_ignores_the_copy_is_a_doubt_even_if_it_is_also_the_check() {
    let lab = Lab::new(&[claims(&[("calc.sh", FIXED)], "sh check.sh")]);
    let flags = ["add is wrong", "--check", "true", "--suite", "true", "--isolate"];
    assert_eq!(kinds(&lab.run(&[&flags[..], &["--json"]].concat()).ends("resolved/reproduced", 1)), ["suite_unknown"]);
}

#[test]
fn an_attempt_with_a_doubt_loses_to_a_larger_fix_without_one() {
    let lab = with_a_package(vec![]);
    lab.plan_attempt(1, &[solve_after("echo 2 > node_modules/m/index.js")]);
    lab.plan_attempt(2, &[claims(&[("calc.sh", &format!("# Two more\n# lines\n{FIXED}"))], "none (x)")]);
    let result = lab.fix(&["--check", "sh check.sh", "--attempts", "2"]).ends("resolved/verified", 1);
    assert_eq!((&result["attempts"][1]["won"], kinds(&result)), (&json!(true), vec![]));
}

#[test]
fn packages_that_the_agent_changes_in_a_copy_are_a_doubt() {
    let new_lab = || with_a_package(solve_after("echo 2 > node_modules/m/index.js"));
    check_doubt(new_lab, &CHECK, "environment_changed", "node_modules", "blocked");
}

#[test]
fn a_first_install_a_new_link_and_a_removal_of_packages_are_doubts() {
    for (change, folder) in [
        ("mkdir -p web/node_modules/n; echo 1 > web/node_modules/n/index.js", "web/node_modules"),
        ("mkdir -p env/lib; echo '*' > env/.gitignore; touch env/pyvenv.cfg env/lib/n.py", "env"),
        ("ln -s m node_modules/alias", "node_modules"),
        ("rm node_modules/m/index.js", "node_modules"),
        ("rm -r node_modules", "node_modules"),
    ] {
        let lab = with_a_package(solve_after(change));
        let result = lab.fix(&[&CHECK[..], &["--isolate"]].concat()).ends("resolved/verified", 1);
        assert_eq!(kinds(&result), ["environment_changed"], "{change}");
        contains(&result["doubts"][0]["text"], folder);
    }
}

#[test]
fn packages_that_the_agents_reproduction_changes_are_a_doubt() {
    let lab = with_a_package(claims(&[("calc.sh", FIXED)], "echo 2 > node_modules/m/index.js; sh check.sh"));
    assert_eq!(kinds(&lab.fix(&["--isolate"]).ends("resolved/reproduced", 1)), ["environment_changed"]);
}

#[test]
fn what_the_projects_own_check_writes_among_its_packages_is_no_doubt() {
    let check = "sleep 0.1; cksum calc.sh > node_modules/m/cache; sh check.sh";
    let result = with_a_package(solve()).fix(&["--check", check, "--isolate"]).ends("resolved/verified", 1);
    assert_eq!(fields(&result, &["doubts", "warnings"]), json!([[], []]));
}

#[test]
fn the_warnings_of_a_refused_claim_go_with_it() {
    let test = "[ 1 = 1 ]\ntrue\n";
    let weak = claims(&[("calc.sh", FIXED), ("tests/old.sh", "true\n")], "true");
    let lab = Lab::new(&[weak, claims(&[("tests/old.sh", test)], "sh check.sh")]);
    let result = lab.commit(&[("tests/old.sh", test)]).fix(&[]).ends("resolved/reproduced", 2);
    assert_eq!(result["warnings"], json!([]));

    let lab = Lab::new(&[claims(&[("calc.sh", FIXED), ("tests/old.sh", "true\n")], "sh check.sh")]);
    let ran = lab.commit(&[("tests/old.sh", test)]).fix(&[]);
    assert_eq!(ran.stderr.matches("which is protected").count(), 1, "{}", ran.stderr);
    contains(&ran.ends("resolved/reproduced", 1)["warnings"], "tests/old.sh");
}

#[test]
fn a_warning_is_shown_once_and_not_for_what_the_user_asked_for() {
    let lab = Lab::new(&[solve_after("rm notes")]);
    let ran = lab.write("notes", "mine\n").fix(&CHECK).exits(0);
    assert_eq!(ran.stderr.matches("discarded uncommitted work").count(), 1, "{}", ran.stderr);

    let result = Lab::new(&[solve()]).fix(&[&CHECK[..], &["--no-git"]].concat()).ends("resolved/verified", 1);
    assert_eq!(result["warnings"], json!([]));
}
