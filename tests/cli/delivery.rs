//! `apply`, `branch` and `--branch`: how the changes of an isolated run reach the user.

use serde_json::json;

use super::sweep::{SIGN, clear, finds, fixes};
use crate::support::*;

const PADDING: &str = "#\n#\n#\n#\n";

fn isolated(turns: &[Turn]) -> Lab {
    Lab::new(turns).isolated("copy")
}

#[test]
fn list_follows_a_fix_from_waiting_to_applied_undone_and_a_branch() {
    let lab = isolated(&[solve()]);
    lab.fix(&CHECK).ends("resolved/verified", 1);
    lab.run(&["undo"]).exits(0).says("has not been applied");
    for (command, shown, placement, contents) in [
        ("list", "verified, waiting ", "waiting", BROKEN),
        ("branch", "verified, on a branch ", "on_branch", BROKEN),
        ("apply", "verified, applied, on a branch ", "applied", FIXED),
        ("apply", "verified, applied, on a branch ", "applied", FIXED),
        ("undo", "verified, undone, on a branch ", "undone", BROKEN),
        ("apply", "verified, applied, on a branch ", "applied", FIXED),
    ] {
        lab.run(&[command]).exits(0);
        lab.run(&["list"]).says(shown);
        assert_eq!(json!([lab.listed(BUG)["placement"], lab.read("calc.sh")]), json!([placement, contents]));
    }
}

#[test]
fn apply_merges_with_later_edits_or_changes_nothing() {
    let lab = isolated(&[claims(&[("calc.sh", &format!("{FIXED}{PADDING}")), ("added", "new")], "none")]);
    lab.commit(&[("calc.sh", &format!("{BROKEN}{PADDING}"))]).fix(&CHECK).ends("resolved/verified", 1);

    let before = lab.write("calc.sh", format!("add() {{ mine; }}\n{PADDING}")).files_and_times();
    lab.run(&["apply"]).exits(1).says("Nothing was applied").says("calc.sh");
    assert_eq!(lab.files_and_times(), before);

    lab.write("calc.sh", format!("{BROKEN}{PADDING}# mine\n"));
    let applied = lab.run(&["apply", "--json"]).exits(0).says("tests did not cover changes made to");
    assert_eq!(applied.lines()[0]["placement"], "applied");
    assert_eq!([lab.read("calc.sh"), lab.read("added")], [format!("{FIXED}{PADDING}# mine\n"), "new".into()]);
    lab.run(&["undo"]).exits(0);
    assert_eq!((lab.read("calc.sh"), lab.has("added")), (format!("{BROKEN}{PADDING}# mine\n"), false));
}

#[test]
fn apply_brings_the_reproduction_and_warns_of_changes_that_nothing_proved() {
    let repro = ".daveloop/scratch/repro.sh";
    let lab = isolated(&[attempt(), claims(&[("calc.sh", FIXED), (repro, PROBE)], &format!("sh {repro}"))]);
    lab.fix(&["-m", "1"]).ends("max_iterations", 1);
    lab.run(&["apply"]).exits(0).says("these changes are not proved");
    assert_eq!(lab.run(&["resume", "-m", "2", "--json"]).ends("resolved/reproduced", 2)["placement"], "waiting");
    lab.run(&["apply"]).exits(0);
    lab.sh(&format!("sh {repro}")).exits(0);
}

#[test]
fn apply_goes_through_a_queue_and_undo_takes_back_the_last_one_applied() {
    let lab = isolated(&[claims(&[("fix{n}", "")], "none (no tests)")]);
    lab.run(&["first bug", "second bug"]).exits(0).says("`daveloop apply ID`");
    lab.run(&["apply", lab.listed("second")["id"].as_str().unwrap()]).exits(0);
    lab.run(&["apply"]).exits(0).says("fix1");
    lab.run(&["apply"]).exits(0).says("already in your folder");
    lab.run(&["undo"]).exits(0);
    assert_eq!([lab.has("fix1"), lab.has("fix2")], [false, true]);
    lab.run(&["undo"]).exits(0);
    assert!(!lab.has("fix2"));
}

