//! The state of a turn in progress, built from the agent's output so far.

use std::time::Duration;

use tokio::time::Instant;

use crate::agent::driver::DecoderOutput;
use crate::model::event::{Event, Sink};
use crate::model::turn::Failure;
use crate::model::{agent_message, text};

/// How long an agent that has answered may take to exit.
pub const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(3);
const MAX_HYPOTHESES: usize = 50;
const MAX_HYPOTHESIS_WIDTH: usize = 300;

#[derive(Default)]
pub struct TurnProgress {
    pub answer: Option<Result<String, Failure>>,
    pub another_answer_follows: bool,
    /// The failure that the agent keeps retrying.
    pub stuck_on: Option<Failure>,
    /// When to stop waiting for an agent that has answered or is stuck.
    pub cutoff: Option<Instant>,
    hypotheses_emitted: usize,
}

impl TurnProgress {
    pub fn record(&mut self, output: DecoderOutput, sink: &mut dyn Sink) {
        match output {
            DecoderOutput::Event(event) => self.emit_event(event, sink),
            DecoderOutput::Answer { answer, another_follows } => {
                self.answer = Some(answer);
                self.another_answer_follows = another_follows;
                self.stuck_on = None;
                self.cutoff = Some(Instant::now() + EXIT_GRACE_PERIOD);
            }
            DecoderOutput::Stuck { failure, timeout } => {
                self.cutoff.get_or_insert(Instant::now() + timeout);
                self.stuck_on = Some(failure);
            }
            DecoderOutput::Reply(_) => {}
            // The agent has continued after its answer, so that answer was not final.
            DecoderOutput::Busy => {
                if self.stuck_on.is_none() {
                    self.answer = None;
                    self.cutoff = None;
                }
            }
        }
    }

    /// Emits the event, followed by the hypotheses that the agent states in it.
    fn emit_event(&mut self, event: Event, sink: &mut dyn Sink) {
        let model_is_responding = matches!(event, Event::Said { .. } | Event::Delta { .. } | Event::ToolStarted { .. });
        if model_is_responding && self.stuck_on.is_some() {
            self.stuck_on = None;
            self.cutoff = None;
        }
        let hypotheses = self.hypotheses_in(&event);
        self.hypotheses_emitted += hypotheses.len();
        sink.emit(event);
        for text in hypotheses {
            sink.emit(Event::Hypothesis { text });
        }
    }

    fn hypotheses_in(&self, event: &Event) -> Vec<String> {
        let Event::Said { text, subagent: false, .. } = event else { return Vec::new() };
        let remaining = MAX_HYPOTHESES - self.hypotheses_emitted;
        agent_message::hypotheses(text)
            .take(remaining)
            .map(|hypothesis| text::headline(hypothesis, MAX_HYPOTHESIS_WIDTH))
            .collect()
    }
}
