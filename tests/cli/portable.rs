//! What also runs on Windows. `.ci/test-windows` runs it under Wine, where the only programs are git, bash and `sh`.

use std::net::TcpStream;

use serde_json::json;

use crate::support::*;

/// Like `solve`, but it writes the fix with only what is built into the shell.
fn solve_with(repro: &str) -> Turn {
    vec![sh(&format!("printf %s {} > calc.sh", shell_words::quote(FIXED))), claim(repro)]
}

#[test]
fn a_fix_is_proved_and_then_undone() {
    let lab = Lab::new(&[solve_with("none (there are no tests)")]);
    let result = lab.fix(&["--", "sh", "check.sh"]).ends("resolved/verified", 1);
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn a_reproduction_is_run_by_bash_with_its_quotes_and_backslashes() {
    let repro = r#"source ./calc.sh; A='\\ "*"' eval '[[ ${#A} = 6 ]]' && [[ $(add 2 3) = 5 ]]"#;
    let lab = Lab::new(&[solve_with(repro)]);
    lab.fix(&[]).ends("resolved/reproduced", 1);
    assert!(lab.read("../script.json.log").contains("run by bash"));
}

#[test]
fn a_check_whose_program_is_missing_is_refused() {
    let lab = Lab::new(&[solve_with("none (there are no tests)")]);
    lab.fix(&["--check", "cd . && no-such-program"]).exits(2).says("cannot start");
}

#[test]
fn verify_proves_an_uncommitted_fix_and_leaves_it_in_place() {
    let lab = Lab::new(&[]);
    lab.write("calc.sh", FIXED);
    lab.run(&["verify", "--json", "--check", "sh check.sh"]).ends("resolved/verified", 0);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn a_fix_in_a_plain_copy_reaches_the_project_only_when_it_is_applied() {
    let lab = Lab::new(&[solve_with("none (there are no tests)")]).isolated("copy");
    // The check names the project as bash does, which on Windows is not how the system does.
    let project = lab.sh("pwd").exits(0).stdout;
    let check = format!("cd {} && sh check.sh", shell_words::quote(project.trim()));
    lab.fix(&["--check", &check]).ends("resolved/verified", 1);
    assert_eq!(lab.read("calc.sh"), BROKEN);
    lab.run(&["apply"]).exits(0);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn ctrl_c_ends_the_command_and_puts_the_swapped_fix_back() {
    let server = shell_words::quote(scripted_agent().to_str().unwrap()).into_owned();
    let port = free_port();
    // Without the fix, the reproduction starts a server that never exits.
    let lab = Lab::new(&[solve_with(&format!("sh check.sh || {server} serve {port} waiting"))]);
    let is_server_alive = || TcpStream::connect(format!("127.0.0.1:{port}")).is_ok();
    let running = lab.start(&[BUG]);
    eventually("the reproduction runs without the fix", is_server_alive);
    assert_eq!(lab.read("calc.sh"), BROKEN);

    running.press_ctrl_c();
    assert_eq!(running.wait(), Some(130));
    assert_eq!(lab.read("calc.sh"), FIXED);
    eventually("the server ends", || !is_server_alive());
}

#[test]
fn a_server_that_the_agent_leaves_running_is_gone_by_its_next_turn() {
    let server = shell_words::quote(scripted_agent().to_str().unwrap()).into_owned();
    let port = free_port();
    let start = sh(&format!("{server} serve {port} waiting > /dev/null 2>&1 &"));
    let wait_for = |file: &str| sh(&format!(": > ../busy-until-{file}; until [ -e ../{file} ]; do :; done"));
    let first_turn = [vec![start, wait_for("seen")], attempt()].concat();
    let lab = Lab::new(&[first_turn, [vec![wait_for("go")], solve_with("sh check.sh")].concat()]);
    let is_server_alive = || TcpStream::connect(format!("127.0.0.1:{port}")).is_ok();
    let running = lab.start(&[BUG]);
    eventually("the server answers", is_server_alive);
    lab.write("../seen", "").await_file("../busy-until-go");
    assert!(!is_server_alive());
    lab.write("../go", "");
    assert_eq!(running.wait(), Some(0));
}

#[test]
#[cfg(windows)]
fn without_git_bash_no_run_starts_and_the_remedy_is_named() {
    let mut lab = Lab::new(&[solve_with("none (there are no tests)")]);
    lab.set("PATH", lab.root.join("absent"));
    lab.fix(&["--no-git"]).exits(2).says("install Git for Windows");
    lab.run(&["doctor"]).exits(1).says("cannot find Git Bash");
}

#[test]
fn the_demo_refuses_a_false_claim_and_a_special_case_and_proves_the_third() {
    let mut lab = Lab::empty();
    if cfg!(windows) {
        // By default, Git for Windows puts only git on PATH, and neither bash nor `sh`.
        lab.set("PATH", which::which("git").unwrap().parent().unwrap());
    }
    let ran = lab.run(&["demo", "--json"]).says("is a replay").says("refused: the check fails");
    lacks(&ran.stderr, "subscription");
    assert_eq!(ran.says("refused: the reviewer objects").ends("resolved/verified", 3)["review"], "approved");
}

#[test]
fn the_demo_ends_with_a_follow_up() {
    Lab::empty().run(&["demo"]).exits(0).says("$ daveloop resume").says("+ # Multiply first").says("(1 file, +2 -1)");
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    let lab = Lab::empty();
    lab.run(&["completions", "bash"]).exits(0).says("--require-proof");
    lab.run(&["man"]).exits(0).says(".TH daveloop").says("require\\-proof");
}

#[test]
fn under_its_old_name_it_is_the_swebench_command() {
    let lab = Lab::empty();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let alias = folder.path().join(format!("daveloop-swebench{}", std::env::consts::EXE_SUFFIX));
    std::fs::hard_link(BINARY, &alias).unwrap();
    Ran::from(lab.program(&alias).arg("--help").output().unwrap()).exits(0).says("--start-from");
}
