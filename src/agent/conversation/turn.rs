//! One turn: reads the agent's output, forwards the user's messages, and decides when the turn is over.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use super::process::{AgentProcess, AgentTurnOutcome};
use super::progress::{EXIT_GRACE_PERIOD, TurnProgress};
use crate::agent::driver::Agent;
use crate::agent::signal;
use crate::model::event::{Event, Sink};
use crate::model::outcome::Halt;
use crate::process::Stop;

/// How long an interrupted agent may take to report its cost.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(1);

/// The channels through which a turn emits events, is stopped, and receives the user's messages.
pub struct TurnChannels<'a> {
    pub sink: &'a mut dyn Sink,
    pub stop: &'a Stop,
    /// Messages that the user types, or sends with `daveloop tell`, during the turn.
    pub steering: &'a mut UnboundedReceiver<String>,
}

/// The reason why [`ActiveTurn::listen`] returned.
pub enum ListenOutcome {
    /// The agent has answered, and its process can take another turn.
    AwaitsNextTurn,
    /// The process has exited, has not exited in time after its answer, or is stuck.
    Over,
    TimedOut,
    Stopped(Halt),
}

pub struct ActiveTurn<'a> {
    agent: &'a dyn Agent,
    process: &'a mut AgentProcess,
    progress: TurnProgress,
    deadline: Instant,
    input_open: bool,
    /// Whether the agent was sent a message from the user, which it may answer separately.
    steered: bool,
}

impl<'a> ActiveTurn<'a> {
    pub fn begin(agent: &'a dyn Agent, process: &'a mut AgentProcess, prompt: &str, timeout: Duration) -> Self {
        process.child.write(agent.encode_message(prompt));
        let deadline = Instant::now() + timeout;
        let mut turn =
            Self { agent, process, progress: TurnProgress::default(), deadline, input_open: true, steered: false };
        if !agent.abilities().steer {
            turn.close_input();
        }
        turn
    }

    pub async fn listen(&mut self, channels: &mut TurnChannels<'_>) -> ListenOutcome {
        loop {
            channels.sink.flush();
            let next_deadline = self.next_deadline();
            tokio::select! {
                biased;
                halt = channels.stop.wait() => return ListenOutcome::Stopped(halt),
                () = sleep_until(next_deadline) => {
                    let was_suspended = next_deadline.elapsed() >= EXIT_GRACE_PERIOD;
                    if !was_suspended {
                        let has_cutoff = self.progress.cutoff.is_some();
                        return if has_cutoff { ListenOutcome::Over } else { ListenOutcome::TimedOut };
                    }
                    self.extend_deadlines();
                }
                Some(text) = channels.steering.recv() => self.steer(text, channels.sink),
                () = self.process.read(&mut self.progress, channels.sink) => {
                    if self.process.has_exited() {
                        return ListenOutcome::Over;
                    }
                }
            }
            if self.input_open && self.progress.answer.is_some() {
                if self.can_stay_for_next_turn() {
                    return ListenOutcome::AwaitsNextTurn;
                }
                self.close_input();
            }
        }
    }

    pub fn outcome(self) -> AgentTurnOutcome {
        self.process.outcome(self.progress)
    }

    /// Asks the agent to end its turn, and waits briefly, since an interrupted turn still reports what it cost.
    pub async fn interrupt(self, channels: &mut TurnChannels<'_>) {
        if !self.input_open {
            return;
        }
        let Some(request) = self.agent.interrupt() else { return };
        self.process.child.write(request);
        let deadline = Instant::now() + INTERRUPT_TIMEOUT;
        let mut progress = TurnProgress::default();
        while progress.answer.is_none() && !self.process.has_exited() {
            tokio::select! {
                biased;
                () = channels.stop.urgent() => return,
                () = sleep_until(deadline) => return,
                () = self.process.read(&mut progress, channels.sink) => {}
            }
        }
    }

    /// When to stop listening, unless new output changes it first.
    fn next_deadline(&self) -> Instant {
        match self.progress.cutoff {
            Some(cutoff) => cutoff.min(self.deadline),
            None => self.deadline,
        }
    }

    /// Extends the deadlines after daveloop was suspended, because the agent's answer may be waiting unread.
    fn extend_deadlines(&mut self) {
        let soon = Instant::now() + EXIT_GRACE_PERIOD;
        self.deadline = self.deadline.max(soon);
        if let Some(cutoff) = &mut self.progress.cutoff {
            *cutoff = soon;
        }
    }

    fn steer(&mut self, text: String, sink: &mut dyn Sink) {
        if self.input_open {
            self.process.child.write(self.agent.encode_message(&format!("A message from the user:\n\n{text}")));
            self.steered = true;
        }
        sink.emit(Event::Told { text, delivered: self.input_open });
    }

    /// Whether the process can be kept for the next turn. It cannot after a signal: a signal may end the run, so all
    /// the remaining output is read, and the last answer counts.
    fn can_stay_for_next_turn(&self) -> bool {
        let Some(Ok(message)) = &self.progress.answer else { return false };
        !self.progress.another_answer_follows && !self.steered && signal::signal(message).is_none()
    }

    fn close_input(&mut self) {
        self.process.child.close_input();
        self.input_open = false;
    }
}
