//! Reads the user's Claude Code settings, and finds anything that would block an unattended run or weaken its sandbox.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::store::files;

/// The agent can fix nothing without these.
const ESSENTIAL_TOOLS: [&str; 3] = ["Bash", "Edit", "Write"];
/// Lists that widen the sandbox. Claude Code merges these lists from all its settings files, so daveloop cannot
/// override them.
const WIDENING_LISTS: [&str; 5] = [
    "/permissions/additionalDirectories",
    "/sandbox/excludedCommands",
    "/sandbox/filesystem/allowWrite",
    "/sandbox/network/allowedDomains",
    "/sandbox/network/allowUnixSockets",
];
const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

struct ClaudeSettingsFile {
    path: PathBuf,
    settings: Value,
}

impl ClaudeSettingsFile {
    fn list(&self, pointer: &str) -> Vec<&str> {
        let items = self.settings.pointer(pointer).and_then(Value::as_array);
        items.into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// Whether the list has a rule for every use of `tool`.
    fn covers(&self, pointer: &str, tool: &str) -> bool {
        self.list(pointer).iter().any(|rule| matches!(rule.strip_prefix(tool), Some("" | "(*)")))
    }
}

/// Describes each setting that would stop the agent from working unattended, with advice.
pub fn settings_problems(dir: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for file in files_for(dir) {
        let path = file.path.display();
        for kind in ["ask", "deny"] {
            let mut tools = ESSENTIAL_TOOLS.to_vec();
            tools.retain(|tool| file.covers(&format!("/permissions/{kind}"), tool));
            if !tools.is_empty() {
                let tools = tools.join(", ");
                found.push(format!(
                    "permissions.{kind} in {path} stops an unattended agent from using {tools}; narrow the rule"
                ));
            }
        }
        if file.settings["allowManagedPermissionRulesOnly"] == true && !file.covers("/permissions/allow", "Bash") {
            found.push(format!(
                "allowManagedPermissionRulesOnly in {path} stops daveloop from allowing Bash; ask your administrator \
                 to allow Bash in that file"
            ));
        }
    }
    found
}

/// Describes each setting that lets the agent escape the sandbox, with advice.
pub fn sandbox_escapes(dir: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for file in files_for(dir) {
        let path = file.path.display();
        for pointer in WIDENING_LISTS.into_iter().filter(|pointer| !file.list(pointer).is_empty()) {
            let key = pointer[1..].replace('/', ".");
            found.push(format!("{key} in {path} lets commands escape the sandbox; remove that setting for this run"));
        }
        for tool in ["Edit", "Write", "NotebookEdit"].into_iter().filter(|tool| file.covers("/permissions/allow", tool))
        {
            found.push(format!("{path} allows {tool} on any file; narrow the rule to the project with `{tool}(./**)`"));
        }
        for rule in file.list("/permissions/allow").into_iter().filter(|rule| widens_sandbox(rule, dir)) {
            found.push(format!("the rule {rule} in {path} widens the sandbox; remove it for this run"));
        }
    }
    found
}

/// Claude Code also opens its sandbox to the domains that WebFetch may read, and to the paths that may be edited.
fn widens_sandbox(rule: &str, dir: &Path) -> bool {
    let Some((tool, target)) = rule.split_once('(') else { return false };
    let is_elsewhere = match target.strip_prefix('/') {
        Some(absolute) if absolute.starts_with('/') => !Path::new(absolute).starts_with(dir),
        _ => target.starts_with('~') || target.contains("../"),
    };
    tool == "WebFetch" || (["Edit", "Write", "NotebookEdit"].contains(&tool) && is_elsewhere)
}

/// The rules that allow MCP tools, from all the settings files that apply to `dir`.
pub fn allowed_mcp_tools(dir: &Path) -> Vec<String> {
    let files = files_for(dir);
    let rules = files.iter().flat_map(|file| file.list("/permissions/allow"));
    rules.filter(|rule| rule.starts_with("mcp__")).map(String::from).collect()
}

pub fn has_setting(dir: &Path, key: &str) -> bool {
    files_for(dir).iter().any(|file| file.settings.get(key).is_some())
}

pub fn config_folder() -> Option<PathBuf> {
    env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".claude")))
}

/// Loads the settings files that apply to `dir`. An unreadable file is skipped, as Claude Code skips it when it runs
/// unattended.
fn files_for(dir: &Path) -> Vec<ClaudeSettingsFile> {
    let mut paths = Vec::from_iter(config_folder().map(|folder| folder.join("settings.json")));
    paths.extend([dir.join(".claude/settings.json"), dir.join(".claude/settings.local.json"), MANAGED_SETTINGS.into()]);
    paths.dedup();
    let read = |path: PathBuf| {
        Some(ClaudeSettingsFile { settings: serde_json::from_str(&files::read_text(&path).ok()?).ok()?, path })
    };
    paths.into_iter().filter_map(read).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_rule_widens_the_sandbox_if_it_reaches_outside_the_project() {
        for (rule, widens) in [
            ("Edit(./**)", false),
            ("Edit(/docs/**)", false),
            ("Edit(//app/src/**)", false),
            ("Read(~/notes/**)", false),
            ("Edit(~/notes/**)", true),
            ("Write(//etc/**)", true),
            ("Edit(../library/**)", true),
            ("WebFetch(domain:example.com)", true),
        ] {
            assert_eq!(widens_sandbox(rule, Path::new("/app")), widens, "{rule}");
        }
    }
}
