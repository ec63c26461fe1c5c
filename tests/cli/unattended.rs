//! Runs that nobody watches: detached, or in CI.
//!
//! A detached run is given `--max-time` only so that a failing test leaves nothing running for good.

use crate::support::*;

#[test]
fn a_detached_run_can_be_listed_told_and_waited_for() {
    let lab = Lab::new(&[[vec![sh("touch ../busy"), listen("../heard")], solve()].concat()]);
    let id = lab.sh("echo 'add subtracts' | \"$DAVELOOP\" --detach --max-time 10m").exits(0).stdout.trim().to_owned();
    lab.await_file("../busy");
    lab.run(&["wait", "--timeout", "0"]).exits(124);
    lab.run(&["clean"]).exits(0);
    assert_eq!(outcomes(&lab.run(&["list", "--json"]).lines()), ["running"]);
    lab.run(&["tell", "Look at the minus"]).exits(0);
    lab.run(&["wait", &id, "--json"]).ends("resolved/unverified", 1);
    contains(lab.read("../heard"), "Look at the minus");
    lab.run(&["tell", "Too late"]).exits(2).says("resume");
    lab.run(&["show"]).exits(0).says("A minus for a plus.");
}

#[test]
fn a_detached_run_reports_bad_input_and_can_be_stopped() {
    let lab = Lab::new(&[hang()]);
    lab.run(&["--detach", "-f", "absent.txt"]).exits(2).says("absent.txt");
    lab.run(&[BUG, "a second bug", "--detach", "--max-time", "10m"]).exits(0);
    lab.await_file("../busy");
    lab.run(&["stop"]).exits(0);
    assert_eq!(outcomes(&lab.run(&["wait", "--json"]).exits(130).lines()), ["interrupted", "interrupted"]);
}

#[test]
fn the_summary_is_appended_to_a_github_job_summary() {
    let mut lab = Lab::new(&[solve()]);
    lab.set("GITHUB_STEP_SUMMARY", lab.root.join("job.md"));
    lab.write("../job.md", "Earlier step\n").fix(&CHECK).exits(0);
    contains(lab.read("../job.md"), &format!("Earlier step\n# {BUG}"));
}
