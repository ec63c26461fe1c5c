//! The lines of Claude Code's stream-json output, with only the fields that daveloop reads.

use serde::Deserialize;

use crate::agent::json::{Field, List, Object};
use crate::agent::tool::ToolInput;

/// A line of any type. It has the fields of the frequent types: `assistant`, `user` and `stream_event`. The other types
/// come about once a turn, and are parsed again into their own structs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaudeLine<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Field<'a>,
    pub subtype: Field<'a>,
    /// Present on the lines of a subagent.
    pub parent_tool_use_id: Field<'a>,
    /// True on a `user` line that the CLI wrote itself, such as a hook's feedback.
    #[serde(rename = "isSynthetic")]
    pub is_synthetic: Field<'a>,
    /// The kind of API error that the message reports.
    pub error: Field<'a>,
    pub message: Object<ClaudeMessage<'a>>,
    pub event: Object<StreamEvent<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaudeMessage<'a> {
    #[serde(borrow)]
    pub content: List<ContentBlock<'a>>,
    pub id: Field<'a>,
    pub usage: Object<ClaudeTokens<'a>>,
    /// An alternative location for [`ClaudeLine::error`].
    pub error: Field<'a>,
}

/// A part of a message: `text`, `thinking`, `tool_use` or `tool_result`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContentBlock<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Field<'a>,
    pub text: Field<'a>,
    pub thinking: Field<'a>,

    // Fields of a `tool_use` block.
    pub id: Field<'a>,
    pub name: Field<'a>,
    pub input: Object<ToolInput<'a>>,

    // Fields of a `tool_result` block.
    pub tool_use_id: Field<'a>,
    pub is_error: Field<'a>,
    /// A string, or a list of parts.
    content: Field<'a>,
}

impl ContentBlock<'_> {
    pub fn tool_output(&self) -> Option<String> {
        if let Some(output) = self.content.short_text() {
            return Some(output);
        }
        let parts: List<TextPart> = self.content.get()?;
        parts.iter().find_map(|part| part.text.short_text())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StreamEvent<'a> {
    #[serde(borrow)]
    pub delta: Object<TextPart<'a>>,
    /// The reply that a `message_start` begins.
    pub message: Object<ClaudeMessage<'a>>,
    /// The final counts of a reply, in a `message_delta`.
    pub usage: Object<ClaudeTokens<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TextPart<'a> {
    #[serde(borrow)]
    pub text: Field<'a>,
}

/// The `system` line that begins each turn.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InitLine<'a> {
    #[serde(borrow)]
    pub session_id: Field<'a>,
    pub model: Field<'a>,
    #[serde(rename = "apiKeySource")]
    pub api_key_source: Field<'a>,
}

/// The `system` line that announces a retry of a request.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiRetry<'a> {
    #[serde(borrow)]
    pub attempt: Field<'a>,
    pub error: Field<'a>,
    pub error_status: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RateLimitEvent<'a> {
    #[serde(borrow)]
    pub rate_limit_info: Object<RateLimitInfo<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RateLimitInfo<'a> {
    #[serde(borrow)]
    pub status: Field<'a>,
    /// In seconds since 1970.
    pub resets_at: Field<'a>,
    pub is_using_overage: Field<'a>,
}

/// The `result` line that ends each turn.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TurnResult<'a> {
    #[serde(borrow)]
    pub subtype: Field<'a>,
    pub result: Field<'a>,
    pub queued_turn_count: Field<'a>,
    /// How many requests the model has answered.
    pub num_turns: Field<'a>,
    pub permission_denials: List<Denial<'a>>,

    pub is_error: Field<'a>,
    pub errors: Field<'a>,
    pub api_error: Field<'a>,
    pub api_error_status: Field<'a>,
    pub stop_reason: Field<'a>,
    pub terminal_reason: Field<'a>,

    pub usage: Object<ClaudeTokens<'a>>,
    pub total_cost_usd: Field<'a>,
    /// A [`ModelUsage`] for each model's name. Old versions lack it.
    pub model_usage_since_last_result: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Denial<'a> {
    #[serde(borrow)]
    pub tool_name: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaudeTokens<'a> {
    #[serde(borrow)]
    pub input_tokens: Field<'a>,
    pub cache_creation_input_tokens: Field<'a>,
    pub cache_read_input_tokens: Field<'a>,
    pub output_tokens: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelUsage<'a> {
    #[serde(borrow, rename = "costUSD")]
    pub cost_usd: Field<'a>,
}
