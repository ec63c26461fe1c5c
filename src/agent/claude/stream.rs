//! Reads Claude Code's stream-json output.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::DateTime;

use super::error::{ApiError, ReportedErrors, UsageLimit};
use super::lines::{
    ApiRetry, ClaudeLine, ClaudeTokens, ContentBlock, InitLine, ModelUsage, RateLimitEvent, TurnResult,
};
use super::meter::TokenMeter;
use super::permission;
use crate::agent::driver::{Decoder, DecoderOutput};
use crate::agent::failure::{failure, is_failure_status};
use crate::agent::json::{self, Object};
use crate::agent::tool::{AgentToolCall, ToolResult};
use crate::model::event::Event;
use crate::model::turn::{Failure, FailureClass, Payer, Usage};

/// How long to wait after a rejected login. A refreshed login succeeds on the next retry, but Claude Code would retry a
/// bad key for three minutes.
const LOGIN_RETRY_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_OPEN_CALLS: usize = 256;
/// Limits `earlier_replies`, because a hook can make the model reply again indefinitely.
const MAX_EARLIER_REPLIES_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct ClaudeDecoder {
    project_dir: PathBuf,
    conversation: Option<String>,
    /// The payer that was last reported.
    payer: Option<Payer>,
    /// Whether the model has said or called anything in this turn.
    model_has_responded: bool,
    /// The number of tool calls in this turn.
    tool_calls: usize,
    /// Turns that have begun and not yet given their result.
    open_turns: u32,
    open_calls: VecDeque<OpenCall>,
    /// Whether the text block in progress has come as deltas.
    streamed: bool,
    /// The main agent's latest text, unless it has called a tool since. It is the answer if the result has none.
    last_text: String,
    /// The replies that would have ended this turn if the CLI had not made the main agent continue.
    earlier_replies: String,
    reported_errors: ReportedErrors,
    /// The highest `total_cost_usd` so far.
    total_cost: f64,
    meter: TokenMeter,
}

/// A tool call that awaits its result.
struct OpenCall {
    id: String,
    call: AgentToolCall,
}

#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    MainAgent,
    Subagent,
}

impl Decoder for ClaudeDecoder {
    fn line(&mut self, line: &[u8], out: &mut Vec<DecoderOutput>) {
        let estimate_before = self.meter.estimate();
        if self.read(&json::repair(line), out).is_none() {
            out.push(DecoderOutput::unrecognised(line));
        }
        if self.meter.estimate() > estimate_before {
            out.push(DecoderOutput::Event(Event::Spending { dollars: self.meter.estimate() }));
        }
    }

    fn exited(&mut self, status: i32, out: &mut Vec<DecoderOutput>) {
        if is_failure_status(status)
            && let Some(failure) = self.reported_errors.failure_without_result()
        {
            out.push(DecoderOutput::last_answer(Err(failure)));
        }
    }

    fn take_unreported_cost(&mut self) -> f64 {
        self.meter.take_estimate()
    }
}

impl ClaudeDecoder {
    pub fn new(project_dir: &Path) -> Self {
        Self { project_dir: project_dir.into(), ..Self::default() }
    }

