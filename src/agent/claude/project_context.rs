//! Gives Claude Code in a plain copy what it has in the user's folder. Claude Code stores its memory, some MCP servers
//! and its trust by the project's path, and reads notes from every folder above the project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::user_settings;
use crate::agent::driver::{Launch, OriginalProject};
use crate::store::files;

const NOTE_FILES: [&str; 3] = ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"];
const RULES_FOLDER: &str = ".claude/rules";

pub struct ProjectContext<'a> {
    launch: &'a Launch,
    original: &'a OriginalProject,
    /// Claude Code's own record of the original project.
    record: Value,
}

impl<'a> ProjectContext<'a> {
    /// `None` if the agent sees the project at its usual path.
    pub fn of(launch: &'a Launch) -> Option<Self> {
        let original = launch.original.as_ref()?;
        Some(Self { launch, original, record: record_of(original).unwrap_or_default() })
    }

    /// The folder in which Claude Code keeps its memory of the original. `None` if the user has chosen a folder, which
    /// then does not depend on the project's path.
    pub fn memory_folder(&self) -> Option<String> {
        if user_settings::has_setting(&self.original.dir, "autoMemoryDirectory") {
            return None;
        }
        let path = self.original.main_root.to_string_lossy();
        let name = path.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        let folder = user_settings::config_folder()?.join("projects").join(name).join("memory");
        Some(folder.to_string_lossy().into_owned())
    }

    /// The flags that give the agent the original's MCP servers, and no others.
    pub fn mcp_flags(&self) -> Vec<String> {
        let mut flags = Vec::from_iter(self.servers_file().map(|file| format!("--mcp-config={}", file.display())));
        flags.extend(self.disabled_servers().iter().map(|name| format!("--disallowedTools=mcp__{name}")));
        // Claude Code ignores the allow rules of a project that the user has not trusted, and so those of any copy.
        if self.record["hasTrustDialogAccepted"] == true {
            let rules = user_settings::allowed_mcp_tools(&self.original.dir);
            flags.extend(rules.iter().map(|rule| format!("--allowedTools={rule}")));
        }
        flags
    }

    /// The servers that the user has switched off for this project.
    fn disabled_servers(&self) -> Vec<&str> {
        let lists = ["disabledMcpServers", "disabledMcpjsonServers"].map(|key| self.record[key].as_array());
        lists.into_iter().flatten().flatten().filter_map(Value::as_str).collect()
    }

    /// The servers from `claude mcp add`.
    fn servers(&self) -> Map<String, Value> {
        let mut servers = self.record["mcpServers"].as_object().cloned().unwrap_or_default();
        for name in self.disabled_servers() {
            servers.remove(name);
        }
        servers
    }

    /// The file that lists those servers, if there are any. A command line would show their secrets to other users.
    fn servers_file(&self) -> Option<PathBuf> {
        (!self.servers().is_empty()).then(|| self.original.folder_above_copy.join("mcp-servers.json"))
    }

    /// Writes the files that the agent is to read. They are deleted with the copy.
    pub fn write_files(&self) -> Result<()> {
        if let Some(file) = self.servers_file() {
            let servers = json!({"mcpServers": self.servers()}).to_string();
            files::write_atomically(&file, self.launch.path_mapping.rewrite_paths(&servers))?;
        }
        let notes_file = self.original.folder_above_copy.join(NOTE_FILES[0]);
        let _ = fs::remove_file(&notes_file);
        let seen: HashSet<_> = notes_above(&self.launch.dir).into_iter().collect();
        let mut missing = notes_above(&self.original.root);
        missing.retain(|note| !seen.contains(note));
        if !missing.is_empty() {
            files::write_atomically(&notes_file, missing.join("\n\n"))?;
        }
        Ok(())
    }
}

fn record_of(original: &OriginalProject) -> Option<Value> {
    let folder = env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(env::home_dir)?;
    let state: Value = serde_json::from_slice(&fs::read(folder.join(".claude.json")).ok()?).ok()?;
    // Claude Code writes these paths with forward slashes on Windows too.
    let key = |path: &Path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    [&original.main_root, &original.dir].into_iter().find_map(|path| state["projects"].get(key(path))).cloned()
}

/// The text of each note in the folders above `dir`, outermost first.
fn notes_above(dir: &Path) -> Vec<String> {
    let folders: Vec<_> = dir.ancestors().skip(1).collect();
    let mut notes = Vec::new();
    for folder in folders.into_iter().rev() {
        let mut rules: Vec<_> = files::entries_in(&folder.join(RULES_FOLDER)).iter().map(|rule| rule.path()).collect();
        rules.retain(|rule| rule.extension().is_some_and(|extension| extension == "md"));
        rules.sort();
        let paths = NOTE_FILES.map(|name| folder.join(name)).into_iter().chain(rules);
        notes.extend(paths.filter_map(|path| files::read_text(&path).ok()));
    }
    notes
}
