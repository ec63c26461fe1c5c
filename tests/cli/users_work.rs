//! The user's uncommitted work survives a run, a swap, a commit and `undo`.

use serde_json::json;

use crate::support::*;

/// Keeps two edits to one file so far apart that they merge.
const GAP: &str = "\n\n\n\n";

fn unfinished_work(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.commit(&[
        ("calc.sh", &format!("{BROKEN}{GAP}")),
        ("staged", "old\n"),
        ("dirty", "old\n"),
        (".gitignore", ".env\ndata/\n"),
    ]);
    lab.write("dirty", "stashed\n").git("stash -q");
    lab.write("staged", "mine\n").git("add staged");
    lab.write("dirty", "mine\n").write("untracked", "mine\n").write(".env", "KEY=hush\n").write("data/big", "mine\n");
    lab.write("calc.sh", format!("{BROKEN}{GAP}# mine\n"));
    lab
}

/// Fixes the bug beside the user's own edit to `calc.sh`, adds a file, and claims this reproduction.
fn fix_beside_it(repro: &str) -> Turn {
    claims(&[("calc.sh", &format!("{FIXED}{GAP}# mine\n")), ("docs/why", "Because.\n")], repro)
}

#[test]
fn diff_and_undo_concern_only_the_runs_changes() {
    let lab = unfinished_work(&[fix_beside_it("sh check.sh")]);
    let repository = lab.repository();
    let status = lab.git("status --porcelain");
    let result = lab.fix(&["--check", "date > ../project/litter; sh check.sh"]).ends("resolved/verified", 1);
    assert_eq!(result["files_changed"], json!(["calc.sh", "docs/why"]));
    lacks(lab.run(&["diff"]).says("+Because.").stdout, "+# mine");
    lab.sh("rm litter; git apply --check --reverse .daveloop/logs/*.patch").exits(0);
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.repository(), repository);
    assert_eq!(lab.git("status --porcelain"), status);
    assert!(!lab.has("docs"));
    lab.run(&["undo"]).exits(0).says("Nothing to undo");
}

#[test]
fn undo_refuses_to_take_later_edits_and_keeps_them_when_forced() {
    let lab = unfinished_work(&[fix_beside_it("sh check.sh")]);
    lab.fix(&[]).ends("resolved/reproduced", 1);
    lab.write("docs/why", "My own words.\n").run(&["undo"]).exits(1).says("docs/why");
    contains(lab.read("calc.sh"), FIXED);
    lab.run(&["undo", "--force"]).exits(0);
    assert_eq!(lab.sh("cat .git/daveloop/main/runs/*/replaced/docs/why").stdout, "My own words.\n");
}

#[test]
fn discarded_work_is_named_and_comes_back_with_undo() {
    let lab = unfinished_work(&[attempt(), solve_after("git reset --hard; git clean -fdx")]);
    let result = lab.fix(&[]).ends("resolved/unverified", 2);
    for name in ["staged", "dirty", "untracked", ".env"] {
        contains(&result["warnings"], name);
    }
    assert_eq!(lab.sh("ls .daveloop/logs | grep -c iteration; grep -rl hush .daveloop").stdout, "2\n");
    lab.run(&["undo"]).exits(0);
    assert_eq!(["dirty", "untracked", ".env"].map(|name| lab.read(name)), ["mine\n", "mine\n", "KEY=hush\n"]);
}

