//! `--attempts N`

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::*;

/// A lab in which each attempt has turns of its own. `$LAB` is the folder above the project.
fn lab_with(attempts: &[&[Turn]]) -> Lab {
    let mut lab = Lab::new(&[]);
    lab.set("LAB", lab.root.clone());
    for (number, turns) in (1..).zip(attempts) {
        lab.plan_attempt(number, turns);
    }
    lab
}

fn try_with(lab: &Lab, count: &str, more: &[&str]) -> Ran {
    lab.fix(&[&CHECK[..], &["--attempts", count], more].concat())
}

/// One field of each attempt in a result.
fn each(result: &Value, name: &str) -> Value {
    result["attempts"].as_array().unwrap().iter().map(|attempt| field(attempt, name).clone()).collect()
}

/// Waits until the attempt with this number has ended.
fn await_end_of(number: u32) -> Value {
    let patch = format!("\"$LAB/logs/$DAVELOOP_RUN.{number}.patch\"");
    sh(&format!("until [ -e {patch} ]; do sleep 0.05; done"))
}

#[test]
fn the_one_that_is_proved_is_applied_and_a_crash_ends_no_other() {
    for form in forms() {
        let junk = [vec![write("junk", "")], give_up()].concat();
        let mut lab = lab_with(&[&[costing(junk, 0.25)], &[costing(solve(), 0.5)], &[vec![die("no such option")]]]);
        lab.set("DAVELOOP_ISOLATION", form);
        let result = try_with(&lab, "3", &[]).says("the only one that was proved").ends("resolved/verified", 1);
        assert_eq!(each(&result, "proof"), json!([null, "verified", null]));
        assert_eq!(each(&result, "won"), json!([false, true, false]));
        assert_eq!((&result["attempts"][0]["outcome"], &result["cost_usd"]), (&json!("blocked"), &json!(0.75)));
        assert_eq!((lab.read("calc.sh").as_str(), lab.has("junk"), lab.copies()), (FIXED, false, 0));
        for page in [lab.read(result["summary_path"].as_str().unwrap()), lab.run(&["show", "--html"]).stdout] {
            for text in ["1: blocked; claude", "attempt 2, because", "A minus for a plus."] {
                contains(&page, text);
            }
        }
        assert_eq!(lab.run(&["list", "--json"]).lines().len(), 1);
        lab.run(&["undo"]).exits(0);
        assert_eq!(lab.read("calc.sh"), BROKEN);
    }
}

#[test]
fn once_one_is_proved_the_others_finish_their_turn_and_stop() {
    let slow = [vec![await_end_of(1)], attempt()].concat();
    let lab = lab_with(&[&[solve()], &[slow, solve()], &[[vec![await_end_of(1)], solve()].concat()]]);
    let result = try_with(&lab, "3", &["--log-dir", "../logs"]).ends("resolved/verified", 1);
    assert_eq!(each(&result, "outcome"), json!(["resolved", "interrupted", "resolved"]));
    assert_eq!(each(&result, "iterations"), json!([1, 1, 1]));
}

#[test]
fn an_attempt_stops_waiting_for_a_usage_limit_once_another_is_proved() {
    let lab = lab_with(&[&[solve()], &[usage_limit(chrono::Utc::now() + chrono::TimeDelta::hours(1))]]);
    lab.fix_without_getting_stuck(&[&CHECK[..], &["--attempts", "2"]].concat()).ends("resolved/verified", 1);
}

#[test]
fn the_fix_that_passes_the_others_tests_beats_a_smaller_one() {
    let longer = format!("# Three\n# lines\n{FIXED}");
    for (test, repro, flags) in [
        (".daveloop/scratch/other.sh", "sh .daveloop/scratch/other.sh", &[][..]),
        ("tests/other.sh", "sh tests/other.sh", &CHECK[..]),
        ("tests/other.sh", "sh check.sh", &["--check", "sh check.sh", "--suite", "sh check.sh && sh tests/other.sh"]),
    ] {
        let special = claims(&[("calc.sh", SPECIAL_CASED)], "sh check.sh");
        let honest = claims(&[("calc.sh", &longer), (test, OTHER_SUM)], repro);
        let lab = lab_with(&[&[special], &[honest]]);
        if flags.len() > 2 {
            lab.commit(&[("tests/other.sh", "")]);
        }
        let ran =
            lab.fix(&[flags, &["--attempts", "2"]].concat()).says("attempt 1, fails the tests of attempt 2").exits(0);
        assert_eq!(each(&ran.lines()[0], "won"), json!([false, true]));
        assert_eq!([lab.read("calc.sh"), lab.read(test)], [longer.as_str(), OTHER_SUM]);
    }
}

