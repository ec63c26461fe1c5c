//! Reads Claude Code's stream-json output.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::agent::failure::{failed_by_itself, failure, recognise};
use crate::agent::json::{self, Object};
use crate::agent::{Decoder, Output};
use crate::model::event::Event;
use crate::model::turn::{Failure, FailureClass, Payer, Usage};

/// A refreshed login succeeds at the next attempt. A bad key would be retried for three minutes.
const LOGIN_PATIENCE: Duration = Duration::from_secs(3);
const MOST_OPEN_CALLS: usize = 256;

#[derive(Default)]
pub struct Stream {
    dir: PathBuf,
    /// Tool calls that await their result: id, tool, target.
    calls: VecDeque<(String, String, String)>,
    /// Whether the text block in progress has come as deltas.
    streamed: bool,
    connected: Option<String>,
    /// Turns that have begun and not yet given their result.
    open_turns: u32,
    last_text: String,
    /// The kind and wording of an API error, which come just before the result.
    api_error: Option<(String, String)>,
    limit_rejected: Option<Option<DateTime<Utc>>>,
    total_cost: f64,
}

impl Decoder for Stream {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        let line = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
        let Some(event) = Object::parse(&line) else {
            return out.push(Output::Event(Event::Stderr { text: json::stray(&line) }));
        };
        let subagent = event.has("parent_tool_use_id");
        match (event.word("type"), event.word("subtype")) {
            ("assistant", _) => self.assistant(&event, subagent, out),
            ("user", _) => self.tool_results(&event, out),
            ("stream_event", _) if !subagent => self.delta(&event.object("event"), out),
            ("result", _) if !subagent => self.result(&event, out),
            ("system", "init") if !subagent => self.init(&event, out),
            ("system", "api_retry") => retry(&event, out),
            ("system", "compact_boundary") => out.push(note("The conversation was compacted.".into())),
            ("rate_limit_event", _) => {
                let info = event.object("rate_limit_info");
                let reset =
                    info.get::<f64>("resetsAt").and_then(|seconds| DateTime::from_timestamp(seconds.ceil() as i64, 0));
                self.limit_rejected = (info.word("status") == "rejected").then_some(reset);
            }
            _ => {}
        }
    }

    /// An error that was announced counts even if its result never came.
    fn exited(&mut self, code: i32, out: &mut Vec<Output>) {
        let limit = self.limit_rejected.take();
        let error =
            self.api_error.take().or_else(|| limit.map(|_| (String::new(), "the usage limit was reached".into())));
        if let Some((kind, wording)) = error.filter(|_| failed_by_itself(code)) {
            out.push(Output::Answer { answer: Err(classify(&Object::default(), &kind, &wording, limit)), more: false });
        }
    }
}
impl Stream {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), ..Self::default() }
    }

    fn init(&mut self, event: &Object, out: &mut Vec<Output>) {
        self.open_turns += 1;
        out.push(Output::Busy);
        let payer =
            event.text("apiKeySource").map(|source| if source == "none" { Payer::Subscription } else { Payer::ApiKey });
        let conversation = event.text("session_id");
        if conversation != self.connected || payer == Some(Payer::ApiKey) {
            self.connected.clone_from(&conversation);
            out.push(Output::Event(Event::Connected { conversation, model: event.text("model"), payer }));
        }
    }

    fn delta(&mut self, event: &Object, out: &mut Vec<Output>) {
        if let Some(text) = event.object("delta").text("text") {
            self.streamed = true;
            out.push(Output::Event(Event::Delta { text }));
        }
    }

    fn assistant(&mut self, event: &Object, subagent: bool, out: &mut Vec<Output>) {
        let message = event.object("message");
        let error = event.text("error").or_else(|| message.text("error"));
        for block in message.objects("content") {
            out.push(Output::Event(match (block.word("type"), &error) {
                // These words are the CLI's, not the model's.
                ("text", Some(kind)) => {
                    if !subagent {
                        self.api_error = Some((kind.clone(), block.short_text("text").unwrap_or_default()));
                    }
                    continue;
                }
                ("text", None) => {
                    let text = block.text("text").unwrap_or_default();
                    if !subagent {
                        self.last_text.clone_from(&text);
                        self.api_error = None;
                    }
                    Event::Said { text, streamed: !subagent && std::mem::take(&mut self.streamed), subagent }
                }
                ("thinking", _) => Event::Thought { text: block.short_text("thinking").unwrap_or_default() },
                ("tool_use", _) => self.tool_call(&block, subagent),
                _ => continue,
            }));
        }
    }

    fn tool_call(&mut self, block: &Object, subagent: bool) -> Event {
        let (tool, target) = (block.word("name").to_owned(), block.object("input").target(&self.dir));
        if !subagent {
            self.last_text.clear();
        }
        if self.calls.len() == MOST_OPEN_CALLS {
            self.calls.pop_front();
        }
        self.calls.push_back((block.word("id").into(), tool.clone(), target.clone()));
        Event::ToolStarted { tool, target }
    }

    fn tool_results(&mut self, event: &Object, out: &mut Vec<Output>) {
        for block in event.object("message").objects("content") {
            let id = block.word("tool_use_id");
            let call = self.calls.iter().position(|call| call.0 == id).and_then(|at| self.calls.remove(at));
            let Some((_, tool, target)) = call else { continue };
            let in_blocks = || block.objects("content").iter().find_map(|part| part.short_text("text"));
            let output = block.short_text("content").or_else(in_blocks).unwrap_or_default();
            out.push(Output::Event(Event::ToolEnded { tool, target, failed: block.flag("is_error"), output }));
        }
    }

    fn result(&mut self, event: &Object, out: &mut Vec<Output>) {
        out.push(Output::Event(Event::Spent(self.usage(event))));
        self.open_turns = self.open_turns.saturating_sub(1);
        let (last_text, api_error) = (std::mem::take(&mut self.last_text), self.api_error.take());
        let limit_rejected = self.limit_rejected.take();
        let text = event.text("result").filter(|text| !text.is_empty());
        let answer = match event.word("subtype") {
            "error_max_budget_usd" => Err(failure(FailureClass::Budget, "the cost cap was reached")),
            "error_max_turns" => Ok(String::new()),
            // Errors come as "success" with `is_error`; on old versions also the other way round.
            subtype if event.flag("is_error") || subtype.starts_with("error") || api_error.is_some() => {
                let errors =
                    event.get::<Vec<String>>("errors").map(|errors| errors.join("; ")).filter(|it| !it.is_empty());
                let (kind, wording) =
                    api_error.unwrap_or_else(|| (String::new(), format!("the turn failed ({subtype})")));
                Err(classify(event, &kind, &text.or(errors).unwrap_or(wording), limit_rejected))
            }
            _ => Ok(text.unwrap_or(last_text)),
        };
        let more = self.open_turns > 0 || event.get::<u32>("queued_turn_count").is_some_and(|queued| queued > 0);
        out.push(Output::Answer { answer, more });
    }

    /// The total is cumulative, and whether it includes earlier processes depends on the version and on how they died.
    fn usage(&mut self, event: &Object) -> Usage {
        let total = event.get("total_cost_usd").unwrap_or(0.0);
        let increase = (total - self.total_cost).max(0.0);
        self.total_cost = self.total_cost.max(total);
        let per_model = Some("model_usage_since_last_result").filter(|key| event.has(key)).map(|key| event.object(key));
        let sum =
            |models: Object| models.values().filter_map(|model| model.get::<f64>("costUSD")).fold(0.0, |a, b| a + b);
        let usage = event.object("usage");
        let inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        Usage {
            cost_usd: per_model.map_or(increase, sum),
            input_tokens: inputs.iter().filter_map(|key| usage.get::<u32>(key)).map(u64::from).sum(),
            output_tokens: usage.get("output_tokens").unwrap_or(0),
        }
    }
}

