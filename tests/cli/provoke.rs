//! `provoke` and `--provoke`, on a bug that shows only in one time zone. `tests/real/` has the other conditions.

use serde_json::json;

use crate::support::*;

const WRONG_FAR_EAST: &str = "add() { [ \"$(date +%z)\" = +1400 ] && echo 0 || echo $(($1 + $2)); }\n";
const WRONG_ELSEWHERE: &str = "add() { [ \"$(date +%z)\" = +1400 ] && echo $(($1 + $2)) || echo 0; }\n";
const PROVOKE: [&str; 3] = ["--provoke", "--check", "sh check.sh"];

fn with_rare_bug(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.commit(&[("calc.sh", WRONG_FAR_EAST)]);
    lab
}

/// The bug also shows in every eighth run anywhere, where `add` gives `rare_sum`.
fn with_flaky_bug(rare_sum: &str, turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    let flaky = format!("echo >> $LAB/runs; [ $(($(wc -l < $LAB/runs) % 8)) = 0 ] && add() {{ echo {rare_sum}; }}\n");
    lab.commit(&[("calc.sh", &format!("{WRONG_FAR_EAST}{flaky}"))]);
    lab
}

fn still_broken() -> Turn {
    vec![sh("echo '# steadier now' >> calc.sh"), claim("none (see the check)")]
}

#[test]
fn the_command_that_is_printed_fails_until_the_bug_is_fixed() {
    let lab = with_rare_bug(&[]);
    let ran =
        lab.run(&["provoke", "--json", "--", "sh", "check.sh"]).exits(0).says("CONDITION FOUND").says("add gave 0");
    let result = ran.lines().pop().unwrap();
    assert_eq!(
        fields(&result["condition"], &["kind", "failures", "runs", "polluter"]),
        json!(["time_zone", 3, 3, null])
    );
    assert_eq!(lab.git("status --porcelain --ignored"), "");
    lab.run(&["list"]).never_says("check.sh");

    let command = result["condition"]["command"].as_str().unwrap();
    lab.sh(command).exits(1).says("add gave 0");
    // An agent types it inside a run, and perhaps after breaking the settings.
    lab.write("calc.sh", FIXED).write("daveloop.toml", "build = 'false'");
    lab.sh(&format!("DAVELOOP_RUN=1 {command}")).exits(0).says("add gave 5");
}

#[test]
fn a_search_that_finds_nothing_says_what_it_tried_and_what_is_still_possible() {
    let lab = Lab::new(&[]);
    let ran = lab.write("calc.sh", FIXED).run(&["provoke", "--events", "--json", "-c", "sh check.sh"]).exits(1);
    let ran = ran.says("none was found among time_zone, locale, load").says("a failure in 1 of 10 runs");
    let lines = ran.says("not tried: no Python was seen").lines();
    assert_eq!(lines.iter().filter(|line| line["event"] == "condition_tried").count(), 7);
    assert_eq!(fields(lines.last().unwrap(), &["condition", "plain_runs", "plain_failures"]), json!([null, 30, 0]));
}

#[test]
fn a_command_that_always_fails_needs_no_provoking() {
    Lab::new(&[]).run(&["provoke", "-c", "sh check.sh"]).exits(1).says("always fails, so it needs no provoking");
}

#[test]
fn what_cannot_start_is_an_input_error() {
    let lab = Lab::new(&[]);
    lab.run(&["provoke"]).exits(2).says("no command to provoke");
    lab.run(&["provoke", "--", "no-such-program"]).exits(2).says("cannot start");
    lab.run(&["provoke", "-c", "true && no-such-program"]).exits(2).says("cannot start");
    lab.run(&["provoke", "--build", "echo no compiler; false", "-c", "true"]).exits(2).says("no compiler");
    lab.run(&["provoke", "--under", "order=sideways", "-c", "true"]).exits(2).says("is not a condition");
    lab.run(&[BUG, "--provoke"]).exits(2).says("give one with --check");
    lab.run(&["verify", "--provoke"]).exits(2).says("give one with --check");
}