    /// Handles one line. Returns `None` if `text` is not a JSON object.
    fn read(&mut self, text: &str, out: &mut Vec<DecoderOutput>) -> Option<()> {
        let line: ClaudeLine = json::parse(text)?;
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
            "control_request" => {
                out.push(DecoderOutput::Reply(permission::answer(&json::parse(text)?, &self.project_dir)))
            }
            "system" => match line.subtype.word() {
                "init" if speaker == Speaker::MainAgent => self.begin_turn(&json::parse(text)?, out),
                "api_retry" => out.push(retry_notice(&json::parse(text)?)),
                "compact_boundary" => out.push(DecoderOutput::note("The conversation was compacted.")),
                _ => {}
            },
            _ => {}
        }
        Some(())
    }

    fn begin_turn(&mut self, init: &InitLine, out: &mut Vec<DecoderOutput>) {
        self.open_turns += 1;
        out.push(DecoderOutput::Busy);
        // A source of `none` does not identify the payer: subscriptions, gateway tokens and cloud providers all report
        // it.
        let has_key = init.api_key_source.text().is_some_and(|source| source != "none");
        let payer = has_key.then_some(Payer::ApiKey);
        let conversation = init.session_id.text();
        if conversation != self.conversation || has_key {
            self.conversation.clone_from(&conversation);
            out.push(DecoderOutput::Event(Event::Connected { conversation, model: init.model.text(), payer }));
        }
    }

    /// Handles a `rate_limit_event`. Only subscriptions get this event, so it also identifies the payer.
    fn subscription_status(&mut self, event: &RateLimitEvent, out: &mut Vec<DecoderOutput>) {
        self.reported_errors.usage_limit = usage_limit(event);
        let is_extra = event.rate_limit_info.is_using_overage.is_true();
        let payer = Some(if is_extra { Payer::ExtraUsage } else { Payer::Subscription });
        if payer != self.payer && self.conversation.is_some() {
            self.payer = payer;
            out.push(DecoderOutput::Event(Event::Connected {
                conversation: self.conversation.clone(),
                model: None,
                payer,
            }));
        }
    }

    fn delta(&mut self, line: &ClaudeLine, out: &mut Vec<DecoderOutput>) {
        if let Some(text) = line.event.delta.text.text() {
            self.streamed = true;
            out.push(DecoderOutput::Event(Event::Delta { text }));
        } else if line.event.message.id.is_present() {
            self.meter.start_stream(line.event.message.id.word(), &line.event.message.usage);
        } else if line.event.usage.output_tokens.is_present() {
            self.meter.end_stream(&line.event.usage);
        }
    }

    fn assistant_message(&mut self, line: &ClaudeLine, speaker: Speaker, out: &mut Vec<DecoderOutput>) {
        self.model_has_responded = true;
        if line.message.usage.output_tokens.is_present() {
            self.meter.count(line.message.id.word(), &line.message.usage);
        }
        let error_kind = line.error.text().or_else(|| line.message.error.text());
        for block in line.message.content.iter() {
            match block.kind.word() {
                "text" => match &error_kind {
                    None => out.push(self.text_event(block, speaker)),
                    // The text of an error comes from the CLI, not from the model.
                    Some(kind) if speaker == Speaker::MainAgent => {
                        let message = block.text.short_text().unwrap_or_default();
                        self.reported_errors.api_error = Some(ApiError { kind: kind.clone(), message });
                    }
                    Some(_) => {}
                },
                "thinking" => {
                    let text = block.thinking.short_text().unwrap_or_default();
                    out.push(DecoderOutput::Event(Event::Thought { text }));
                }
                "tool_use" => out.push(self.start_tool_call(block, speaker)),
                _ => {}
            }
        }
    }

    fn text_event(&mut self, block: &ContentBlock, speaker: Speaker) -> DecoderOutput {
        let text = block.text.text().unwrap_or_default();
        if speaker == Speaker::Subagent {
            return DecoderOutput::Event(Event::Said { text, streamed: false, subagent: true });
        }
        self.last_text.clone_from(&text);
        self.reported_errors.api_error = None;
        DecoderOutput::Event(Event::Said { text, streamed: mem::take(&mut self.streamed), subagent: false })
    }

    /// Saves the reply that the model has just finished, when the CLI sends a user message itself (as it does for a
    /// Stop hook). The result will hold only the model's next reply, so the answer would otherwise lose this reply's
    /// signal, findings or code.
    fn keep_reply(&mut self) {
        let reply = mem::take(&mut self.last_text);
        if !reply.is_empty() && self.earlier_replies.len() < MAX_EARLIER_REPLIES_BYTES {
            self.earlier_replies.push_str(&reply);
            self.earlier_replies.push_str("\n\n");
        }
    }

    fn start_tool_call(&mut self, block: &ContentBlock, speaker: Speaker) -> DecoderOutput {
        if speaker == Speaker::MainAgent {
            self.last_text.clear();
        }
        self.tool_calls += 1;
        let call = AgentToolCall::with_input(block.name.word(), &block.input, &self.project_dir);
        let started = call.started();
        if self.open_calls.len() == MAX_OPEN_CALLS {
            self.open_calls.pop_front();
        }
        self.open_calls.push_back(OpenCall { id: block.id.word().into(), call });
        started
    }

    fn end_tool_calls(&mut self, blocks: &[ContentBlock], out: &mut Vec<DecoderOutput>) {
        for block in blocks {
            if let Some(call) = self.take_open_call(block.tool_use_id.word()) {
                let output = block.tool_output().unwrap_or_default();
                out.push(call.ended(ToolResult { failed: block.is_error.is_true(), output }));
            }
        }
    }

    fn take_open_call(&mut self, id: &str) -> Option<AgentToolCall> {
        let index = self.open_calls.iter().position(|open| open.id == id)?;
        Some(self.open_calls.remove(index)?.call)
    }

    fn end_turn(&mut self, result: &TurnResult, out: &mut Vec<DecoderOutput>) {
        let cost_usd = self.cost_of_turn(result);
        if cost_usd > 0.0 {
            self.meter = TokenMeter::default();
        }
        out.push(DecoderOutput::Event(Event::Spent(Usage {
            cost_usd,
            input_tokens: input_tokens(&result.usage),
            output_tokens: result.usage.output_tokens.get().unwrap_or(0),
        })));
        self.report_denials(result, out);
        self.open_turns = self.open_turns.saturating_sub(1);
        let queued_turns: u32 = result.queued_turn_count.get().unwrap_or(0);
        let another_follows = self.open_turns > 0 || queued_turns > 0;
        out.push(DecoderOutput::Answer { answer: self.take_answer(result), another_follows });
    }

    fn report_denials(&mut self, result: &TurnResult, out: &mut Vec<DecoderOutput>) {
        let calls = mem::take(&mut self.tool_calls);
        let denials = &result.permission_denials;
        if denials.is_empty() {
            return;
        }
        let tools: BTreeSet<_> = denials.iter().filter_map(|denial| denial.tool_name.short_text()).collect();
        for tool in &tools {
            out.push(DecoderOutput::Event(Event::Warning { text: permission::warning(tool) }));
        }
        out.push(DecoderOutput::Event(Event::Denied {
            tools: tools.into_iter().collect(),
            every_call: denials.len() >= calls,
        }));
    }

    fn take_answer(&mut self, result: &TurnResult) -> Result<String, Failure> {
        let last_text = mem::take(&mut self.last_text);
        let earlier_replies = mem::take(&mut self.earlier_replies);
        let reported_errors = mem::take(&mut self.reported_errors);
        let model_has_responded = mem::take(&mut self.model_has_responded);
        match result.subtype.word() {
            "error_max_budget_usd" => return Err(failure(FailureClass::Budget, "the cost cap was reached")),
            "error_max_turns" => return Ok(earlier_replies),
            _ => {}
        }
        if let Some(failure) = reported_errors.failure_with(result) {
            return Err(failure);
        }
        if result.num_turns.get() == Some(0) && !model_has_responded {
            return Err(failure(FailureClass::NeverAsked, &why_prompt_was_blocked(result)));
        }
        match result.result.text() {
            Some(text) if !text.is_empty() => Ok(earlier_replies + &text),
            _ => Ok(earlier_replies + &last_text),
        }
    }

    /// The cost of the turn that `result` ends. `total_cost_usd` is only a fallback: it is cumulative, and whether it
    /// includes earlier processes depends on the version and on how they ended.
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

/// Explains why the prompt never reached the model. The result holds the message of the hook that blocked the prompt,
/// followed by the whole prompt.
fn why_prompt_was_blocked(result: &TurnResult) -> String {
    let text = result.result.text().unwrap_or_default();
    let cause = text.split("\nOriginal prompt:").next().unwrap_or_default().trim();
    if cause.is_empty() { "a UserPromptSubmit hook may have blocked it".into() } else { cause.replace('\n', " ") }
}

fn input_tokens(tokens: &ClaudeTokens) -> u64 {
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

fn retry_notice(retry: &ApiRetry) -> DecoderOutput {
    let status = retry.error_status.get::<u16>();
    if status == Some(401) || retry.error.word() == "authentication_failed" {
        let failure = failure(FailureClass::Login, "the API key or login was rejected (401)");
        return DecoderOutput::Stuck { failure, timeout: LOGIN_RETRY_TIMEOUT };
    }
    let cause = match status {
        Some(status) => format!("status {status}"),
        None => "no connection".into(),
    };
    let attempt = retry.attempt.get().unwrap_or(1);
    DecoderOutput::note(format!("API error ({cause}); Claude Code is retrying (attempt {attempt})."))
}