#[test]
fn a_reproduction_that_names_its_plain_copy_is_run_on_the_others_all_the_same() {
    let claim_with_path = "printf 'REPRO: cd %s && sh tests/other.sh\\n[DAVELOOP:RESOLVED]' \"$PWD\"";
    let mut lab = lab_with(&[]);
    lab.write("../1.sh", format!("printf %s {} > calc.sh", shell_words::quote(SPECIAL_CASED)))
        .write("../2.sh", "cp \"$LAB/fixed\" calc.sh; mkdir tests; cp \"$LAB/other\" tests/other.sh")
        .write("../fixed", format!("# Longer\n{FIXED}"))
        .write("../other", OTHER_SUM);
    lab.set("DAVELOOP_AGENT_COMMAND", format!("sh \"$LAB/$DAVELOOP_ATTEMPT.sh\"; {claim_with_path}"));
    lab.set("DAVELOOP_ISOLATION", "copy");
    try_with(&lab, "2", &[])
        .says("attempt 1, fails the tests of attempt 2")
        .says("not used to choose the winner")
        .exits(0);
}

#[test]
fn an_approved_fix_beats_a_smaller_one_whose_review_failed() {
    let longer = claims(&[("calc.sh", &format!("# Adds\n{FIXED}"))], "none (x)");
    let lab = lab_with(&[&[cheat(), vec![say("Hm.")]], &[longer, approve()]]);
    let result = try_with(&lab, "2", &["--review"]).ends("resolved/verified", 1);
    assert_eq!(each(&result, "won"), json!([false, true]));
}

#[test]
fn an_attempt_waits_for_money_that_another_holds_and_gets_what_that_one_leaves() {
    let holder = costing([vec![pause_in_copy()], give_up()].concat(), 0.5);
    let spender = costing([vec![sh("until [ -e \"$LAB/busy\" ]; do sleep 0.02; done")], attempt()].concat(), 5.0);
    let lab = lab_with(&[&[spender, solve()], &[holder]]);
    let run = lab.start(&[&[BUG, "--attempts", "2", "--max-cost", "10", "--events"], &CHECK[..]].concat());
    eventually("the first has spent its share", || lab.read("../stdout").contains("\"checked\""));
    lab.write("../go", "");
    assert_eq!((run.wait(), lab.read("calc.sh").as_str()), (Some(0), FIXED));
}

#[test]
fn among_equals_the_fewest_source_lines_win_and_tests_do_not_count() {
    let wordy = claims(&[("calc.sh", &format!("# Adds\n{FIXED}"))], "none (x)");
    let well_tested = claims(&[("calc.sh", FIXED), ("tests/many.sh", &"true\n".repeat(9))], "none (x)");
    let lab = lab_with(&[&[wordy], &[well_tested]]);
    try_with(&lab, "2", &[]).says("attempt 2, because").says("2, against 3").ends("resolved/verified", 1);
}

#[test]
fn a_fix_that_nothing_proves_wins_only_if_none_is_proved() {
    let proved = claims(&[("calc.sh", &format!("# Adds\n{FIXED}"))], "sh check.sh");
    let lab = lab_with(&[&[solve()], &[proved]]);
    lab.fix(&["--attempts", "2", "--isolate"]).ends("resolved/reproduced", 1);
    lab.plan_attempt(2, &[give_up()]).fix(&["--attempts", "2"]).ends("resolved/unverified", 1);
}

#[test]
fn a_winner_that_fails_anothers_test_comes_with_a_warning() {
    let partial = |sum: &str| {
        let fix = format!("add() {{ [ \"$1 $2\" = '{sum}' ] && echo $(($1 + $2)); }}\n");
        claims(&[("calc.sh", &fix)], &format!(". ./calc.sh; [ \"$(add {sum})\" = 5 ]"))
    };
    let lab = lab_with(&[&[partial("2 3")], &[partial("1 4")]]);
    let result = lab.fix(&["--attempts", "2"]).ends("resolved/reproduced", 1);
    contains(&result["warnings"], "fails the tests of attempt 2");
}

#[test]
fn with_no_winner_nothing_changes_and_each_patch_is_kept() {
    let lab = lab_with(&[&[attempt()], &[[vec![write("second", "")], give_up()].concat()]]);
    let before = lab.files_and_times();
    let result = try_with(&lab, "2", &["-m", "2"]).says("--good REV").ends("max_iterations", 2);
    assert_eq!((lab.files_and_times(), &result["files_changed"]), (before, &json!([])));
    let id = result["id"].as_str().unwrap();
    contains(lab.read(format!(".daveloop/logs/{id}.1.patch")), "+# attempt 2");
    lab.run(&["diff", &format!("{id}.2")]).says("second");
    lab.run(&["resume", &format!("{id}.2")]).exits(2).says(&format!("daveloop resume {id}`"));

    // Freeing snapshots must not lose those of a kept run's attempts.
    lab.run(&["clean", "--keep", "1"]).exits(0);
    lab.run(&["apply", &format!("{id}.2")]).exits(0);
    assert!(lab.has("second"));
    lab.run(&["undo"]).exits(0);
    assert!(!lab.has("second"));

    lab.plan_attempt(2, &[give_up(), solve()]);
    lab.run(&["resume", "--message", "it is the sign", "--json"]).ends("resolved/verified", 2);
    contains(lab.prompt(4), "it is the sign");
    lab.run(&["clean"]).exits(0);
    assert_eq!(lab.sh("ls .daveloop/logs").exits(0).stdout, "");
}

