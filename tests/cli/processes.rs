use serde_json::json;

use crate::support::*;

/// A background job that notes its id. Only Linux can also find one that has left for a session of its own.
fn stray() -> serde_json::Value {
    let escape = if cfg!(target_os = "linux") { "setsid" } else { "" };
    sh(&format!("{escape} sleep 120 >/dev/null 2>&1 & echo $! >> ../pids"))
}

#[test]
fn however_the_run_is_ended_nothing_survives_and_the_log_does() {
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        let lab = Lab::new(&[[vec![say("Looking."), stray(), sh("echo $PPID >> ../pids")], hang()].concat()]);
        let run = lab.start(&[BUG]);
        eventually("the log is written", || {
            lab.sh("grep -q 'touch ../busy' .daveloop/logs/*_iteration_01.log").code == 0
        });
        run.signal(signal);
        assert_eq!(run.wait(), (signal != "KILL").then_some(130));
        lab.await_gone("../pids");
        let result = lab.run(&["list", "--json"]).lines().remove(0);
        assert_eq!(result["outcome"], "interrupted");
        contains(lab.read(result["summary_path"].as_str().unwrap()), "Interrupted");
    }
}

#[test]
fn a_second_interrupt_kills_what_ignores_the_first() {
    let lab = Lab::new(&[vec![sh("trap '' TERM INT; echo $$ > ../pids; touch ../busy; exec sleep 120")]]);
    let run = lab.start(&[BUG]);
    lab.await_file("../busy");
    run.signal("INT");
    run.signal("TERM");
    assert_eq!(run.wait(), Some(130));
    lab.await_gone("../pids");
}

#[test]
fn nohup_is_respected() {
    let lab = Lab::new(&[[vec![sh("touch ../busy; until [ -e ../go ]; do sleep 0.05; done")], solve()].concat()]);
    let run = Running(lab.program("nohup").args([BINARY, BUG]).stdout(std::process::Stdio::null()).spawn().unwrap());
    lab.await_file("../busy");
    run.signal("HUP");
    lab.write("../go", "");
    assert_eq!(run.wait(), Some(0));
}

#[test]
fn a_turn_that_times_out_is_ended_and_the_next_is_told() {
    let lab = Lab::new(&[[vec![stray()], hang()].concat(), solve()]);
    lab.fix(&["-t", "3"]).ends("resolved/unverified", 2);
    lab.await_gone("../pids");
    contains(lab.prompt(2), "cut off after 3s");
}

#[test]
#[cfg(target_os = "linux")]
fn strays_are_ended_before_they_can_sway_the_check() {
    let lab = Lab::new(&[[vec![stray()], attempt()].concat(), give_up()]);
    lab.fix(&["--check", "[ -e ../pids ] && kill -0 $(cat ../pids)"]).says("Ended 1 background job").ends("blocked", 2);
    contains(lab.prompt(2), "still fails");
}

#[test]
fn an_agent_that_lingers_after_its_answer_is_not_waited_for() {
    let answer = json!({"send": {"type": "result", "subtype": "success", "result": "[DAVELOOP:BLOCKED]"}});
    Lab::new(&[vec![answer, json!({"sleep": 120})]]).fix(&[]).ends("blocked", 1);
}

#[test]
fn a_closed_pipe_does_not_stop_the_run() {
    let lab = Lab::new(&[attempt(), solve()]);
    lab.sh("\"$DAVELOOP\" 'add subtracts' | head -1");
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn daveloop_does_not_start_itself() {
    let lab = Lab::new(&[[vec![sh(&format!("cd ../tmp; '{BINARY}' 'another bug' 2> ../said"))], give_up()].concat()]);
    lab.fix(&[]).ends("blocked", 1);
    contains(lab.read("../said"), "will not start inside its own run");
}
