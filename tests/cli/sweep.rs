//! `daveloop sweep` and `init`. The turns of a round are the scanner's, fixer's, breaker's and runner's.

use serde_json::{Value, json};

use crate::support::*;

pub fn finds(findings: &str) -> Turn {
    vec![say(&format!("{findings}\n<etch_summary>found something</etch_summary>\nETCH_ISSUES_FOUND"))]
}

pub fn clear() -> Turn {
    vec![say("<etch_summary>nothing found</etch_summary>\nETCH_ALL_CLEAR")]
}

pub fn fixes(words: &str) -> Turn {
    vec![
        write("calc.sh", &format!("{FIXED}# {{n}}\n")),
        say(&format!("{words}\n<etch_summary>Fix the sign</etch_summary>")),
    ]
}

pub const SIGN: &str = "- calc.sh:1 — add subtracts";

fn states(result: &Value) -> Vec<&str> {
    result["findings"].as_array().unwrap().iter().map(|finding| finding["state"].as_str().unwrap()).collect()
}

#[test]
fn a_fix_is_judged_committed_attacked_and_tested() {
    let runner = [vec![write("tests/new.sh", "true")], clear()].concat();
    let lab =
        Lab::new(&[finds(SIGN), fixes("REPRO: sh check.sh"), finds("- calc.sh:1 — it overflows"), clear(), runner]);
    let result =
        lab.write("mine", "edited by hand").run(&["sweep", "the arithmetic", "--json"]).ends("resolved/reproduced", 2);
    assert_eq!(states(&result), ["reproduced", "dismissed"]);
    assert_eq!(lab.conversations(), [0, 1, 2, 3, 4]);
    contains(lab.args(1), "--tools Read,Glob,Grep ");
    contains(lab.prompt(1), "the arithmetic");
    contains(lab.prompt(3), "+add() { echo $(($1 + $2)); }");
    contains(lab.prompt(4), "it overflows");
    assert_eq!(lab.git("show --format=%s --name-only"), "Fix the sign\n\ncalc.sh\n");
    assert_eq!(lab.git("status --porcelain"), "?? mine\n");
    contains(lab.sh("cat etch-loop/etch-reports/etch-report-*.md").stdout, "it overflows");
}

#[test]
fn a_finding_that_the_fix_did_not_reach_keeps_the_sweep_open() {
    let lab = Lab::new(&[finds(&format!("{SIGN}\n- other.sh:9 — it leaks")), fixes(""), clear()]);
    assert_eq!(states(&lab.run(&["sweep", "-n", "1", "--json"]).ends("max_iterations", 1)), ["unverified", "open"]);
    assert_eq!(
        states(&lab.run(&["resume", "-n", "2", "--json"]).ends("resolved/unverified", 2)),
        ["unverified", "dismissed"]
    );
}

#[test]
fn each_finding_is_proved_by_its_own_reproduction() {
    let account = "FIXED: calc.sh:1\nREPRO: sh check.sh\nFIXED: other.sh:9\nREPRO: true";
    let lab = Lab::new(&[finds(&format!("{SIGN}\n- other.sh:9 — it leaks")), fixes(account), clear()]);
    assert_eq!(states(&lab.run(&["sweep", "--json"]).ends("resolved/unverified", 1)), ["reproduced", "unverified"]);
}

#[test]
fn a_fixer_may_dismiss_a_finding() {
    let lab = Lab::new(&[finds(SIGN), vec![say("DISMISSED: calc.sh:1 — it is meant to")]]);
    let result = lab.run(&["sweep", "--json"]).ends("resolved", 1);
    assert_eq!(result["findings"][0]["reason"], "it is meant to");
    assert_eq!(lab.turns().len(), 2);
}

#[test]
fn a_finding_that_keeps_coming_back_stalls_the_sweep() {
    let lab = Lab::new(&[finds(SIGN)]);
    assert_eq!(states(&lab.run(&["sweep", "--json"]).ends("stalled", 4)), ["open"]);
}

#[test]
fn a_fix_that_breaks_the_suite_is_rolled_back_and_the_next_fixer_is_told() {
    let lab = Lab::new(&[finds(SIGN), fixes(""), finds(SIGN), fixes("")]);
    let mine = format!("{BROKEN}# keep me\n");
    lab.write("calc.sh", &mine)
        .run(&["sweep", "-n", "2", "--suite", "grep keep calc.sh", "--json"])
        .ends("max_iterations", 2);
    assert_eq!(lab.read("calc.sh"), mine);
    assert_eq!(lab.git("rev-list --count HEAD"), "1\n");
    contains(lab.prompt(4), "was rolled back");
}

#[test]
fn reviewers_edits_are_taken_back_and_the_runners_tests_can_stay() {
    let meddling = |turn: Turn| [vec![sh("echo meddled >> calc.sh; echo true > test_new.sh")], turn].concat();
    let lab = Lab::new(&[meddling(finds(SIGN)), fixes(""), meddling(clear()), meddling(clear())]);
    let result = lab.run(&["sweep", "--no-commit", "--keep-tests", "--json"]).ends("resolved/unverified", 1);
    assert_eq!(result["files_changed"], json!(["calc.sh", "test_new.sh"]));
    assert_eq!(lab.git("rev-list --count HEAD"), "1\n");
    lacks(lab.read("calc.sh"), "meddled");
    contains(&result["warnings"], "The scanner may only read");
}