#[test]
fn a_loop_that_gets_nowhere_names_what_would_help() {
    Lab::new(&[attempt()]).fix(&["-m", "1"]).says("--attempts 3").says("--good REV").ends("max_iterations", 1);
}

#[test]
fn the_winner_is_delivered_as_the_flags_say() {
    for (flag, placement, in_folder) in
        [("--isolate", "waiting", BROKEN), ("--branch", "on_branch", BROKEN), ("--commit", "applied", FIXED)]
    {
        let lab = lab_with(&[&[give_up()], &[solve()]]);
        let result = try_with(&lab, "2", &[flag]).ends("resolved/verified", 1);
        assert_eq!((&result["placement"], lab.read("calc.sh").as_str()), (&json!(placement), in_folder));
        assert_eq!(lab.git("status --porcelain"), "");
        let commits = lab.git("log --all --format=%b").matches("A minus for a plus").count();
        assert_eq!(commits, usize::from(flag != "--isolate"));
    }
}

#[test]
fn in_a_queue_each_bug_starts_from_the_winner_before_it_even_without_a_repository() {
    let lab = Lab::new(&[[vec![sh("echo x >> notes")], solve()].concat()]);
    lab.sh("rm -rf .git").exits(0);
    let results = lab.run(&["bug one", "bug two", "--attempts", "2", "--json"]).exits(0).lines();
    assert_eq!((outcomes(&results), lab.read("notes").as_str()), (vec!["resolved"; 2], "x\nx\n"));
}

#[test]
fn the_users_edits_meanwhile_are_never_overwritten() {
    let lab = lab_with(&[&[give_up()], &[[vec![pause_in_copy()], solve()].concat()]]);
    let run = lab.start(&[&[BUG, "--json", "--attempts", "2"], &CHECK[..]].concat());
    lab.await_file("../busy");
    lab.write("calc.sh", "mine\n").write("../go", "");
    assert_eq!((run.wait(), lab.read("calc.sh").as_str()), (Some(1), "mine\n"));
    let result = &json_lines(&lab.read("../stdout"))[0];
    assert_eq!(result["placement"], "waiting");
    contains(&result["warnings"], "your edits overlap the fix in calc.sh");
}

#[test]
fn resume_goes_on_with_the_attempts_that_an_interrupt_or_a_kill_cut_short() {
    for signal in ["INT", "KILL"] {
        let cut = vec![await_end_of(1), write("half", ""), pause_in_copy()];
        let lab = lab_with(&[&[costing(give_up(), 0.25)], &[cut, solve()]]);
        let run = lab.start(&[&[BUG, "--attempts", "2", "--log-dir", "../logs"], &CHECK[..]].concat());
        lab.await_file("../busy");
        run.signal(signal);
        assert_eq!(run.wait(), if signal == "INT" { Some(130) } else { None });
        let stopped = lab.run(&["show", "--json"]).lines().remove(0);
        assert_eq!((&stopped["outcome"], lab.copies()), (&json!("interrupted"), 0));
        lab.run(&["clean"]).says("Deleted 0");

        let result = lab.run(&["resume", "--json"]).ends("resolved/verified", 2);
        assert_eq!(each(&result, "outcome"), json!(["blocked", "resolved"]));
        assert_eq!((&result["cost_usd"], lab.turns().len(), lab.has("half")), (&json!(0.25), 3, true));
    }
}

#[test]
fn attempts_share_the_users_cap_and_the_default_one() {
    for (flags, cost_of_turn, first_share) in [(&["--max-cost", "4"][..], 2.0, "2.0000"), (&[], 12.5, "12.5000")] {
        let both_at_work = sh("touch \"$LAB/in-$DAVELOOP_ATTEMPT\"; until [ -e \"$LAB/in-1\" -a -e \"$LAB/in-2\" ]; \
            do sleep 0.02; done");
        let turn = costing([vec![both_at_work], attempt()].concat(), cost_of_turn);
        let turns = std::slice::from_ref(&turn);
        let lab = lab_with(&[turns, turns]);
        let result = try_with(&lab, "2", flags).says("cost cap").ends("limit", 1);
        assert_eq!((&result["cost_usd"], lab.turns().len()), (&json!(2.0 * cost_of_turn), 2));
        contains(lab.args(1), &format!("--max-budget-usd {first_share}"));
    }
}

