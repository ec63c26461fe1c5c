//! Reads Claude Code's stream-json output.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::DateTime;

use super::error::{ApiError, Clues, UsageLimit};
use super::lines::{ApiRetry, Block, Init, Line, ModelUsage, RateLimitEvent, Tokens, TurnResult};
use super::permission;
use crate::agent::driver::{Decoder, Output};
use crate::agent::failure::{failed_by_itself, failure};
use crate::agent::json::{self, Object};
use crate::agent::tool::{ToolCall, ToolResult};
use crate::model::event::Event;
use crate::model::turn::{Failure, FailureClass, Payer, Usage};

/// A refreshed login succeeds at the next attempt. A bad key would be retried for three minutes.
const LOGIN_PATIENCE: Duration = Duration::from_secs(3);
const MOST_OPEN_CALLS: usize = 256;
/// In bytes. A hook can make the model speak again without end.
const ROOM_FOR_EARLIER_REPLIES: usize = 1 << 20;

#[derive(Default)]
pub struct Stream {
    project_dir: PathBuf,
    conversation: Option<String>,
    /// As last reported.
    payer: Option<Payer>,
    /// Whether the model has said or called anything in this turn.
    model_has_spoken: bool,
    /// In this turn.
    tool_calls: usize,
    /// Turns that have begun and not yet given their result.
    open_turns: u32,
    open_calls: VecDeque<OpenCall>,
    /// Whether the text block in progress has come as deltas.
    streamed: bool,
    /// The main agent's latest text, unless it has called a tool since. It is the answer if the result has none.
    last_text: String,
    /// The replies with which the main agent meant to end this turn, before the CLI made it go on.
    earlier_replies: String,
    clues: Clues,
    /// The highest `total_cost_usd` so far.
    total_cost: f64,
}

/// A tool call that awaits its result.
struct OpenCall {
    id: String,
    call: ToolCall,
}

#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    MainAgent,
    Subagent,
}

impl Decoder for Stream {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        if self.read(&json::repair(line), out).is_none() {
            out.push(Output::stray(line));
        }
    }

    fn exited(&mut self, status: i32, out: &mut Vec<Output>) {
        if failed_by_itself(status)
            && let Some(failure) = self.clues.failure_without_result()
        {
            out.push(Output::last_answer(Err(failure)));
        }
    }
}

impl Stream {
    pub fn new(project_dir: &Path) -> Self {
        Self { project_dir: project_dir.into(), ..Self::default() }
    }

    /// `None` if `text` is not a JSON object.
    fn read(&mut self, text: &str, out: &mut Vec<Output>) -> Option<()> {
        let line: Line = json::parse(text)?;
        let speaker = if line.parent_tool_use_id.is_present() { Speaker::Subagent } else { Speaker::MainAgent };
        match line.kind.word() {
            "assistant" => self.assistant_message(&line, speaker, out),
            "user" if line.is_synthetic.is_true() && speaker == Speaker::MainAgent => {
                self.keep_reply();
                self.end_tool_calls(&line.message.content, out);
            }
            "user" => self.end_tool_calls(&line.message.content, out),
            "stream_event" if speaker == Speaker::MainAgent => self.delta(&line, out),
            "result" if speaker == Speaker::MainAgent => self.end_turn(&json::parse(text)?, out),
            "rate_limit_event" => self.subscription_status(&json::parse(text)?, out),
            "control_request" => out.push(Output::Reply(permission::answer(&json::parse(text)?, &self.project_dir))),
            "system" => match line.subtype.word() {
                "init" if speaker == Speaker::MainAgent => self.begin_turn(&json::parse(text)?, out),
                "api_retry" => out.push(retry_notice(&json::parse(text)?)),
                "compact_boundary" => out.push(Output::note("The conversation was compacted.")),
                _ => {}
            },
            _ => {}
        }
        Some(())
    }

    fn begin_turn(&mut self, init: &Init, out: &mut Vec<Output>) {
        self.open_turns += 1;
        out.push(Output::Busy);
        // A source of `none` says nothing: it goes for a subscription, a gateway's token and a cloud provider alike.
        let has_key = init.api_key_source.text().is_some_and(|source| source != "none");
        let payer = has_key.then_some(Payer::ApiKey);
        let conversation = init.session_id.text();
        if conversation != self.conversation || has_key {
            self.conversation.clone_from(&conversation);
            out.push(Output::Event(Event::Connected { conversation, model: init.model.text(), payer }));
        }
    }