#[test]
fn files_that_lose_or_gain_an_ignore_rule_are_not_the_runs() {
    let lab = unfinished_work(&[[vec![write(".gitignore", "untracked\n")], solve()].concat()]);
    let result = lab.fix(&[]).ends("resolved/unverified", 1);
    assert_eq!(result["files_changed"], json!([".gitignore", "calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert!(lab.has(".env") && lab.has("data/big") && lab.has("untracked"));
}

#[test]
fn a_huge_untracked_file_is_left_out_and_left_alone() {
    let lab = Lab::new(&[[vec![write("dump", "short")], solve()].concat()]);
    lab.write("dump", vec![b'x'; 11 << 20]);
    let result = lab.fix(&[]).ends("resolved/unverified", 1);
    contains(&result["warnings"], "Not in snapshots");
    contains(&result["warnings"], "dump");
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert!(lab.read("dump") == "short");
}

#[test]
fn a_commit_holds_the_fix_and_nothing_of_the_users() {
    let lab = unfinished_work(&[fix_beside_it("sh check.sh")]);
    let status = lab.git("status --porcelain");
    lab.fix(&["--commit"]).ends("resolved/reproduced", 1);
    assert_eq!(lab.git("show --format=%s --name-only"), format!("Fix: {BUG}\n\ncalc.sh\ndocs/why\n"));
    assert_eq!(lab.git("show HEAD:calc.sh"), format!("{FIXED}{GAP}"));
    assert_eq!(lab.git("status --porcelain"), status);
    lab.run(&["undo"]).exits(0).says("HEAD has moved");
}

#[test]
fn a_fix_that_overlaps_uncommitted_work_is_not_committed() {
    let lab = Lab::new(&[solve()]);
    let repository = lab.write("calc.sh", "add() { echo mine; }\n").repository();
    let result = lab.fix(&["--commit"]).exits(1).lines().remove(0);
    contains(&result["warnings"], "overlaps your uncommitted work");
    assert_eq!(lab.repository(), repository);
}

#[test]
fn line_end_conversion_touches_commits_and_not_snapshots() {
    let lab = Lab::new(&[vec![write("notes.txt", "one\r\n2\r\n"), claim("none (x)")]]);
    lab.commit(&[(".gitattributes", "*.txt text eol=crlf\n"), ("notes.txt", "one\r\ntwo\r\n")])
        .fix(&["--commit"])
        .exits(0);
    assert_eq!(lab.git("show HEAD:notes.txt"), "one\n2\n");
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("notes.txt"), "one\r\ntwo\r\n");
}

#[test]
fn every_kind_of_tree_can_be_proved_in_and_undone() {
    let submodule = "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib";
    for (kind, setup, dir, changed) in [
        ("plain", "rm -rf .git", ".", "calc.sh"),
        ("unborn", "rm -rf .git; git init -q", ".", "calc.sh"),
        ("sha256", "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm a", ".", "calc.sh"),
        ("worktree", "git worktree add -q ../linked", "../linked", "calc.sh"),
        ("subfolder", "mkdir app; git mv *.sh app", "app", "app/calc.sh"),
        ("ignored folder", "mkdir app; cp *.sh app; echo app > .gitignore", "app", "calc.sh"),
        ("submodule", submodule, ".", "lib/calc.sh"),
    ] {
        let fix = if setup == submodule {
            claims(&[("lib/calc.sh", FIXED)], "cd lib && sh check.sh")
        } else {
            claims(&[("calc.sh", FIXED)], "sh check.sh")
        };
        let lab = Lab::new(&[fix]);
        lab.sh(setup).exits(0);
        let result = lab.fix(&["-d", dir]).ends("resolved/reproduced", 1);
        assert_eq!(result["files_changed"], json!([changed]), "{kind}");
        lab.run(&["undo", "-d", dir]).exits(0);
        let still_fixed = lab.sh(&format!("grep -rl '1 + ' {dir} --include=calc.sh --exclude-dir=.git"));
        assert_eq!(still_fixed.stdout, "", "{kind}");
        still_fixed.exits(1);
    }
}

#[test]
fn a_second_run_in_the_same_tree_is_refused() {
    let lab = Lab::new(&[hang()]);
    let _first = lab.start(&[BUG]);
    lab.await_file("../busy");
    lab.fix(&[]).exits(2).says("is working in this tree");
    lab.run(&["undo"]).exits(2).says("is working in this tree");
}

fn pausing_without_the_fix() -> Lab {
    let repro = "sh check.sh || { touch ../swapped; until [ -e ../go ]; do sleep 0.05; done; false; }";
    let lab = unfinished_work(&[fix_beside_it(repro)]);
    lab.sh("chmod 640 calc.sh");
    lab
}

#[test]
fn a_swap_is_undone_on_ctrl_c_and_repaired_after_a_kill() {
    for (signal, status) in [("INT", Some(130)), ("KILL", None)] {
        let lab = pausing_without_the_fix();
        let run = lab.start(&[BUG]);
        lab.await_file("../swapped");
        assert!(!lab.has("docs/why"));
        run.signal(signal);
        assert_eq!(run.wait(), status);
        if signal == "KILL" {
            lab.run(&["list"]).says("have been put back");
        }
        contains(lab.read("calc.sh"), FIXED);
        assert_eq!(lab.read("docs/why"), "Because.\n");
        assert_eq!(lab.sh("find calc.sh -perm 640").stdout, "calc.sh\n");
    }
}

#[test]
fn a_file_saved_during_a_swap_is_kept_and_is_the_users() {
    let lab = pausing_without_the_fix();
    let run = lab.start(&[BUG]);
    lab.await_file("../swapped");
    lab.write("calc.sh", lab.read("calc.sh") + "# saved meanwhile\n").write("../go", "");
    assert_eq!(run.wait(), Some(0));
    contains(lab.read("../stdout"), "and kept: calc.sh");
    assert_eq!(lab.read("calc.sh"), format!("{FIXED}{GAP}# mine\n# saved meanwhile\n"));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), format!("{BROKEN}{GAP}# mine\n# saved meanwhile\n"));
}

