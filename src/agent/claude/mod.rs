//! Claude Code, as one live process that is fed and read in stream-json.

mod stream;

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::discovery::Program;
use super::json::Object;
use super::{Abilities, Access, Agent, Decoder, Launch, Probe, Thread};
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
const SANDBOX: &str = r#"{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}"#;
/// The oldest version known to take every flag used here.
const OLDEST: [u32; 3] = [2, 0, 76];
const PAID_BY_USE: [&str; 5] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];
/// Left by a chat that started daveloop. They would tie the run's agent to that chat.
const OF_THE_CHAT: [&str; 9] = [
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

impl Claude {
    pub fn find(settings: &Settings) -> Result<Self> {
        Ok(Self { program: PROGRAM.find()?, settings: settings.clone() })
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
        let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
        PAID_BY_USE.iter().any(is_set).then_some(Payer::ApiKey)
    }

    /// Every flag is passed at every start, because a resumed conversation forgets most of them.
    fn command(&self, launch: &Launch) -> Result<Command> {
        let sandboxed = self.settings.sandbox && launch.access == Access::Edit;
        // Not `bypassPermissions`, which refuses to run as root.
        let (tools, allowed, mode) = match launch.access {
            Access::ReadOnly => (READING_TOOLS, READING_TOOLS, "dontAsk"),
            // Allowing Write and Edit by name would allow them outside the project too.
            Access::Edit if sandboxed => (EDITING_TOOLS, "Bash,Read,Glob,Grep,Task", "acceptEdits"),
            Access::Edit => (EDITING_TOOLS, EDITING_TOOLS, "dontAsk"),
        };
        let thread = match &launch.thread {
            Thread::New => vec!["--session-id".into(), uuid::Uuid::new_v4().to_string()],
            Thread::Resume(id) => vec!["--resume".into(), id.clone()],
            Thread::Latest => vec!["--continue".into()],
        };
        Ok(Command::new(&self.program)
            .args(["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"])
            .args([
                "--include-partial-messages",
                "--tools",
                tools,
                "--allowedTools",
                allowed,
                "--permission-mode",
                mode,
            ])
            .option("--append-system-prompt-file", Some(&launch.rules_file))
            .args(thread)
            .option("--model", self.settings.model.as_ref())
            .option("--max-budget-usd", launch.allowance.map(|dollars| format!("{:.4}", dollars.max(0.0001))))
            .option("--settings", sandboxed.then_some(SANDBOX))
            .args(&self.settings.agent_arg)
            .without_env(|name, _| OF_THE_CHAT.contains(&name))
            // With background tasks, a result does not mean that the agent has stopped working.
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"))
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(Stream::new(&launch.dir))
    }

    /// Only the last block is searched for `@file` and `/command`, so outside text never goes there.
    fn frame(&self, message: &str) -> String {
        let content = [message, "(End of the message.)"].map(|text| json!({"type": "text", "text": text}));
        format!(
            "{}\n",
            json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": content}})
        )
    }

    fn interrupt(&self) -> Option<String> {
        let request = json!({"type": "control_request", "request_id": "daveloop", "request": {"subtype": "interrupt"}});
        Some(format!("{request}\n"))
    }

    fn probes(&self) -> Vec<Probe> {
        // A version without `auth` would take the words for a prompt. The flag makes it fail instead.
        let login = Command::new(&self.program).args(["auth", "status", "--json"]);
        vec![Probe::version(&self.program, read_version), Probe { subject: "login", command: login, read: read_login }]
    }
}

fn read_version(succeeded: bool, output: &str) -> Result<String, String> {
    let line = super::first_line_or_reinstall(succeeded, output)?;
    let version: Vec<u32> = line.split([' ', '.']).map_while(|part| part.parse().ok()).collect();
    if version.len() == 3 && version[..] < OLDEST[..] {
        return Err(format!("{line} is too old; upgrade with `claude update`"));
    }
    Ok(line)
}

fn read_login(_succeeded: bool, output: &str) -> Result<String, String> {
    let status = output.find('{').and_then(|start| Object::parse(&output[start..])).unwrap_or_default();
    match status.get("loggedIn") {
        Some(true) => Ok(format!("logged in ({})", status.word("authMethod"))),
        Some(false) => Err("not logged in; run `claude` and then /login, or set ANTHROPIC_API_KEY".into()),
        None => Ok("this version cannot say whether you are logged in".into()),
    }
}
