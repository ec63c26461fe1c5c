//! Names that differ only in case or Unicode form. `.ci/test-caseless` runs these on a file system that takes such
//! names for one, as those of macOS and Windows do.

use serde_json::json;

use crate::support::*;

const RENAME_FOLDER: &str = "git mv Lib moving; git mv moving lib";
const RENAME_FILE: &str = "mv Util.sh moving; mv moving util.sh";
/// Passes only if the file is spelt in lower case, as an import of Python's would.
const NEEDS_LOWER_CASE: [&str; 2] = ["--check", "ls | grep -q ^util"];

fn project(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.commit(&[("Lib/notes.txt", "committed\n"), ("Util.sh", "true\n"), (".gitignore", "*.cache\n")]);
    lab
}

/// The project's files, as the disk spells them.
fn files_on_disk(lab: &Lab) -> String {
    lab.sh("find . -name '.?*' -prune -o -type f -print | LC_ALL=C sort | xargs").exits(0).stdout
}

fn files_in_commit(lab: &Lab, commit: &str) -> String {
    lab.git(&format!("ls-tree -r --name-only {commit}")).replace('\n', " ")
}

#[test]
fn undo_brings_back_the_old_names_and_the_users_lines() {
    let rename_draft = "mv Draft.txt moving; mv moving draft.txt";
    let lab = project(&[solve_after(&format!("{RENAME_FOLDER}; {RENAME_FILE}; {rename_draft}"))]);
    lab.write("Lib/notes.txt", "committed\nmy idea\n").write("Draft.txt", "mine\n");
    let before = files_on_disk(&lab);
    let result = lab.fix(&CHECK).ends("resolved/verified", 1);
    let changed = ["Draft.txt", "Lib/notes.txt", "Util.sh", "calc.sh", "draft.txt", "lib/notes.txt", "util.sh"];
    assert_eq!(result["files_changed"], json!(changed));
    assert_eq!(files_on_disk(&lab), "./calc.sh ./check.sh ./draft.txt ./lib/notes.txt ./util.sh\n");

    lab.run(&["undo"]).exits(0);
    assert_eq!(files_on_disk(&lab), before);
    assert_eq!([lab.read("Lib/notes.txt"), lab.read("Draft.txt")], ["committed\nmy idea\n", "mine\n"]);
}

#[test]
#[ignore = "needs a file system that ignores case"]
fn a_folder_that_also_holds_ignored_files_gets_its_name_back() {
    let lab = project(&[solve_after(RENAME_FOLDER)]);
    lab.write("Lib/built/big.cache", vec![0; 2 << 20]);
    let before = files_on_disk(&lab);
    lab.fix(&CHECK).ends("resolved/verified", 1);
    contains(files_on_disk(&lab), "./lib/built/big.cache ./lib/notes.txt");
    lab.run(&["undo"]).exits(0);
    assert_eq!(files_on_disk(&lab), before);
}

#[test]
fn undo_keeps_a_file_that_was_renamed_only_in_its_unicode_form() {
    let lab = project(&[solve_after("mv caf\u{e9} moving; mv moving cafe\u{301}")]);
    lab.write("caf\u{e9}", "mine\n").fix(&CHECK).ends("resolved/verified", 1);
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("caf\u{e9}"), "mine\n");
}

#[test]
fn a_rename_is_proved_and_committed_as_a_rename() {
    for (flag, commit) in [("--commit", "HEAD"), ("--branch", "--branches=daveloop")] {
        let lab = project(&[solve_after(&format!("{RENAME_FOLDER}; {RENAME_FILE}"))]);
        // With uncommitted work, the commit is tested in a copy.
        lab.write("mine.txt", "").fix(&[&NEEDS_LOWER_CASE[..], &[flag]].concat()).ends("resolved/verified", 1);
        let commit = lab.git(&format!("rev-parse {commit}"));
        assert_eq!(files_in_commit(&lab, &commit), ".gitignore calc.sh check.sh lib/notes.txt util.sh ");
    }
}

#[test]
fn a_follow_up_is_committed_on_top_of_a_rename_and_can_take_it_back() {
    let take_back = solve_after("mv util.sh moving; mv moving Util.sh");
    let lab = project(&[solve_after(RENAME_FILE), solve_after("echo more >> util.sh"), take_back]);
    lab.fix(&[&CHECK[..], &["--commit"]].concat()).ends("resolved/verified", 1);
    for (turns, name) in [(2, "util.sh"), (3, "Util.sh")] {
        lab.run(&["resume", "--message", "Go on.", "--json"]).ends("resolved/verified", turns);
        let scripts = files_in_commit(&lab, "HEAD").replace("calc.sh check.sh", "");
        assert_eq!(scripts.split_whitespace().filter(|file| file.ends_with(".sh")).collect::<Vec<_>>(), [name]);
        assert_eq!(lab.git(&format!("show HEAD:{name}")), "true\nmore\n");
    }
}