#[test]
fn a_swap_that_cannot_be_written_back_is_repaired_by_the_next_command() {
    let mut lab = unfinished_work(&[fix_beside_it("sh check.sh || { touch ../broken; false; }")]);
    let git = which::which("git").unwrap();
    lab.write_script(
        "../bin/git",
        &format!("[ -e {}/broken ] && exit 1\nexec {} \"$@\"", lab.root.display(), git.display()),
    );
    lab.put_on_path(&lab.root.join("bin"));
    lab.fix(&[]).says("still swapped").ends("error", 1);
    lab.sh("rm ../broken; \"$DAVELOOP\" diff").exits(0).says("+Because.");
    assert_eq!(lab.read("docs/why"), "Because.\n");
}

#[test]
fn a_file_that_appears_where_a_folder_has_to_go_back_is_moved_to_the_copies() {
    let lab = unfinished_work(&[fix_beside_it("sh check.sh || { echo stray > docs; false; }")]);
    lab.fix(&[]).says("moved out of the way: docs").ends("resolved/reproduced", 1);
    assert_eq!(lab.read("docs/why"), "Because.\n");
    assert_eq!(lab.sh("cat .git/daveloop/main/runs/*/replaced/docs").stdout, "stray\n");
}

#[test]
fn an_editor_that_missed_the_swap_saves_its_buffer_and_that_is_the_file() {
    let lab = pausing_without_the_fix();
    let run = lab.start(&[BUG]);
    lab.await_file("../swapped");
    lab.run(&["list"]).says("running, files swapped");
    let buffer = format!("{FIXED}two() {{ :; }}\n{GAP}# mine\n");
    lab.write("calc.sh", &buffer).write("../go", "");
    run.wait();
    assert_eq!(lab.read("calc.sh"), buffer);
}

#[test]
fn a_user_who_saves_twice_during_a_swap_is_not_taken_for_a_formatter() {
    let saves =
        "sh check.sh || { echo x >> ../saves; echo \"add() { echo mine $(wc -l < ../saves); }\" > calc.sh; false; }";
    let lab = Lab::new(&[vec![write("calc.sh", FIXED), claim(saves)]]);
    lab.fix(&["-m", "1"]).says("and kept: calc.sh").ends("max_iterations", 1);
    contains(lab.read("calc.sh"), "mine");
}

