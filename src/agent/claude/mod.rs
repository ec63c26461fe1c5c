//! Claude Code: one long-lived process that reads and writes stream-json.

mod error;
mod lines;
mod meter;
mod permission;
mod project_context;
mod stream;
mod user_settings;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::discovery::AgentProgram;
use super::driver::{Abilities, Access, Agent, Decoder, Launch, TempFolders, Thread};
use super::json::{self, Field};
use super::probe::{self, AgentProbe, Diagnosis, ProbeResponse};
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::turn::Payer;
use crate::process::Command;

use project_context::ProjectContext;
pub(super) use stream::ClaudeDecoder;

const PROGRAM: AgentProgram = AgentProgram {
    name: "claude",
    title: "Claude CLI",
    variable: "CLAUDE_CLI_PATH",
    install: "npm install -g @anthropic-ai/claude-code",
};
/// Claude Code's built-in tools that are useful for fixing a bug. A version that lacks one of them ignores its name.
const EDITING_TOOLS: &str =
    "Bash,PowerShell,Read,Write,Edit,NotebookEdit,Glob,Grep,LSP,Task,Skill,TodoWrite,WebFetch,WebSearch";
const READING_TOOLS: &str = "Read,Glob,Grep";
/// The sandbox does not cover PowerShell, nor the tools that use the network from Claude Code's own process.
const TOOLS_IN_SANDBOX: &str = "Bash,Read,Write,Edit,NotebookEdit,Glob,Grep,Task,Skill,TodoWrite";
/// Omits the tools that write, because allowing them by name would allow them outside the project too.
const ALLOWED_IN_SANDBOX: &str = "Bash,Read,Glob,Grep,Task,Skill,TodoWrite";
/// The oldest version known to take every flag used here.
const MIN_VERSION: [u32; 3] = [2, 0, 76];
/// Older versions do not know `failIfUnavailable`, and run commands unconfined where they cannot confine them.
const MIN_SANDBOX_VERSION: [u32; 3] = [2, 1, 83];
/// If any of these is set, Claude Code is billed by usage rather than through a subscription.
const USAGE_BILLING_VARIABLES: [&str; 8] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
];
/// Variables inherited from a Claude Code chat that started daveloop. They would tie the run's agent to that chat.
const CHAT_VARIABLES: [&str; 9] = [
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
];

pub struct Claude {
    program: PathBuf,
    settings: Settings,
}

/// What the agent may do without asking.
struct ClaudePermissions {
    tools: &'static str,
    allowed_tools: &'static str,
    /// Never `bypassPermissions`, which refuses to run as root.
    mode: &'static str,
    extra_flags: &'static [&'static str],
}

impl Claude {
    pub fn find(settings: &Settings) -> Result<Self> {
        Ok(Self { program: PROGRAM.find()?, settings: settings.clone() })
    }

    fn permissions(&self, launch: &Launch) -> ClaudePermissions {
        match launch.access {
            Access::ReadOnly => ClaudePermissions {
                tools: READING_TOOLS,
                allowed_tools: READING_TOOLS,
                mode: "dontAsk",
                extra_flags: &[],
            },
            Access::Edit if self.settings.sandbox => ClaudePermissions {
                tools: TOOLS_IN_SANDBOX,
                allowed_tools: ALLOWED_IN_SANDBOX,
                mode: "acceptEdits",
                extra_flags: &[],
            },
            // The user's settings restrict essential tools, so daveloop approves no request on the user's behalf.
            Access::Edit if !user_settings::settings_problems(&launch.dir).is_empty() => ClaudePermissions {
                tools: EDITING_TOOLS,
                allowed_tools: EDITING_TOOLS,
                mode: "dontAsk",
                extra_flags: &[],
            },
            // Claude Code sends its remaining permission prompts to daveloop, which answers them in `permission.rs`.
            Access::Edit => ClaudePermissions {
                tools: EDITING_TOOLS,
                allowed_tools: EDITING_TOOLS,
                mode: "default",
                extra_flags: &["--permission-prompt-tool", "stdio"],
            },
        }
    }

    /// The value for `--settings`, which can be given only once. `None` if nothing needs to be set.
    fn extra_settings(&self, launch: &Launch, context: Option<&ProjectContext>) -> Option<String> {
        let mut settings = Map::new();
        if let Some(folder) = context.and_then(ProjectContext::memory_folder) {
            settings.insert("autoMemoryDirectory".into(), folder.into());
        }
        if self.settings.sandbox && launch.access == Access::Edit {
            let sandbox = json!({
                "enabled": true,
                "failIfUnavailable": true,
                "allowUnsandboxedCommands": false,
                "network": {"allowAllUnixSockets": false},
            });
            settings.insert("sandbox".into(), sandbox);
        }
        (!settings.is_empty()).then(|| Value::from(settings).to_string())
    }

    fn mcp_flags(&self, context: Option<&ProjectContext>) -> Vec<String> {
        // MCP servers run outside the sandbox, so this flag disables them all.
        if self.settings.sandbox {
            return vec!["--strict-mcp-config".into()];
        }
        context.map(ProjectContext::mcp_flags).unwrap_or_default()
    }
}

