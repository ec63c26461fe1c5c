//! `undo` takes back a run's own lines and permissions, and nothing that came later.

use serde_json::json;

use crate::support::*;

fn numbered_lines() -> String {
    (1..=30).map(|number| format!("line {number}\n")).collect()
}

/// Runs this line of shell, and claims that as a fix.
fn does(line: &str) -> Turn {
    vec![sh(line), claim("none (x)")]
}

fn replaces(line: &str, by: &str) -> Turn {
    does(&format!("sed 's/^{line}$/{by}/' text > ../new; cat ../new > text"))
}

fn ids(lab: &Lab) -> Vec<String> {
    lab.run(&["list", "--json"]).lines().iter().map(|run| run["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn one_fix_of_a_queue_is_taken_out_from_between_the_others() {
    let lab = Lab::new(&[replaces("line 5", "first"), replaces("line 6", "second"), replaces("line 7", "third")]);
    lab.commit(&[("text", &numbered_lines())]).run(&["bug one", "bug two", "bug three"]).exits(0);
    lab.run(&["undo", &ids(&lab)[1]]).exits(0);
    contains(lab.read("text"), "first\nline 6\nthird\n");
    let placements: Vec<_> = lab.run(&["list", "--json"]).lines().iter().map(|run| run["placement"].clone()).collect();
    assert_eq!(placements, ["in_tree", "undone", "in_tree"]);
    lab.run(&["list"]).says("unverified, undone");
}

#[test]
fn force_replaces_the_overlap_and_spares_the_next_runs_lines() {
    let first = [vec![write("new", "by the first\n")], replaces("line 5", "first")].concat();
    let second = [vec![sh("echo by the second >> new")], replaces("line 6", "second")].concat();
    let lab = Lab::new(&[first, second]);
    lab.commit(&[("text", &numbered_lines())]).run(&["bug one", "bug two"]).exits(0);
    let mine = lab.read("text").replace("first", "mine").replace("line 20", "mine too");
    let id = &ids(&lab)[0];
    lab.write("text", &mine).run(&["undo", id]).exits(1).says("overlap");
    assert_eq!(lab.read("text"), mine);

    lab.run(&["undo", id, "--force"]).exits(0).says("Later edits were replaced in: new, text");
    assert_eq!(lab.read("text"), numbered_lines().replace("line 6", "second").replace("line 20", "mine too"));
    assert_eq!(lab.read("new"), "by the second\n");
    assert_eq!(lab.read(format!(".git/daveloop/main/runs/{id}/replaced/text")), mine);
}

#[test]
fn a_second_undo_of_a_run_does_not_overwrite_the_copies_of_the_first() {
    let lab = Lab::new(&[[vec![write("calc.sh", FIXED)], give_up()].concat()]);
    lab.fix(&[]).ends("blocked", 1);
    lab.write("calc.sh", "mine, first\n").run(&["undo", "--force"]).exits(0);
    lab.run(&["resume", "--message", "again", "--json"]).ends("blocked", 2);
    lab.write("calc.sh", "mine, second\n").run(&["undo", "--force"]).exits(0).says("replaced-2");
    let copies = lab.sh("cd .git/daveloop/main/runs/*; cat replaced/calc.sh replaced-2/calc.sh");
    assert_eq!(copies.stdout, "mine, first\nmine, second\n");
}

#[test]
fn permissions_come_back_as_they_were_unless_the_user_has_set_them_since() {
    let lab = Lab::new(&[does("rm -r keys; echo new > ../new; mv ../new shared; chmod 644 secret; echo x >> later")]);
    lab.sh("umask 022; mkdir -m 750 keys; touch keys/deploy shared secret later; chmod 600 keys/deploy secret; chmod 664 shared")
        .exits(0);
    lab.fix(&[]).exits(0);
    lab.sh("chmod 600 later").exits(0);
    lab.run(&["undo"]).exits(0);
    let modes = lab.sh("for file in keys keys/deploy shared secret later; do ls -ld $file | cut -c1-10; done");
    assert_eq!(modes.stdout, "drwxr-x---\n-rw-------\n-rw-rw-r--\n-rw-------\n-rw-------\n");
}

#[test]
fn text_that_came_into_the_fix_while_a_command_ran_needs_force_and_mere_formatting_does_not() {
    for (edit, status) in [("s/; }$/; } # mine/", 1), ("s/1 + /1+/", 0)] {
        let lab = Lab::new(&[solve()]);
        let suite = format!("sh check.sh || exit 0; sed '{edit}' calc.sh > ../new; cat ../new > calc.sh");
        lab.fix(&["--check", "sh check.sh", "--suite", &suite]).ends("resolved/verified", 1);
        lab.run(&["undo"]).exits(status);
        lab.run(&["undo", "--force"]).exits(0);
        assert_eq!(lab.read("calc.sh"), BROKEN);
    }
}

#[test]
fn a_file_that_became_a_folder_with_an_ignored_file_is_proved_and_undone() {
    let split = sh("rm helper; mkdir helper; echo part > helper/part; echo built > helper/out.log");
    let lab = Lab::new(&[vec![split, write("calc.sh", FIXED), claim("sh check.sh")]]);
    lab.commit(&[("helper", "whole\n"), (".gitignore", "*.log\n")]).fix(&[]).ends("resolved/reproduced", 1);
    assert_eq!(lab.read("helper/out.log"), "built\n");

    lab.write("helper/mine", "mine\n").run(&["undo"]).exits(1).says("helper");
    lab.sh("rm helper/mine; \"$DAVELOOP\" undo").exits(0).says("moved out of the way: helper/out.log");
    assert_eq!(lab.read("helper"), "whole\n");
    assert_eq!(lab.sh("cat .git/daveloop/main/runs/*/replaced/helper/out.log").stdout, "built\n");
}

#[test]
fn a_branch_that_is_checked_out_during_a_turn_is_not_parked_with_the_runs_edits() {
    let lab = Lab::new(&[[vec![write("half", "x"), sh("git checkout -q other")], give_up()].concat(), give_up()]);
    lab.git("checkout -qb other");
    lab.commit(&[("theirs", "on the branch\n"), ("calc.sh", FIXED)]).git("checkout -q -");
    let results = lab.run(&["bug one", "bug two", "--json"]).says("The branch other was checked out").lines();
    assert_eq!(results[0]["files_changed"], json!(["half"]));
    assert_eq!(lab.git("status --porcelain"), "");
    assert!(lab.has("theirs"));
}

#[test]
fn what_the_agent_commits_on_a_branch_of_its_own_is_still_its_change() {
    let lab = Lab::new(&[vec![
        write("calc.sh", FIXED),
        sh("git checkout -qb fix; git commit -qam fix"),
        claim("sh check.sh"),
    ]]);
    assert_eq!(lab.fix(&[]).ends("resolved/reproduced", 1)["files_changed"], json!(["calc.sh"]));
}
