//! What leaves a private copy with the fix, and what does not.

use serde_json::json;

use crate::support::*;

const USES_PLUS: &str = "echo '. ./lib/plus.sh' > calc.sh";

fn fixing_with(line: &str) -> Turn {
    vec![sh(line), claim("none")]
}

#[test]
fn a_new_file_in_an_old_ignored_folder_is_applied_undone_and_committed() {
    for form in forms() {
        let line = format!("printf %s '{FIXED}' > lib/plus.sh; {USES_PLUS}; mkdir out; seq 30 | (cd out; xargs touch)");
        let lab = Lab::new(&[fixing_with(&line)]).isolated(form);
        lab.commit(&[(".gitignore", "lib/\nout/\n")]).sh("mkdir lib; seq 400 | (cd lib; xargs touch)").exits(0);
        let result = lab.fix(&[&CHECK[..], &["--branch"]].concat()).ends("resolved/verified", 1);
        assert_eq!(result["doubts"], json!([]), "{form}");
        assert_eq!(
            lab.git(&format!("show --format= --name-only {}", result["branch"].as_str().unwrap())),
            "calc.sh\nlib/plus.sh\n"
        );
        lab.run(&["apply"]).exits(0);
        lab.sh("sh check.sh && [ ! -e out ]").exits(0);
        lab.run(&["undo"]).exits(0);
        assert_eq!([lab.has("lib/plus.sh"), lab.has("lib/1")], [false, true]);
    }
}

#[test]
fn ignored_and_large_files_and_empty_folders_outlast_a_stop() {
    let first = format!("mkdir lib spool; printf %s '{FIXED}' > lib/plus.sh; head -c 11000000 /dev/zero > table");
    let lab = Lab::new(&[vec![sh(&first)], fixing_with(USES_PLUS)]).isolated("copy");
    lab.commit(&[(".gitignore", "lib/\n")]).fix(&[&CHECK[..], &["-m", "1"]].concat()).ends("max_iterations", 1);
    lab.run(&["resume", "-m", "2", "--json"]).ends("resolved/verified", 2);
    lab.run(&["apply"]).exits(0);
    lab.sh("sh check.sh && [ -d spool ] && [ -s table ]").exits(0);
}

#[test]
fn ignored_files_outlast_a_kill_during_a_turn_or_a_check() {
    let write = format!("mkdir lib; printf %s '{FIXED}' > lib/plus.sh; touch started");
    let pause = "touch \"$LAB/busy\"; until [ -e \"$LAB/go\" ]; do sleep 0.05; done";
    let check = format!("if [ -e started ]; then {pause}; fi; sh check.sh");
    for form in forms() {
        for first in [vec![sh(&write), pause_in_copy()], vec![sh(&write)]] {
            let lab = Lab::new(&[first, fixing_with(USES_PLUS)]).isolated(form);
            let run = lab.commit(&[(".gitignore", "lib/\n")]).start(&[BUG, "--check", &check]);
            lab.await_file("../busy");
            run.signal("KILL");
            run.wait();
            lab.write("../go", "").run(&["resume", "--json"]).ends("resolved/verified", 2);
            lab.run(&["apply"]).exits(0);
            assert_eq!(lab.read("lib/plus.sh"), FIXED, "{form}");
        }
    }
}

#[test]
fn a_fix_that_rests_on_an_edited_database_is_in_doubt_and_leaves_the_users_alone() {
    let lab = Lab::new(&[solve_after("echo migrated > shop.db")]).isolated("copy");
    lab.commit(&[(".gitignore", "*.db\n")]).write("shop.db", "mine");
    let result = lab.fix(&["--check", "grep -q migrated shop.db && sh check.sh"]).ends("resolved/verified", 1);
    assert_eq!(result["doubts"][0]["kind"], "environment_changed");
    lab.run(&["apply"]).exits(0);
    assert_eq!(lab.read("shop.db"), "mine");
}

#[test]
fn a_file_that_the_check_wrote_is_not_the_users_and_its_other_output_stays_behind() {
    let lab = Lab::new(&[solve_after("echo v2 > deps.lock")]).isolated("copy");
    let check = "[ -e deps.lock ] || echo v1 > deps.lock; echo $$ > report; sh check.sh";
    assert_eq!(lab.fix(&["--check", check]).exits(0).lines()[0]["files_changed"], json!(["calc.sh", "deps.lock"]));
    lab.run(&["apply"]).exits(0);
    assert_eq!((lab.read("deps.lock").as_str(), lab.has("report")), ("v2\n", false));
}

#[test]
fn a_claim_goes_back_for_the_path_of_the_copy_and_once_for_leftovers() {
    let turns = [solve_after("echo \"$PWD/data\" > where; touch calc.sh.orig"), solve_after("echo data > where")];
    let lab = Lab::new(&turns).isolated("copy");
    let result = lab.fix(&CHECK).ends("resolved/verified", 3);
    contains(lab.prompt(2), "which will be deleted, is in where");
    contains(lab.prompt(3), "look left over: calc.sh.orig; all the new files are: calc.sh.orig, where");
    assert_eq!(result["files_changed"], json!(["calc.sh", "calc.sh.orig", "where"]));
}

#[test]
fn an_agent_that_writes_to_the_original_is_noticed_and_the_users_version_is_kept() {
    let lab = Lab::new(&[]).isolated("copy");
    let stray = format!("echo agent > {}/notes", lab.project.display());
    let call = json!({"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": stray}});
    lab.plan(&[
        [vec![send(json!({"type": "assistant", "message": {"content": [call]}}))], solve_after(&stray)].concat()
    ]);
    let result = lab.write("notes", "mine").fix(&CHECK).ends("resolved/verified", 1);
    contains(&result["warnings"], "changed while the agent was working in the copy: notes");
    assert_eq!(lab.sh("cat .git/daveloop/main/runs/*/replaced/notes").stdout, "mine");
}

#[test]
fn packages_that_the_user_changes_under_a_mount_are_a_doubt() {
    if !forms().contains(&"mount") {
        return;
    }
    let lab = Lab::new(&[[vec![pause_in_copy()], solve()].concat()]).isolated("mount");
    lab.sh("mkdir node_modules; seq 400 | (cd node_modules; xargs touch)").exits(0);
    let run = lab.start(&[&[BUG], &CHECK[..]].concat());
    lab.await_file("../busy");
    lab.write("node_modules/1", "upgraded").write("../go", "");
    assert_eq!(run.wait(), Some(0));
    assert_eq!(lab.listed(BUG)["doubts"][0]["kind"], "environment_changed");
}

#[test]
fn a_copy_waits_for_the_end_of_another_runs_swap() {
    let lab = Lab::new(&[vec![sh("cp calc.sh \"$LAB/seen\""), say("[DAVELOOP:BLOCKED]")]]);
    let check = "sh check.sh || { touch ../busy; until [ -e ../go ]; do sleep 0.05; done; false; }";
    let verify = lab.write("calc.sh", FIXED).start(&["verify", "--no-isolate", "--check", check]);
    lab.await_file("../busy");
    let isolated = lab.start(&[BUG, "--isolate"]);
    eventually("the copy to be begun", || lab.copies() == 1);
    // A copy that did not wait would be made in this time.
    lab.sh("sleep 0.5; touch ../go").exits(0);
    assert_eq!((verify.wait(), isolated.wait(), lab.read("../seen").as_str()), (Some(0), Some(1), FIXED));
}
