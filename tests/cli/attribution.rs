//! Whose change is it, when the user, a command or a hook touches what the run has changed?

use std::fs::File;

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
    let result = resume(&lab, &[]).ends("resolved/verified", 2);
    assert_eq!(result["warnings"], json!([]));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), format!("# mine\n{BROKEN}"));
}

#[test]
fn a_fix_that_the_user_has_taken_over_in_part_is_not_committed() {
    let lab = stopped_after(vec![write("ops.sh", FIXED), write("calc.sh", ". ./ops.sh\n")]);
    let before = lab.write("ops.sh", format!("{FIXED}# mine\n")).repository();
    resume(&lab, &["--commit"]).says("now count as yours").says("Nothing was committed").exits(1);
    assert_eq!(lab.repository(), before);
}

#[test]
fn the_users_own_fix_does_not_verify_the_agents_change() {
    let lab = stopped_after(vec![write("junk", "x")]);
    lab.write("calc.sh", FIXED);
    resume(&lab, &[]).says("also passes without the change").ends("resolved/unverified", 3);
}

#[test]
fn an_ignored_file_stays_out_of_the_diff_when_it_moves_or_loses_its_rule() {
    let lab = stopped_after(vec![write(".gitignore", ""), sh("mv .env moved")]);
    lab.plan(&[solve_after("echo more >> moved")]);
    let result = resume(&lab, &[]).ends("resolved/verified", 2);
    assert_eq!(result["files_changed"], json!([".gitignore", "calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read(".env"), "KEY=hunter2\n");
    assert!(!lab.has("moved"));
}

#[test]
fn what_is_saved_after_a_kill_is_the_users() {
    let lab = Lab::new(&[[vec![write("calc.sh", FIXED)], hang()].concat()]);
    let run = lab.start(&[BUG]);
    lab.await_file("../busy");
    run.signal("KILL");
    run.wait();

    // The agent's keeper holds the tree's lock until it has noted the agent's end in the file `pulse`.
    let lock = File::open(lab.project.join(".git/daveloop/main/lock")).unwrap();
    eventually("the agent's keeper is gone", || lock.try_lock().is_ok());
    lock.unlock().unwrap();
    // File times are coarser than the clock, so the first save may not look any later.
    eventually("the file is newer than the agent's end", || {
        lab.write("notes", "mine");
        lab.sh("find notes -newer .git/daveloop/main/runs/*/pulse").exits(0).stdout == "notes\n"
    });

    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
    assert!(lab.has("notes"));
}

#[test]
fn a_line_that_is_saved_while_the_check_runs_survives_undo() {
    let lab = Lab::new(&[solve()]);
    let check = "sh check.sh && { grep -q mine calc.sh || echo '# mine' >> calc.sh; }";
    lab.fix(&["--runs", "1", "--check", check]).says("judged again").ends("resolved/verified", 1);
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
    lab.write_script(".git/hooks/pre-commit", "echo '# formatted' >> calc.sh; git add calc.sh");
    lab.fix(&["--commit"]).says("Committed").exits(0);
    assert_eq!(lab.git("show HEAD:calc.sh"), format!("{FIXED}# formatted\n"));
    assert_eq!(lab.git("status --porcelain"), "");
}

#[test]
fn a_hook_cannot_put_the_users_work_in_the_commit() {
    for work in ["echo mine > notes", "rm check.sh", "echo mine >> check.sh"] {
        let lab = Lab::new(&[solve()]);
        lab.write_script(".git/hooks/pre-commit", "git add -A");
        lab.sh(work).exits(0);
        let status = lab.git("status --porcelain");
        lab.fix(&["--commit"]).exits(0);
        assert_eq!([lab.git("show --format= --name-only"), lab.git("status --porcelain")], ["calc.sh\n", &status]);
    }
}

#[test]
fn a_file_that_git_has_with_crlf_is_committed_with_it() {
    let lab = Lab::new(&[[vec![write("dos", "a\r\nfixed\r\n")], solve()].concat()]);
    lab.commit(&[("dos", "a\r\nbroken\r\n")]).git("config core.autocrlf input");
    lab.fix(&["--commit"]).says("Committed").exits(0);
    assert_eq!(lab.git("show HEAD:dos"), "a\r\nfixed\r\n");
}

#[test]
fn a_formatter_that_rewrites_the_swapped_file_does_not_cost_the_fix() {
    let lab = Lab::new(&[vec![
        write("calc.sh", FIXED),
        claim("sed 's/1 - /1-/' calc.sh > ../x; cp ../x calc.sh; sh check.sh"),
    ]]);
    let result = lab.fix(&[]).says("rewrites calc.sh").ends("resolved/reproduced", 1);
    contains(&result["warnings"], "/replaced-");
    contains(lab.sh("cat .git/daveloop/main/runs/*/replaced-*/calc.sh").stdout, "1-$2");
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn a_line_of_the_fix_that_is_saved_once_during_a_swap_is_the_users() {
    let save_once = "sh check.sh || { mkdir ../once && echo 'add() { echo 5; }' > calc.sh; false; }";
    let lab = Lab::new(&[vec![write("calc.sh", FIXED), claim(save_once)]]);
    let result = lab.fix(&["-m", "1"]).says("and kept: calc.sh").says("no file has changed").ends("max_iterations", 1);
    assert_eq!(result["files_changed"], json!([]));
    contains(&result["warnings"], "now count as yours");
    lab.run(&["undo"]).exits(0).says("Nothing to undo");
    assert_eq!(lab.read("calc.sh"), "add() { echo 5; }\n");
}

#[test]
fn undo_never_deletes_ignored_data_that_the_agent_moved() {
    let lab = Lab::new(&[solve_after("mv data store; mv check.sh probe.sh")]);
    lab.commit(&[(".gitignore", "data/\n")]).write("data/a.csv", "precious").sh("touch -t 202001010000 data/a.csv");
    lab.fix(&[]).says("Not in snapshots: store/a.csv").ends("resolved/unverified", 1);
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("store/a.csv"), "precious");
    assert!(!lab.has("probe.sh"));
    assert!(lab.has("check.sh"));
}

#[test]
fn keys_are_not_shown_when_copied_nor_lost_when_the_reproduction_overwrites_them() {
    let lab =
        Lab::new(&[vec![sh("cp .env saved"), write("calc.sh", FIXED), claim("echo KEY=test > .env; sh check.sh")]]);
    lab.commit(&[(".gitignore", ".env\n")]).write(".env", "KEY=hunter2\n");
    let result = lab.fix(&[]).says("the diff does not show: .env").ends("resolved/reproduced", 1);
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read(".env"), "KEY=hunter2\n");
    assert!(!lab.has("saved"));
}

#[test]
fn work_that_is_discarded_in_a_nested_repository_is_named() {
    let lab = Lab::new(&[solve_after("git -C lib checkout -q .; rm lib/clean")]);
    lab.write("lib/a", "old\n")
        .write("lib/clean", "x\n")
        .sh("cd lib; git init -q; git add .; git commit -qm x; echo mine > a")
        .exits(0);
    lab.fix(&[]).says("discarded uncommitted work in lib/a.").ends("resolved/unverified", 1);
}
