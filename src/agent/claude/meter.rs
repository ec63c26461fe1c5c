//! Counts the tokens of a turn as its replies arrive. A process that dies never reports what the turn has cost.

use std::collections::HashMap;
use std::mem;

use super::lines::ClaudeTokens;

/// Prices in dollars per million tokens. They are high on purpose, so that a cost cap errs toward stopping early.
const INPUT_PRICE: f64 = 20.0;
const CACHE_READ_PRICE: f64 = 1.5;
const OUTPUT_PRICE: f64 = 75.0;

/// The replies since the last reported cost, by their ids.
#[derive(Default)]
pub struct TokenMeter {
    replies: HashMap<String, ReplyTokens>,
    /// The id of the main agent's latest reply.
    streaming: String,
}

#[derive(Default)]
struct ReplyTokens {
    input: u64,
    cache_reads: u64,
    output: u64,
}

impl TokenMeter {
    /// Each block of a reply repeats the reply's counts so far.
    pub fn count(&mut self, reply: &str, tokens: &ClaudeTokens) {
        let known = self.replies.entry(reply.into()).or_default();
        let input: [u64; 2] =
            [tokens.input_tokens, tokens.cache_creation_input_tokens].map(|count| count.get().unwrap_or(0));
        known.input = known.input.max(input[0].saturating_add(input[1]));
        known.cache_reads = known.cache_reads.max(tokens.cache_read_input_tokens.get().unwrap_or(0));
        known.output = known.output.max(tokens.output_tokens.get().unwrap_or(0));
    }

    pub fn start_stream(&mut self, reply: &str, tokens: &ClaudeTokens) {
        self.streaming = reply.into();
        self.count(reply, tokens);
    }

    /// Only the end of a stream has the final count of a reply's output.
    pub fn end_stream(&mut self, tokens: &ClaudeTokens) {
        self.count(&self.streaming.clone(), tokens);
    }

    /// Returns the most that the counted replies should have cost, in dollars, and forgets them.
    pub fn take_estimate(&mut self) -> f64 {
        let cost_of = |reply: ReplyTokens| {
            reply.input as f64 * INPUT_PRICE
                + reply.cache_reads as f64 * CACHE_READ_PRICE
                + reply.output as f64 * OUTPUT_PRICE
        };
        mem::take(&mut self.replies).into_values().map(cost_of).sum::<f64>() / 1e6
    }
}
