//! A run's records belong to the folder that they are found in, whatever its path or name.

use crate::support::*;

/// Claims a fix whose reproduction hangs without it, so that a kill leaves a swap to repair.
fn hangs_in_the_swap() -> Turn {
    claims(&[("calc.sh", FIXED)], "sh check.sh || { touch $HOME/../swapped; sleep 120; }")
}

#[test]
fn a_copy_of_the_project_undoes_and_cleans_its_own_files() {
    for more in [&[][..], &["--log-dir", "../logs"]] {
        let lab = Lab::new(&[solve()]);
        let result = lab.fix(more).ends("resolved/unverified", 1);
        lab.sh("cp -R . ../copy; cd ../copy; \"$DAVELOOP\" undo && \"$DAVELOOP\" clean").exits(0).says("Deleted 1");
        assert_eq!([lab.read("calc.sh"), lab.read("../copy/calc.sh")], [FIXED, BROKEN]);
        assert!(lab.has(result["summary_path"].as_str().unwrap()));
        assert_eq!(lab.sh("ls ../copy/.daveloop/logs").exits(0).stdout, "");
    }
}

#[test]
fn a_project_that_is_renamed_keeps_its_runs() {
    for setup in ["true", "rm -rf .git", "rm -rf .git; touch ../forget"] {
        let lab = Lab::new(&[[attempt(), ask()].concat(), solve()]);
        lab.sh(setup).exits(0);
        lab.fix(&[]).ends("needs_input", 1);
        let moved = "[ -e ../forget ] && rm -r .daveloop; mv ../project ../renamed; mkdir ../project";
        lab.sh(moved).exits(0);
        lab.run(&["list"]).says("No runs");
        lab.run(&["resume", "--message", "go on", "--json", "-d", "../renamed"]).ends("resolved/unverified", 2);
        lab.run(&["undo", "-d", "../renamed"]).exits(0);
        assert_eq!(lab.read("../renamed/calc.sh"), BROKEN, "{setup}");
    }
}

#[test]
fn a_new_folder_or_worktree_does_not_inherit_the_swap_of_its_namesake() {
    for (create, remove) in [
        ("git worktree add -q --detach ../tree", "git worktree remove --force ../tree"),
        ("mkdir ../tree; cp *.sh ../tree", "rm -r ../tree"),
    ] {
        let lab = Lab::new(&[hangs_in_the_swap()]);
        lab.sh(create).exits(0);
        let run = lab.start(&[BUG, "-d", "../tree"]);
        lab.await_file("../swapped");
        drop(run);
        lab.sh(&format!("{remove}; {create}")).exits(0);
        lab.run(&["list", "-d", "../tree"]).says("No runs");
        assert_eq!(lab.read("../tree/calc.sh"), BROKEN);
    }
}

#[test]
fn records_that_are_filed_by_a_worktrees_name_or_a_folders_path_are_still_found() {
    for (create, refile) in [
        (
            "git worktree add -q ../tree",
            "mkdir .git/daveloop; mv .git/worktrees/tree/daveloop .git/daveloop/worktree-tree",
        ),
        (
            "mkdir ../tree; cp *.sh ../tree",
            "rm ../tree/.daveloop/records ../home/.local/state/daveloop/folders/*/folder.json",
        ),
    ] {
        let lab = Lab::new(&[solve()]);
        lab.sh(create).exits(0);
        lab.fix(&["-d", "../tree"]).exits(0);
        lab.sh(refile).exits(0);
        lab.run(&["undo", "-d", "../tree"]).exits(0);
        assert_eq!(lab.read("../tree/calc.sh"), BROKEN);
    }
}

#[test]
fn runs_in_nested_folders_exclude_each_other_and_those_side_by_side_do_not() {
    for (first, second, status) in [(".", "one", 2), ("one", ".", 2), ("one", "two", 0)] {
        let lab = Lab::new(&[vec![sh("touch $HOME/../busy"), oversleep()], solve()]);
        lab.sh("git init -q one; git init -q two").exits(0);
        let _first = lab.start(&[BUG, "-d", first]);
        lab.await_file("../busy");
        let second = lab.fix(&["-d", second]).exits(status);
        if status != 0 {
            second.says("a run is working");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn another_programs_lock_on_a_folder_is_no_run() {
    let lab = Lab::new(&[solve()]);
    let held = [&lab.root, &lab.project].map(|folder| std::fs::File::open(folder).unwrap());
    for folder in &held {
        folder.lock().unwrap();
    }
    lab.fix(&[]).exits(0);
}

#[test]
fn clean_spares_copies_of_the_users_files_for_thirty_days_or_until_all() {
    let lab = Lab::new(&[solve()]);
    lab.fix(&[]).exits(0);
    lab.write(".git/daveloop/main/rewritten/calc.sh", "old").run(&["undo"]).exits(0);
    let copies = || lab.sh("find .git/daveloop -name calc.sh").exits(0).stdout.lines().count();
    lab.run(&["clean"]).exits(0).says("Deleted 1 run; 0 left").says("kept for 30 days");
    assert_eq!(copies(), 2);
    lab.sh("touch -t 202001010000 .git/daveloop/main/runs/*/replaced").exits(0);
    lab.run(&["clean"]).exits(0);
    assert_eq!((copies(), lab.sh("ls .git/daveloop/main/runs").stdout), (1, String::new()));
    lab.run(&["clean", "--all"]).exits(0).never_says("30 days");
    assert_eq!(copies(), 0);
}
