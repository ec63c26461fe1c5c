//! `DAVELOOP_DEBUG`: a line for every command that daveloop runs.

use std::os::unix::fs::PermissionsExt;

use regex::Regex;

use crate::support::*;

const LOG: &str = "../debug.log";

fn lab_with_debug(value: &str) -> Lab {
    let mut lab = Lab::new(&[solve()]);
    lab.set("DAVELOOP_DEBUG", value);
    lab
}

#[track_caller]
fn has_line(log: &str, pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    assert!(log.lines().any(|line| pattern.is_match(line)), "no line fits {pattern}:\n{log}");
}

#[test]
fn every_command_has_a_line_with_its_time_ending_duration_and_folder() {
    let lab = lab_with_debug(LOG);
    let ran = lab.fix(&CHECK).exits(0);
    lacks(ran.stderr, "DEBUG");

    let log = lab.read(LOG);
    for line in log.lines() {
        has_line(line, r"^\d{4}-\d\d-\d\dT[\d:.]+Z DEBUG .+ after \d+\.\d{3}s in /.+: .");
    }
    let project = regex::escape(lab.project.to_str().unwrap());
    has_line(&log, &format!("exit 0 after .* in {project}: git "));
    has_line(&log, &format!("exit 1 after .* in {project}: sh check.sh$"));
    has_line(&log, &format!("exit 0 after .* in {project}: sh check.sh$"));
    has_line(&log, &format!("in {project}: .*scripted-agent -p "));
    lacks(&log, "__keeper");
}

#[test]
fn the_file_is_private_is_appended_to_and_is_found_from_the_starting_folder() {
    let lab = lab_with_debug("debug.log");
    let list = || lab.sh("cd .. && \"$DAVELOOP\" list --dir project").exits(0);
    list();
    let first = lab.read(LOG);
    list();

    contains(&first, "git ");
    assert!(lab.read(LOG).starts_with(&first));
    assert_eq!(lab.read(LOG).lines().count(), 2 * first.lines().count());
    assert_eq!(lab.project.join(LOG).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!lab.has("debug.log"));
}

#[test]
fn zero_and_nothing_leave_the_log_off() {
    for value in ["0", ""] {
        let lab = lab_with_debug(value);
        lab.run(&["list"]).exits(0).never_says("DEBUG");
        assert!(!lab.has("0"));
    }
}

#[test]
fn a_file_that_cannot_be_opened_is_an_input_error() {
    let lab = lab_with_debug("missing/debug.log");
    lab.fix(&CHECK).exits(2).says("cannot open the debug log missing/debug.log").says("DAVELOOP_DEBUG");
    assert!(lab.turns().is_empty());
}

#[test]
fn a_log_on_stderr_stays_out_of_what_commands_print() {
    let lab = lab_with_debug("1");
    let ran = lab.fix(&["--check", &format!("{BINARY} list; sh check.sh")]);
    has_line(&ran.stderr, "DEBUG exit 1 after .* list; sh check.sh$");
    ran.ends("resolved/verified", 1);
    contains(lab.prompt(1), "add gave -1");
    lacks(lab.prompt(1), "DEBUG exit");
}

#[test]
fn secrets_controls_input_and_the_environment_stay_out() {
    let mut lab = lab_with_debug(LOG);
    let secret = "first'half\tsecond-half";
    lab.set("SHOP_TOKEN", secret);
    lab.set("SHOP_NAME", "an-ordinary-value");
    lab.fix(&["--", "sh", "check.sh", secret, &shell_words::quote(secret), "\x1b[2J\nnext\u{9b}\u{202e}"]).exits(0);

    let log = lab.read(LOG);
    contains(&log, "[masked:SHOP_TOKEN]");
    contains(&log, r"\u{1b}[2J\nnext\u{9b}\u{202e}");
    for hidden in ["second-half", "an-ordinary-value", "GIT_OPTIONAL_LOCKS", BUG, "\x1b"] {
        lacks(&log, hidden);
    }
}

#[test]
fn a_command_that_is_cut_short_or_cannot_start_says_so() {
    let mut lab = lab_with_debug(LOG);
    lab.plan(&[hang()]).fix(&["--timeout", "0.5", "--max-iterations", "1", "--context", "fresh"]).exits(1);
    has_line(&lab.read(LOG), "ended by daveloop .*scripted-agent -p ");

    lab.set("PATH", lab.root.join("tmp"));
    lab.run(&["doctor"]);
    has_line(&lab.read(LOG), r"could not start \(.+\) after .*: git ");
}

#[test]
fn a_detached_run_goes_on_with_the_file() {
    let lab = lab_with_debug(LOG);
    lab.fix(&["--detach", "--check", "sh check.sh"]).exits(0);
    lab.run(&["wait"]).exits(0);
    has_line(&lab.read(LOG), r"detached \(process \d+\) after .* __detached ");
    has_line(&lab.read(LOG), "exit 0 after .*: sh check.sh$");
}
