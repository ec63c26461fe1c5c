//! What has been heard of one turn so far.

use std::time::Duration;

use tokio::time::Instant;

use crate::agent::driver::Output;
use crate::model::event::{Event, Sink};
use crate::model::turn::Failure;
use crate::model::{account, text};

/// How long an agent that has answered may take to exit.
pub const LINGER: Duration = Duration::from_secs(3);
const MOST_HYPOTHESES: usize = 50;
const HYPOTHESIS_WIDTH: usize = 300;

#[derive(Default)]
pub struct Progress {
    pub answer: Option<Result<String, Failure>>,
    pub another_answer_follows: bool,
    /// The failure that the agent keeps retrying.
    pub stuck_on: Option<Failure>,
    /// When to stop waiting for an agent that has answered or is stuck.
    pub cutoff: Option<Instant>,
    hypotheses_emitted: usize,
}

impl Progress {
    pub fn record(&mut self, output: Output, sink: &mut dyn Sink) {
        match output {
            Output::Event(event) => self.pass_on(event, sink),
            Output::Answer { answer, another_follows } => {
                self.answer = Some(answer);
                self.another_answer_follows = another_follows;
                self.stuck_on = None;
                self.cutoff = Some(Instant::now() + LINGER);
            }
            Output::Stuck { failure, patience } => {
                self.cutoff.get_or_insert(Instant::now() + patience);
                self.stuck_on = Some(failure);
            }
            Output::Reply(_) => {}
            // If the agent has gone on after its answer, that was not its last word.
            Output::Busy => {
                if self.stuck_on.is_none() {
                    self.answer = None;
                    self.cutoff = None;
                }
            }
        }
    }

    /// Emits the event, followed by the hypotheses that the agent states in it.
    fn pass_on(&mut self, event: Event, sink: &mut dyn Sink) {
        let model_is_at_work = matches!(event, Event::Said { .. } | Event::Delta { .. } | Event::ToolStarted { .. });
        if model_is_at_work && self.stuck_on.is_some() {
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
        let room = MOST_HYPOTHESES - self.hypotheses_emitted;
        account::hypotheses(text).take(room).map(|hypothesis| text::headline(hypothesis, HYPOTHESIS_WIDTH)).collect()
    }
}
