//! The Codex CLI: one `codex exec` per turn, joined into a conversation by its thread id.

mod config;
mod stream;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;

use super::discovery::AgentProgram;
use super::driver::{Abilities, Access, Agent, Decoder, Launch, TempFolders, Thread};
use super::probe::{self, AgentProbe, Diagnosis, ProbeResponse};
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::turn::Payer;
use crate::process::Command;

use config::Provider;
pub(super) use stream::CodexDecoder;
use stream::LOGIN_ADVICE;

const PROGRAM: AgentProgram = AgentProgram {
    name: "codex",
    title: "Codex CLI",
    variable: "CODEX_CLI_PATH",
    install: "npm install -g @openai/codex",
};
/// These override whatever the user's `config.toml` does to widen the sandbox.
const SANDBOX_OVERRIDES: [&str; 3] = [
    "sandbox_workspace_write.network_access=false",
    "sandbox_workspace_write.writable_roots=[]",
    "web_search=\"disabled\"",
];
const KEY_VARIABLE: &str = "CODEX_API_KEY";

pub struct Codex {
    program: PathBuf,
    settings: Settings,
}

impl Codex {
    pub fn find(settings: &Settings) -> Result<Self> {
        Ok(Self { program: PROGRAM.find()?, settings: settings.clone() })
    }
}

impl Agent for Codex {
    fn name(&self) -> &str {
        "Codex"
    }

    fn abilities(&self) -> Abilities {
        Abilities { resume: true, read_only: true, sandbox: true, ..Abilities::default() }
    }

    fn payer(&self) -> Option<Payer> {
        env::var_os(KEY_VARIABLE).is_some().then_some(Payer::ApiKey)
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        let mode = match launch.access {
            Access::Edit => "workspace-write",
            Access::ReadOnly => "read-only",
        };
        let mut command = Command::new(&self.program)
            .args(["exec", "--json", "--skip-git-repo-check", "-s", mode, "-c", "approval_policy=\"never\""])
            // A login shell would lose the caller's PATH.
            .args(["-c", "allow_login_shell=false"]);
        if self.settings.sandbox {
            command = command.args(SANDBOX_OVERRIDES.into_iter().flat_map(|setting| ["-c", setting]));
            // MCP servers run outside the sandbox.
            for name in config::users_mcp_servers() {
                command = command.args(["-c".into(), format!("mcp_servers.{name}.enabled=false")]);
            }
        } else {
            // Without the network, a test cannot even bind a loopback port.
            command = command.args(["-c", "sandbox_workspace_write.network_access=true"]);
        }
        command = command.option("-c", trust_in_copy(launch));
        command = command.option("-m", self.settings.model.as_ref()).args(&self.settings.agent_arg);
        // All flags must come before `resume`, and must be passed again on resuming, or the thread falls back to
        // read-only.
        if let Thread::Resume(id) = &launch.thread {
            command = command.arg("resume").arg(id);
        }
        Ok(command.arg("-"))
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(CodexDecoder::new(&launch.dir_as_seen(), launch.used))
    }

    fn prepare(&self, launch: &Launch) -> Result<TempFolders> {
        // An interrupted command leaves these folders behind, empty.
        let folders = [".agents", ".aws", ".codex"].map(|name| launch.dir.join(name));
        let absent = folders.into_iter().filter(|folder| !folder.exists()).collect();
        Ok(TempFolders { remove_always: Vec::new(), remove_if_empty: absent })
    }

    /// A project's servers cannot be turned off by name: Codex rejects such a setting if it does not trust the project.
    fn check_sandbox(&self, dir: &Path) -> Result<()> {
        match config::project_file_with_mcp_servers(dir) {
            Some(file) => {
                bail!("the MCP servers in {} run outside the sandbox; remove them for this run", file.display())
            }
            None => Ok(()),
        }
    }

    fn probes(&self) -> Vec<AgentProbe> {
        let mut probes = vec![AgentProbe::version(&self.program, probe::version_line)];
        if Provider::chosen(&self.settings.agent_arg).is_none() {
            let login = Command::new(&self.program).args(["login", "status"]);
            probes.push(AgentProbe { subject: "login", command: login, diagnose: diagnose_login });
        }
        probes
    }

    fn settings_problems(&self, _dir: &Path) -> Vec<String> {
        match Provider::chosen(&self.settings.agent_arg).and_then(|provider| provider.env_key) {
            Some(key) if env::var_os(&key).is_none() => {
                vec![format!("the configured model provider needs {key}; set that variable")]
            }
            _ => Vec::new(),
        }
    }
}

/// The setting that makes Codex trust a plain copy of a trusted project. Otherwise it would ignore the project's
/// `.codex/config.toml` there.
fn trust_in_copy(launch: &Launch) -> Option<String> {
    let original = launch.original.as_ref()?;
    let [is_dir_trusted, is_root_trusted, is_main_root_trusted] =
        config::are_trusted([&original.dir, &original.root, &original.main_root]);
    let trusted = match (is_dir_trusted, is_root_trusted.or(is_main_root_trusted)) {
        (Some(true) | None, Some(true)) => &original.root,
        (Some(true), _) => &original.dir,
        _ => return None,
    };
    // A string in JSON is also one in TOML. The table is inline, because Codex splits a key at every dot.
    let copy = json!(launch.path_mapping.on_disk(&trusted.to_string_lossy()));
    Some(format!("projects={{{copy}={{trust_level=\"trusted\"}}}}"))
}

fn diagnose_login(response: &ProbeResponse) -> Diagnosis {
    if env::var_os(KEY_VARIABLE).is_some() {
        Ok(format!("{KEY_VARIABLE} is set"))
    } else if response.succeeded {
        Ok(text::headline(&response.output, 60))
    } else {
        Err(format!("not logged in; {LOGIN_ADVICE}"))
    }
}
