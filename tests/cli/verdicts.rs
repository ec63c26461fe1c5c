//! The fix must be what made the difference, and a suite that was not measured must not look green.

use crate::support::*;

/// Runs each `tests/*.sh` as one test, reports in TAP, and counts its own runs.
const RUNNER: &str = r#"echo >> ../runs; echo 'TAP version 13'
for test in tests/*.sh; do
    if sh $test; then echo "ok 1 - $test passes"; else echo "not ok 1 - $test passes"; failed=1; fi
done
exit ${failed:-0}
"#;
const SUITE: [&str; 2] = ["--suite", "sh runner.sh"];

fn with_suite(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.commit(&[("runner.sh", RUNNER), ("tests/old.sh", "true\n")]);
    lab
}

#[test]
fn a_comment_is_not_verified_when_the_environment_made_the_difference() {
    let lab = Lab::new(&[vec![sh("touch ../installed; echo '# mended' >> calc.sh"), claim("none (no need)")]]);
    lab.fix(&["--check", "ls ../installed"]).ends("resolved/unverified", 2);
    contains(lab.prompt(2), "--build, --reset and --serve");
    contains(lab.prompt(2), "That is a good way to end");
}

#[test]
fn a_reproduction_that_only_wants_a_new_name_counts_if_the_report_names_it() {
    let probe = ". ./calc.sh; [ \"$(triple 2)\" = 6 ]";
    let turn = claims(&[("calc.sh", &format!("{BROKEN}triple() {{ echo 6; }}\n")), ("show.sh", probe)], "sh show.sh");
    Lab::new(std::slice::from_ref(&turn))
        .fix(&[])
        .says("only because `triple` is missing")
        .ends("resolved/unverified", 2);
    Lab::new(&[turn]).run(&["triple is missing", "--json"]).ends("resolved/reproduced", 1);
}

#[test]
fn asking_whether_a_new_file_is_there_reproduces_nothing() {
    let turn = claims(&[("calc.sh", &format!("{BROKEN}# mended\n")), ("marker.txt", "")], "test -f marker.txt");
    Lab::new(&[turn]).fix(&[]).says("only because `marker` is missing").ends("resolved/unverified", 2);
}

#[test]
fn a_green_suite_is_compared_with_the_start_if_the_fix_can_skip_a_test() {
    let suite = ". ./calc.sh; echo 1..2; echo ok 1 - a; echo \"ok 2 - b $mark\"";
    let lab = Lab::new(&[claims(&[("calc.sh", &format!("{FIXED}mark='# skip'\n"))], "sh check.sh")]);
    lab.fix(&["--suite", suite, "-m", "1"]).says("b (skipped)").ends("max_iterations", 1);
}

#[test]
fn an_added_test_serves_as_the_reproduction() {
    let turn = vec![write("calc.sh", FIXED), write("tests/add.sh", PROBE), say("[DAVELOOP:RESOLVED]")];
    with_suite(&[turn]).fix(&SUITE).says("Tests fixed  tests/add.sh").ends("resolved/reproduced", 1);
}

#[test]
fn a_green_suite_runs_three_times_if_a_test_is_added_or_changed() {
    for (path, runs) in [("show.sh", 2), ("tests/add.sh", 3), ("tests/old.sh", 3)] {
        let lab =
            with_suite(&[claims(&[("calc.sh", FIXED), (path, &format!("true\n{PROBE}"))], &format!("sh {path}"))]);
        assert_eq!(lab.fix(&SUITE).ends("resolved/reproduced", 1)["suite"], "held");
        assert_eq!(lab.read("../runs").lines().count(), runs, "{path}");
    }
}

#[test]
fn a_fix_that_leaves_the_tree_while_it_is_judged_is_not_accepted() {
    let lab = Lab::new(&[solve()]);
    let flags = [&CHECK[..], &["--suite", "git checkout -q calc.sh", "-m", "1"]].concat();
    lab.fix(&flags).says("judged again").ends("max_iterations", 1);

    lab.write("calc.sh", FIXED);
    lab.run(&["verify", "--check", "sh check.sh", "--suite", "echo 'add() { echo 7; }' > calc.sh"])
        .says("REFUSED")
        .exits(1);
}

#[test]
fn files_that_keep_changing_lose_their_proof() {
    let flags = [&CHECK[..], &["--suite", "echo '# again' >> calc.sh"]].concat();
    Lab::new(&[solve()]).fix(&flags).says("calc.sh changed again").ends("resolved/unverified", 1);
}

#[test]
fn a_red_suite_that_cannot_be_read_is_yellow_and_blocks_a_required_proof() {
    let flags = [&CHECK[..], &["--suite", "echo something is off; false"]].concat();
    let ran = Lab::new(&[solve()]).fix(&flags).says("RESOLVED, SUITE NOT MEASURED").says("pass the path to --junit");
    lacks(&ran.stderr, "SUCCESSFULLY");
    assert_eq!(ran.ends("resolved/verified", 1)["suite"], "unknown");

    let lab = Lab::new(&[solve()]);
    let head = lab.git("rev-parse HEAD");
    lab.fix(&[&flags[..], &["--require-proof", "--commit"]].concat()).ends("blocked", 1);
    assert_eq!(lab.git("rev-parse HEAD"), head);
    lab.run(&["resume", "--suite", "true", "--json"]).ends("resolved/verified", 1);
}

#[test]
fn doctor_says_whether_it_can_read_the_suite() {
    let lab = Lab::new(&[]);
    lab.write("Makefile", "test:\n\t./all\n").run(&["doctor"]).says("may not be read test by test");
    lab.write("Makefile", "test:\n\tnpx mocha\n").run(&["doctor"]).says("read test by test, as mocha");
}

#[test]
fn an_old_failure_and_an_expected_one_do_not_look_like_real_ones() {
    let lab = with_suite(&[solve()]);
    let ran = lab.commit(&[("tests/red.sh", "false")]).fix(&[CHECK, SUITE].concat());
    let ran = ran.says("no regression in sh runner.sh: 1 passed, and 1 old failure");
    lacks(&ran.stderr, "✗ check");
    ran.says("check without the fix: sh check.sh → exit 1, as at the start").ends("resolved/verified", 1);
}

#[test]
fn the_agent_is_told_of_the_users_work_and_gives_the_commit_its_subject() {
    let lab = Lab::new(&[vec![write("calc.sh", FIXED), say("TITLE: Add instead of subtracting\n[DAVELOOP:RESOLVED]")]]);
    lab.write("report.txt", "mine").fix(&[&CHECK[..], &["--commit"]].concat()).ends("resolved/verified", 1);
    contains(lab.prompt(1), "report.txt");
    assert_eq!(lab.git("log -1 --format=%s"), "Add instead of subtracting\n");
}

#[test]
fn a_check_that_has_come_to_pass_is_judged_after_two_silent_turns() {
    Lab::new(&[vec![write("calc.sh", FIXED), say("I think that is it.")]]).fix(&CHECK).ends("resolved/verified", 2);
}

#[test]
fn the_agent_is_shown_a_failure_from_the_middle_of_a_long_output_first() {
    let passes = "seq 3000 | sed 's/.*/ok & - fine # SKIP/'";
    let lab = Lab::new(&[give_up()]);
    lab.fix(&["--check", &format!("{passes}; echo 'not' ok 1 - adds; echo '  got' -1; {passes}; false")])
        .ends("blocked", 1);
    contains(lab.prompt(1), "\nnot ok 1 - adds\n  got -1\n");
    lacks(lab.prompt(1), "ok 7 - fine");
}
