//! Answers Claude Code when it asks for permission, and explains to the user what was denied.

use std::path::{Component, Path};

use serde_json::{Value, json};

const FILE_TOOLS: [&str; 3] = ["Write", "Edit", "NotebookEdit"];
/// The agent may not write these, because it could change its own permissions or files that no snapshot covers.
const FORBIDDEN_NAMES: [&str; 4] = [".git", ".claude", ".claude.json", ".mcp.json"];

/// The line that answers a `control_request`. Claude Code waits for it.
pub fn answer(line: &Value, project_dir: &Path) -> String {
    let request = &line["request"];
    let id = &line["request_id"];
    let response = if request["subtype"] != "can_use_tool" {
        json!({"subtype": "error", "request_id": id, "error": "the run is unattended and cannot answer this request"})
    } else if is_edit_of_project_file(request, project_dir) {
        let decision = json!({"behavior": "allow", "updatedInput": request["input"]});
        json!({"subtype": "success", "request_id": id, "response": decision})
    } else {
        let message = "Permission denied: this needs the user's approval, and the run is unattended. If the bug cannot \
                       be fixed without it, say so and signal BLOCKED.";
        json!({"subtype": "success", "request_id": id, "response": {"behavior": "deny", "message": message}})
    };
    format!("{}\n", json!({"type": "control_response", "response": response}))
}

/// Whether the request comes only from Claude Code's built-in safety check, and is for editing an ordinary project
/// file. Claude Code asks before it edits files such as `.npmrc` and `.husky/`, but those can have bugs too. If one of
/// the user's rules or hooks also asks, only the user may approve the edit.
fn is_edit_of_project_file(request: &Value, project_dir: &Path) -> bool {
    let user_wants_to_be_asked = !request["matched_ask_rule"].is_null() || request["hook_asked"] == true;
    let is_only_safety_check = request["decision_reason_type"] == "safetyCheck" && !user_wants_to_be_asked;
    let is_file_tool = FILE_TOOLS.iter().any(|tool| request["tool_name"] == *tool);
    let input = &request["input"];
    let Some(file) = input["file_path"].as_str().or(input["notebook_path"].as_str()) else { return false };
    let Ok(inside) = Path::new(file).strip_prefix(project_dir) else { return false };
    let is_ordinary = |part: Component| match part {
        Component::Normal(name) => !FORBIDDEN_NAMES.iter().any(|forbidden| name.eq_ignore_ascii_case(forbidden)),
        _ => false,
    };
    is_only_safety_check && is_file_tool && inside.components().all(is_ordinary)
}

/// The warning that tells the user that a tool was denied, and how to allow it.
pub fn warning(tool: &str) -> String {
    match tool.strip_prefix("mcp__").and_then(|rest| rest.split("__").next()) {
        Some(server) => format!(
            "Claude Code was denied permission for {tool}. To allow that server's tools, add \"mcp__{server}\" to \
             permissions.allow in Claude Code's settings, or pass --agent-arg=--allowedTools=mcp__{server}."
        ),
        None => format!(
            "Claude Code was denied permission to use {tool} in one call; the log shows which. If the call should \
             have been allowed, check Claude Code's settings for a permissions.ask or permissions.deny rule, a \
             PreToolUse hook or a managed policy."
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_built_in_safety_check_on_a_project_file_is_approved() {
        let safety_check = json!({"decision_reason_type": "safetyCheck"});
        let by_rule = json!({"decision_reason_type": "rule"});
        let also_by_rule = json!({"decision_reason_type": "safetyCheck", "matched_ask_rule": {"tool_name": "Write"}});
        let also_by_hook = json!({"decision_reason_type": "safetyCheck", "hook_asked": true});
        for (tool, file, reason, wanted) in [
            ("Write", "/project/.npmrc", &safety_check, "allow"),
            ("Edit", "/project/.husky/pre-commit", &safety_check, "allow"),
            ("Edit", "/project/.npmrc", &by_rule, "deny"),
            ("Write", "/project/.npmrc", &also_by_rule, "deny"),
            ("Write", "/project/.npmrc", &also_by_hook, "deny"),
            ("Write", "/project/.git/hooks/pre-commit", &safety_check, "deny"),
            ("Write", "/project/.Claude/settings.json", &safety_check, "deny"),
            ("Write", "/project/../home/.bashrc", &safety_check, "deny"),
            ("Write", "/home/.npmrc", &safety_check, "deny"),
            ("mcp__files__write", "/project/.npmrc", &safety_check, "deny"),
        ] {
            let mut request = reason.clone();
            request["subtype"] = json!("can_use_tool");
            request["tool_name"] = json!(tool);
            request["input"] = json!({"file_path": file});
            let line = answer(&json!({"request_id": "7", "request": request}), Path::new("/project"));
            let response = &serde_json::from_str::<Value>(&line).unwrap()["response"];
            assert_eq!(response["request_id"], "7");
            assert_eq!(response["response"]["behavior"], wanted, "{tool} {file} {reason}");
        }
    }
}
