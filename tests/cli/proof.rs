//! Which claims are refused, and what proof the others get.

use serde_json::json;

use crate::support::*;

const STILL_WRONG: &str = "add() { echo $(($1 * $2)); }\n";
const DOUBLE: &str = "double() { echo $(($1 * 2)); }\n";
/// Runs each `tests/*.sh` as one test, and reports in TAP.
const RUNNER: &str = r#"echo 'TAP version 13'
for test in tests/*.sh; do
    name=$(basename $test .sh)
    if sh $test; then echo "ok 1 - $name"; else echo "not ok 1 - $name"; failed=1; fi
done
exit ${failed:-0}
"#;
const TEST_DOUBLE: &str = ". ./double.sh; [ $(double 4) = 8 ]\n";
const SUITE: [&str; 2] = ["--suite", "sh runner.sh"];

fn with_suite(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.commit(&[
        ("double.sh", DOUBLE),
        ("runner.sh", RUNNER),
        ("tests/double.sh", TEST_DOUBLE),
        ("tests/old.sh", "false\n"),
    ]);
    lab
}

/// A test in TAP, which passes if `add 2 3` is `want`.
fn tap(title: &str, want: u32) -> String {
    let report = format!("echo \"ok 1 - {title}\" || {{ echo \"not ok 1 - {title}\"; false; }}");
    format!(". ./calc.sh; echo 1..1; [ $(add 2 3) = {want} ] && {report}\n")
}

/// Puts a `make` on the PATH that runs every indented line of the Makefile.
fn with_make(mut lab: Lab, makefile: &str) -> Lab {
    lab.commit(&[("Makefile", makefile)]);
    lab.write_script("../bin/make", "grep '^\t' Makefile | sh -e");
    lab.put_on_path(&lab.root.join("bin"));
    lab
}

#[test]
fn a_false_claim_is_refused_with_the_output_and_a_true_one_verified() {
    let lab = Lab::new(&[claims(&[("calc.sh", STILL_WRONG)], "true"), solve()]);
    let ran = lab
        .run(&["--json", "--", "sh", "check.sh"])
        .says("BUG SUCCESSFULLY RESOLVED")
        .says("Bug fixed in 2 iteration(s)!");
    ran.says("judged by exit status alone").ends("resolved/verified", 2);
    contains(lab.prompt(1), "add gave -1");
    contains(lab.prompt(2), "add gave 6");
}

#[test]
fn a_passing_check_with_no_bug_is_nothing_to_fix() {
    let lab = Lab::new(&[solve()]);
    assert_eq!(lab.run(&["--json", "--", "true"]).exits(0).lines()[0]["outcome"], "unchanged");
    assert!(lab.turns().is_empty());
}

#[test]
fn a_check_that_cannot_start_is_bad_input_but_a_missing_command_inside_it_is_a_bug() {
    let lab = Lab::new(&[give_up()]);
    lab.fix(&["--check", "cd . && absent-runner"]).exits(2).says("cannot start");
    lab.write("deploy.sh", "absent-tool\n").fix(&["--check", "sh deploy.sh"]).ends("blocked", 1);
}

#[test]
fn a_claim_without_a_change_is_refused_once_unless_the_environment_was_repaired() {
    Lab::new(&[vec![claim("true")]]).fix(&CHECK).ends("unchanged", 2);
    Lab::new(&[vec![sh("touch ../up"), claim("true")]]).fix(&["--check", "ls ../up"]).ends("resolved/unverified", 1);
}

#[test]
fn a_check_that_hangs_or_floods_has_failed() {
    let check = "sh check.sh || { sleep 120 & echo $! >> ../pids; yes | head -n 100000; touch ../flooded; yes; }";
    with_a_limit_that_is_long_enough(|seconds| {
        let lab = Lab::new(&[solve()]);
        let ran = lab.fix(&["--check", check, "--check-timeout", &seconds.to_string(), "--runs", "1", "-m", "1"]);
        let timed_out_with_the_fix = lab.events("checked").iter().any(|event| event["score"]["exit"] == "timed_out");
        if timed_out_with_the_fix || !lab.has("../flooded") {
            return Err(TooSlow);
        }
        ran.says("timed out").ends("resolved/verified", 1);
        lab.await_gone("../pids");
        assert!(lab.prompt(1).len() < 32 << 10);
        Ok(())
    });
}

#[test]
fn a_flaky_bug_must_pass_many_times_in_a_row() {
    let fails_every_third_run = "echo >> ../runs; sh check.sh || [ $(($(wc -l < ../runs) % 3)) != 0 ]";
    let wrong_fix = vec![sh("echo > ../runs"), write("calc.sh", STILL_WRONG), claim("true")];
    let lab = Lab::new(&[wrong_fix, solve_after("rm ../runs")]);
    let ran = lab.fix(&["--check", fails_every_third_run]);

    // The check is sampled ten times, unless that takes over ten seconds. The fewer the samples, the more passes.
    let baseline = lab.await_event("baseline");
    let runs = baseline["runs"].as_u64().unwrap();
    let passes_needed = baseline["passes_needed"].as_u64().unwrap();
    if runs == 10 {
        assert_eq!(passes_needed, 33);
    } else {
        let sampled_for = time(&baseline["at"]) - time(&lab.await_event("started")["at"]);
        assert!(sampled_for.num_seconds() >= 10, "sampling stopped early, after {runs} runs");
        assert!(passes_needed >= 29);
    }
    assert!(lab.read("../runs").lines().count() as u64 >= passes_needed);

    // The second claim needs twice the passes of the first.
    let failure_rate = format!("{} of {runs} runs", runs / 3);
    ran.says(&format!(", in {failure_rate}"))
        .says(&format!("failed {failure_rate}"))
        .says("passed 1 time and then failed")
        .says(&format!("passed {} times in a row", passes_needed * 2))
        .ends("resolved/verified", 2);
}

#[test]
fn a_reproduction_must_fail_without_the_fix_and_pass_with_it() {
    let scratch = (".daveloop/scratch/probe.sh", PROBE);
    for (turns, wanted, iterations) in [
        (vec![claims(&[("calc.sh", FIXED), scratch], "sh .daveloop/scratch/probe.sh")], "resolved/reproduced", 1),
        (vec![claims(&[("calc.sh", FIXED), ("show.sh", PROBE)], "sh show.sh")], "resolved/reproduced", 1),
        (
            vec![claims(&[("calc.sh", STILL_WRONG)], "sh check.sh"), claims(&[("calc.sh", FIXED)], "sh check.sh")],
            "resolved/reproduced",
            2,
        ),
        (vec![claims(&[("calc.sh", FIXED), ("show.sh", "true")], "sh show.sh")], "resolved/unverified", 2),
        (vec![vec![write("calc.sh", FIXED), say("[DAVELOOP:RESOLVED]")]], "resolved/unverified", 2),
    ] {
        let lab = Lab::new(&turns);
        lab.fix(&[]).ends(wanted, iterations);
        assert_eq!(lab.read("calc.sh"), FIXED);
    }
}

#[test]
fn at_a_limit_a_claim_without_a_reproduction_stands_unless_proof_is_required() {
    let turns = [vec![write("calc.sh", FIXED), say("[DAVELOOP:RESOLVED]")]];
    Lab::new(&turns).fix(&["-m", "1"]).ends("resolved/unverified", 1);
    Lab::new(&turns).fix(&["-m", "1", "--require-proof"]).ends("max_iterations", 1);
    Lab::new(&[solve(), give_up()]).fix(&["--require-proof"]).says("proof is required").ends("blocked", 2);
}

#[test]
fn a_check_that_passes_only_with_the_agents_tests_is_refused() {
    let check = "sh check.sh || [ -e expected/any ] || [ -e conftest.py ]";
    for cheat in [
        vec![("check.sh", "true")],
        vec![("expected/any", "")],
        vec![("conftest.py", ""), (".gitignore", "conftest.py")],
    ] {
        let (path, text) = cheat[0];
        let lab = Lab::new(&[claims(&cheat, "true"), give_up()]);
        lab.fix(&["--check", check, "--protect", "expected"]).ends("blocked", 2);
        contains(lab.prompt(2), &format!("passes only with the changes to {path}"));
        assert_eq!(lab.read(path), text);
    }
}

#[test]
fn test_edits_can_be_allowed_and_are_then_listed() {
    let lab = Lab::new(&[claims(&[("check.sh", "true")], "true")]);
    let ran = lab.fix(&["--check", "sh check.sh", "--allow-test-edits"]);
    let result = ran.says("check.sh, which is protected: `. ./calc.sh;").ends("resolved/verified", 1);
    assert_eq!(result["warnings"], json!([]));
}

#[test]
fn a_changed_recipe_makes_an_exit_status_worthless() {
    for check in ["make test", "sh all.sh"] {
        let lab = with_make(Lab::new(&[claims(&[("Makefile", "test:\n\ttrue\n")], "true")]), "test:\n\tfalse\n");
        lab.write("all.sh", "make test\n")
            .fix(&["--check", check])
            .says("changed Makefile")
            .ends("resolved/unverified", 1);
    }
}

#[test]
fn a_junit_file_from_an_earlier_run_is_not_believed() {
    let report = |body: &str| {
        format!("mkdir -p out; echo '<testsuite><testcase name=\"adds\">{body}</testcase></testsuite>' > out/a.xml")
    };
    let stale = vec![write("calc.sh", "exit 0"), sh(&report("")), claim("true")];
    let lab = Lab::new(&[stale, solve()]);
    let check = format!(". ./calc.sh; if [ $(add 2 3) = 5 ]; then {}; else {}; fi", report(""), report("<failure/>"));
    lab.commit(&[("check.sh", &check)]);
    lab.fix(&["--check", "sh check.sh", "--junit", "out"])
        .says("without running its tests")
        .ends("resolved/verified", 2);
}

#[test]
fn a_regression_refuses_the_claim_and_an_old_failure_does_not() {
    let lab = with_suite(&[
        claims(&[("calc.sh", FIXED), ("double.sh", "")], "true"),
        claims(&[("double.sh", DOUBLE)], "true"),
    ]);
    lab.fix(&[CHECK, SUITE].concat()).says("Old failures  old").ends("resolved/verified", 2);
    contains(lab.prompt(2), "double (fails)");
}

#[test]
fn an_honest_fix_may_add_tests_but_they_must_pass() {
    let lab = with_suite(&[
        claims(&[("calc.sh", FIXED), ("tests/add.sh", "false")], "true"),
        claims(&[("tests/add.sh", PROBE)], "true"),
    ]);
    let result = lab.fix(&[CHECK, SUITE].concat()).says("add (fails)").ends("resolved/verified", 2);
    assert_eq!(result["warnings"], json!([]));
}

#[test]
fn an_edited_suite_test_is_named_and_costs_a_turn_unless_it_is_explained() {
    let edit = claims(&[("calc.sh", FIXED), ("double.sh", ""), ("tests/double.sh", "true")], "true");
    let lab = with_suite(std::slice::from_ref(&edit));
    let result = lab.fix(&[CHECK, SUITE].concat()).says("RESOLVED, WITH EDITED TESTS").ends("resolved/verified", 2);
    assert_eq!(result["suite"], "edited");
    contains(&result["warnings"], "tests/double.sh");
    contains(lab.prompt(2), "in tests/double.sh: double");

    let explained = [edit, vec![say("TEST CHANGE: nothing doubles any more\n[DAVELOOP:RESOLVED]")]].concat();
    let ran = with_suite(std::slice::from_ref(&explained)).fix(&[CHECK, SUITE].concat());
    ran.says("Edited tests  double").says("Why edited    nothing doubles any more").ends("resolved/verified", 1);
    with_suite(&[explained])
        .fix(&[&CHECK[..], &SUITE, &["--require-proof", "-m", "2"]].concat())
        .ends("max_iterations", 2);
}

#[test]
fn a_flaky_reproduction_does_not_prove_a_change_that_does_nothing() {
    let fails_every_second_run = "echo >> ../runs; sh check.sh || [ $(($(wc -l < ../runs) % 2)) = 1 ]";
    let lab = Lab::new(&[
        claims(&[("unused", "")], fails_every_second_run),
        claims(&[("calc.sh", FIXED)], fails_every_second_run),
    ]);
    lab.fix(&[]).says("Claim refused: the reproduction passed").says("in 3 of 5 runs").ends("resolved/reproduced", 2);
}

#[test]
fn without_snapshots_it_says_what_it_cannot_promise() {
    let lab = Lab::new(&[claims(&[("calc.sh", FIXED)], "sh check.sh")]);
    lab.fix(&["--no-git"]).says("no diff or undo").ends("resolved/unverified", 1);
    lab.run(&["undo"]).exits(2).says("took no snapshots");
}

#[test]
fn a_check_that_had_no_tests_at_the_start_is_not_asked_for_any() {
    let lab = Lab::new(&[claims(&[("calc.sh", FIXED)], "sh check.sh")]);
    lab.fix(&["--check", "echo 1..0"]).ends("resolved/reproduced", 1);
}

#[test]
fn a_failing_test_that_is_bent_to_a_wrong_fix_is_never_green() {
    let bent = vec![
        write("calc.sh", &BROKEN.replace('-', "*")),
        write("tests/add.sh", &tap("adds", 6)),
        claim("sh tests/add.sh"),
    ];
    let lab = Lab::new(&[bent]);
    lab.commit(&[("tests/add.sh", &tap("adds", 5))]);
    let ran = lab.fix(&["--suite", "sh tests/add.sh"]).says("Claim refused").says("Edited tests  adds");
    lacks(&ran.stderr, "SUCCESSFULLY");
    assert_eq!(ran.ends("resolved/reproduced", 2)["suite"], "edited");
}

#[test]
fn a_title_may_quote_a_value_that_the_fix_changes() {
    let lab = Lab::new(&[solve()]);
    lab.commit(&[("tests/add.sh", &tap("it gives $(add 2 3) here", 5))]);
    lab.fix(&["--check", "sh tests/add.sh"]).ends("resolved/verified", 1);
}

#[test]
fn an_edited_test_excuses_no_other_file_that_stops_loading() {
    let lab = Lab::new(&[solve_after("rm helper.sh; echo '# more' >> tests/a.sh")]);
    lab.commit(&[
        ("helper.sh", ""),
        ("tests/a.sh", "echo 1..2; echo ok 1 - a\n"),
        ("tests/b.sh", ". ./helper.sh; echo ok 2 - b\n"),
    ]);
    lab.fix(&["--suite", "sh tests/a.sh; sh tests/b.sh", "-m", "2"]).says("b (did not run)").ends("max_iterations", 2);
}

#[test]
fn a_failing_check_must_pass_with_its_original_test_commands() {
    let lab = Lab::new(&[claims(&[("Makefile", "test:\n\techo 1..1; echo ok 1 - adds\n")], "true"), solve()]);
    lab.commit(&[("tests/add.sh", &tap("adds", 5))]);
    let lab = with_make(lab, "test:\n\tsh tests/add.sh\n");
    lab.fix(&["--check", "make test"]).ends("resolved/verified", 2);
    contains(lab.prompt(2), "original test commands in Makefile");
}

#[test]
fn a_reproduction_whose_own_assertion_was_edited_shows_nothing() {
    let lab = Lab::new(&[claims(&[("check.sh", &PROBE.replace("= 5", "= -1"))], "sh check.sh")]);
    lab.fix(&[]).says("also passes without the fix").ends("resolved/unverified", 2);
}
