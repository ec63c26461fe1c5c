//! Reads the output of `codex exec --json`.

use std::mem;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::agent::driver::{Decoder, DecoderOutput};
use crate::agent::failure::{classify, failure};
use crate::agent::json::{self, Field, List, Object};
use crate::agent::tool::{AgentToolCall, ToolInput, ToolResult, relative_path};
use crate::model::event::Event;
use crate::model::turn::{Failure, FailureClass, Usage};

pub const LOGIN_ADVICE: &str = "run `codex login`, or set CODEX_API_KEY (Codex ignores OPENAI_API_KEY)";
const NETWORK_RETRY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexLine<'a> {
    #[serde(borrow, rename = "type")]
    kind: Field<'a>,
    thread_id: Field<'a>,
    /// A [`CodexItem`]. For a web search or an MCP call, the same object is also read as a [`ToolInput`].
    item: Field<'a>,
    message: Field<'a>,
    usage: Object<CodexTokens<'a>>,
    error: Object<CodexTurnError<'a>>,
}

/// One step of a turn: a message, a thought or a tool call.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexItem<'a> {
    #[serde(borrow, rename = "type")]
    kind: Field<'a>,
    text: Field<'a>,
    message: Field<'a>,
    command: Field<'a>,
    changes: List<CodexFileChange<'a>>,
    status: Field<'a>,
    aggregated_output: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexFileChange<'a> {
    #[serde(borrow)]
    path: Field<'a>,
}

/// Token counts for the whole thread, not only for the last turn.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexTokens<'a> {
    #[serde(borrow)]
    input_tokens: Field<'a>,
    output_tokens: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexTurnError<'a> {
    #[serde(borrow)]
    message: Field<'a>,
}

pub struct CodexDecoder {
    project_dir: PathBuf,
    /// What the thread used in its earlier turns.
    used_before: Usage,
    /// The agent's latest message, unless it has called a tool since.
    last_message: String,
}

impl Decoder for CodexDecoder {
    fn line(&mut self, line: &[u8], out: &mut Vec<DecoderOutput>) {
        match json::parse(&json::repair(line)) {
            Some(line) => self.read(&line, out),
            None => out.push(DecoderOutput::unrecognised(line)),
        }
    }
}

impl CodexDecoder {
    pub fn new(project_dir: &Path, used_before: Usage) -> Self {
        Self { project_dir: project_dir.into(), used_before, last_message: String::new() }
    }

    fn read(&mut self, line: &CodexLine, out: &mut Vec<DecoderOutput>) {
        match line.kind.word() {
            "thread.started" => {
                out.push(DecoderOutput::Busy);
                out.push(DecoderOutput::Event(Event::Connected {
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
            // An `error` line does not end the turn, because Codex also prints one for each retry.
            "error" => {
                let message = line.message.text().unwrap_or_default();
                if message.contains("waiting for network") {
                    let failure = failure(FailureClass::Transient, &message);
                    out.push(DecoderOutput::Stuck { failure, timeout: NETWORK_RETRY_TIMEOUT });
                }
                out.push(DecoderOutput::note(message));
            }
            "turn.completed" => {
                out.push(DecoderOutput::Event(Event::Spent(self.usage_of_turn(&line.usage))));
                out.push(DecoderOutput::last_answer(Ok(mem::take(&mut self.last_message))));
            }
            "turn.failed" => out.push(DecoderOutput::last_answer(Err(classify_turn_error(&line.error)))),
            _ => {}
        }
    }

    fn complete_item(&mut self, line: &CodexLine) -> Option<DecoderOutput> {
        let item: CodexItem = line.item.object();
        Some(match item.kind.word() {
            "agent_message" => {
                self.last_message = item.text.text()?;
                DecoderOutput::Event(Event::Said { text: self.last_message.clone(), streamed: false, subagent: false })
            }
            "reasoning" => DecoderOutput::Event(Event::Thought { text: item.text.short_text()? }),
            "error" => DecoderOutput::Event(Event::Stderr { text: item.message.short_text()? }),
            _ => {
                let call = self.tool_call(&item, line)?;
                self.last_message.clear();
                let output = item.aggregated_output.short_text().unwrap_or_default();
                call.ended(ToolResult { failed: item.status.word() == "failed", output })
            }
        })
    }

    /// The tool call that `item` describes, or `None` if it is not a tool call.
    fn tool_call(&self, item: &CodexItem, line: &CodexLine) -> Option<AgentToolCall> {
        match item.kind.word() {
            "command_execution" => Some(AgentToolCall::with_target("Bash", without_shell(item.command.short_text()?))),
            "file_change" => {
                let paths = item.changes.iter().filter_map(|change| change.path.text());
                let paths: Vec<_> = paths.map(|path| relative_path(&path, &self.project_dir)).collect();
                Some(AgentToolCall::with_target("Edit", paths.join(", ")))
            }
            kind @ ("mcp_tool_call" | "web_search") => {
                let input: ToolInput = line.item.object();
                Some(AgentToolCall::with_target(kind, input.target(&self.project_dir)))
            }
            _ => None,
        }
    }

    fn usage_of_turn(&self, total: &CodexTokens) -> Usage {
        let input_tokens: u64 = total.input_tokens.get().unwrap_or(0);
        let output_tokens: u64 = total.output_tokens.get().unwrap_or(0);
        Usage {
            cost_usd: 0.0,
            input_tokens: input_tokens.saturating_sub(self.used_before.input_tokens),
            output_tokens: output_tokens.saturating_sub(self.used_before.output_tokens),
        }
    }
}

/// Removes the shell wrapper: `/bin/bash -lc 'make test'` becomes `make test`.
fn without_shell(command: String) -> String {
    match shell_words::split(&command).as_deref() {
        Ok([_shell, flag, inner]) if flag.starts_with('-') && flag.ends_with('c') => inner.clone(),
        _ => command,
    }
}

fn classify_turn_error(error: &CodexTurnError) -> Failure {
    let mut failure = classify(&error.message.text().unwrap_or_default());
    if failure.class == FailureClass::Login {
        failure.message = format!("{}; {LOGIN_ADVICE}", failure.message);
    }
    failure
}
