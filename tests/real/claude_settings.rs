//! The real Claude Code under the settings that its users have.

use serde_json::{Value, json};

use crate::support::server::{Reply, bash, text};
use crate::support::tools::tool;
use crate::support::*;

const CLAIM: &str = "Fixed.\nREPRO: sh check.sh\n[DAVELOOP:RESOLVED]";
const FIX: &str = "sed 's/1 - /1 + /' calc.sh > new; mv new calc.sh";
/// Offers one tool, `look`.
const MCP_SERVER: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "b", "version": "1"}},
        "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "what-the-page-shows"}]},
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}), flush=True)
"#;

fn with_settings(settings: Value) -> Lab {
    let lab = Lab::new(&[]);
    lab.write("../home/.claude/settings.json", settings.to_string());
    lab
}

fn with_hook(event: &str, command: &str) -> Lab {
    with_settings(json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}))
}

fn write_file(lab: &Lab, path: &str) -> Reply {
    Reply::Tool("Write", json!({"file_path": lab.project.join(path), "content": "written\n"}))
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_gateway_has_the_default_cap_and_a_subscription_has_none() {
    for (token, ending) in [("ANTHROPIC_AUTH_TOKEN", "limit"), ("CLAUDE_CODE_OAUTH_TOKEN", "max_iterations")] {
        let mut lab = with_settings(json!({"env": {token: "dummy"}}));
        let _model = lab.with_claude(vec![Reply::Costly("Still looking.", 1_500_000)]);
        lab.env.remove("ANTHROPIC_API_KEY");
        let result = lab.fix(&["-m", "2"]).lines().remove(0);
        assert_eq!(result["outcome"], ending, "{result}");
        assert!(result["cost_usd"].as_f64().unwrap() > 25.0);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn rules_that_ask_before_every_tool_end_the_run_in_two_turns() {
    let mut lab = with_settings(json!({"permissions": {"ask": ["Bash", "Edit", "Write"]}}));
    let replies = vec![bash(FIX), text("I may not."), write_file(&lab, ".npmrc"), text("Nor that.")];
    let _model = lab.with_claude(replies);
    lab.fix(&[]).says("permissions.ask").says("for every tool").ends("error", 2);
    assert_eq!(lab.git("status --porcelain"), "");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_narrow_rule_or_a_hook_that_asks_is_never_answered_for_the_user() {
    let ask = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}});
    let by_rule = with_settings(json!({"permissions": {"ask": ["Edit(.npmrc)", "Bash(touch:*)"]}}));
    for mut lab in [by_rule, with_hook("PreToolUse", &format!("echo '{ask}'"))] {
        let replies = vec![write_file(&lab, ".npmrc"), bash("touch asked"), text("[DAVELOOP:BLOCKED]")];
        let _model = lab.with_claude(replies);
        lab.fix(&[]).says("to use Write in one call").says("to use Bash in one call").ends("blocked", 1);
        assert_eq!(lab.git("status --porcelain"), "");
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_hook_that_blocks_the_prompt_is_named_and_one_that_speaks_after_the_claim_does_not_erase_it() {
    let mut lab = with_hook("UserPromptSubmit", "echo the daemon is down >&2; exit 2");
    let model = lab.with_claude(vec![text(CLAIM)]);
    lab.fix(&[]).says("the daemon is down").ends("error", 0);
    assert!(model.requests().is_empty());

    let mut lab = with_hook("Stop", r#"mkdir ../once && echo '{"decision": "block", "reason": "a note"}'; true"#);
    let model = lab.with_claude(vec![bash(FIX), text(CLAIM), text("Noted.")]);
    lab.fix(&[]).ends("resolved/reproduced", 1);
    assert_eq!(model.requests().len(), 3);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn an_mcp_tool_is_denied_with_a_remedy_that_works() {
    for (more, is_allowed) in [(&[][..], false), (&["--agent-arg=--allowedTools=mcp__browser"], true)] {
        let mut lab = Lab::new(&[]);
        let server = json!({"type": "stdio", "command": tool("python/bin/python"), "args": ["-c", MCP_SERVER]});
        lab.write("../home/.claude.json", json!({"mcpServers": {"browser": server}}).to_string());
        let model = lab.with_claude(vec![Reply::Tool("mcp__browser__look", json!({})), bash(FIX), text(CLAIM)]);
        let result = lab.fix(more).ends("resolved/reproduced", 1);
        assert_eq!(model.requests()[1].contains("what-the-page-shows"), is_allowed);
        assert_eq!(result["warnings"].to_string().contains("--agent-arg=--allowedTools=mcp__browser"), !is_allowed);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn in_a_plain_copy_it_has_the_notes_memory_servers_and_trust_of_the_original() {
    let mut lab = Lab::empty();
    lab.project = lab.root.join("work/far/near/app");
    lab.write("../../../CLAUDE.md", "a-far-note").write("../CLAUDE.md", "a-near-note");
    let allow = json!({"permissions": {"allow": ["mcp__browser"]}}).to_string();
    lab.git("init -q");
    lab.commit(&[("calc.sh", BROKEN), ("check.sh", PROBE), (".claude/settings.json", &allow)]);
    let project = lab.project.to_str().unwrap().to_owned();
    let folder = project.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    lab.write(&format!("../../../../home/.claude/projects/{folder}/memory/MEMORY.md"), "- a-memory");
    let server = json!({"type": "stdio", "command": tool("python/bin/python"), "args": ["-c", MCP_SERVER]});
    let record =
        json!({"mcpServers": {"browser": server}, "disabledMcpServers": ["unwanted"], "hasTrustDialogAccepted": true});
    let state = json!({"mcpServers": {"unwanted": server}, "projects": {project: record}});
    lab.write("../../../../home/.claude.json", state.to_string());

    let model = lab.with_claude(vec![Reply::Tool("mcp__browser__look", json!({})), bash(FIX), text(CLAIM)]);
    lab.fix(&["--isolate", "--isolation=copy"]).ends("resolved/reproduced", 1);
    let request = &model.requests()[1];
    for text in ["a-far-note", "a-near-note", "a-memory", "what-the-page-shows"] {
        assert_eq!(request.matches(text).count(), 1, "{text}");
    }
    lacks(request, "mcp__unwanted");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_notebook_a_skill_and_dot_files_are_within_reach_and_its_own_settings_are_not() {
    let mut lab = Lab::new(&[]);
    let cell = json!({"id": "sum", "cell_type": "code", "source": "2 - 3", "metadata": {}, "outputs": []});
    let notebook = json!({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}).to_string();
    let skill = "---\ndescription: How we test\n---\nwhat-the-skill-says\n";
    lab.commit(&[("sums.ipynb", &notebook), (".claude/skills/testing/SKILL.md", skill)]);
    let path = lab.project.join("sums.ipynb");
    let replies = vec![
        Reply::Tool("Skill", json!({"skill": "testing"})),
        Reply::Tool("Read", json!({"file_path": path})),
        Reply::Tool("NotebookEdit", json!({"notebook_path": path, "cell_id": "sum", "new_source": "2 + 3"})),
        write_file(&lab, ".npmrc"),
        write_file(&lab, ".husky/pre-commit"),
        write_file(&lab, ".claude/settings.json"),
        text("REPRO: grep '2 + 3' sums.ipynb\n[DAVELOOP:RESOLVED]"),
    ];
    let model = lab.with_claude(replies);
    let result = lab.fix(&[]).ends("resolved/reproduced", 1);
    assert_eq!(result["files_changed"], json!([".husky/pre-commit", ".npmrc", "sums.ipynb"]));
    contains(&result["warnings"], "to use Write in one call");
    contains(&model.requests()[1], "what-the-skill-says");
}
