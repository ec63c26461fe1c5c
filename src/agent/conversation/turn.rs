//! One turn: listens to the agent, passes on what the user says meanwhile, and decides when it is over.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use super::process::{Heard, Process};
use super::progress::{LINGER, Progress};
use crate::agent::driver::Agent;
use crate::agent::signal;
use crate::model::event::{Event, Sink};
use crate::model::outcome::Halt;
use crate::process::Stop;

/// How long an interrupted agent may take to say what it spent.
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(1);

/// What a turn reports to, and can be reached by.
pub struct Surroundings<'a> {
    pub sink: &'a mut dyn Sink,
    pub stop: &'a Stop,
    /// What the user types or tells meanwhile.
    pub steering: &'a mut UnboundedReceiver<String>,
}

/// Why there is nothing more to listen for.
pub enum Finish {
    /// The agent has answered, and its process can take another turn.
    AwaitsNextTurn,
    /// The process has exited, lingers after its answer, or is stuck.
    Over,
    TimedOut,
    Stopped(Halt),
}

pub struct Turn<'a> {
    agent: &'a dyn Agent,
    process: &'a mut Process,
    progress: Progress,
    deadline: Instant,
    input_open: bool,
    /// Whether the agent was sent a message from the user, which it may answer separately.
    steered: bool,
}

impl<'a> Turn<'a> {
    pub fn begin(agent: &'a dyn Agent, process: &'a mut Process, prompt: &str, timeout: Duration) -> Self {
        process.child.write(agent.frame(prompt));
        let deadline = Instant::now() + timeout;
        let mut turn =
            Self { agent, process, progress: Progress::default(), deadline, input_open: true, steered: false };
        if !agent.abilities().steer {
            turn.close_input();
        }
        turn
    }

    pub async fn listen(&mut self, around: &mut Surroundings<'_>) -> Finish {
        loop {
            around.sink.flush();
            let alarm = self.alarm();
            tokio::select! {
                biased;
                halt = around.stop.wait() => return Finish::Stopped(halt),
                () = sleep_until(alarm) => {
                    let was_suspended = alarm.elapsed() >= LINGER;
                    if !was_suspended {
                        return if self.progress.cutoff.is_some() { Finish::Over } else { Finish::TimedOut };
                    }
                    self.allow_time_to_catch_up();
                }
                Some(text) = around.steering.recv() => self.steer(text, around.sink),
                () = self.process.read(&mut self.progress, around.sink) => {
                    if self.process.has_exited() {
                        return Finish::Over;
                    }
                }
            }
            if self.input_open && self.progress.answer.is_some() {
                if self.can_stay_for_next_turn() {
                    return Finish::AwaitsNextTurn;
                }
                self.close_input();
            }
        }
    }

    pub fn conclude(self) -> Heard {
        self.process.conclude(self.progress)
    }

    /// Asks the agent to end its turn, and waits briefly, since an interrupted turn still reports what it cost.
    pub async fn interrupt(self, around: &mut Surroundings<'_>) {
        if !self.input_open {
            return;
        }
        let Some(request) = self.agent.interrupt() else { return };
        self.process.child.write(request);
        let deadline = Instant::now() + INTERRUPT_PATIENCE;
        let mut progress = Progress::default();
        while progress.answer.is_none() && !self.process.has_exited() {
            tokio::select! {
                biased;
                () = around.stop.urgent() => return,
                () = sleep_until(deadline) => return,
                () = self.process.read(&mut progress, around.sink) => {}
            }
        }
    }

    /// When to stop listening, unless something is heard first.
    fn alarm(&self) -> Instant {
        match self.progress.cutoff {
            Some(cutoff) => cutoff.min(self.deadline),
            None => self.deadline,
        }
    }

    /// While daveloop was suspended, the agent may have answered long ago.
    fn allow_time_to_catch_up(&mut self) {
        let soon = Instant::now() + LINGER;
        self.deadline = self.deadline.max(soon);
        if let Some(cutoff) = &mut self.progress.cutoff {
            *cutoff = soon;
        }
    }

    fn steer(&mut self, text: String, sink: &mut dyn Sink) {
        if self.input_open {
            self.process.child.write(self.agent.frame(&format!("A message from the user:\n\n{text}")));
            self.steered = true;
        }
        sink.emit(Event::Told { text, delivered: self.input_open });
    }

    /// A signal may end the run, so after one the agent is heard out: its last word is the one that counts.
    fn can_stay_for_next_turn(&self) -> bool {
        let Some(Ok(message)) = &self.progress.answer else { return false };
        !self.progress.another_answer_follows && !self.steered && signal::signal(message).is_none()
    }

    fn close_input(&mut self) {
        self.process.child.close_input();
        self.input_open = false;
    }
}