    /// Only a subscription has this event, which is how one is known for certain.
    fn subscription_status(&mut self, event: &RateLimitEvent, out: &mut Vec<Output>) {
        self.clues.usage_limit = usage_limit(event);
        let is_extra = event.rate_limit_info.is_using_overage.is_true();
        let payer = Some(if is_extra { Payer::ExtraUsage } else { Payer::Subscription });
        if payer != self.payer && self.conversation.is_some() {
            self.payer = payer;
            out.push(Output::Event(Event::Connected { conversation: self.conversation.clone(), model: None, payer }));
        }
    }

    fn delta(&mut self, line: &Line, out: &mut Vec<Output>) {
        if let Some(text) = line.event.delta.text.text() {
            self.streamed = true;
            out.push(Output::Event(Event::Delta { text }));
        }
    }

    fn assistant_message(&mut self, line: &Line, speaker: Speaker, out: &mut Vec<Output>) {
        self.model_has_spoken = true;
        let error_kind = line.error.text().or_else(|| line.message.error.text());
        for block in line.message.content.iter() {
            match block.kind.word() {
                "text" => match &error_kind {
                    None => out.push(self.said(block, speaker)),
                    // The words of an error are the CLI's, not the model's.
                    Some(kind) if speaker == Speaker::MainAgent => {
                        let wording = block.text.short_text().unwrap_or_default();
                        self.clues.api_error = Some(ApiError { kind: kind.clone(), wording });
                    }
                    Some(_) => {}
                },
                "thinking" => {
                    let text = block.thinking.short_text().unwrap_or_default();
                    out.push(Output::Event(Event::Thought { text }));
                }
                "tool_use" => out.push(self.start_tool_call(block, speaker)),
                _ => {}
            }
        }
    }

    fn said(&mut self, block: &Block, speaker: Speaker) -> Output {
        let text = block.text.text().unwrap_or_default();
        if speaker == Speaker::Subagent {
            return Output::Event(Event::Said { text, streamed: false, subagent: true });
        }
        self.last_text.clone_from(&text);
        self.clues.api_error = None;
        Output::Event(Event::Said { text, streamed: mem::take(&mut self.streamed), subagent: false })
    }

    /// The CLI has spoken in the user's place, as it does for a Stop hook. The result will have only what the model says
    /// next, so a reply that it has just finished is kept for the answer, with its signal, findings or code.
    fn keep_reply(&mut self) {
        let reply = mem::take(&mut self.last_text);
        if !reply.is_empty() && self.earlier_replies.len() < ROOM_FOR_EARLIER_REPLIES {
            self.earlier_replies.push_str(&reply);
            self.earlier_replies.push_str("\n\n");
        }
    }

    fn start_tool_call(&mut self, block: &Block, speaker: Speaker) -> Output {
        if speaker == Speaker::MainAgent {
            self.last_text.clear();
        }
        self.tool_calls += 1;
        let call = ToolCall { tool: block.name.word().into(), target: block.input.target(&self.project_dir) };
        let started = call.started();
        if self.open_calls.len() == MOST_OPEN_CALLS {
            self.open_calls.pop_front();
        }
        self.open_calls.push_back(OpenCall { id: block.id.word().into(), call });
        started
    }

    fn end_tool_calls(&mut self, blocks: &[Block], out: &mut Vec<Output>) {
        for block in blocks {
            if let Some(call) = self.take_open_call(block.tool_use_id.word()) {
                let output = block.tool_output().unwrap_or_default();
                out.push(call.ended(ToolResult { failed: block.is_error.is_true(), output }));
            }
        }
    }

    fn take_open_call(&mut self, id: &str) -> Option<ToolCall> {
        let index = self.open_calls.iter().position(|open| open.id == id)?;
        Some(self.open_calls.remove(index)?.call)
    }

    fn end_turn(&mut self, result: &TurnResult, out: &mut Vec<Output>) {
        out.push(Output::Event(Event::Spent(Usage {
            cost_usd: self.cost_of_turn(result),
            input_tokens: input_tokens(&result.usage),
            output_tokens: result.usage.output_tokens.get().unwrap_or(0),
        })));
        self.report_denials(result, out);
        self.open_turns = self.open_turns.saturating_sub(1);
        let queued_turns: u32 = result.queued_turn_count.get().unwrap_or(0);
        let another_follows = self.open_turns > 0 || queued_turns > 0;
        out.push(Output::Answer { answer: self.take_answer(result), another_follows });
    }

