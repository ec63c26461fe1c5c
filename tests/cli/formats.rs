//! What a release stored must open whole in every later one.
//!
//! `tests/formats/N.tar.gz` is a project as format N left it, with `@ROOT@` for the folder above. Never change one.
//! Its runs: a verified fix that discarded the user's `notes` and `.env`, a sweep, a `script --write`, a queue of a
//! parked question and a blocked bug, and a fix that was killed while `swapped` was swapped.
//! `N-events.jsonl` has a line for the kinds of event that those runs lack.
//! `N-cut.tar.gz` has two projects, in which daveloop was killed: during `undo`, and just after git made its commit.
//!
//! Each of these has the calculator project, with one run that was given `--check "sh check.sh"`:
//!
//! - `N-isolated.tar.gz`: a verified fix from `--isolate` that has not been applied. Its reproduction is a scratch file.
//! - `N-attempts-stopped.tar.gz`: a run with `--attempts 2 --review` that was interrupted. The first attempt was
//!   blocked. The reviewer objected to the second one's special case, and the repair had only written `half` so far.
//! - `N-attempts-applied.tar.gz`: a run with `--attempts 2`, whose second attempt won and was applied.
//! - `N-published.tar.gz`: a run with `--pr` whose pull request was opened. The remote is not in the archive.
//! - `N-review-failed.tar.gz`: a verified fix whose reviewer neither approved nor objected.

use serde_json::{Value, json};

use crate::support::*;

const VERIFIED_FIX: &str = "084316";
const SWEEP: &str = "084318";
const SCRIPT: &str = "084319";
const PARKED_QUESTION: &str = "084320";
const KILLED_FIX: &str = "084321";
const FIRST_JOURNAL: &str = ".git/daveloop/main/runs/20261225_084316/journal.jsonl";
const PUBLISHED_BRANCH: &str = "daveloop/add-instead";
const PUBLISHED_URL: &str = "https://github.com/acme/shop/pull/1";

fn stored(sample: &str) -> Lab {
    let mut lab = Lab::empty();
    lab.set("CLAUDE_CLI_PATH", scripted_agent());
    lab.set("ARCHIVE", format!("{}/tests/formats/{sample}.tar.gz", env!("CARGO_MANIFEST_DIR")));
    lab.set("PAUSE", "0");
    for path in lab.sh("tar --no-same-owner -xzf \"$ARCHIVE\" && grep -rl @ROOT@ .").exits(0).stdout.lines() {
        lab.write(path, lab.read(path).replace("@ROOT@", lab.root.to_str().unwrap()));
    }
    lab
}

/// Checks that `list` and every form of `show` read the lab's only run, and returns its JSON result.
#[track_caller]
fn open_only_run(lab: &Lab) -> Value {
    let [run] = lab.run(&["list", "--json"]).exits(0).lines().try_into().expect("there should be one run");
    assert_eq!(lab.run(&["show", "--json"]).exits(0).lines(), std::slice::from_ref(&run));
    for args in [&["list"][..], &["show"], &["show", "--html"]] {
        contains(lab.run(args).exits(0).stdout, BUG);
    }
    run
}

/// Checks that the run's diff replaces the broken calculator with `new_line`.
#[track_caller]
fn check_diff(lab: &Lab, id: &Value, new_line: &str) {
    contains(lab.run(&["diff", id.as_str().unwrap()]).exits(0).stdout, &format!("-{BROKEN}+{new_line}"));
}

/// The values of these fields for each attempt of a run.
fn attempt_fields(run: &Value, names: &[&str]) -> Value {
    run["attempts"].as_array().unwrap().iter().map(|attempt| fields(attempt, names)).collect()
}

