//! The user's own settings for Claude Code, where they keep it from working or would open its sandbox.

use serde_json::json;

use crate::support::*;

const SETTINGS: &str = "../home/.claude/settings.json";

/// Calls `tool`, which is denied.
fn is_denied(tool: &str) -> Turn {
    let call = json!({"type": "tool_use", "id": "denied", "name": tool, "input": {}});
    let denials = report(json!({"permission_denials": [{"tool_name": tool}]}));
    vec![send(json!({"type": "assistant", "message": {"content": [call]}})), say("I may not."), denials]
}

#[test]
fn two_turns_without_any_tool_end_the_run_and_its_queue() {
    let lab = Lab::new(&[is_denied("Bash")]);
    let results = lab.run(&["bug one", "bug two", "--json"]).exits(1).lines();
    assert_eq!(outcomes(&results), ["error", "error"]);
    contains(&results[0]["reason"], "denied permission for every tool");
    contains(&results[0]["warnings"], "permissions.ask");
    assert_eq!(lab.turns().len(), 2);
}

#[test]
fn one_denied_tool_among_others_is_only_a_warning_with_its_remedy() {
    let turn = [attempt(), is_denied("mcp__browser__look")].concat();
    let lab = Lab::new(&[turn.clone(), turn, solve()]);
    let result = lab.fix(&[]).ends("resolved/unverified", 3);
    contains(&result["warnings"], "--agent-arg=--allowedTools=mcp__browser");
}

#[test]
fn a_prompt_that_never_reached_the_model_uses_no_iteration() {
    let words = "blocked by hook:\nthe daemon is down\n\nOriginal prompt: all of it again";
    let lab = Lab::new(&[vec![report(json!({"num_turns": 0, "result": words}))]]);
    let result = lab.fix(&[]).ends("error", 0);
    contains(&result["reason"], "the daemon is down. Fix the");
}

#[test]
fn doctor_finds_rules_that_deny_an_unattended_agent_its_tools() {
    let lab = Lab::new(&[]);
    lab.write(SETTINGS, r#"{"permissions": {"ask": ["Bash(git push:*)"]}}"#).run(&["doctor"]).exits(0);
    lab.write(SETTINGS, r#"{"permissions": {"ask": ["Bash", "Edit"]}}"#).run(&["doctor"]).exits(1).says("Bash, Edit");
}

#[test]
fn a_sandbox_that_would_not_be_whole_is_refused() {
    let mut lab = Lab::new(&[solve()]);
    lab.write(SETTINGS, r#"{"sandbox": {"excludedCommands": ["docker"]}}"#);
    lab.fix(&["--sandbox"]).exits(2).says("sandbox.excludedCommands");
    lab.write(SETTINGS, r#"{"permissions": {"allow": ["Write"]}}"#).fix(&["--sandbox"]).exits(2).says("on any file");
    lab.write(SETTINGS, "{}").write_script("../old", "echo '2.0.76 (Claude Code)'");
    lab.set("CLAUDE_CLI_PATH", lab.root.join("old"));
    lab.fix(&["--sandbox"]).exits(2).says("2.1.83");
}