#[test]
fn a_message_reaches_every_attempt_and_one_can_be_stopped_alone() {
    let listener = |rest: Turn| [vec![sh("touch \"$LAB/in-$DAVELOOP_ATTEMPT\""), listen("heard")], rest].concat();
    let lab = lab_with(&[&[listener(solve())], &[listener(give_up())], &[listener(give_up())]]);
    let id = lab.run(&[&[BUG, "--attempts", "3", "--detach"], &CHECK[..]].concat()).exits(0).stdout;
    for number in 1..=3 {
        lab.await_file(&format!("../in-{number}"));
    }
    lab.run(&["stop", &format!("{}.3", id.trim())]).exits(0).says("The other attempts continue");
    lab.run(&["tell", "mind the zloty"]).exits(0);
    let result = lab.run(&["wait", "--json"]).ends("resolved/verified", 1);
    assert_eq!(each(&result, "outcome"), json!(["resolved", "blocked", "interrupted"]));
    contains(lab.read("heard"), "mind the zloty");
}

#[test]
fn agents_take_turns_and_commands_know_their_attempt() {
    let mut lab = lab_with(&[&[solve()], &[solve()], &[solve()]]);
    lab.set("CLAW_CLI_PATH", scripted_agent());
    let check = "touch \"$LAB/check-$DAVELOOP_ATTEMPT\"; sh check.sh";
    let agents = ["--attempt-with", "claude:opus", "--attempt-with", "claw", "--isolate", "--check", check];
    let result = lab.fix(&[&agents[..], &["--attempts", "3"]].concat()).ends("resolved/verified", 1);
    assert_eq!(each(&result, "agent"), json!(["claude:opus", "claw", "claude:opus"]));
    assert!(lab.has("../check-3"));
    assert_eq!(each(&lab.fix(&agents).ends("resolved/verified", 1), "agent"), json!(["claude:opus", "claw"]));
}

#[test]
fn each_attempt_has_its_own_review_and_events() {
    let lab = lab_with(&[&[cheat(), object(), give_up()], &[cheat(), object(), solve(), approve()]]);
    let lines = try_with(&lab, "2", &["--review", "--events"]).exits(0).lines();
    assert_eq!((&lines.last().unwrap()["review"], lab.read("calc.sh").as_str()), (&json!("approved"), FIXED));
    let count = |kind: &str, attempt: Value, role: &str| {
        let is_it = |line: &&Value| line["event"] == kind && line["attempt"] == attempt && line["agent_role"] == role;
        lines.iter().filter(is_it).count()
    };
    assert_eq!(count("turn_started", json!(2), "reviewer"), 2);
    assert_eq!(lines.iter().filter(|line| line["event"] == "ended").count(), count("ended", json!(null), "fixer"));
}

#[test]
fn a_terminal_has_a_live_line_for_each_attempt() {
    let waits = [[vec![pause_in_copy()], solve()].concat()];
    let lab = lab_with(&[&waits, &waits]);
    let terminal = Terminal::start(&lab, &[&[BUG, "--attempts", "2"], &CHECK[..]].concat());
    for number in 1..=2 {
        terminal.shows(&format!("Attempt {number}  claude  1/20 · Bash touch"));
    }
    lab.write("../go", "");
    let screen = terminal.finish().screen();
    contains(&screen, "✓ Attempt 2: resolved, verified");
    lacks(&screen, "1/20 ·");
}

#[test]
fn a_bad_count_or_agent_is_an_input_error() {
    let lab = Lab::new(&[solve()]);
    for (flags, complaint) in [
        (&["--attempts", "0"][..], "at least 1"),
        (&["--attempts", "17"], "the maximum is 16"),
        (&["--attempt-with", "gpt"], "claude, codex or claw"),
        (&["--attempt-with", "claude", "--attempt-with", "codex"], "CODEX_CLI_PATH"),
        (&["--attempts", "2", "--no-git"], "--attempts 1"),
        (&["--attempts", "2", "--context", "continue"], "each other's conversations"),
    ] {
        lab.fix(flags).exits(2).says(complaint);
    }
    assert!(lab.turns().is_empty() && !lab.has(".daveloop"));
}

#[test]
fn a_sweep_heeds_neither_setting_and_the_runs_variables_are_no_settings() {
    let mut lab = Lab::new(&[vec![say("ETCH_ALL_CLEAR")]]);
    lab.set("DAVELOOP_ATTEMPT", "2");
    lab.commit(&[("daveloop.toml", "attempts = 3\nreview = true\nreview_with = \"codex\"\n")]);
    assert_eq!(field(&lab.run(&["sweep", "--json"]).exits(0).lines()[0], "attempts"), &json!(null));
}