#[test]
fn apply_brings_a_rename_from_a_copy() {
    let lab = project(&[solve_after(&format!("{RENAME_FOLDER}; {RENAME_FILE}"))]);
    lab.fix(&[&NEEDS_LOWER_CASE[..], &["--isolate", "--isolation=copy"]].concat()).ends("resolved/verified", 1);
    lab.run(&["apply"]).exits(0);
    assert_eq!(files_on_disk(&lab), "./calc.sh ./check.sh ./lib/notes.txt ./util.sh\n");
}

#[test]
#[ignore = "needs a file system that ignores case"]
fn apply_does_not_overwrite_a_file_of_the_users_with_the_same_name_in_another_case() {
    let lab = project(&[solve_after("echo theirs > todo")]);
    lab.fix(&[&CHECK[..], &["--isolate", "--isolation=copy"]].concat()).ends("resolved/verified", 1);
    lab.write("TODO", "mine\n").run(&["apply"]).exits(1).says("todo");
    assert_eq!(lab.read("TODO"), "mine\n");
}

#[test]
#[ignore = "needs a file system that ignores case"]
fn a_file_that_git_has_always_spelt_otherwise_keeps_gits_name_in_a_commit() {
    let lab = project(&[solve_after("echo more >> lib/notes.txt; echo new > lib/new.txt")]);
    lab.sh("mv Lib moving; mv moving lib").exits(0);
    let result = lab.fix(&[&CHECK[..], &["--commit"]].concat()).ends("resolved/verified", 1);
    assert_eq!(result["files_changed"], json!(["calc.sh", "lib/new.txt", "lib/notes.txt"]));
    assert_eq!(lab.git("show --format= --name-status"), "A\tLib/new.txt\nM\tLib/notes.txt\nM\tcalc.sh\n");
}

#[test]
#[ignore = "needs a file system that ignores case"]
fn a_rename_is_committed_in_a_folder_that_git_has_always_spelt_otherwise() {
    let lab = project(&[solve_after("mv lib/notes.txt moving; mv moving lib/Notes.txt")]);
    lab.sh("mv Lib moving; mv moving lib").exits(0);
    lab.fix(&[&CHECK[..], &["--commit"]].concat()).ends("resolved/verified", 1);
    assert_eq!(files_in_commit(&lab, "HEAD"), ".gitignore Lib/Notes.txt Util.sh calc.sh check.sh ");
}

#[test]
#[ignore = "needs a file system that ignores case"]
fn an_edit_that_is_saved_while_a_rename_is_swapped_out_stays_in_the_file() {
    let lab = project(&[[vec![sh(RENAME_FILE), write("calc.sh", FIXED)], vec![claim("sh saves.sh")]].concat()]);
    let save_once = "[ -e ../saved ] || { touch ../saved; echo mine >> util.sh; }";
    lab.commit(&[("saves.sh", &format!("sh check.sh || {{ {save_once}; false; }}"))]);
    lacks(lab.fix(&[]).says("and kept: util.sh").stderr, "out of the way");
    assert_eq!(lab.read("util.sh"), "true\nmine\n");
    contains(files_on_disk(&lab), "./util.sh");
}

#[test]
#[ignore = "needs a file system that ignores case"]
fn apply_does_not_take_back_the_users_rename_of_a_folder() {
    let lab = project(&[solve_after("echo new > Lib/new.txt")]);
    lab.fix(&[&CHECK[..], &["--isolate", "--isolation=copy"]].concat()).ends("resolved/verified", 1);
    lab.sh("mv Lib moving; mv moving lib").exits(0);
    lab.run(&["apply"]).exits(1).says("Lib/new.txt");
    contains(files_on_disk(&lab), "./lib/notes.txt");
}

#[test]
fn verify_takes_out_a_rename_to_see_the_bug() {
    let lab = project(&[]);
    lab.sh("git mv Util.sh moving; git mv moving util.sh").exits(0);
    let result = lab.run(&[&["verify", "--json"], &NEEDS_LOWER_CASE[..]].concat()).exits(0).lines().remove(0);
    assert_eq!(result["proof"], "verified");
    contains(files_on_disk(&lab), "./util.sh");
}
