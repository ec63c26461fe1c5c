//! What a person sees, on an emulated terminal of 80 columns.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::sweep::{SIGN, clear, finds, fixes};
use crate::support::terminal::Terminal;
use crate::support::*;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

/// Waits until the pattern is on the screen, and reads its first group as a length of time.
fn shown_time(terminal: &Terminal, pattern: &str) -> Duration {
    humantime::parse_duration(&terminal.shows_match(pattern)).unwrap()
}

fn snapshot(name: &str, lab: &Lab, args: &[&str]) {
    let screen = Terminal::start(lab, args).finish().screen();
    let changing = [
        (r"\d{8}_\d{6}", "YYYYMMDD_HHMMSS"),
        (r"Directory\s+.*", "Directory  /project"),
        (r"\b\d+(\.\d|m\d\d)?s\b( +│)?", "1.0s"),
        (r"Committed \w+", "Committed 1234567"),
        (r"(Committed  +)\w+", "${1}1234567890"),
        (r"daveloop \d\S+", "daveloop VERSION"),
        (r"--resume \S+", "--resume CONVERSATION"),
    ];
    insta::with_settings!({filters => changing.to_vec(), prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(name, screen)
    });
}

#[test]
fn a_fix_shows_its_reasoning_a_refused_claim_and_the_proof() {
    let reasoning =
        say("=== DAVELOOP REASONING ===\nKNOWN: 2 and 3 give -1\nUNKNOWN: why\nHYPOTHESIS: the operator is wrong, \
        which is a theory long enough that it has to be wrapped onto a second line\
        \nNEXT ACTION: look\nWHY: cheap\n=====");
    let first = vec![reasoning, sh("echo '# hm' >> calc.sh; echo oops; false"), say("[DAVELOOP:RESOLVED]"), cost(0.25)];
    let lab = Lab::new(&[first, solve()]);
    // Without `--runs`, how often the check is run depends on how long it takes.
    snapshot("fix", &lab, &[BUG, "--check", "sh check.sh", "--runs", "3"]);
}

#[test]
fn a_sweep_shows_a_dashboard() {
    let lab = Lab::new(&[finds(SIGN), fixes("REPRO: sh check.sh"), clear()]);
    snapshot("sweep", &lab, &["sweep"]);
}

#[test]
fn the_status_line_shows_progress_and_a_typed_line_steers_the_turn() {
    let wait_then_listen = vec![sh("until [ -e ../go ]; do sleep 0.1; done"), listen("../heard")];
    let lab = Lab::new(&[[wait_then_listen, solve()].concat()]);
    let mut terminal = Terminal::start(&lab, &[BUG]);
    let status_line = r"1/20 · (\w+) · \$0\.00 · Bash until \[ -e \.\./go \]";
    let at_first = shown_time(&terminal, status_line);
    eventually("the clock goes on", || shown_time(&terminal, status_line) > at_first);

    terminal.types("try the minus\n");
    terminal.shows("You: try the minus");
    lab.write("../go", "");
    let finished = terminal.finish();
    assert_eq!(finished.status, 0);
    assert_eq!(finished.screen().matches("try the minus").count(), 1);
    lacks(finished.screen(), "1/20 ·");
    contains(lab.read("../heard"), "try the minus");
}

#[test]
fn a_question_is_asked_at_the_terminal() {
    for (keys, status) in [("Zloty.\n", 0), (CTRL_D, 1), (CTRL_C, 130)] {
        let lab = Lab::new(&[ask(), solve()]);
        let mut terminal = Terminal::start(&lab, &[BUG]);
        terminal.shows("type your answer");
        terminal.types(keys);
        assert_eq!(terminal.finish().status, status);
        assert_eq!(lab.read("../script.json.log").contains("Zloty."), status == 0);
    }
}

