//! What a release stored must open whole in every later one.
//!
//! `tests/formats/N.tar.gz` is a project as format N left it, with `@ROOT@` for the folder above. Never change one.
//! Its runs: a verified fix that discarded the user's `notes` and `.env`, a sweep, a `script --write`, a queue of a
//! parked question and a blocked bug, and a fix that was killed while `swapped` was swapped.
//! `N-events.jsonl` has a line for the kinds of event that those runs lack.
//! `N-cut.tar.gz` has two projects, in which daveloop was killed: during `undo`, and just after git made its commit.

use serde_json::{Value, json};

use crate::support::*;

const VERIFIED_FIX: &str = "084316";
const SWEEP: &str = "084318";
const SCRIPT: &str = "084319";
const PARKED_QUESTION: &str = "084320";
const KILLED_FIX: &str = "084321";
const FIRST_JOURNAL: &str = ".git/daveloop/main/runs/20261225_084316/journal.jsonl";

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

#[test]
fn format_1_runs_are_listed_and_shown_and_a_cut_swap_is_repaired() {
    let lab = stored("1");
    assert_eq!(lab.read("swapped"), "broken\n");
    let runs = lab.run(&["list", "--json"]).exits(0).says("put back").lines();
    let gist = |run: &Value| json!([run["outcome"], run["proof"], run["iterations"], run["files_changed"]]);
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
