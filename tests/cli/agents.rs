//! Agents other than Claude Code: claw, and any command.

use serde_json::json;

use super::sweep::clear;
use crate::support::*;

fn with_claw(turns: &[Turn]) -> Lab {
    let mut lab = Lab::new(turns);
    lab.set("CLAW_CLI_PATH", scripted_agent());
    lab.set("DAVELOOP_AGENT", "claw");
    lab
}

#[test]
fn claw_gets_a_digest_its_environment_and_no_chance_to_litter() {
    let mut lab = with_claw(&[attempt(), solve_after("echo $HOME $PATH > ../seen")]);
    lab.put_on_path(&lab.root.join("my-tools"));
    let result = lab.fix(&CHECK).says("make check → no rule").ends("resolved/verified", 2);
    assert_eq!(result["cost_usd"], json!(0.0244));
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
    for text in ["[DAVELOOP:RESOLVED]", BUG, "Attempt 1 did not help."] {
        contains(lab.prompt(2), text);
    }
    contains(lab.read("../seen"), &format!("{0}/home {0}/my-tools:", lab.root.display()));
    assert_eq!(lab.git("status --porcelain"), " M calc.sh\n");
    for litter in [".claw", ".sandbox-home", ".sandbox-tmp"] {
        assert!(!lab.has(litter), "{litter}");
    }
}

#[test]
fn claw_is_stopped_although_it_ignores_sigint() {
    let lab = with_claw(&[vec![sh("trap '' INT; echo $$ $PPID > ../pids; touch ../busy; exec sleep 120")]]);
    let run = lab.start(&[BUG]);
    lab.await_file("../busy");
    assert!(lab.has(".claw") && lab.has(".sandbox-home"));
    run.signal("INT");
    assert_eq!(run.wait(), Some(130));
    lab.await_gone("../pids");
    assert!(!lab.has(".claw") && !lab.has(".sandbox-home"));
}

#[test]
fn claws_errors_are_understood_and_its_reviewers_may_only_read() {
    let error = |kind: &str| vec![report(json!({"status": "error", "error_kind": kind, "error": "api said no"}))];
    with_claw(&[error("missing_credentials"), solve()]).fix(&[]).says("api said no").ends("error", 0);
    let lab = with_claw(&[error("api_rate_limit_error"), clear()]);
    lab.run(&["sweep", "--json"]).ends("resolved", 1);
    contains(lab.args(2), "--permission-mode read-only --allowedTools read_file,glob_search,grep_search prompt");
    lab.run(&["doctor"]).exits(1).says("no API key").says("can write outside the project");
}

#[test]
fn any_command_can_be_the_agent_but_cannot_keep_a_cost_cap() {
    let lab = Lab::new(&[attempt(), solve()]);
    let command = format!("'{}' --plain", scripted_agent().display());
    lab.fix(&["--agent-command", &command, "--max-cost", "1"]).exits(2).says("reports no cost");
    lab.fix(&["--agent-command", &command, "--sandbox"]).exits(2).says("cannot use --sandbox");
    let result = lab.fix(&["--agent-command", &command, "--check", "sh check.sh"]).ends("resolved/verified", 2);
    assert!(field(&result, "cost_usd").is_null());
}

#[test]
fn an_agent_that_cannot_be_steered_hears_a_message_in_its_next_turn() {
    let lab = with_claw(&[vec![pause()], solve()]);
    let run = lab.start(&[BUG]);
    lab.await_file("../busy");
    lab.run(&["tell", "Look at the minus"]).exits(0);
    eventually("it is noted", || lab.read("../stdout").contains("You: Look at the minus"));
    lab.write("../go", "");
    assert_eq!(run.wait(), Some(0));
    contains(lab.prompt(2), "Look at the minus");
}
