//! `--isolate`: what a private copy holds, how long it lives, and what is refused.

use serde_json::json;

use super::sweep::{SIGN, clear, finds, fixes};
use crate::support::*;

#[test]
fn the_copy_has_all_that_the_folder_has_and_nothing_done_there_gets_out() {
    for form in forms() {
        let look = "{ cat notes .env big/1 small/1; git log -1 --format=%s; git status --porcelain; } > \"$LAB/seen\"";
        let meddle = "echo new | tee big/1 big/new small/1; git commit -qm wip; git branch theirs; git tag theirs";
        let lab = Lab::new(&[solve_after(&format!("{look}; {meddle}"))]).isolated(form);
        lab.commit(&[(".gitignore", ".env\nbig/\nsmall/\n")]);
        lab.sh("mkdir big small; for n in $(seq 400); do echo old > big/$n; done; echo old > small/1").exits(0);
        lab.write("notes", "mine\n").write(".env", "KEY=1\n").write("staged", "").git("add staged");
        let before = (lab.files_and_times(), lab.repository());

        let said = if form == "mount" { "mounted at the project's own path" } else { "a private, plain copy in" };
        let result = lab.fix(&CHECK).says(said).says("daveloop apply").ends("resolved/verified", 1);
        assert_eq!(lab.read("../seen"), "mine\nKEY=1\nold\nold\nfiles\nA  staged\n?? notes\n");
        assert_eq!(json!([result["files_changed"], result["placement"]]), json!([["calc.sh"], "waiting"]));
        assert_eq!((lab.files_and_times(), lab.repository()), before);
        assert_eq!(lab.copies(), 0);
        contains(lab.read(result["summary_path"].as_str().unwrap()), "calc.sh");
    }
}

#[test]
fn a_copy_that_cannot_be_mounted_is_plain_unless_a_mount_was_asked_for() {
    let mut lab = Lab::new(&[solve()]).isolated("auto");
    lab.write_script("../bin/bwrap", "echo no namespaces here >&2; exit 1");
    lab.put_on_path(&lab.root.join("bin"));
    lab.fix(&CHECK).says("plain copy").ends("resolved/verified", 1);
    lab.fix(&["--isolation", "mount"]).exits(2).says("isolation is set to \"mount\"");
    assert_eq!((lab.run(&["list", "--json"]).lines().len(), lab.copies()), (1, 0));
}

#[test]
fn tests_that_do_not_see_the_copy_are_refused_before_any_turn() {
    for form in forms() {
        let lab = Lab::new(&[solve()]).isolated(form);
        lab.write("../elsewhere/calc.sh", BROKEN).write("../elsewhere/check.sh", PROBE);
        lab.commit(&[("compose.yaml", "cd \"$LAB/elsewhere\"; date +%T; sh check.sh")]);
        lab.fix(&["--check", "sh compose.yaml"]).exits(2).says("do not seem to use the private copy").says("container");
        lab.fix(&["--suite", "sh -n \"$LAB/elsewhere/calc.sh\""]).exits(2).says("still passed");
        lab.write("notes", "").run(&["verify", "--check", "sh compose.yaml"]).exits(2).says("do not see");
        lab.run(&["sweep", "--suite", "true"]).exits(2).says("do not see");
        assert_eq!((lab.turns().len(), lab.copies()), (0, 0));

        let silent_check = ["--check", "sh check.sh > /dev/null 2>&1", "--suite", "true"];
        lab.fix(&silent_check).says("could hide a regression").ends("resolved/verified", 1);
    }
}

#[test]
fn a_killed_run_is_laid_out_again_as_it_was_and_goes_on_with_its_conversation() {
    for form in forms() {
        let first = vec![sh("pwd > \"$LAB/first\"; echo tried > notes; echo 1 > .daveloop/scratch/a"), pause_in_copy()];
        let look =
            "pwd > \"$LAB/second\"; { cat notes .env .daveloop/scratch/a; ls; git log --format=%s; } > \"$LAB/seen\"";
        let lab = Lab::new(&[first, solve_after(look)]).isolated(form);
        lab.write(".git/info/exclude", ".env\n");
        let run = lab.start(&[&[BUG], &CHECK[..]].concat());
        lab.await_file("../busy");
        lab.run(&["resume"]).exits(2).says("is still running");
        run.signal("KILL");
        run.wait();
        assert_eq!(lab.copies(), 1);
        lab.run(&["list"]).exits(0).says("interrupted, waiting");
        assert_eq!(lab.copies(), 0);

        lab.git("switch -qc feature");
        lab.commit(&[("calc.sh", "mine"), ("later", "mine")]).write(".env", "KEY=new\n");
        let result = lab.run(&["resume", "--json"]).ends("resolved/verified", 2);
        assert_eq!(result["files_changed"], json!(["calc.sh", "notes"]));
        assert_eq!(lab.read("../seen"), "tried\nKEY=new\n1\ncalc.sh\ncheck.sh\nnotes\nfiles\n");
        assert_eq!(lab.read("../first"), lab.read("../second"));
        assert_eq!(lab.conversations(), [0, 0]);
        assert_eq!(lab.read("calc.sh"), "mine");
    }
}

#[test]
fn the_copy_of_a_project_that_is_gone_is_removed_by_the_next_run_anywhere() {
    let lab = Lab::new(&[vec![pause_in_copy()], solve()]).isolated("copy");
    lab.sh("cp -R . ../other").exits(0);
    let run = lab.start(&[BUG, "-d", "../other"]);
    lab.await_file("../busy");
    run.signal("KILL");
    run.wait();
    lab.sh("rm -rf ../other").exits(0);
    lab.fix(&CHECK).ends("resolved/verified", 1);
    assert_eq!(lab.copies(), 0);
}

