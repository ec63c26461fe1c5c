//! Signals, time limits and stray processes: whatever a run starts, it also ends.

use std::process::Stdio;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::support::*;

/// Notes its id in `../pids`, creates `../busy`, and can be ended only by SIGKILL.
const STUBBORN: &str = "trap '' TERM INT; echo $$ > ../pids; touch ../busy; exec sleep 120";

/// A background job that notes its id. On Linux it leaves for a session of its own, as Claude Code's jobs do.
fn stray() -> Value {
    let escape = if cfg!(target_os = "linux") { "setsid" } else { "" };
    sh(&format!("{escape} sleep 120 >/dev/null 2>&1 & echo $! >> ../pids"))
}

/// Keeps the processes that this thread starts from becoming subreapers, which only Linux has.
#[cfg(target_os = "linux")]
fn forbid_subreapers() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
    use seccompiler::{SeccompFilter, SeccompRule};

    let option = libc::PR_SET_CHILD_SUBREAPER.try_into().unwrap();
    let is_subreaper = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, option).unwrap();
    let rules = [(libc::SYS_prctl, vec![SeccompRule::new(vec![is_subreaper]).unwrap()])].into();
    let refuse = SeccompAction::Errno(libc::EINVAL.try_into().unwrap());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn strays_are_ended_without_a_subreaper() {
    forbid_subreapers();
    // One job has left the session, and the other has dropped its environment.
    let jobs = "for escape in setsid 'env -i'; do $escape sleep 120 >/dev/null 2>&1 & echo $! >> ../pids; done";
    let lab = Lab::new(&[[vec![sh(jobs)], attempt()].concat(), [vec![sh(jobs)], hang()].concat()]);
    // The check notes the jobs that still sleep, and then leaves some of its own.
    let note_survivors = "for id in $(cat ../pids); do grep -s sleeping /proc/$id/status >> ../survivors; done";
    let run = lab.start(&[BUG, "--check", &format!("{note_survivors}; {jobs}; false")]);
    lab.await_file("../busy");
    run.signal("KILL");
    run.wait();
    assert_eq!(lab.read("../survivors"), "");
    contains(lab.read("../stdout") + &lab.read("../stderr"), "Ended 2 background jobs");
    let still_sleeps = |id: &str| lab.sh(&format!("grep -s sleeping /proc/{id}/status")).code == 0;
    eventually("all jobs end", || !lab.read("../pids").split_whitespace().any(still_sleeps));
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_without_the_mark_is_ended_without_a_subreaper_if_it_was_seen_with_its_parent() {
    forbid_subreapers();
    let start_and_wait = "setsid env -i sleep 120 >/dev/null 2>&1 & echo $! >> ../pids; sleep 3";
    let lab = Lab::new(&[[vec![sh(start_and_wait)], attempt()].concat(), give_up()]);
    lab.fix(&[]).says("Ended 1 background job").ends("blocked", 2);
}

#[test]
fn the_machine_is_kept_awake_for_as_long_as_a_run_lasts() {
    for signal in ["TERM", "KILL"] {
        let mut lab = Lab::new(&[hang()]);
        lab.write_script("../bin/caffeinate", r#"echo $1 > "$LAB/flags"; echo $$ > "$LAB/pids"; shift; exec "$@""#);
        lab.put_on_path(&lab.root.join("bin"));
        let run = lab.start(&[BUG]);
        lab.await_file("../busy");
        eventually("caffeinate has started", || lab.read_if_present("../pids").is_some_and(|id| !id.is_empty()));
        assert_eq!(lab.read("../flags"), "-i\n");
        assert!(lab.is_alive(lab.read("../pids").trim()));
        run.signal(signal);
        run.wait();
        lab.await_gone("../pids");
    }
}

#[test]
fn however_the_run_is_ended_nothing_survives_and_the_log_does() {
    for (signal, status) in [("INT", Some(130)), ("TERM", Some(130)), ("HUP", Some(130)), ("KILL", None)] {
        let note_own_id = sh("echo $PPID >> ../pids");
        let lab = Lab::new(&[[vec![say("Looking."), stray(), note_own_id], hang()].concat()]);
        let run = lab.start(&[BUG]);
        eventually("the log is written", || {
            lab.sh("grep -q 'touch ../busy' .daveloop/logs/*_iteration_01.log").code == 0
        });
        run.signal(signal);
        assert_eq!(run.wait(), status, "{signal}");
        lab.await_gone("../pids");
        let result = lab.run(&["list", "--json"]).lines().remove(0);
        assert_eq!(result["outcome"], "interrupted");
        contains(lab.read(result["summary_path"].as_str().unwrap()), "Interrupted");
    }
}

#[test]
fn an_interrupted_run_kills_a_command_that_ignores_signals() {
    for signals in [&["INT"][..], &["INT", "TERM"]] {
        let lab = Lab::new(&[vec![sh(STUBBORN)]]);
        let run = lab.start(&[BUG]);
        lab.await_file("../busy");
        for signal in signals {
            run.signal(signal);
        }
        assert_eq!(run.wait(), Some(130));
        lab.await_gone("../pids");
    }
}

#[test]
fn an_interrupt_during_a_commit_hook_commits_nothing_and_keeps_the_fix() {
    let lab = Lab::new(&[solve()]);
    let before = lab.write_script(".git/hooks/pre-commit", "touch \"$LAB/busy\"; sleep 120").repository();
    let run = lab.start(&[BUG, "--commit"]);
    lab.await_file("../busy");
    run.signal("INT");
    assert_eq!(run.wait(), Some(1));
    assert_eq!([lab.repository(), lab.read("calc.sh")], [before, FIXED.into()]);
}

#[test]
fn a_second_interrupt_kills_the_commit_hook_that_the_first_would_wait_for() {
    let lab = Lab::new(&[solve()]);
    let before = lab.write_script(".git/hooks/pre-commit", STUBBORN).repository();
    let run = lab.start(&[BUG, "--commit"]);
    lab.await_file("../busy");
    // Two signals of one kind could arrive as one.
    run.signal("INT");
    run.signal("TERM");
    // The status depends on whether daveloop winds up before it gives up on doing so.
    assert!(run.wait().is_some());
    lab.await_gone("../pids");
    assert_eq!(lab.repository(), before);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn under_nohup_a_hangup_does_not_stop_the_run() {
    let lab = Lab::new(&[[vec![pause()], solve()].concat()]);
    let run = Running(lab.program("nohup").args([BINARY, BUG]).stdout(Stdio::null()).spawn().unwrap());
    lab.await_file("../busy");
    run.signal("HUP");
    lab.write("../go", "");
    assert_eq!(run.wait(), Some(0));
}

#[test]
fn a_turn_that_times_out_is_ended_and_the_next_is_told() {
    let lab = Lab::new(&[[vec![stray()], hang()].concat()]);
    let result = lab.fix(&["-t", "1", "-m", "2"]).ends("max_iterations", 2);
    // On a busy machine the agent is cut off before it notes its prompt or starts anything.
    let id = result["id"].as_str().unwrap();
    contains(lab.read(format!(".daveloop/logs/{id}_iteration_02.log")), "cut off after 1s");
    if lab.read_if_present("../pids").is_some_and(|pids| !pids.is_empty()) {
        lab.await_gone("../pids");
    }
    lab.plan(&[solve()]);
    lab.run(&["resume", "-t", "10m", "-m", "3", "--json"]).ends("resolved/unverified", 3);
}

#[test]
fn a_turn_that_ended_while_daveloop_was_suspended_has_not_timed_out() {
    /// daveloop concludes that it was suspended if it wakes more than three seconds after a deadline.
    const OVERSLEEP: Duration = Duration::from_millis(3500);

    with_a_limit_that_is_long_enough(|seconds| {
        let lab = Lab::new(&[[vec![pause()], solve(), vec![sh("touch ../answered")]].concat()]);
        let run = lab.start(&[BUG, "-t", &seconds.to_string(), "-m", "1"]);
        eventually("the agent is at work, or cut off", || lab.has("../busy") || lab.has_event_yet("turn_ended"));
        run.signal("STOP");
        let deadline = time(&lab.await_event("turn_started")["at"]) + TimeDelta::seconds(seconds as i64);
        if Utc::now() >= deadline {
            return Err(TooSlow);
        }

        lab.write("../go", "");
        lab.await_file("../answered");
        std::thread::sleep(Duration::from_secs(seconds) + OVERSLEEP);
        run.signal("CONT");
        assert_eq!(run.wait(), Some(0));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn strays_are_ended_before_they_can_sway_the_check() {
    let lab = Lab::new(&[[vec![stray()], attempt()].concat(), give_up()]);
    let passes_while_the_stray_lives = "[ -e ../pids ] && kill -0 $(cat ../pids)";
    lab.fix(&["--check", passes_while_the_stray_lives]).says("Ended 1 background job").ends("blocked", 2);
    contains(lab.prompt(2), "still fails");
}

#[test]
fn an_agent_that_lingers_after_its_answer_is_not_waited_for() {
    let lab = Lab::new(&[vec![answer_early("[DAVELOOP:BLOCKED]"), oversleep(), sh("touch ../woke")]]);
    lab.fix_without_getting_stuck(&[]).ends("blocked", 1);
    assert!(!lab.has("../woke"));
}

#[test]
fn a_closed_pipe_does_not_stop_the_run() {
    let lab = Lab::new(&[attempt(), solve()]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ran::from(lab.program(BINARY).arg(BUG).stdout(writer).output().unwrap()).exits(0);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn daveloop_does_not_start_itself() {
    let start_another = sh(&format!("cd ../tmp; '{BINARY}' 'another bug' 2> ../said"));
    let lab = Lab::new(&[[vec![start_another], give_up()].concat()]);
    lab.fix(&[]).ends("blocked", 1);
    contains(lab.read("../said"), "will not start inside its own run");
}