#[test]
fn a_usage_limit_shows_a_countdown_to_when_it_lifts() {
    let lifts_at = Utc::now() + TimeDelta::minutes(30);
    let lab = Lab::new(&[usage_limit(lifts_at)]);
    let mut terminal = Terminal::start(&lab, &[BUG]);
    let countdown = r"trying again in (\d+m\d+s)";
    let at_first = shown_time(&terminal, countdown);
    // Both the limit and the countdown are cut to whole seconds.
    assert!(Utc::now() + at_first + TimeDelta::seconds(2) >= lifts_at);
    assert!(at_first <= Duration::from_secs(30 * 60 + 1));
    eventually("it counts down", || shown_time(&terminal, countdown) < at_first);
    terminal.types(CTRL_C);
    assert_eq!(terminal.finish().status, 130);
}

#[test]
fn outside_text_cannot_drive_the_terminal_and_no_color_is_honoured() {
    let escapes = "\x1b]0;owned\x07\x1b[31m\u{9b}77;77H";
    let mut lab =
        Lab::new(&[vec![say(escapes), write("note", escapes), say(&format!("{escapes}?\n[DAVELOOP:BLOCKED]"))]]);
    lab.set("NO_COLOR", "1");
    for args in [&[BUG, "-v", "--json", "--events"][..], &["show"], &["diff"], &["list", "--json"]] {
        let output = String::from_utf8(Terminal::start(&lab, args).finish().output).unwrap();
        // Each command names the file that the agent wrote, so each has shown the run.
        contains(&output, "note");
        for escape in ["\x1b]", "\u{9b}", "\x1b[3"] {
            lacks(&output, escape);
        }
    }
    lacks(lab.run(&[BUG]).stdout, "\x1b");
    contains(lab.run(&[BUG, "--color", "always"]).stdout, "\x1b[");
}

#[test]
fn the_banner_and_the_stars_are_for_a_terminal_that_is_not_quiet() {
    let lab = Lab::new(&[solve()]);
    let piped = lab.run(&[&[BUG, "--isolate"], &CHECK[..]].concat()).stdout;
    let on_terminal =
        |more: &str| Terminal::start(&lab, &[BUG, CHECK[0], CHECK[1], "--isolate", more]).finish().screen();
    for plain in [piped, on_terminal("--quiet")] {
        contains(&plain, "✓ BUG SUCCESSFULLY RESOLVED");
        lacks(&plain, "####");
    }
    let queue = on_terminal("another bug");
    assert_eq!(queue.matches("★ ★ ★ BUG SUCCESSFULLY RESOLVED ★ ★ ★").count(), 2);
    assert_eq!(queue.lines().filter(|line| line.contains("##")).count(), 5);
    lacks(Terminal::start(&lab, &[BUG]).finish().screen(), "★");
}

#[test]
fn no_path_is_broken_across_lines() {
    let mut lab = Lab::new(&[solve()]);
    let name = "p".repeat(40);
    let folder = lab.root.join(&name).join(&name);
    std::fs::create_dir(lab.root.join(&name)).unwrap();
    std::fs::rename(&lab.project, &folder).unwrap();
    lab.project = lab.root.join("home");

    let screen = Terminal::start(&lab, &[BUG, "-d", folder.to_str().unwrap()]).finish().screen();
    contains(&screen, &format!("Directory  {}", std::path::Path::new("…").join(&name).display()));
    contains(&screen, "_summary.md, in the project");
    let missing = format!("/{}", "m".repeat(75));
    contains(Terminal::start(&lab, &[BUG, "-f", &missing]).finish().screen(), &missing);
}

