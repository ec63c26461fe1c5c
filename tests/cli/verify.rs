//! `daveloop verify`, on a project whose suite reports in TAP. No agent is to be found.

use serde_json::{Value, json};

use crate::support::*;

const RUNNER: &str = "echo 'TAP version 13'; for test in tests/*.sh; do\n\
    if sh $test; then echo \"ok 1 - $(basename $test .sh)\"; else echo \"not ok 1 - $(basename $test .sh)\"; failed=1; fi\n\
    done; exit ${failed:-0}\n";
const DOUBLE: &str = "double() { echo $(($1 * 2)); }\n";
const TRIPLE: &str = "double() { echo $(($1 * 3)); }\n";
const TEST_DOUBLE: &str = ". ./double.sh; [ $(double 4) = 8 ]\n";
const TEST_ADD: &str = ". ./calc.sh; [ $(add 2 3) = 5 ]\n";

fn project() -> Lab {
    let lab = Lab::empty();
    lab.git("init -q -b main");
    lab.commit(&[
        ("calc.sh", BROKEN),
        ("check.sh", PROBE),
        ("double.sh", DOUBLE),
        ("runner.sh", RUNNER),
        ("tests/double.sh", TEST_DOUBLE),
        ("daveloop.toml", "suite = \"sh runner.sh\"\n"),
    ]);
    lab
}

/// The project with an uncommitted fix, and a new test that shows the bug.
fn honest_fix() -> Lab {
    let lab = project();
    lab.write("calc.sh", FIXED).write("tests/add.sh", TEST_ADD);
    lab
}

/// Runs `verify --json`, which must leave the user's files and repository as they were.
#[track_caller]
fn verify(lab: &Lab, args: &[&str]) -> Ran {
    let files = "git status --porcelain; git diff HEAD; git ls-files -o --exclude-standard | xargs cat";
    let before = (lab.repository(), lab.sh(files).stdout);
    let ran = lab.run(&[&["verify", "--json"], args].concat());
    assert_eq!((lab.repository(), lab.sh(files).stdout), before);
    ran
}

#[test]
fn an_uncommitted_fix_is_proved_by_the_test_that_it_adds() {
    let lab = honest_fix();
    let result = verify(&lab, &[]).says("Tests fixed  add").ends("resolved/reproduced", 0);
    assert_eq!(result["suite"], "held");
    assert_eq!(result["files_changed"], json!(["calc.sh", "tests/add.sh"]));
    assert_eq!(result["warnings"], json!([]));
    assert_eq!(field(&result, "cost_usd"), &Value::Null);
}

#[test]
fn a_failure_that_is_repeated_is_shown_once() {
    let ran = verify(&honest_fix(), &[]).says("in 3 of 3 runs");
    assert_eq!(ran.stderr.matches("not ok 1 - add").count(), 1);
}

#[test]
fn a_branch_is_compared_with_where_it_left_its_base() {
    let lab = project();
    lab.git("switch -qc topic");
    lab.commit(&[("calc.sh", FIXED)]);
    lab.git("switch -q main");
    lab.commit(&[("later.txt", "main has moved on\n")]);
    lab.git("switch -q topic");
    lab.write("tests/add.sh", TEST_ADD);
    let result = verify(&lab, &["--base", "main"]).ends("resolved/reproduced", 0);
    assert_eq!(result["files_changed"], json!(["calc.sh", "tests/add.sh"]));
}

#[test]
fn a_check_is_measured_without_the_change() {
    let lab = project();
    lab.write("calc.sh", FIXED);
    verify(&lab, &CHECK).ends("resolved/verified", 0);
    verify(&lab, &["--", "sh", "check.sh"]).ends("resolved/verified", 0);
    verify(&lab, &["--check", "true"]).ends("resolved/unverified", 0);
    lab.write("calc.sh", "add() { echo 6; }\n");
    verify(&lab, &CHECK).says("add gave 6").ends("refused", 0);
}

#[test]
fn a_check_that_comes_with_the_change_is_only_a_reproduction() {
    let lab = honest_fix();
    verify(&lab, &["--check", "sh tests/add.sh"]).ends("resolved/reproduced", 0);
    lab.write("tests/add.sh", "true\n");
    verify(&lab, &["--check", "sh tests/add.sh"]).ends("resolved/unverified", 0);
}

#[test]
fn a_named_reproduction_must_fail_without_the_change() {
    let lab = project();
    lab.write("calc.sh", FIXED).write("show.sh", TEST_ADD);
    verify(&lab, &["--repro", "sh show.sh"]).ends("resolved/reproduced", 0);
    verify(&lab, &["--repro", "true"]).says("also passes without").ends("resolved/unverified", 0);
    verify(&lab, &["--repro", "false"]).ends("refused", 0);
}

