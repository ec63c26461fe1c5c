//! Reads from Codex's `config.toml` which model provider it uses, which MCP servers it starts and what it trusts.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use serde::de::IgnoredAny;

/// The parts of Codex's `config.toml` that daveloop needs. A profile has the same form.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexConfig {
    model_provider: Option<String>,
    model_providers: HashMap<String, Provider>,
    mcp_servers: BTreeMap<String, IgnoredAny>,
    projects: HashMap<PathBuf, CodexProject>,
    profile: Option<String>,
    profiles: HashMap<String, CodexConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexProject {
    trust_level: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Provider {
    /// The environment variable that holds the provider's API key, if it needs one.
    pub env_key: Option<String>,
    requires_openai_auth: bool,
}

fn codex_home() -> Option<PathBuf> {
    env::var_os("CODEX_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".codex")))
}

fn read_config(folder: &Path) -> String {
    fs::read_to_string(folder.join("config.toml")).unwrap_or_default()
}

/// The names of the MCP servers that the user's own settings list.
pub fn users_mcp_servers() -> Vec<String> {
    codex_home().map(|home| mcp_servers_in(&home)).unwrap_or_default()
}

/// A settings file of the project in `dir` that lists MCP servers, if there is one.
pub fn project_file_with_mcp_servers(dir: &Path) -> Option<PathBuf> {
    let mut folders =
        dir.ancestors().map(|folder| folder.join(".codex")).filter(|folder| Some(folder) != codex_home().as_ref());
    folders.find(|folder| !mcp_servers_in(folder).is_empty()).map(|folder| folder.join("config.toml"))
}

/// Whether the user trusts each of the folders. `None` for one that the user has not decided on.
pub fn are_trusted<const N: usize>(folders: [&Path; N]) -> [Option<bool>; N] {
    let projects = codex_home().map(|home| config_in(&home).projects).unwrap_or_default();
    folders.map(|folder| Some(projects.get(folder)?.trust_level == "trusted"))
}

fn mcp_servers_in(folder: &Path) -> Vec<String> {
    config_in(folder).mcp_servers.into_keys().collect()
}

fn config_in(folder: &Path) -> CodexConfig {
    toml::from_str(&read_config(folder)).unwrap_or_default()
}

impl Provider {
    /// The configured provider, or `None` if it needs an OpenAI login. `arguments` are the user's extra arguments for
    /// Codex.
    pub fn chosen(arguments: &[String]) -> Option<Self> {
        Self::chosen_in(&read_config(&codex_home()?), arguments)
    }

    fn chosen_in(config: &str, arguments: &[String]) -> Option<Self> {
        let mut config: CodexConfig = toml::from_str(config).ok()?;
        let by_argument = arguments.iter().find_map(|argument| argument.split_once("model_provider="));
        let by_argument = by_argument.map(|(_, name)| name.trim_matches(['"', '\'']).to_owned());
        let by_profile = config.profile.and_then(|profile| config.profiles.remove(&profile)?.model_provider);
        let name = by_argument.or(by_profile).or(config.model_provider)?;
        // Built-in providers, such as `ollama`, have no table in the config.
        let provider = config.model_providers.remove(&name).unwrap_or_default();
        if name == "openai" || provider.requires_openai_auth { None } else { Some(provider) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_openai_needs_a_login() {
        let own = "model_provider = 'own'\n[model_providers.own]\n";
        for (config, argument, needs_login) in [
            ("", "", true),
            ("model_provider = 'openai'", "", true),
            (own, "", false),
            (&format!("{own}requires_openai_auth = true"), "", true),
            ("profile = 'p'\n[profiles.p]\nmodel_provider = 'ollama'", "", false),
            ("", "model_provider=\"ollama\"", false),
        ] {
            assert_eq!(Provider::chosen_in(config, &[argument.into()]).is_none(), needs_login, "{config}{argument}");
        }
    }
}