#[test]
fn what_the_user_edits_during_a_scan_stays() {
    let lab = Lab::new(&[[vec![pause_in_copy()], clear()].concat()]);
    let run = lab.start(&["sweep"]);
    lab.await_file("../busy");
    lab.write("notes", "mine").write("../go", "");
    assert_eq!((run.wait(), lab.read("notes").as_str()), (Some(0), "mine"));
}

#[test]
fn a_failing_hook_is_reported_and_not_bypassed() {
    let lab = Lab::new(&[finds(SIGN), fixes(""), clear()]);
    lab.write_script(".git/hooks/pre-commit", "echo lint says no; false");
    lab.run(&["sweep", "--json"]).says("lint says no").exits(1);
    assert_eq!(lab.git("rev-list --count HEAD"), "1\n");
    assert_eq!(lab.git("status --porcelain"), " M calc.sh\n");
}

#[test]
fn an_interrupted_fixer_is_reported_and_resumed_without_committing_the_users_edits() {
    let lab = Lab::new(&[
        finds(SIGN),
        [vec![write("calc.sh", FIXED)], hang()].concat(),
        vec![say("<etch_summary>Done</etch_summary>")],
        clear(),
    ]);
    let run = lab.start(&["sweep"]);
    lab.await_file("../busy");
    run.signal("INT");
    assert_eq!(run.wait(), Some(130));
    contains(lab.sh("cat etch-loop/etch-reports/*.md").stdout, "add subtracts (open)");
    lab.write("mine", "").run(&["resume", "--json"]).ends("resolved/unverified", 1);
    assert_eq!(lab.git("show --format=%s --name-only"), "Done\n\ncalc.sh\n");
}

#[test]
fn init_tailors_the_prompts_keeps_edits_and_falls_back_without_an_agent() {
    let mut lab = Lab::new(&[vec![say("Look at {{ calc }} first.")], clear()]);
    lab.run(&["init"]).exits(0);
    lab.run(&["sweep"]).exits(0);
    contains(lab.prompt(2), "Look at {{ calc }} first.");
    lab.write("etch-loop/SCAN.md", "My words.").sh("rm etch-loop/RUN.md");
    lab.set("CLAUDE_CLI_PATH", "/absent");
    lab.run(&["init"]).exits(0).says("fall back");
    assert_eq!(lab.read("etch-loop/SCAN.md"), "My words.");
    contains(lab.read("etch-loop/RUN.md"), ".sh (2)");
}

#[test]
fn a_finding_also_stalls_the_sweep_if_only_the_runner_sees_it_or_its_words_change() {
    let mut turns = vec![finds(SIGN), fixes(""), clear()];
    for _ in 0..6 {
        turns.extend([finds("- calc.sh:9 — a test fails"), clear()]);
    }
    Lab::new(&turns).run(&["sweep", "--json"]).says("came back 3 times").ends("stalled", 4);

    let reworded = ["minus", "wrong sign", "bad operator", "difference"]
        .map(|words| [finds(&format!("- calc.sh:1 — {words}")), vec![say("No.")]]);
    Lab::new(&reworded.concat()).run(&["sweep", "--json"]).ends("stalled", 4);
}

#[test]
fn only_what_the_fixer_says_it_fixed_is_closed_however_it_dresses_that() {
    for (words, wanted) in [
        ("1. `FIXED: src/calc.sh:1`\n2. NOT FIXED: calc.sh:5", ["unverified", "open"]),
        ("I could not fix the second.", ["open", "open"]),
        (
            "```text\nFIXED: calc.sh:1\nREPRO: sh check.sh\n<etch_summary>Fix</etch_summary>\n```",
            ["reproduced", "open"],
        ),
    ] {
        let findings = finds(&format!("{SIGN}\n- calc.sh:5 — it leaks"));
        let lab = Lab::new(&[findings, vec![write("calc.sh", FIXED), say(words)], clear()]);
        assert_eq!(states(&lab.run(&["sweep", "-n", "1", "--json"]).ends("max_iterations", 1)), wanted, "{words}");
    }
}

#[test]
fn init_says_what_it_took_back_and_where_the_copies_are() {
    let lab = Lab::new(&[vec![write("new", "mine"), say("Notes.")]]);
    lab.run(&["init"]).exits(0).says("changes to new were reverted");
    assert!(!lab.has("new"));
    assert_eq!(lab.sh("cat .git/daveloop/main/runs/*/replaced/new").stdout, "mine");
}

#[test]
fn a_doubt_about_a_fix_outlasts_a_stop_just_after_that_fix() {
    let lab = Lab::new(&[finds(SIGN), costing(fixes("REPRO: sh check.sh"), 2.0), clear()]);
    lab.run(&["sweep", "--suite", "false", "--max-cost", "2", "--json"]).ends("limit", 1);
    let result = lab.run(&["resume", "--max-cost", "9", "--json"]).says("! CLEAN, ").ends("resolved/reproduced", 1);
    assert_eq!((&result["doubts"][0]["kind"], &result["suite"]), (&json!("suite_unknown"), &json!("unknown")));
}