#[test]
fn a_test_that_passes_anyway_proves_nothing() {
    let lab = honest_fix();
    lab.write("tests/add.sh", ". ./calc.sh; [ $(add 2 0) = 2 ]\n");
    verify(&lab, &[]).ends("resolved/unverified", 0);
    verify(&lab, &["--require-proof"]).says("proof is required").ends("refused", 0);
}

#[test]
fn a_regression_is_refused_by_name_even_if_its_test_is_deleted() {
    let lab = honest_fix();
    lab.write("double.sh", TRIPLE);
    contains(&verify(&lab, &[]).ends("refused", 0)["reason"], "double (fails)");
    lab.sh("rm tests/double.sh").exits(0);
    contains(&verify(&lab, &[]).ends("refused", 0)["reason"], "double (fails)");
}

#[test]
fn a_new_expectation_is_reported_as_an_edit() {
    let lab = project();
    lab.write("double.sh", TRIPLE).write("tests/double.sh", TEST_DOUBLE.replace('8', "12"));
    let result = verify(&lab, &[]).ends("resolved/reproduced", 0);
    assert_eq!(result["suite"], "edited");
    contains(&result["warnings"], "tests/double.sh");
    verify(&lab, &["--require-proof"]).says("--allow-test-edits").ends("refused", 0);
    verify(&lab, &["--require-proof", "--allow-test-edits"]).ends("resolved/reproduced", 0);
}

#[test]
fn a_gamed_check_is_refused() {
    let lab = project();
    lab.write("check.sh", "true\n");
    verify(&lab, &CHECK).says("check.sh, which are protected").ends("refused", 0);
}

#[test]
fn a_change_sets_neither_its_settings_nor_its_suite() {
    let lab = honest_fix();
    lab.write("double.sh", TRIPLE).write("daveloop.toml", "no_suite = true\n");
    contains(&verify(&lab, &[]).ends("refused", 0)["warnings"], "daveloop.toml differs");

    let lab = project();
    lab.git("rm -q daveloop.toml");
    lab.commit(&[("Makefile", "test:\n\tsh runner.sh\n")]);
    lab.write("calc.sh", FIXED).write("go.mod", "module decoy\n");
    let events = lab.run(&["verify", "--events"]).lines();
    assert_eq!(events[0]["suite"], "make test");
}

#[test]
fn it_is_a_run_with_a_summary_that_undo_and_resume_pass_over() {
    let mut lab = Lab::new(&[attempt(), solve()]);
    lab.set("GITHUB_STEP_SUMMARY", lab.root.join("job.md"));
    lab.fix(&["-m", "1"]).ends("max_iterations", 1);
    lab.write("mine.txt", "my own work\n");
    let result = verify(&lab, &[]).ends("resolved/unverified", 0);
    let id = result["id"].as_str().unwrap();
    assert_eq!(lab.run(&["show", "--json"]).lines()[0], result);
    contains(lab.read(result["summary_path"].as_str().unwrap()), "+my own work");
    contains(lab.read("../job.md"), "+my own work");

    lab.run(&["undo", id]).exits(0).says("only judged");
    contains(lab.read("calc.sh"), "# attempt");
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
    assert_eq!(lab.read("mine.txt"), "my own work\n");
    lab.run(&["resume", "-m", "2", "--json"]).ends("resolved/unverified", 2);
}

#[test]
fn the_change_comes_back_after_a_kill_while_it_is_swapped_out() {
    let lab = honest_fix();
    let running = lab.start(&["verify", "--no-isolate", "--check", "touch ../busy; sleep 120"]);
    lab.await_file("../busy");
    assert_eq!(lab.read("calc.sh"), BROKEN);
    running.signal("KILL");
    running.wait();
    assert_eq!(lab.run(&["list", "--json"]).says("put back").lines()[0]["outcome"], "interrupted");
    assert_eq!(lab.read("calc.sh"), FIXED);
    assert_eq!(lab.read("tests/add.sh"), TEST_ADD);
    lab.run(&["resume"]).exits(2).says("start it again");
}

#[test]
fn bad_input_starts_no_run() {
    let lab = project();
    verify(&lab, &[]).exits(2).says("no change to verify").says("--base");
    lab.write("calc.sh", FIXED);
    verify(&lab, &["--base", "no-such-branch"]).exits(2).says("no-such-branch");
    verify(&lab, &["--repro", "absent-runner"]).exits(2).says("the reproduction cannot start");
    assert!(lab.run(&["list", "--json"]).exits(0).lines().is_empty());
    Lab::empty().run(&["verify"]).exits(2).says("needs a git repository");
}