fn classify(result: &Object, kind: &str, message: &str, limit_rejected: Option<Option<DateTime<Utc>>>) -> Failure {
    let status = result.get::<u16>("api_error_status");
    let class = match (kind, status, recognise(message), limit_rejected) {
        ("authentication_failed", ..) | (_, Some(401), ..) => FailureClass::Login,
        ("billing_error", ..) | (_, _, Some(FailureClass::Billing), _) => FailureClass::Billing,
        ("model_not_found", ..) => FailureClass::Launch,
        _ if matches!(result.word("terminal_reason"), "prompt_too_long" | "blocking_limit") => FailureClass::Lost,
        _ if result.word("stop_reason") == "refusal" => FailureClass::Lost,
        (.., Some(Some(reset))) => FailureClass::UsageLimit(Some(reset)),
        (_, _, Some(limit @ FailureClass::UsageLimit(_)), _) => limit,
        (.., Some(None)) => FailureClass::UsageLimit(None),
        _ if result.word("api_error") == "usage_limit_reached" => FailureClass::UsageLimit(None),
        ("server_error" | "rate_limit", ..) => FailureClass::Transient,
        (_, _, by_wording, None) => by_wording.unwrap_or(FailureClass::Transient),
    };
    failure(class, message)
}

fn retry(event: &Object, out: &mut Vec<Output>) {
    let status = event.get::<u16>("error_status");
    if status == Some(401) || event.word("error") == "authentication_failed" {
        let failure = failure(FailureClass::Login, "the API key or login was rejected (401)");
        return out.push(Output::Stuck { failure, patience: LOGIN_PATIENCE });
    }
    let cause = status.map_or("no connection".into(), |status| format!("status {status}"));
    out.push(note(format!(
        "API error ({cause}); Claude Code is retrying, attempt {}.",
        event.get("attempt").unwrap_or(1)
    )));
}

fn note(text: String) -> Output {
    Output::Event(Event::Note { text })
}