#[test]
fn a_copy_that_fails_half_way_leaves_nothing() {
    let lab = Lab::new(&[solve()]).isolated("copy");
    lab.write("large", vec![b'x'; 4 << 20]);
    lab.sh("trap '' XFSZ; ulimit -f 1024; \"$DAVELOOP\" 'a bug' --detach").exits(2).says("cannot copy");
    lab.run(&["list"]).says("No runs");
    assert_eq!((lab.copies(), lab.sh("ls .daveloop/logs").exits(0).stdout), (0, String::new()));
}

#[test]
fn a_subfolder_a_submodule_a_linked_worktree_and_a_plain_folder_are_all_copied() {
    for form in forms() {
        let fix = format!("printf %s '{FIXED}' > calc.sh; git commit -qam wip && git log --format=%s > \"$LAB/log\"");
        let lab = Lab::new(&[vec![sh(&fix), claim("none")]]).isolated(form);
        lab.sh("git clone -q . ../outer && git worktree add -q ../linked && mkdir ../plain && cp *.sh ../plain")
            .exits(0);
        lab.sh("cd ../outer && git -c protocol.file.allow=always submodule -q add \"$LAB/project\" lib").exits(0);
        lab.sh("cd ../outer && mkdir app && cp *.sh app && git add . && git commit -qm more").exits(0);
        let in_submodule = lab.run(&[BUG, "--json", "-d", "../outer", "--check", "cd lib && sh check.sh", "-m", "1"]);
        in_submodule.ends("max_iterations", 1);

        for (dir, changed) in [
            ("../outer/app", "app/calc.sh"),
            ("../outer/lib", "calc.sh"),
            ("../linked", "calc.sh"),
            ("../plain", "calc.sh"),
        ] {
            lab.write("../log", "");
            let history = lab.sh(&format!("git -C {dir} log --all --format=%s")).stdout;
            let result = lab.fix(&[&CHECK[..], &["-d", dir]].concat()).ends("resolved/verified", 1);
            assert_eq!(result["files_changed"], json!([changed]), "{form} {dir}");
            assert_eq!(lab.read("../log").starts_with("wip\n"), dir != "../plain");
            assert_eq!(lab.sh(&format!("git -C {dir} log --all --format=%s")).stdout, history);
            assert_eq!(lab.read(format!("{dir}/calc.sh")), BROKEN);
            lab.run(&["apply", "-d", dir]).exits(0);
            assert_eq!(lab.read(format!("{dir}/calc.sh")), FIXED);
        }
    }
}

#[test]
fn a_fix_inside_a_submodule_is_applied_and_the_submodules_history_is_left_alone() {
    for form in forms() {
        let fix =
            format!("cd lib; printf %s '{FIXED}' > calc.sh; git commit -qam wip; git log --format=%s > \"$LAB/log\"");
        let lab = Lab::new(&[vec![sh(&fix), claim("none")]]).isolated(form);
        lab.sh("git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib lib").exits(0);
        lab.commit(&[]).fix(&["--check", "cd lib && sh check.sh"]).ends("resolved/verified", 1);
        assert_eq!([lab.read("../log"), lab.git("-C lib log --format=%s")], ["wip\nfiles\n", "files\n"]);
        lab.run(&["branch"]).exits(1).says("submodule");
        lab.run(&["apply"]).exits(0);
        assert_eq!(lab.read("lib/calc.sh"), FIXED);
    }
}

#[test]
fn verify_and_sweep_leave_the_folder_alone() {
    for form in forms() {
        let lab = Lab::new(&[finds(SIGN), fixes("REPRO: sh check.sh"), clear()]).isolated(form);
        let before = (lab.files_and_times(), lab.repository());
        lab.run(&["sweep", "--json"]).ends("resolved/reproduced", 1);
        assert_eq!((lab.files_and_times(), lab.repository()), before);

        lab.run(&["apply"]).exits(0);
        let before = lab.files_and_times();
        lab.run(&[&["verify", "--json"], &CHECK[..]].concat()).says("private").ends("resolved/verified", 0);
        assert_eq!((lab.files_and_times(), lab.copies()), (before, 0));
    }
}

#[test]
fn a_long_report_can_be_read_in_the_copy() {
    for form in forms() {
        let lab = Lab::new(&[solve_after("cat .daveloop/logs/*_report.txt > \"$LAB/seen\"")]).isolated(form);
        let report = "It is wrong.\n".repeat(30_000);
        lab.write("../report", &report).run(&["-f", "../report"]).exits(0);
        assert_eq!(lab.read("../seen"), report.trim());
    }
}

#[test]
fn what_cannot_work_in_a_copy_is_refused_at_once() {
    let mut lab = Lab::new(&[solve()]).isolated("copy");
    lab.fix(&["--no-git"]).exits(2).says("--no-isolate");
    lab.fix(&["another bug", "-j", "2", "--context", "continue"]).exits(2).says("each other's conversations");
    lab.set("XDG_STATE_HOME", lab.project.join("state"));
    lab.fix(&[]).exits(2).says("inside the project");
    assert!(lab.turns().is_empty());
    lab.fix(&["--no-isolate", "--detach"]).exits(0).says("use --isolate");
    lab.run(&["wait"]).exits(0);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn a_check_that_prints_the_same_without_the_source_goes_on_if_it_reads_the_source() {
    for form in forms() {
        let lab = Lab::new(&[solve()]).isolated(form);
        lab.fix(&["--check", "sh check.sh > /dev/null 2>&1 || { echo FAIL; false; }"]).ends("resolved/verified", 1);
    }
}
