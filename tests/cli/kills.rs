//! After a kill or a full disk at any moment and one more command, every write is whole and nothing of the user's is lost.

use std::time::Duration;

use crate::support::*;

const FILES: usize = 40;
/// Changes the first line of each file, and throws the user's notes away.
const EDITS: &str =
    "rm -f notes; for file in many/*; do { echo agent; sed 1d $file; } > ../new && mv ../new $file; done";

/// A project in which the user has uncommitted work in every file, and an agent that ends its turn with `signal`.
fn project(signal: &str) -> Lab {
    let mut lab = Lab::new(&[]);
    for number in 0..FILES {
        lab.write(&format!("many/{number}"), "old\n\n\n\n");
    }
    lab.commit(&[]).write("staged", "mine\n").git("add staged");
    for number in 0..FILES {
        lab.write(&format!("many/{number}"), format!("old\n\n\n\nmine {number}\n"));
    }
    lab.write("notes", "mine\n");
    let reply = format!("echo 'REPRO: grep agent many/0'; echo '[DAVELOOP:{signal}]'");
    // Only the first bug of a queue gets any edits.
    lab.write("../agent", format!("grep -q 'second bug' || {{ {EDITS}; }}; {reply}"));
    lab.set("DAVELOOP_AGENT_COMMAND", "sh ../agent");
    lab.set("DAVELOOP_DEBUG", lab.root.join("debug"));
    lab
}

fn files_with_the_agents_line(lab: &Lab) -> usize {
    (0..FILES).filter(|number| lab.read(format!("many/{number}")).starts_with("agent")).count()
}

/// Runs one more command, and then checks that the records tell the truth and that `undo` gives back what the user had.
#[track_caller]
fn check_nothing_is_lost(lab: &Lab, moment: &str) {
    let listed = lab.run(&["list", "--json"]).exits(0).never_says("could not be recovered");
    let Some(run) = listed.lines().into_iter().next() else {
        return assert_eq!(files_with_the_agents_line(lab), 0, "{moment}");
    };
    let id = run["id"].as_str().unwrap();
    let in_the_patch = lab.run(&["diff", id]).exits(0).stdout.matches("\n+agent").count();
    let wanted = if run["placement"] == "in_tree" { in_the_patch } else { 0 };
    assert_eq!(files_with_the_agents_line(lab), wanted, "{moment}: {}{}", listed.stdout, listed.stderr);
    assert_eq!(lab.git("diff --cached --name-only"), "staged\n", "{moment}");

    lab.run(&["undo", id]).exits(0);
    for number in 0..FILES {
        assert_eq!(lab.read(format!("many/{number}")), format!("old\n\n\n\nmine {number}\n"), "{moment}");
    }
    assert_eq!(lab.read("notes"), "mine\n", "{moment}");
    assert_eq!(lab.sh("find . -name .daveloop-tmp").exits(0).stdout, "", "{moment}");
}

/// Kills `args` once `sign` is among the records, after a random part of the time that a write takes.
fn kill_during(sign: &str, prepare: impl Fn() -> Lab, args: &[&str]) {
    let mut random = fastrand::Rng::with_seed(4);
    let sign = format!(".git/daveloop/main/{sign}");
    for round in 0..12 {
        let lab = prepare();
        let mut run = lab.start(args);
        // This polls without a pause, since a write can be over in a few milliseconds.
        while !lab.has(&sign) && run.0.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        let delay = Duration::from_micros(random.u64(0..200 << round.min(8)));
        std::thread::sleep(delay);
        drop(run);
        check_nothing_is_lost(&lab, &format!("round {round}, {delay:?}"));
    }
}

#[test]
fn a_kill_during_undo_is_finished_by_the_next_command() {
    let prepare = || {
        let lab = project("RESOLVED");
        lab.run(&[BUG]).exits(0);
        lab
    };
    kill_during("write-1.json", prepare, &["undo"]);
}

#[test]
fn a_kill_during_parking_is_finished_by_the_next_command() {
    kill_during("write-1.json", || project("BLOCKED"), &["first bug", "second bug"]);
}

#[test]
fn a_kill_while_parked_changes_are_put_back_is_finished_by_the_next_command() {
    let prepare = || {
        let lab = project("BLOCKED");
        lab.run(&["first bug", "second bug"]).exits(1);
        lab
    };
    kill_during("write-1.json", prepare, &["resume"]);
}

#[test]
fn a_kill_during_a_commit_leaves_the_index_in_step_with_head() {
    kill_during("commit-1/record.json", || project("RESOLVED"), &[BUG, "--commit"]);
}

#[test]
fn a_kill_at_any_command_of_a_queue_that_commits_loses_nothing() {
    let args = ["first bug", "second bug", "--commit"];
    let undisturbed = project("RESOLVED");
    undisturbed.run(&args).says("Committed");
    let commands = undisturbed.read("../debug").lines().count();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..20 {
        let command = random.usize(1..commands * 2 / 3);
        let lab = project("RESOLVED");
        let mut run = lab.start(&args);
        eventually("the run gets that far", || {
            let has_got_there = lab.read_if_present("../debug").is_some_and(|log| log.lines().count() >= command);
            has_got_there || run.0.try_wait().unwrap().is_some()
        });
        drop(run);
        check_nothing_is_lost(&lab, &format!("command {command}"));
    }
}

/// Runs daveloop where no file can grow beyond so many blocks. To a program, that is like a disk that fills up.
fn with_little_room(lab: &Lab, blocks: u32, args: &str) -> Ran {
    lab.sh(&format!("trap '' XFSZ; ulimit -f {blocks}; DAVELOOP_DEBUG=0 exec \"$DAVELOOP\" {args}"))
}

#[test]
fn a_disk_that_fills_at_any_moment_loses_nothing() {
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..16 {
        let blocks = random.u32(1..60);
        let (signal, args) = [("RESOLVED", "'a bug' --commit"), ("BLOCKED", "'first bug' 'second bug'")][round % 2];
        let lab = project(signal);
        with_little_room(&lab, blocks, args);
        with_little_room(&lab, 0, "list");
        with_little_room(&lab, blocks, "undo");
        check_nothing_is_lost(&lab, &format!("{args} in {blocks} blocks"));
    }
}

#[test]
fn a_turn_that_could_not_be_recorded_stays_pending_until_it_can_be() {
    let lab = project("BLOCKED");
    lab.write("../agent", format!("{EDITS}; touch ../busy; sleep 120"));
    let run = lab.start(&["first bug", "second bug"]);
    lab.await_file("../busy");
    drop(run);
    with_little_room(&lab, 0, "list").exits(0).says("cannot be recorded yet");
    with_little_room(&lab, 0, "undo").exits(2);
    check_nothing_is_lost(&lab, "once there is room");
}

#[test]
fn work_that_a_reproduction_discards_just_before_a_kill_is_in_a_copy() {
    let lab = Lab::new(&[claims(&[("calc.sh", FIXED)], "git clean -fdq; touch ../busy; sleep 120")]);
    let run = lab.write("notes", "mine\n").start(&[BUG]);
    lab.await_file("../busy");
    drop(run);
    lab.run(&["list"]).says("Uncommitted work in notes is gone");
    assert_eq!(lab.sh("cat .git/daveloop/main/runs/*/replaced/notes").stdout, "mine\n");
}
