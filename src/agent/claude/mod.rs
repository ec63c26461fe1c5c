//! Claude Code, as one live process that is fed and read in stream-json.

mod error;
mod lines;
mod stream;

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::discovery::Program;
use super::driver::{Abilities, Access, Agent, Decoder, Launch, Thread};
use super::json::{self, Field};
use super::probe::{self, Diagnosis, Probe, Response};
use crate::model::settings::Settings;
use crate::model::turn::Payer;
use crate::process::Command;

pub(super) use stream::Stream;

const PROGRAM: Program = Program {
    name: "claude",
    title: "Claude CLI",
    variable: "CLAUDE_CLI_PATH",
    install: "npm install -g @anthropic-ai/claude-code",
};
const EDITING_TOOLS: &str = "Bash,Read,Write,Edit,Glob,Grep,Task";
const READING_TOOLS: &str = "Read,Glob,Grep";
/// Allowing Write and Edit by name would allow them outside the project too.
const ALLOWED_IN_SANDBOX: &str = "Bash,Read,Glob,Grep,Task";
const SANDBOX_SETTINGS: &str =
    r#"{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}"#;
/// The oldest version known to take every flag used here.
const OLDEST_VERSION: [u32; 3] = [2, 0, 76];
/// With any of these set, Claude Code is paid by use and not by subscription.
const PAID_BY_USE_VARIABLES: [&str; 5] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];
/// Left by a chat that started daveloop. They would tie the run's agent to that chat.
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
struct Permissions {
    tools: &'static str,
    allowed_tools: &'static str,
    /// Never `bypassPermissions`, which refuses to run as root.
    mode: &'static str,
    settings: Option<&'static str>,
}

impl Claude {
    pub fn find(settings: &Settings) -> Result<Self> {
        Ok(Self { program: PROGRAM.find()?, settings: settings.clone() })
    }

    fn permissions(&self, access: Access) -> Permissions {
        match access {
            Access::ReadOnly => {
                Permissions { tools: READING_TOOLS, allowed_tools: READING_TOOLS, mode: "dontAsk", settings: None }
            }
            Access::Edit if self.settings.sandbox => Permissions {
                tools: EDITING_TOOLS,
                allowed_tools: ALLOWED_IN_SANDBOX,
                mode: "acceptEdits",
                settings: Some(SANDBOX_SETTINGS),
            },
            Access::Edit => {
                Permissions { tools: EDITING_TOOLS, allowed_tools: EDITING_TOOLS, mode: "dontAsk", settings: None }
            }
        }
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
            read_only: true,
            sandbox: true,
        }
    }

    fn payer(&self) -> Option<Payer> {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
        PAID_BY_USE_VARIABLES.into_iter().any(is_set).then_some(Payer::ApiKey)
    }

    /// Every flag is passed at every start, because a resumed conversation forgets most of them.
    fn command(&self, launch: &Launch) -> Result<Command> {
        let permissions = self.permissions(launch.access);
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
            .option("--settings", permissions.settings)
            .args(&self.settings.agent_arg)
            .without_env(|name, _| CHAT_VARIABLES.contains(&name))
            // With background tasks, a result does not mean that the agent has stopped working.
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"))
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(Stream::new(&launch.dir))
    }

    /// Only the last block is searched for `@file` and `/command`, so outside text never goes there.
    fn frame(&self, message: &str) -> String {
        let content = [message, "(End of the message.)"].map(|text| json!({"type": "text", "text": text}));
        let line = json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": content}});
        format!("{line}\n")
    }

    fn interrupt(&self) -> Option<String> {
        let request = json!({"type": "control_request", "request_id": "daveloop", "request": {"subtype": "interrupt"}});
        Some(format!("{request}\n"))
    }

    fn probes(&self) -> Vec<Probe> {
        // A version without `auth` would take the words for a prompt. The flag makes it fail instead.
        let login = Command::new(&self.program).args(["auth", "status", "--json"]);
        vec![
            Probe::version(&self.program, diagnose_version),
            Probe { subject: "login", command: login, diagnose: diagnose_login },
        ]
    }
}

fn diagnose_version(response: &Response) -> Diagnosis {
    let line = probe::version_line(response)?;
    let numbers: Vec<u32> = line.split([' ', '.']).map_while(|part| part.parse().ok()).collect();
    if let [major, minor, patch] = numbers[..]
        && [major, minor, patch] < OLDEST_VERSION
    {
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

fn diagnose_login(Response { output, .. }: &Response) -> Diagnosis {
    let start = output.find('{').unwrap_or(0);
    let status: LoginStatus = json::parse(&output[start..]).unwrap_or_default();
    let Some(logged_in) = status.logged_in.get() else {
        return Ok("this version cannot say whether you are logged in".into());
    };
    if logged_in {
        Ok(format!("logged in ({})", status.auth_method.word()))
    } else {
        Err("not logged in; run `claude` and then /login, or set ANTHROPIC_API_KEY".into())
    }
}
