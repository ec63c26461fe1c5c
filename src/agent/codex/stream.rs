//! Reads the output of `codex exec --json`.

use std::mem;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::agent::driver::{Decoder, Output};
use crate::agent::failure::{classify, failure};
use crate::agent::json::{self, Field, List, Object};
use crate::agent::tool::{ToolCall, ToolInput, ToolResult, relative_path};
use crate::model::event::Event;
use crate::model::turn::{Failure, FailureClass, Usage};

pub const LOGIN_ADVICE: &str = "run `codex login`, or set CODEX_API_KEY (Codex ignores OPENAI_API_KEY)";
const NETWORK_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(borrow, rename = "type")]
    kind: Field<'a>,
    thread_id: Field<'a>,
    /// An [`Item`]. That of a web search or an MCP call is its own [`ToolInput`] as well.
    item: Field<'a>,
    message: Field<'a>,
    usage: Object<Tokens<'a>>,
    error: Object<TurnError<'a>>,
}

/// One step of a turn: a message, a thought or a tool call.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    #[serde(borrow, rename = "type")]
    kind: Field<'a>,
    text: Field<'a>,
    message: Field<'a>,
    command: Field<'a>,
    changes: List<FileChange<'a>>,
    status: Field<'a>,
    aggregated_output: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FileChange<'a> {
    #[serde(borrow)]
    path: Field<'a>,
}

/// The counts cover the whole thread.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens<'a> {
    #[serde(borrow)]
    input_tokens: Field<'a>,
    output_tokens: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TurnError<'a> {
    #[serde(borrow)]
    message: Field<'a>,
}

pub struct Stream {
    project_dir: PathBuf,
    /// What the thread used in its earlier turns.
    used_before: Usage,
    /// The agent's latest message, unless it has called a tool since.
    last_message: String,
}

impl Decoder for Stream {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        match json::parse(&json::repair(line)) {
            Some(line) => self.read(&line, out),
            None => out.push(Output::stray(line)),
        }
    }
}

impl Stream {
    pub fn new(project_dir: &Path, used_before: Usage) -> Self {
        Self { project_dir: project_dir.into(), used_before, last_message: String::new() }
    }

    fn read(&mut self, line: &Line, out: &mut Vec<Output>) {
        match line.kind.word() {
            "thread.started" => {
                out.push(Output::Busy);
                out.push(Output::Event(Event::Connected {
                    conversation: line.thread_id.text(),
                    model: None,
                    payer: None,
                }));
            }
            "item.started" => {
                if let Some(call) = self.tool_call(&line.item.object(), line) {
                    out.push(call.started());
                }
            }
            "item.completed" => {
                if let Some(output) = self.complete_item(line) {
                    out.push(output);
                }
            }
            // An `error` is not the end of the turn: retries say this too.
            "error" => {
                let message = line.message.text().unwrap_or_default();
                if message.contains("waiting for network") {
                    let failure = failure(FailureClass::Transient, &message);
                    out.push(Output::Stuck { failure, patience: NETWORK_PATIENCE });
                }
                out.push(Output::note(message));
            }
            "turn.completed" => {
                out.push(Output::Event(Event::Spent(self.usage_of_turn(&line.usage))));
                out.push(Output::last_answer(Ok(mem::take(&mut self.last_message))));
            }
            "turn.failed" => out.push(Output::last_answer(Err(explain(&line.error)))),
            _ => {}
        }
    }

    fn complete_item(&mut self, line: &Line) -> Option<Output> {
        let item: Item = line.item.object();
        Some(match item.kind.word() {
            "agent_message" => {
                self.last_message = item.text.text()?;
                Output::Event(Event::Said { text: self.last_message.clone(), streamed: false, subagent: false })
            }
            "reasoning" => Output::Event(Event::Thought { text: item.text.short_text()? }),
            "error" => Output::Event(Event::Stderr { text: item.message.short_text()? }),
            _ => {
                let call = self.tool_call(&item, line)?;
                self.last_message.clear();
                let output = item.aggregated_output.short_text().unwrap_or_default();
                call.ended(ToolResult { failed: item.status.word() == "failed", output })
            }
        })
    }

    /// `None` if the item of this line is not a tool call.
    fn tool_call(&self, item: &Item, line: &Line) -> Option<ToolCall> {
        match item.kind.word() {
            "command_execution" => {
                Some(ToolCall { tool: "Bash".into(), target: without_shell(item.command.short_text()?) })
            }
            "file_change" => {
                let paths = item.changes.iter().filter_map(|change| change.path.text());
                let paths: Vec<_> = paths.map(|path| relative_path(&path, &self.project_dir)).collect();
                Some(ToolCall { tool: "Edit".into(), target: paths.join(", ") })
            }
            kind @ ("mcp_tool_call" | "web_search") => {
                let input: ToolInput = line.item.object();
                Some(ToolCall { tool: kind.into(), target: input.target(&self.project_dir) })
            }
            _ => None,
        }
    }

    fn usage_of_turn(&self, total: &Tokens) -> Usage {
        let input_tokens: u64 = total.input_tokens.get().unwrap_or(0);
        let output_tokens: u64 = total.output_tokens.get().unwrap_or(0);
        Usage {
            cost_usd: 0.0,
            input_tokens: input_tokens.saturating_sub(self.used_before.input_tokens),
            output_tokens: output_tokens.saturating_sub(self.used_before.output_tokens),
        }
    }
}

/// From `/bin/bash -lc 'make test'` to `make test`.
fn without_shell(command: String) -> String {
    match shell_words::split(&command).as_deref() {
        Ok([_shell, flag, inner]) if flag.starts_with('-') && flag.ends_with('c') => inner.clone(),
        _ => command,
    }
}

fn explain(error: &TurnError) -> Failure {
    let mut failure = classify(&error.message.text().unwrap_or_default());
    if failure.class == FailureClass::Login {
        failure.message = format!("{}; {LOGIN_ADVICE}", failure.message);
    }
    failure
}