#[test]
fn a_time_out_under_a_condition_is_no_finding() {
    let check = "[ \"$(date +%z)\" != +1400 ] || timeout 0.01 sleep 9";
    Lab::new(&[]).run(&["provoke", "-c", check]).exits(1).says("a run timed out, which does not count");
}

#[test]
fn a_command_that_outlasts_the_time_limit_is_ended() {
    Lab::new(&[]).run(&["provoke", "--max-time", "1", "--", "sleep", "600"]).exits(1).says("raise --max-time");
}

#[test]
fn the_condition_reaches_the_server_too() {
    let (lab, port) = (with_rare_bug(&[]), free_port());
    let (serve, check) = (sum_server(&port), ask_server(&port));
    let ran = lab.run(&["provoke", "--json", "--serve", &serve, "--ready", &port, "-c", &check]).exits(0);
    lab.sh(ran.lines()[0]["condition"]["command"].as_str().unwrap()).exits(1).says("0");
}

#[cfg(target_os = "linux")]
#[test]
fn load_confines_the_command_or_keeps_the_processors_busy_and_leaves_nothing_behind() {
    let lab = Lab::new(&[]);
    assert_eq!(lab.run(&["provoke", "--under", "load=one_processor", "--", "nproc"]).exits(0).stdout, "1\n");
    for (signal, status) in [("INT", Some(130)), ("KILL", None)] {
        // The keeper is the shell's parent, and daveloop is the keeper's.
        let check = format!(
            "daveloop=$(cut -d ' ' -f 4 /proc/$PPID/stat); cat /proc/$daveloop/task/*/comm > ../threads; \
             echo $daveloop $PPID $$ > ../pids; mv ../pids ../{signal}; exec sleep 600"
        );
        let running = lab.start(&["provoke", "--under", "load=busy", "-c", &check]);
        lab.await_file(&format!("../{signal}"));
        contains(lab.read("../threads"), "busy");
        running.signal(signal);
        assert_eq!(running.wait(), status);
        lab.await_gone(&format!("../{signal}"));
    }
}

#[test]
fn secrets_stay_out_of_what_provoke_prints() {
    let lab = with_rare_bug(&[]);
    lab.write(".env", "API_TOKEN=from-the-dotenv-file\n");
    let check = "cat .env; PASSWORD=in-the-command-line sh check.sh";
    let ran = lab.run(&["provoke", "--json", "--events", "-c", check]).exits(0).says("API_TOKEN=");
    ran.never_says("from-the-dotenv-file").never_says("in-the-command-line");
}

#[test]
fn a_fix_is_proved_under_the_condition_and_without_it() {
    let lab = with_rare_bug(&[still_broken(), claims(&[("calc.sh", WRONG_ELSEWHERE)], "none"), solve()]);
    let result = lab.fix(&PROVOKE).says("passes without the condition too").ends("resolved/verified", 3);
    assert_eq!(result["condition"]["kind"], "time_zone");
    let command = result["condition"]["command"].as_str().unwrap();
    for turn in [1, 2] {
        contains(lab.prompt(turn), command);
        contains(lab.prompt(turn), "add gave 0");
    }
    contains(lab.read(result["summary_path"].as_str().unwrap()), "**Condition:** time");
}

#[test]
fn a_fix_that_moves_the_bug_to_the_far_west_is_refused() {
    let lab = with_rare_bug(&[claims(&[("calc.sh", &WRONG_FAR_EAST.replace("+1400", "-1100"))], "none"), solve()]);
    lab.fix(&PROVOKE).ends("resolved/verified", 2);
    contains(lab.prompt(2), "This run had the time zone");
}

#[test]
fn a_check_that_has_never_failed_is_provoked_only_on_request() {
    let lab = with_rare_bug(&[solve()]);
    assert_eq!(*field(&lab.run(&["--json", "-c", "sh check.sh"]).exits(0).lines()[0], "condition"), json!(null));
    assert!(lab.events("provoked").is_empty() && lab.turns().is_empty());
    lab.run(&[&["--json"], &PROVOKE[..]].concat()).ends("resolved/verified", 1);
}

#[test]
fn a_check_that_fails_rarely_is_provoked_unasked() {
    let result = with_flaky_bug("0", &[solve()]).fix(&CHECK).ends("resolved/verified", 1);
    assert_eq!(result["condition"]["kind"], "time_zone");
}

