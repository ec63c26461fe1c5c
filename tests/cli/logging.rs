//! For a bug that only the user can bring about, the agent adds logging, gets its output, and has to remove it again.

use serde_json::json;

use crate::support::*;

const LOG_LINE: &str = "echo \"$1 and $2\" >&2 # DAVELOOP-DEBUG\n";

fn add_logging() -> Turn {
    vec![write("device.sh", &format!("start\n{LOG_LINE}")), say("What does the device print?\n\n[DAVELOOP:CLARIFY]")]
}

fn remove_logging_and_solve() -> Turn {
    claims(&[("device.sh", "start\n"), ("calc.sh", FIXED)], "sh check.sh")
}

fn project(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.commit(&[("device.sh", "start\n"), ("README", "Lines that are marked DAVELOOP-DEBUG are temporary.\n")]);
    lab.write("../device.log", "\u{1b}[31m2 and 3 gave minus-one\r\n");
    lab
}

fn send_log(lab: &Lab) -> Ran {
    lab.run(&["resume", "--json", "--file", "../device.log"])
}

#[test]
fn a_claim_is_refused_while_a_marked_line_is_left_even_one_that_the_user_has_changed() {
    let lab = project(&[add_logging(), solve_after("echo more >> README"), remove_logging_and_solve()]);
    lab.fix(&[]).says("--file LOG").says("device.sh, in lines marked").ends("needs_input", 1);
    contains(lab.turns()[0].to_string(), "DAVELOOP-DEBUG");
    lab.write("device.sh", format!("start\n  {LOG_LINE}")).commit(&[]);

    send_log(&lab).says("DAVELOOP-DEBUG are left in device.sh.").ends("resolved/reproduced", 3);
    contains(lab.prompt(2), "\n2 and 3 gave minus-one\n");
    assert_eq!(lab.read("device.sh"), "start\n");
}

#[test]
fn logging_is_found_in_a_file_that_the_user_has_renamed() {
    let lab = project(&[add_logging(), solve(), solve_after("echo start > phone.sh")]);
    lab.fix(&CHECK).ends("needs_input", 1);
    lab.git("mv device.sh phone.sh");
    send_log(&lab).says("DAVELOOP-DEBUG are left in phone.sh.").ends("resolved/verified", 3);
}

#[test]
fn apply_refuses_to_leave_logging_that_the_user_has_moved() {
    let lab = project(&[add_logging(), remove_logging_and_solve()]);
    lab.fix(&["--isolate"]).ends("needs_input", 1);
    lab.run(&["apply"]).exits(0);
    lab.write("device.sh", "start\n").write("phone.sh", LOG_LINE);
    send_log(&lab).ends("resolved/reproduced", 2);
    lab.run(&["apply"]).exits(2).says("would be left in phone.sh");
    assert_eq!(lab.read("calc.sh"), BROKEN);
    lab.write("phone.sh", "").run(&["apply"]).exits(0);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn logging_that_the_user_has_committed_is_removed_by_the_commit_of_the_fix() {
    let lab = project(&[add_logging(), remove_logging_and_solve()]);
    lab.fix(&["--commit"]).ends("needs_input", 1);
    lab.commit(&[]);
    assert_eq!(send_log(&lab).ends("resolved/reproduced", 2)["doubts"], json!([]));
    assert_eq!([lab.git("show HEAD:device.sh"), lab.git("status --porcelain")], ["start\n", ""]);
}

#[test]
fn logging_that_was_applied_from_a_copy_is_removed_when_the_fix_is_applied() {
    for flags in [&["--isolate"][..], &["--attempts", "2"]] {
        let turns = [add_logging(), remove_logging_and_solve()];
        let lab = project(&turns);
        if flags.contains(&"--attempts") {
            lab.plan_attempt(1, &turns).plan_attempt(2, &[give_up()]);
        }
        lab.fix(flags).says("daveloop apply").ends("needs_input", 1);
        lab.run(&["apply"]).exits(0).says("has the agent's logging in device.sh");
        contains(lab.read("device.sh"), LOG_LINE);

        lab.commit(&[]).run(&["clean"]).exits(0);
        assert_eq!(send_log(&lab).ends("resolved/reproduced", 2)["files_changed"], json!(["calc.sh"]));
        lab.run(&["apply"]).exits(0);
        assert_eq!([lab.read("device.sh"), lab.read("calc.sh")], ["start\n", FIXED]);
    }
}

#[test]
fn a_follow_up_that_asks_for_a_log_keeps_its_logging_in_the_folder() {
    let lab = project(&[solve(), add_logging(), give_up()]);
    lab.fix(&[]).ends("resolved/unverified", 1);
    lab.run(&["resume", "--json", "--message", "It still happens."]).ends("needs_input", 2);
    contains(lab.read("device.sh"), LOG_LINE);
    send_log(&lab).ends("blocked", 3);
    assert_eq!([lab.read("device.sh"), lab.read("calc.sh")], ["start\n", FIXED]);
}

#[test]
fn a_follow_up_that_fails_after_its_logging_was_applied_goes_back_to_the_fix_without_it() {
    let lab = project(&[solve(), add_logging(), claims(&[("calc.sh", BROKEN)], "sh check.sh")]);
    lab.fix(&["--isolate"]).ends("resolved/unverified", 1);
    lab.run(&["resume", "--json", "--message", "It still happens."]).ends("needs_input", 2);
    lab.run(&["apply"]).exits(0);
    lab.run(&["resume", "--json", "-m", "3", "-f", "../device.log"]).says("daveloop apply").ends("max_iterations", 3);
    lab.run(&["apply"]).exits(0);
    assert_eq!([lab.read("device.sh"), lab.read("calc.sh")], ["start\n", FIXED]);
}

#[test]
fn a_long_log_is_cut_and_the_agent_can_read_all_of_it_in_its_copy() {
    let read_whole_log = sh("grep -c line .daveloop/logs/*_message_1.txt > \"$LAB/count\"");
    let lab = project(&[add_logging(), [vec![read_whole_log], remove_logging_and_solve()].concat()]);
    lab.fix(&["--isolate"]).ends("needs_input", 1);
    lab.write("../device.log", "").run(&["resume", "-f", "../device.log"]).exits(2).says("device.log is empty");
    lab.write("../device.log", "a line of the log\n".repeat(20_000));
    send_log(&lab).says("more lines").ends("resolved/reproduced", 2);
    assert!(lab.prompt(2).len() < 100_000);
    assert_eq!(lab.read("../count").trim(), "20000");
}