#[test]
fn format_1_runs_are_listed_and_shown_and_a_cut_swap_is_repaired() {
    let lab = stored("1");
    assert_eq!(lab.read("swapped"), "broken\n");
    let runs = lab.run(&["list", "--json"]).exits(0).says("put back").lines();
    let gist = |run: &Value| fields(run, &["outcome", "proof", "iterations", "files_changed"]);
    let wanted = json!([
        ["resolved", "verified", 2, ["checked", "notes"]],
        ["resolved", "reproduced", 1, ["swept"]],
        ["resolved", "verified", 1, ["script.sh"]],
        ["needs_input", null, 1, ["parked"]],
        ["blocked", null, 1, []],
        ["interrupted", null, 1, ["swapped"]],
    ]);
    assert_eq!(runs.iter().map(gist).collect::<Value>(), wanted);
    assert_eq!(runs[0]["cost_usd"], 0.5);
    assert_eq!(lab.read("swapped"), "fixed\n");
    lab.run(&["show", VERIFIED_FIX]).exits(0).says("Hypothesis: a typo").says("Tests fixed  word");
    lab.run(&["show", KILLED_FIX]).exits(0).says("1 iteration, 0.");
    lab.run(&["diff", SWEEP]).exits(0).says("-broken\n+fixed");
}

#[test]
fn format_1_snapshots_still_undo() {
    let lab = stored("1");
    for id in [VERIFIED_FIX, SWEEP, SCRIPT] {
        lab.run(&["undo", id]).exits(0);
    }
    let files = ["checked", "notes", ".env", "swept", "script.sh"].map(|path| lab.read(path));
    assert_eq!(files, ["broken\n", "mine\n", "KEY=old\n", "broken\n", "ture\n"]);
}

#[test]
fn format_1_runs_still_resume_and_its_settings_still_apply() {
    let lab = stored("1");
    lab.plan(&[vec![sh("echo whole >> parked"), claim("grep whole parked")]]);
    lab.run(&["resume", KILLED_FIX, "-v", "--json"]).says("7 iterations of 5m, $3.50").ends("resolved/reproduced", 1);
    lab.run(&["resume", PARKED_QUESTION, "--message", "whole", "--json"]).ends("resolved/reproduced", 2);
    assert_eq!(lab.read("parked"), "half\nwhole\n");
    lab.plan(&[give_up()]).fix(&[]).says("7 iterations of 5m, $3.50").ends("blocked", 1);
}

#[test]
fn a_cut_undo_of_format_1_is_finished() {
    let lab = stored("1-cut");
    assert_eq!(lab.read("undoing/b"), "fixed\n");
    let runs = lab.run(&["list", "--json", "-d", "undoing"]).exits(0).says("while it was undoing").lines();
    assert_eq!(runs[0]["placement"], "undone");
    assert_eq!(lab.git("-C undoing status --porcelain"), "A  staged\n");
}

#[test]
fn a_cut_commit_of_format_1_is_finished_and_is_no_loss_of_work() {
    let lab = stored("1-cut");
    let runs = lab.run(&["list", "--json", "-d", "committing"]).exits(0).says("had made the commit 5dce50b8be").lines();
    assert_eq!(runs[0]["warnings"], json!([]));
    assert_eq!(lab.git("-C committing status --porcelain"), "A  staged\n");
}

#[test]
fn the_other_events_of_format_1_are_read() {
    let lab = stored("1");
    lab.write(FIRST_JOURNAL, lab.read(FIRST_JOURNAL) + include_str!("../formats/1-events.jsonl"));
    lab.run(&["show", VERIFIED_FIX]).exits(0).says("UNCHANGED").says("Undone");
}