#[test]
fn an_unasked_search_does_not_take_another_failure_for_the_bug() {
    let ran = with_flaky_bug("nonsense", &[solve()]).fix(&CHECK).says("failed in another way");
    assert_eq!(*field(&ran.ends("resolved/verified", 1), "condition"), json!(null));
}

#[test]
fn resume_provokes_a_fix_that_could_not_be_proved() {
    let lab = with_rare_bug(&[still_broken(), solve()]);
    lab.fix(&CHECK).ends("resolved/unverified", 1);
    let result = lab.run(&["resume", "--provoke", "--json"]).ends("resolved/verified", 2);
    contains(lab.prompt(2), "The condition that shows the bug");
    contains(lab.prompt(2), result["condition"]["command"].as_str().unwrap());
}

#[test]
fn a_stopped_run_keeps_its_condition_and_a_follow_up_must_keep_to_it() {
    let breaks_it_again = claims(&[("calc.sh", &format!("{WRONG_FAR_EAST}# tidied\n"))], "none");
    let lab = with_rare_bug(&[give_up(), solve(), breaks_it_again]);
    lab.fix(&PROVOKE).says("See it again").ends("blocked", 1);
    lab.run(&["resume", "--json", "--message", "go on"]).ends("resolved/verified", 2);
    assert_eq!(lab.events("provoked").len(), 1);
    // The new check never shows the bug, so only the earlier proof can notice.
    lab.run(&["resume", "--message", "tidy up", "-c", "true", "-m", "1"]).exits(1).says("proved the fix before");
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn attempts_share_one_search_and_a_bisection_uses_its_condition() {
    let lab = Lab::new(&[solve()]);
    lab.commit(&[("calc.sh", FIXED)]).git("tag good");
    let culprit = lab.commit(&[("calc.sh", WRONG_FAR_EAST)]).git("rev-parse HEAD");
    lab.commit(&[("notes", "later")]);
    let ran = lab.fix(&[&PROVOKE[..], &["--attempts", "2", "--good", "good", "--events"]].concat());
    let searches =
        ran.lines().iter().filter(|line| line["event"] == "condition_tried" && line["result"] == "found").count();
    assert_eq!((searches, ran.ends("resolved/verified", 1)["culprit"].as_str()), (1, Some(culprit.trim())));
}

#[test]
fn a_commit_is_tested_under_the_condition() {
    // The fix works only with a change that the user has not committed.
    let lab = with_rare_bug(&[claims(&[("calc.sh", &format!("{WRONG_FAR_EAST}. ./extra.sh\n"))], "none")]);
    lab.commit(&[("extra.sh", "")]).write("extra.sh", FIXED);
    let before = lab.repository();
    lab.fix(&[&PROVOKE[..], &["--commit"]].concat()).exits(1).says("given the time zone");
    assert_eq!(lab.repository(), before);
}

#[test]
fn the_pull_request_names_the_condition_and_no_path_of_this_machine() {
    let mut lab = with_rare_bug(&[solve()]);
    let github = lab.with_fake_github();
    lab.fix(&[&PROVOKE[..], &["--pr"]].concat()).exits(0);
    let body = github.only_pull_request().body;
    contains(&body, "**Condition:** time");
    lacks(&body, BINARY);
}

#[test]
fn verify_proves_a_fix_only_with_the_condition() {
    let lab = with_rare_bug(&[]);
    let verify = |flags: &[&str]| lab.run(&[&["verify", "--json"], flags].concat());
    lab.write("calc.sh", format!("{WRONG_FAR_EAST}# steadier now\n"));
    verify(&PROVOKE).ends("refused", 0);
    lab.write("calc.sh", FIXED);
    verify(&CHECK).ends("resolved/unverified", 0);
    assert_eq!(verify(&PROVOKE).ends("resolved/verified", 0)["condition"]["kind"], "time_zone");

    lab.write("tests/sum_test.sh", PROBE);
    verify(&["--provoke", "--check", "sh tests/sum_test.sh"]).says("time_zone: ").ends("resolved/reproduced", 0);
}