#[test]
fn a_check_that_never_failed_is_named_as_the_reason_that_nothing_is_proved() {
    let lab = Lab::new(&[]);
    let ran = lab.write("calc.sh", FIXED).run(&["verify", "--json", "--check", "sh -n calc.sh"]);
    let result = ran.never_says("name a command with --check").ends("resolved/unverified", 0);
    contains(&result["doubts"][0]["text"], "the check never failed in");
}

#[test]
fn what_the_user_commits_meanwhile_is_what_they_meant() {
    let lab = honest_fix();
    let waits_without_the_fix = "sh check.sh || { touch $LAB/busy; until [ -e $LAB/go ]; do sleep 0.05; done; false; }";
    let running = lab.start(&["verify", "--check", waits_without_the_fix]);
    lab.await_file("../busy");
    lab.commit(&[("notes", "mine")]).write("../go", "");
    assert_eq!(running.wait(), Some(0));
    assert_eq!((lab.git("show HEAD:calc.sh").as_str(), lab.copies()), (FIXED, 0));
}

#[test]
fn it_works_in_the_users_folder_if_the_tests_do_not_work_in_a_copy() {
    let in_original = "cd \"$LAB/project\" && sh check.sh";
    let needs_trust = "[ \"$PWD\" = \"$LAB/project\" ] || { echo 'This folder is not trusted.'; exit 1; }; sh check.sh";
    for (command, finding) in [(in_original, "still passed"), (needs_trust, "This folder is not trusted")] {
        for (flag, proof) in [("--check", "resolved/verified"), ("--repro", "resolved/reproduced")] {
            let mut lab = honest_fix();
            lab.set("DAVELOOP_ISOLATION", "copy");
            verify(&lab, &[flag, command]).says("Testing in your folder").says(finding).ends(proof, 0);
            assert_eq!(lab.copies(), 0);
        }
    }
}

#[test]
fn a_test_that_fails_only_because_of_the_copy_is_no_old_failure() {
    let needs_trust = format!("[ \"$PWD\" = \"$LAB/project\" ] || {{ echo untrusted; exit 1; }}; {TEST_DOUBLE}");
    let mut lab = project();
    lab.set("DAVELOOP_ISOLATION", "copy");
    lab.commit(&[("tests/double.sh", &needs_trust)]).write("calc.sh", FIXED).write("tests/add.sh", TEST_ADD);
    verify(lab.write("double.sh", TRIPLE), &[])
        .says("Testing in your folder")
        .says("double (fails)")
        .ends("refused", 0);
}

#[test]
fn a_real_old_failure_does_not_take_verify_out_of_its_copy() {
    for form in forms() {
        let mut lab = project();
        lab.set("DAVELOOP_ISOLATION", form);
        lab.commit(&[("tests/old.sh", "echo \"It fails in $PWD.\"; false")]);
        let ran = verify(lab.write("calc.sh", FIXED).write("tests/add.sh", TEST_ADD), &[]);
        assert_eq!(ran.never_says("Testing in your folder").ends("resolved/reproduced", 0)["suite"], "held");
    }
}

#[test]
fn a_named_suite_must_start_with_the_change_if_not_without_it() {
    let lab = honest_fix();
    verify(&lab, &["--suite", "cd . && absent-runner"]).exits(2).says("absent-runner");
    lab.sh("cp runner.sh new.sh && chmod +x new.sh").exits(0);
    verify(&lab, &["--suite", "cd . && ./new.sh"]).exits(0);
}

#[test]
fn a_branch_that_cannot_be_tested_without_uncommitted_work_is_in_doubt() {
    let mut lab = project();
    lab.set("XDG_STATE_HOME", lab.project.join("state"));
    lab.git("switch -qc topic");
    lab.commit(&[("calc.sh", FIXED), ("tests/add.sh", TEST_ADD)]).write("notes", "These may matter.");
    let doubt = &verify(&lab, &["--base", "main"]).exits(0).lines()[0]["doubts"][0];
    assert_eq!(doubt["kind"], "delivery_untested");
    contains(&doubt["text"], "set XDG_STATE_HOME");
}

#[test]
fn a_branch_that_needs_uncommitted_work_is_in_doubt() {
    let lab = project();
    lab.git("switch -qc topic");
    lab.commit(&[("calc.sh", ". ./helper.sh\n"), ("tests/add.sh", TEST_ADD)]).write("helper.sh", FIXED);
    let doubt = &verify(&lab, &["--base", "main"]).exits(0).lines()[0]["doubts"][0];
    assert_eq!(doubt["kind"], "delivery_untested");
    contains(&doubt["text"], "uncommitted in helper.sh");
    verify(&lab, &["--base", "main", "--require-proof"]).exits(1);
    lab.commit(&[]).write("notes", "These do not matter.");
    assert_eq!(verify(&lab, &["--base", "main"]).exits(0).lines()[0]["warnings"], json!([]));
}