#[test]
fn the_short_help_of_every_command_fits_a_screen_and_the_long_one_has_the_rest() {
    let lab = Lab::empty();
    let everything = lab.run(&["--help"]).exits(0).says("--attempt-with").stdout;
    contains(&everything, "\n\nOther loops:\n  sweep ");
    let listed = everything.lines().skip_while(|line| *line != "Prove or find a bug:");
    let listed = listed.take_while(|line| *line != "Arguments:");
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut calls = vec![vec!["-h"]];
    calls.extend(names.map(|name| vec![name, "-h"]));
    assert!(calls.len() > 20);
    for args in calls {
        let finished = Terminal::start(&lab, &args).finish();
        assert!(finished.status == 0 && finished.screen().lines().count() < 24, "{args:?}\n{}", finished.screen());
    }
    lab.run(&["verify", "-h"]).says("--base");
    lab.run(&["verify", "--help"]).says("--junit");
}

#[test]
fn wait_shows_the_work_of_a_detached_run_as_it_happens() {
    for flags in [&[][..], &["--attempts", "2"]] {
        let second = [vec![pause_in_copy(), sh("touch \"$LAB/late\"; sleep 1 # a late command")], solve()].concat();
        let lab = Lab::new(&[cheat_the_check(), second.clone()]);
        lab.plan_attempt(1, &[cheat_the_check(), second]).plan_attempt(2, &[give_up()]);
        lab.run(&[&[BUG, "--detach", "--check", "sh check.sh"], flags].concat()).exits(0);
        lab.await_file("../busy");

        let terminal = Terminal::start(&lab, &["wait"]);
        terminal.shows("Check      sh check.sh");
        lab.write("../go", "");
        terminal.shows("sleep 1 # a late");
        let finished = terminal.finish();
        assert_eq!((finished.status, finished.screen().matches("BUG SUCCESSFULLY RESOLVED").count()), (0, 1));
        assert_eq!(lab.sh("find .git/daveloop -name feed.jsonl").stdout, "");
    }
}

fn cheat_the_check() -> Turn {
    vec![sh("echo '# nothing' >> calc.sh"), say("[DAVELOOP:RESOLVED]")]
}

#[test]
fn an_edit_shows_its_first_changed_lines_and_the_cost_grows_during_the_turn() {
    let input =
        json!({"file_path": "calc.sh", "old_string": "  same\n  old", "new_string": "  same\n  1\n  2\n  3\n  4"});
    let call = json!([{"type": "tool_use", "id": "edit", "name": "Edit", "input": input}]);
    let usage = json!({"input_tokens": 10_000, "output_tokens": 0});
    let edit = vec![
        send(json!({"type": "assistant", "message": {"id": "reply", "usage": usage, "content": call}})),
        send(json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "edit"}]}})),
        pause(),
    ];
    let lab = Lab::new(&[costing([edit, solve()].concat(), 0.03)]);
    let terminal = Terminal::start(&lab, &[BUG]);
    terminal.shows("Edit calc.sh → ok\n      - old\n      + 1\n      + 2\n      + 3\n\n");
    terminal.shows("· up to $0.20 ·");
    lab.write("../go", "");
    contains(terminal.finish().screen(), "$0.03, 1 iteration");
}

#[test]
fn the_ending_fits_24_rows_with_the_manual_steps_and_loses_no_warning() {
    let lab = Lab::new(&[]);
    for number in 0..12 {
        lab.write(&format!("tests/a_test_with_a_long_name_{number}.sh"), "the first line\n");
    }
    let edit_tests = sh("for file in tests/*; do echo another line > $file; done");
    let account = say("MANUAL STEPS: Press the orange button.\nREPRO: none (no device)\n[DAVELOOP:RESOLVED]");
    lab.commit(&[]).plan(&[vec![edit_tests, write("calc.sh", FIXED), account]]);

    let screen = Terminal::start(&lab, &[BUG, "--quiet"]).finish().screen();
    let ending = &screen[screen.find("! RESOLVED, NOT VERIFIED").unwrap()..];
    assert!(ending.lines().count() <= 22, "{ending}");
    for text in ["Press the orange button.", "and 10 more", "daveloop undo", "claude --resume"] {
        contains(ending, text);
    }
    assert_eq!(screen.matches("Warning").count(), 12);
}