#[test]
fn files_that_are_only_named_like_logs_are_the_users() {
    let lab = Lab::new(&[solve_after("git clean -fdxq")]);
    let names = ["results/20250301_091500_summary.csv", "etch-reports/mine.md", ".daveloop/prompts/init.md"];
    for name in names {
        lab.write(name, "mine\n");
    }
    lab.fix(&[]).says("discarded uncommitted work").ends("resolved/unverified", 1);
    lab.run(&["undo"]).exits(0);
    assert_eq!(names.map(|name| lab.read(name)), ["mine\n"; 3]);
}

#[test]
fn ignored_data_is_named_at_the_start_and_again_if_it_goes() {
    let lab = unfinished_work(&[solve_after("rm -r data node_modules")]);
    let ran = lab.write("node_modules/a/index.js", "").fix(&[]).says("cannot restore them: data/\n");
    let result = ran.ends("resolved/unverified", 1);
    contains(&result["warnings"], "have no backup: data/\"");
}

#[test]
fn logs_inside_the_project_are_not_among_the_runs_changes() {
    let lab = Lab::new(&[attempt(), vec![write("calc.sh", FIXED), claim("sh check.sh")]]);
    let ran = lab.commit(&[("logs/theirs", "")]).sh("\"$DAVELOOP\" 'a bug' --json --log-dir logs 2> output.txt");
    let result = ran.ends("resolved/reproduced", 2);
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
}

#[test]
fn output_that_is_piped_into_the_project_is_not_among_the_runs_changes() {
    let mut pipes = vec!["tee -a run.log"];
    if cfg!(target_os = "linux") {
        pipes.push("cat > run.log");
    }
    for pipe in pipes {
        let lab = Lab::new(&[solve()]);
        lab.sh(&format!("\"$DAVELOOP\" 'a bug' --check 'sh check.sh' --commit 2>&1 | {pipe}")).exits(0);
        assert_eq!(lab.git("show --format= --name-only"), "calc.sh\n", "{pipe}");
        contains(lab.read("run.log"), "verified");
    }
}

#[test]
fn a_file_that_another_job_of_the_same_script_writes_is_still_part_of_the_project() {
    let lab = Lab::new(&[solve_after("echo '# the fix needs this' >> made.sh")]);
    let script = "sleep 120 > made.sh 2>&1 & \"$DAVELOOP\" 'a bug' --json | cat; kill $!";
    assert_eq!(lab.sh(script).lines()[0]["files_changed"], json!(["calc.sh", "made.sh"]));
}

#[test]
fn a_home_folder_does_not_snapshot_its_own_records() {
    let mut lab = Lab::new(&[attempt(), solve()]);
    lab.set("HOME", lab.project.clone());
    lab.sh("rm -rf .git");
    let result = lab.fix(&[]).ends("resolved/unverified", 2);
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
}

#[test]
fn a_repository_that_git_refuses_is_named_and_guarded_as_a_plain_folder() {
    let lab = Lab::new(&[solve()]);
    lab.write(".git/config", "[broken");
    lab.fix(&["--commit"]).exits(2).says("bad config line");
    lab.fix(&CHECK).says("is treated as a plain folder").ends("resolved/verified", 1);
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn source_beside_a_virtual_environment_in_the_same_folder_is_restored() {
    let lab = Lab::new(&[solve_after("echo agent > api/app.py; echo new > api/lib/package.py")]);
    lab.write("api/pyvenv.cfg", "").write("api/lib/package.py", "").write("api/app.py", "mine");
    assert_eq!(lab.fix(&[]).exits(0).lines()[0]["files_changed"], json!(["api/app.py", "calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("api/app.py"), "mine");
}
