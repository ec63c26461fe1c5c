//! The Codex CLI: one `codex exec` per turn, joined into a conversation by its thread id.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::discovery::Program;
use super::failure::{classify, failure};
use super::json::{self, Object};
use super::{Abilities, Access, Agent, Decoder, Launch, Litter, Output, Probe, Thread};
use crate::model::event::Event;
use crate::model::settings::Settings;
use crate::model::turn::{Failure, FailureClass, Payer, Usage};
use crate::process::Command;

const PROGRAM: Program =
    Program { name: "codex", title: "Codex CLI", variable: "CODEX_CLI_PATH", install: "npm install -g @openai/codex" };
const LOGIN: &str = "run `codex login`, or set CODEX_API_KEY (Codex ignores OPENAI_API_KEY)";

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
        Abilities { resume: true, read_only: true, sandbox: true, ..Abilities::NONE }
    }

    fn payer(&self) -> Option<Payer> {
        std::env::var_os("CODEX_API_KEY").map(|_| Payer::ApiKey)
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        let mode = if launch.access == Access::Edit { "workspace-write" } else { "read-only" };
        let resume = if let Thread::Resume(id) = &launch.thread { Some(id) } else { None };
        // Everything goes before `resume`, and is repeated with it: otherwise the thread falls back to read-only.
        Ok(Command::new(&self.program)
            .args(["exec", "--json", "--skip-git-repo-check", "-s", mode, "-c", "approval_policy=\"never\""])
            // A login shell would lose the caller's PATH.
            .args(["-c", "allow_login_shell=false"])
            // Without the network, a test cannot even bind a loopback port.
            .option("-c", (!self.settings.sandbox).then_some("sandbox_workspace_write.network_access=true"))
            .option("-m", self.settings.model.as_ref())
            .args(&self.settings.agent_arg)
            .option("resume", resume)
            .arg("-"))
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(Items { dir: launch.dir.clone(), used: launch.used, last_message: String::new() })
    }

    /// An interrupted command leaves these behind, empty.
    fn prepare(&self, dir: &Path) -> Result<Litter> {
        let new = [".agents", ".aws", ".codex"].map(|name| dir.join(name)).into_iter().filter(|path| !path.exists());
        Ok(Litter { always: Vec::new(), if_empty: new.collect() })
    }

    fn probes(&self) -> Vec<Probe> {
        let read = |succeeded, output: &str| match std::env::var_os("CODEX_API_KEY") {
            Some(_) => Ok("CODEX_API_KEY is set".into()),
            None if succeeded => Ok(crate::model::text::headline(output, 60)),
            None => Err(format!("not logged in; {LOGIN}")),
        };
        let command = Command::new(&self.program).args(["login", "status"]);
        vec![Probe::version(&self.program, super::first_line_or_reinstall), Probe { subject: "login", command, read }]
    }
}

struct Items {
    dir: PathBuf,
    used: Usage,
    last_message: String,
}

impl Decoder for Items {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        let line = String::from_utf8_lossy(line);
        let Some(event) = Object::parse(&line) else {
            return out.push(Output::Event(Event::Stderr { text: json::stray(&line) }));
        };
        let connected = || Event::Connected { conversation: event.text("thread_id"), model: None, payer: None };
        match event.word("type") {
            "thread.started" => out.extend([Output::Busy, Output::Event(connected())]),
            "item.started" => out.extend(
                self.tool(&event.object("item"))
                    .map(|(tool, target)| Output::Event(Event::ToolStarted { tool, target })),
            ),
            "item.completed" => out.extend(self.completed(&event.object("item")).map(Output::Event)),
            // Not the end of the turn: retries say this too.
            "error" => {
                let text = event.text("message").unwrap_or_default();
                if text.contains("waiting for network") {
                    out.push(Output::Stuck {
                        failure: failure(FailureClass::Transient, &text),
                        patience: Duration::from_secs(60),
                    });
                }
                out.push(Output::Event(Event::Note { text }));
            }
            "turn.completed" => {
                // The counts cover the whole thread.
                let total = |key| event.object("usage").get::<u64>(key).unwrap_or(0);
                out.push(Output::Event(Event::Spent(Usage {
                    cost_usd: 0.0,
                    input_tokens: total("input_tokens").saturating_sub(self.used.input_tokens),
                    output_tokens: total("output_tokens").saturating_sub(self.used.output_tokens),
                })));
                out.push(Output::Answer { answer: Ok(std::mem::take(&mut self.last_message)), more: false });
            }
            "turn.failed" => {
                let failure = with_advice(classify(&event.object("error").text("message").unwrap_or_default()));
                out.push(Output::Answer { answer: Err(failure), more: false });
            }
            _ => {}
        }
    }
}

impl Items {
    fn tool(&self, item: &Object) -> Option<(String, String)> {
        match item.word("type") {
            "command_execution" => {
                let command = item.short_text("command")?;
                let inner = match shell_words::split(&command).as_deref() {
                    Ok([_shell, flag, inner]) if flag.starts_with('-') && flag.ends_with('c') => inner.clone(),
                    _ => command,
                };
                Some(("Bash".into(), inner))
            }
            "file_change" => {
                let paths = item.objects("changes").into_iter().filter_map(|change| change.text("path"));
                Some(("Edit".into(), paths.map(|path| json::relative(&path, &self.dir)).collect::<Vec<_>>().join(", ")))
            }
            kind @ ("mcp_tool_call" | "web_search") => Some((kind.into(), item.target(&self.dir))),
            _ => None,
        }
    }

    fn completed(&mut self, item: &Object) -> Option<Event> {
        Some(match item.word("type") {
            "agent_message" => {
                self.last_message = item.text("text")?;
                Event::Said { text: self.last_message.clone(), streamed: false, subagent: false }
            }
            "reasoning" => Event::Thought { text: item.short_text("text")? },
            "error" => Event::Stderr { text: item.short_text("message")? },
            _ => {
                let (tool, target) = self.tool(item)?;
                self.last_message.clear();
                let output = item.short_text("aggregated_output").unwrap_or_default();
                Event::ToolEnded { tool, target, failed: item.word("status") == "failed", output }
            }
        })
    }
}

fn with_advice(failure: Failure) -> Failure {
    match failure.class {
        FailureClass::Login => Failure { message: format!("{}; {LOGIN}", failure.message), ..failure },
        _ => failure,
    }
}
