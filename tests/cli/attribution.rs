//! Whose change is it, when the user, a command or a hook touches what the run has changed?

use std::time::Duration;

use serde_json::json;

use crate::support::*;

/// The agent takes `first`, asks a question, and claims a fix when it is resumed.
fn stopped_after(first: Turn) -> Lab {
    let lab = Lab::new(&[[first, ask()].concat(), vec![claim("none (x)")]]);
    lab.commit(&[("calc.sh", &format!("# adds\n{BROKEN}")), (".gitignore", ".env\n")]).write(".env", "KEY=hunter2\n");
    lab.fix(&CHECK).ends("needs_input", 1);
    lab
}

fn resume(lab: &Lab, more: &[&str]) -> Ran {
    lab.run(&[&["resume", "--message", "go on", "--json"], more].concat())
}

#[test]
fn an_edit_on_the_line_beside_the_fix_stays_apart_from_it() {
    let lab = stopped_after(vec![write("calc.sh", &format!("# adds\n{FIXED}"))]);
    lab.write("calc.sh", format!("# mine\n{FIXED}"));
    assert_eq!(resume(&lab, &[]).ends("resolved/verified", 2)["warnings"], json!([]));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), format!("# mine\n{BROKEN}"));
}

#[test]
fn a_fix_that_the_user_has_taken_over_in_part_is_not_committed() {
    let lab = stopped_after(vec![write("ops.sh", FIXED), write("calc.sh", ". ./ops.sh\n")]);
    let before = lab.write("ops.sh", format!("{FIXED}# mine\n")).repository();
    resume(&lab, &["--commit"]).says("That part is yours now").says("Nothing was committed").exits(0);
    assert_eq!(lab.repository(), before);
}

#[test]
fn the_users_own_fix_does_not_verify_the_agents_change() {
    let lab = stopped_after(vec![write("junk", "x")]);
    lab.write("calc.sh", FIXED);
    resume(&lab, &[]).says("also passes without the run's changes").ends("resolved/unverified", 2);
}

#[test]
fn an_ignored_file_stays_out_of_the_diff_when_it_moves_or_loses_its_rule() {
    let lab = stopped_after(vec![write(".gitignore", ""), sh("mv .env moved")]);
    lab.plan(&[[vec![sh("echo more >> moved")], solve()].concat()]);
    assert_eq!(resume(&lab, &[]).ends("resolved/verified", 2)["files_changed"], json!([".gitignore", "calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert_eq!((lab.read(".env").as_str(), lab.has("moved")), ("KEY=hunter2\n", false));
}

#[test]
fn what_is_saved_after_a_kill_is_the_users() {
    let lab = Lab::new(&[[vec![write("calc.sh", FIXED)], hang()].concat()]);
    let run = lab.start(&[BUG]);
    lab.await_file("../busy");
    drop(run);
    eventually("the agent is gone", || lab.sh("grep ended .git/daveloop/main/runs/*/pulse").code == 0);
    // File times are coarser than the clock.
    std::thread::sleep(Duration::from_millis(50));
    lab.write("notes", "mine").run(&["undo"]).exits(0);
    assert_eq!((lab.read("calc.sh").as_str(), lab.has("notes")), (BROKEN, true));
}

#[test]
fn a_line_that_is_saved_while_the_check_runs_survives_undo() {
    let lab = Lab::new(&[solve()]);
    lab.fix(&["--runs", "1", "--check", "sh check.sh && echo '# mine' >> calc.sh"]).ends("resolved/verified", 1);
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), format!("{BROKEN}# mine\n"));
}

#[test]
fn work_that_the_reproduction_discards_comes_back() {
    let lab = Lab::new(&[vec![write("calc.sh", FIXED), claim("git clean -fdq; sh check.sh")]]);
    lab.write("notes", "mine").fix(&[]).says("discarded uncommitted work in notes").ends("resolved/reproduced", 1);
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("notes"), "mine");
}

#[test]
fn what_the_reproduction_builds_is_left_with_the_fix_in_it() {
    let lab = Lab::new(&[vec![write("calc.sh", FIXED), claim("mkdir -p dist; cp calc.sh dist; sh check.sh")]]);
    lab.commit(&[(".gitignore", "dist/\n")]).fix(&[]).ends("resolved/reproduced", 1);
    assert_eq!(lab.read("dist/calc.sh"), FIXED);
}

#[test]
fn a_hook_that_formats_and_stages_leaves_a_clean_tree() {
    let lab = Lab::new(&[solve()]);
    lab.write(".git/hooks/pre-commit", "#!/bin/sh\necho '# formatted' >> calc.sh; git add calc.sh\n");
    lab.sh("chmod +x .git/hooks/pre-commit").exits(0);
    lab.fix(&["--commit"]).says("A commit hook staged calc.sh again").exits(0);
    assert_eq!(lab.git("status --porcelain"), "");
}
