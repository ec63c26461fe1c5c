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
    estimate: f64,
}

#[derive(Default)]
struct ReplyTokens {
    input: u64,
    cache_reads: u64,
    output: u64,
}

impl ReplyTokens {
    fn dollars(&self) -> f64 {
        let Self { input, cache_reads, output } = *self;
        (input as f64 * INPUT_PRICE + cache_reads as f64 * CACHE_READ_PRICE + output as f64 * OUTPUT_PRICE) / 1e6
    }
}

impl TokenMeter {
    /// Each block of a reply repeats the reply's counts so far.
    pub fn count(&mut self, reply: &str, tokens: &ClaudeTokens) {
        let known = self.replies.entry(reply.into()).or_default();
        let dollars_before = known.dollars();
        let input: [u64; 2] =
            [tokens.input_tokens, tokens.cache_creation_input_tokens].map(|count| count.get().unwrap_or(0));
        known.input = known.input.max(input[0].saturating_add(input[1]));
        known.cache_reads = known.cache_reads.max(tokens.cache_read_input_tokens.get().unwrap_or(0));
        known.output = known.output.max(tokens.output_tokens.get().unwrap_or(0));
        self.estimate += known.dollars() - dollars_before;
    }

    pub fn start_stream(&mut self, reply: &str, tokens: &ClaudeTokens) {
        self.streaming = reply.into();
        self.count(reply, tokens);
    }

    /// Only the end of a stream has the final count of a reply's output.
    pub fn end_stream(&mut self, tokens: &ClaudeTokens) {
        self.count(&self.streaming.clone(), tokens);
    }

    /// The most that the counted replies should have cost, in dollars.
    pub fn estimate(&self) -> f64 {
        self.estimate
    }

    /// Returns the estimate, and forgets the replies.
    pub fn take_estimate(&mut self) -> f64 {
        mem::take(self).estimate
    }
}