#[test]
fn undo_after_a_run_that_is_still_waiting_leaves_older_runs_alone() {
    let lab = Lab::new(&[solve(), claims(&[("other", "")], "none (no tests)")]);
    lab.fix(&[]).exits(0);
    lab.fix(&["--isolate"]).exits(0);
    lab.run(&["undo"]).exits(0).says("has not been applied");
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn clean_spares_a_fix_that_waits_and_keeps_its_snapshots() {
    let lab = isolated(&[solve()]);
    lab.fix(&CHECK).ends("resolved/verified", 1);
    lab.run(&["clean"]).exits(0).says("not applied yet");
    lab.run(&["apply"]).exits(0);
    lab.run(&["clean"]).exits(0).says("Deleted 1 run");
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn a_branch_has_the_start_commit_and_the_fix_and_nothing_else_moves() {
    let lab = isolated(&[[vec![pause_in_copy()], solve()].concat()]);
    let start = lab.git("rev-parse HEAD");
    lab.write("staged", "").git("add staged");
    let run = lab.start(&[&[BUG, "--branch", "--json"], &CHECK[..]].concat());
    lab.await_file("../busy");
    lab.commit(&[("later", "")]).write("edited", "").git("add edited");
    let before = (lab.files_and_times(), lab.git("ls-files --stage"), lab.git("rev-parse HEAD"));
    lab.write("../go", "");
    assert_eq!(run.wait(), Some(0));

    let result = lab.listed(BUG);
    let name = "daveloop/fix-add-subtracts-its-arguments";
    assert_eq!(result["branch"], name);
    assert_eq!(fields(&result, &["doubts", "warnings"]), json!([[], []]));
    assert_eq!(lab.git(&format!("rev-parse {name}^")), start);
    assert_eq!(lab.git(&format!("show --format= --name-only {name}")), "calc.sh\n");
    contains(lab.git(&format!("log -1 {name}")), "Proof: verified, by sh check.sh");
    assert_eq!((lab.files_and_times(), lab.git("ls-files --stage"), lab.git("rev-parse HEAD")), before);

    lab.run(&["branch"]).exits(0).says("already on the branch");
    assert_eq!(lab.fix(&["--commit"]).exits(0).lines()[0]["branch"], format!("{name}-2"));
}

#[test]
fn a_fix_of_uncommitted_lines_gets_no_branch_and_can_still_be_applied() {
    let lab = isolated(&[solve()]);
    lab.commit(&[("calc.sh", "add() { :; }\n")]).write("calc.sh", BROKEN);
    let result = lab.fix(&[&CHECK[..], &["--branch"]].concat()).says("not put on a branch").exits(1).lines().remove(0);
    contains(&result["reason"], "daveloop apply");
    assert_eq!(fields(&result, &["branch", "placement"]), json!([null, "waiting"]));
    lab.run(&["branch"]).exits(1).says("overlaps your uncommitted work");
    lab.run(&["apply"]).exits(0);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn a_branch_that_cannot_be_made_is_refused_before_any_turn() {
    let lab = isolated(&[solve()]);
    lab.write("../plain/file", "").fix(&["--branch", "-d", "../plain"]).exits(2).says("needs a git repository");
    lab.git("init -q ../plain");
    lab.fix(&["--branch", "-d", "../plain"]).exits(2).says("no commit");
    lab.git("branch daveloop");
    lab.fix(&["--branch"]).exits(2).says("git branch -m");
    lab.git("branch -d daveloop");
    lab.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n").fix(&["--branch"]).exits(2).says("no identity");
    assert!(lab.turns().is_empty());
}

#[test]
fn a_sweep_adds_a_commit_to_its_branch_for_each_fix() {
    let second = vec![write("other.sh", "mended"), say("<etch_summary>Mend the other</etch_summary>")];
    let leak = || finds("- other.sh:1 — it leaks");
    let lab = isolated(&[finds(SIGN), fixes("REPRO: sh check.sh"), leak(), leak(), second, clear()]);
    let result = lab.run(&["sweep", "--branch", "--json"]).exits(0).lines().remove(0);
    assert_eq!(result["branch"], "daveloop/fix-the-sign");
    assert_eq!(lab.git("log --format=%s daveloop/fix-the-sign"), "Mend the other\nFix the sign\nfiles\n");
    assert_eq!([lab.git("log --format=%s"), lab.read("calc.sh")], ["files\n", BROKEN]);
}