#[test]
fn a_torn_last_line_is_ignored_and_then_dropped() {
    let lab = stored("1");
    lab.write(FIRST_JOURNAL, lab.read(FIRST_JOURNAL) + r#"{"event":"snaps"#);
    lab.run(&["undo", VERIFIED_FIX]).exits(0);
    let whole_lines = json_lines(&lab.read(FIRST_JOURNAL));
    assert!(whole_lines.iter().any(|line| line["event"] == "undone"));
    lab.run(&["show", VERIFIED_FIX]).exits(0).says("Undone");
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let lab = stored("1");
    let newer = lab.read(FIRST_JOURNAL).replace("\"daveloop_journal\":1", "\"daveloop_journal\":99");
    lab.write(FIRST_JOURNAL, &newer).run(&["undo", VERIFIED_FIX]).exits(2).says("upgrade");
    assert_eq!(lab.run(&["list", "--json"]).exits(0).says("a newer daveloop").lines().len(), 5);
    assert_eq!(lab.read(FIRST_JOURNAL), newer);
    assert_eq!(lab.read("checked"), "fixed\n");
}

#[test]
fn a_waiting_fix_of_format_1_opens_whole() {
    let lab = stored("1-isolated");
    let run = open_only_run(&lab);
    assert_eq!(
        fields(&run, &["outcome", "proof", "placement", "files_changed", "cost_usd", "warnings"]),
        json!(["resolved", "verified", "waiting", ["calc.sh"], 0.5, []])
    );
    check_diff(&lab, &run["id"], FIXED);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn a_waiting_fix_of_format_1_still_applies_and_undoes() {
    let lab = stored("1-isolated");
    lab.run(&["apply"]).exits(0);
    assert_eq!([lab.read("calc.sh"), lab.read(".daveloop/scratch/other.sh")], [FIXED, OTHER_SUM]);
    assert_eq!(lab.listed(BUG)["placement"], "applied");
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
    assert_eq!(lab.git("status --porcelain"), "");
}

#[test]
fn stopped_attempts_of_format_1_open_whole() {
    let lab = stored("1-attempts-stopped");
    let run = open_only_run(&lab);
    assert_eq!(
        fields(&run, &["outcome", "files_changed", "cost_usd", "warnings"]),
        json!(["interrupted", [], 0.25, []])
    );
    assert_eq!(
        attempt_fields(&run, &["outcome", "iterations", "won"]),
        json!([["blocked", 1, false], ["interrupted", 2, false]])
    );
    assert_eq!(lab.run(&["diff"]).exits(0).stdout, "");

    let unfinished = &run["attempts"][1]["id"];
    check_diff(&lab, unfinished, SPECIAL_CASED);
    // These are the scripted reviewer's words, which only the attempt's journal has.
    let page = lab.run(&["show", unfinished.as_str().unwrap(), "--html"]).exits(0).stdout;
    contains(page, "Other sums are still wrong.");
}

#[test]
fn stopped_attempts_of_format_1_still_resume_and_must_meet_the_stored_objection() {
    let lab = stored("1-attempts-stopped");
    // The first claim is refused only if the objection's script is restored from the records.
    let edits_the_objection = claims(&[(".daveloop/scratch/other.sh", "true")], "none (x)");
    lab.plan_attempt(2, &[edits_the_objection, solve(), approve()]);
    let run = lab.run(&["resume", "--json"]).ends("resolved/verified", 4);
    contains(lab.prompt(2), "seven and one gave 6");
    assert_eq!(fields(&run, &["review", "placement"]), json!(["approved", "applied"]));
    assert_eq!(attempt_fields(&run, &["outcome", "won"]), json!([["blocked", false], ["resolved", true]]));
    assert_eq!([lab.read("calc.sh"), lab.read("half")], [FIXED, "half\n"]);
}

#[test]
fn an_applied_winner_of_format_1_opens_whole_and_still_undoes() {
    let lab = stored("1-attempts-applied");
    let run = open_only_run(&lab);
    assert_eq!(
        fields(&run, &["outcome", "proof", "placement", "files_changed", "cost_usd", "warnings"]),
        json!(["resolved", "verified", "applied", ["calc.sh"], 0.75, []])
    );
    assert_eq!(attempt_fields(&run, &["outcome", "won"]), json!([["blocked", false], ["resolved", true]]));
    check_diff(&lab, &run["id"], FIXED);
    assert_eq!(lab.read("calc.sh"), FIXED);
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn a_published_run_of_format_1_opens_whole() {
    let lab = stored("1-published");
    let run = open_only_run(&lab);
    assert_eq!(
        fields(&run, &["outcome", "proof", "placement", "branch", "pr_url", "warnings"]),
        json!(["resolved", "verified", "on_branch", PUBLISHED_BRANCH, PUBLISHED_URL, []])
    );
    check_diff(&lab, &run["id"], FIXED);
    assert_eq!(lab.git(&format!("show {PUBLISHED_BRANCH}:calc.sh")), FIXED);
}

#[test]
fn pr_finds_the_pull_request_of_a_format_1_run_already_open() {
    // The lab has neither gh nor the remote, so trying to open another pull request would fail.
    let lab = stored("1-published");
    let id = lab.listed(BUG)["id"].as_str().unwrap().to_owned();
    let before = lab.repository();
    let run = lab.run(&["pr", &id, "--json"]).exits(0).lines().remove(0);
    assert_eq!(fields(&run, &["branch", "pr_url"]), json!([PUBLISHED_BRANCH, PUBLISHED_URL]));
    assert_eq!((lab.events("pull_request_opened").len(), lab.repository()), (1, before));
}

#[test]
fn a_failed_review_of_format_1_opens_whole_and_is_no_approval() {
    let lab = stored("1-review-failed");
    let run = open_only_run(&lab);
    assert_eq!(
        fields(&run, &["outcome", "proof", "review", "untested_hunks", "placement"]),
        json!(["resolved", "verified", null, [], "in_tree"])
    );
    assert_eq!(run["doubts"][0]["kind"], "review_failed");
    check_diff(&lab, &run["id"], FIXED);
}

#[test]
fn doubts_that_format_1_kept_only_as_warnings_are_doubts_again() {
    let warning = |text: &str| json!({"event": "warning", "text": text});
    for (event, wanted) in [
        (
            warning("The winner's fix fails the tests of attempt 1, so it may mend only part of the bug."),
            "fails_other_tests",
        ),
        (
            warning("Packages were installed or edited in the copy's .venv, and that is not handed back."),
            "environment_changed",
        ),
        (warning("The suite `t` passes without the copy's source, so it may miss a regression."), "suite_unknown"),
    ] {
        let lab = stored("1-attempts-applied");
        let before = open_only_run(&lab);
        assert_eq!(before["doubts"], json!([]));
        let journal = format!(".git/daveloop/main/runs/{}/journal.jsonl", before["id"].as_str().unwrap());
        let mut lines: Vec<Value> = lab.read(&journal).lines().map(|line| line.parse().unwrap()).collect();
        let ending = lines.iter().rposition(|line| line["event"] == "ended").unwrap();
        lines.insert(ending, event);
        lines[ending]["at"] = lines[ending + 1]["at"].clone();
        lab.write(&journal, lines.iter().map(|line| format!("{line}\n")).collect::<String>().as_str());
        assert_eq!(open_only_run(&lab)["doubts"][0]["kind"], wanted);
    }
}

#[test]
fn a_fix_of_format_1_takes_a_follow_up_and_stays_in_reach_if_that_fails() {
    for sample in ["1-isolated", "1-attempts-applied"] {
        let lab = stored(sample);
        let follow_up = |turn: Turn| {
            lab.plan(std::slice::from_ref(&turn)).plan_attempt(2, &[turn]);
            lab.run(&["resume", "--json", "--message", "Add news.", "-m", "1"])
        };
        follow_up(claims(&[("calc.sh", BROKEN)], "sh check.sh")).exits(1);
        check_diff(&lab, &lab.listed(BUG)["id"], FIXED);

        let result = follow_up(claims(&[("calc.sh", FIXED), ("NEWS", "")], "sh check.sh")).exits(0).lines().remove(0);
        assert_eq!(result["proof"], "verified");
        check_diff(&lab, &result["id"], FIXED);
        lab.run(&["apply"]).exits(0);
        assert!(lab.has("NEWS") && lab.read("calc.sh") == FIXED);
    }
}
