//! `daveloop clean`, which drops old runs and spares those that are not over.

use crate::support::*;

#[test]
fn clean_frees_the_snapshots_of_the_runs_it_drops() {
    let lab = Lab::new(&[vec![write("first", "only in the first run"), claim("none (x)")], solve()]);
    lab.fix(&[]).exits(0);
    let blob = lab.git("hash-object first");
    let stored = || lab.sh(&format!("git --git-dir=.git/daveloop/main/snapshots-1.git cat-file -e {blob}")).code == 0;
    lab.run(&["undo"]).exits(0);
    lab.fix(&[]).exits(0);
    assert!(stored());
    lab.run(&["clean", "--keep", "1"]).exits(0).says("Deleted 1 run");
    assert!(!stored());
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn clean_spares_a_half_done_run() {
    let lab = Lab::new(&[[attempt(), ask()].concat()]);
    lab.fix(&[]).ends("needs_input", 1);
    lab.run(&["clean"]).exits(0).says("Deleted 0 runs").says("--all");
    lab.run(&["clean", "--all"]).exits(0).says("Deleted 1 run");
}

#[test]
fn clean_spares_every_run_of_a_queue_that_is_not_over() {
    let lab = Lab::new(&[give_up(), hang()]);
    let run = lab.start(&["the first bug", "the second bug", "the third bug"]);
    lab.await_file("../busy");
    lab.run(&["clean", "--all"]).exits(0).says("Deleted 0 runs");
    run.signal("INT");
    assert_eq!(run.wait(), Some(130));
    contains(lab.read("../stdout"), "cost unknown");
    lab.run(&["clean"]).exits(0).says("Deleted 0 runs");
    lab.run(&["clean", "--all"]).exits(0).says("Deleted 3 runs");
}

#[test]
fn clean_spares_a_run_whose_agent_kept_crashing_after_an_edit() {
    let lab = Lab::new(&[vec![write("half", "x"), die("out of memory")]]);
    lab.fix(&[]).ends("error", 5);
    lab.run(&["clean"]).exits(0).says("Deleted 0 runs");
    lab.run(&["clean", "--all"]).exits(0).says("Deleted 1 run");
}