    fn report_denials(&mut self, result: &TurnResult, out: &mut Vec<Output>) {
        let calls = mem::take(&mut self.tool_calls);
        let denials = &result.permission_denials;
        if denials.is_empty() {
            return;
        }
        let tools: BTreeSet<_> = denials.iter().filter_map(|denial| denial.tool_name.short_text()).collect();
        for tool in &tools {
            out.push(Output::Event(Event::Warning { text: permission::warning(tool) }));
        }
        out.push(Output::Event(Event::Denied {
            tools: tools.into_iter().collect(),
            every_call: denials.len() >= calls,
        }));
    }

    fn take_answer(&mut self, result: &TurnResult) -> Result<String, Failure> {
        let last_text = mem::take(&mut self.last_text);
        let earlier_replies = mem::take(&mut self.earlier_replies);
        let clues = mem::take(&mut self.clues);
        let model_has_spoken = mem::take(&mut self.model_has_spoken);
        match result.subtype.word() {
            "error_max_budget_usd" => return Err(failure(FailureClass::Budget, "the cost cap was reached")),
            "error_max_turns" => return Ok(earlier_replies),
            _ => {}
        }
        if let Some(failure) = clues.failure_with(result) {
            return Err(failure);
        }
        if result.num_turns.get() == Some(0) && !model_has_spoken {
            return Err(failure(FailureClass::NeverAsked, &why_never_asked(result)));
        }
        match result.result.text() {
            Some(text) if !text.is_empty() => Ok(earlier_replies + &text),
            _ => Ok(earlier_replies + &last_text),
        }
    }

    /// The total is only a fallback. It is cumulative, and whether it includes earlier processes depends on the
    /// version and on how they died.
    fn cost_of_turn(&mut self, result: &TurnResult) -> f64 {
        let total = result.total_cost_usd.get().unwrap_or(0.0);
        let increase = (total - self.total_cost).max(0.0);
        self.total_cost = self.total_cost.max(total);
        if !result.model_usage_since_last_result.is_present() {
            return increase;
        }
        let by_model: BTreeMap<String, Object<ModelUsage>> = result.model_usage_since_last_result.object();
        let mut cost = 0.0;
        for usage in by_model.values() {
            cost += usage.cost_usd.get().unwrap_or(0.0);
        }
        cost
    }
}

/// The result has the words of a hook that blocked the prompt, and then the whole prompt again.
fn why_never_asked(result: &TurnResult) -> String {
    let text = result.result.text().unwrap_or_default();
    let cause = text.split("\nOriginal prompt:").next().unwrap_or_default().trim();
    if cause.is_empty() { "a UserPromptSubmit hook may have blocked it".into() } else { cause.replace('\n', " ") }
}

fn input_tokens(tokens: &Tokens) -> u64 {
    let counts = [tokens.input_tokens, tokens.cache_creation_input_tokens, tokens.cache_read_input_tokens];
    counts.iter().filter_map(|count| count.get::<u32>()).map(u64::from).sum()
}

fn usage_limit(event: &RateLimitEvent) -> Option<UsageLimit> {
    let info = &event.rate_limit_info;
    if info.status.word() != "rejected" {
        return None;
    }
    let resets_at = info.resets_at.get::<f64>().and_then(|seconds| DateTime::from_timestamp(seconds.ceil() as i64, 0));
    Some(UsageLimit { resets_at })
}

fn retry_notice(retry: &ApiRetry) -> Output {
    let status = retry.error_status.get::<u16>();
    if status == Some(401) || retry.error.word() == "authentication_failed" {
        let failure = failure(FailureClass::Login, "the API key or login was rejected (401)");
        return Output::Stuck { failure, patience: LOGIN_PATIENCE };
    }
    let cause = match status {
        Some(status) => format!("status {status}"),
        None => "no connection".into(),
    };
    let attempt = retry.attempt.get().unwrap_or(1);
    Output::note(format!("API error ({cause}); Claude Code is retrying (attempt {attempt})."))
}