impl Agent for Claude {
    fn name(&self) -> &str {
        "Claude Code"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            resume: true,
            continue_latest: true,
            steer: true,
            rules_file: true,
            report_cost: true,
            enforce_allowance: true,
            read_only: true,
            sandbox: true,
        }
    }

    fn payer(&self) -> Option<Payer> {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
        USAGE_BILLING_VARIABLES.into_iter().any(is_set).then_some(Payer::ApiKey)
    }

    /// Every flag is passed at every start, because a resumed conversation forgets most of them.
    fn command(&self, launch: &Launch) -> Result<Command> {
        let permissions = self.permissions(launch);
        let context = ProjectContext::of(launch);
        let thread = match &launch.thread {
            Thread::New => vec!["--session-id".into(), uuid::Uuid::new_v4().to_string()],
            Thread::Resume(id) => vec!["--resume".into(), id.clone()],
            Thread::Latest => vec!["--continue".into()],
        };
        let budget = launch.allowance.map(|dollars| format!("{:.4}", dollars.max(0.0001)));
        Ok(Command::new(&self.program)
            .args(["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"])
            .arg("--include-partial-messages")
            .args(["--tools", permissions.tools])
            .args(["--allowedTools", permissions.allowed_tools])
            .args(["--permission-mode", permissions.mode])
            .arg("--append-system-prompt-file")
            .arg(&launch.rules_file)
            .args(thread)
            .option("--model", self.settings.model.as_ref())
            .option("--max-budget-usd", budget)
            .args(permissions.extra_flags)
            .option("--settings", self.extra_settings(launch, context.as_ref()))
            .args(self.mcp_flags(context.as_ref()))
            .args(&self.settings.agent_arg)
            .without_env(|name, _| CHAT_VARIABLES.contains(&name))
            // With background tasks, a result does not mean that the agent has stopped working.
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"))
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(ClaudeDecoder::new(&launch.dir_as_seen()))
    }

    fn prepare(&self, launch: &Launch) -> Result<TempFolders> {
        if let Some(context) = ProjectContext::of(launch) {
            context.write_files()?;
        }
        Ok(TempFolders::default())
    }

    /// Claude Code expands `@file` and `/command` only in the last block, so a fixed block follows the untrusted text.
    fn encode_message(&self, message: &str) -> String {
        let content = [message, "(End of the message.)"].map(|text| json!({"type": "text", "text": text}));
        let line = json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": content}});
        format!("{line}\n")
    }

    fn interrupt(&self) -> Option<String> {
        let request = json!({"type": "control_request", "request_id": "daveloop", "request": {"subtype": "interrupt"}});
        Some(format!("{request}\n"))
    }

    fn check_sandbox(&self, dir: &Path) -> Result<()> {
        let answer = Command::new(&self.program).arg("--version").output(&[]).context("cannot run Claude Code")?;
        let version = text::headline(&String::from_utf8_lossy(&answer.stdout), 60);
        ensure!(
            version_numbers(&version).is_some_and(|numbers| numbers >= MIN_SANDBOX_VERSION),
            "the sandbox needs Claude Code 2.1.83 or later, but the installed version is \"{version}\"; upgrade with \
             `claude update`"
        );
        match user_settings::sandbox_escapes(dir).first() {
            Some(escape) => bail!("{escape}"),
            None => Ok(()),
        }
    }

    fn settings_problems(&self, dir: &Path) -> Vec<String> {
        user_settings::settings_problems(dir)
    }

    fn probes(&self) -> Vec<AgentProbe> {
        // A version without `auth` would treat the arguments as a prompt. `--json` makes it fail instead.
        let login = Command::new(&self.program).args(["auth", "status", "--json"]);
        vec![
            AgentProbe::version(&self.program, diagnose_version),
            AgentProbe { subject: "login", command: login, diagnose: diagnose_login },
        ]
    }
}

/// Parses a version from a line such as "2.1.358 (Claude Code)".
fn version_numbers(line: &str) -> Option<[u32; 3]> {
    let numbers: Vec<u32> = line.split([' ', '.']).map_while(|part| part.parse().ok()).collect();
    numbers.try_into().ok()
}

fn diagnose_version(response: &ProbeResponse) -> Diagnosis {
    let line = probe::version_line(response)?;
    if version_numbers(&line).is_some_and(|numbers| numbers < MIN_VERSION) {
        return Err(format!("{line} is too old; upgrade with `claude update`"));
    }
    Ok(line)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LoginStatus<'a> {
    #[serde(borrow)]
    logged_in: Field<'a>,
    auth_method: Field<'a>,
}

fn diagnose_login(ProbeResponse { output, .. }: &ProbeResponse) -> Diagnosis {
    let start = output.find('{').unwrap_or(0);
    let status: LoginStatus = json::parse(&output[start..]).unwrap_or_default();
    let Some(logged_in) = status.logged_in.get() else {
        return Ok("this version cannot report whether you are logged in".into());
    };
    if logged_in {
        Ok(format!("logged in ({})", status.auth_method.word()))
    } else {
        Err("not logged in; run `claude` and then /login, or set ANTHROPIC_API_KEY".into())
    }
}
