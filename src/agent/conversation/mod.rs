//! Takes turns with an agent: starts its process, gives it each prompt, and keeps or ends the process afterwards.

mod process;
mod progress;
mod turn;

use std::time::Duration;

use anyhow::Result;

use process::AgentProcess;
pub use process::AgentTurnOutcome;
pub use turn::TurnChannels;
use turn::{ActiveTurn, ListenOutcome};

use super::driver::{Agent, Launch};
use crate::model::secrets::Secrets;
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::process::{Child, Command, Stop, secrets};

/// A series of turns with one agent, which can span several processes.
pub struct Conversation {
    agent: Box<dyn Agent>,
    /// A process that awaits its next turn.
    idle: Option<AgentProcess>,
    /// Masks only the agent's output, so it can unmask only secrets that the agent already knows.
    secrets: Secrets,
}

impl Conversation {
    pub fn new(agent: Box<dyn Agent>) -> Self {
        Self { agent, idle: None, secrets: secrets() }
    }

    /// Restores the masked secrets in text that the agent wrote, so that it can be run as a command or a program.
    pub fn unmasked(&self, text: &str) -> String {
        self.secrets.unmask(text)
    }

    pub fn agent(&self) -> &dyn Agent {
        self.agent.as_ref()
    }

    pub fn command(&self, launch: &Launch) -> Result<Command> {
        let command = launch.path_mapping.map_command(self.agent.command(launch)?, &launch.dir);
        Ok(command.heartbeat(&launch.heartbeat_file).envs(&launch.variables))
    }

    /// Starts the process unless it is running. It does nothing until its first turn.
    pub fn start(&mut self, launch: &Launch) -> Result<()> {
        if self.idle.is_none() {
            self.idle = Some(self.spawn(launch)?);
        }
        Ok(())
    }

    /// Runs one turn. When this returns, nothing that the turn started is still running, except an agent process that
    /// awaits its next turn.
    pub async fn turn(
        &mut self,
        launch: &Launch,
        prompt: &str,
        timeout: Duration,
        channels: &mut TurnChannels<'_>,
    ) -> Result<AgentTurnOutcome> {
        let mut process = match self.take_idle_process(channels).await {
            Some(process) => process,
            None => self.spawn(launch)?,
        };
        let mut turn = ActiveTurn::begin(self.agent.as_ref(), &mut process, prompt, timeout);
        let outcome = match turn.listen(channels).await {
            ListenOutcome::AwaitsNextTurn => {
                let outcome = turn.outcome();
                process.estimate_unreported_cost(channels.sink);
                self.keep(process, channels).await;
                return Ok(outcome);
            }
            ListenOutcome::Over => turn.outcome(),
            ListenOutcome::TimedOut => {
                turn.interrupt(channels).await;
                AgentTurnOutcome::Ended(TurnEnd::TimedOut)
            }
            ListenOutcome::Stopped(halt) => {
                turn.interrupt(channels).await;
                AgentTurnOutcome::Stopped(halt)
            }
        };
        process.estimate_unreported_cost(channels.sink);
        process.child.end(channels.stop).await;
        Ok(outcome)
    }

    /// Ends the process. The conversation can still be resumed by its id.
    pub async fn close(&mut self, stop: &Stop) {
        if let Some(process) = self.idle.take() {
            process.child.end(stop).await;
        }
    }

    fn spawn(&self, launch: &Launch) -> Result<AgentProcess> {
        let temp_folders = self.agent.prepare(launch)?;
        let child = Child::spawn(self.command(launch)?)?;
        Ok(AgentProcess::new(child, self.agent.decoder(launch), temp_folders, self.secrets.clone()))
    }

    /// The idle process, unless it has exited since its last turn.
    async fn take_idle_process(&mut self, channels: &mut TurnChannels<'_>) -> Option<AgentProcess> {
        let mut process = self.idle.take()?;
        process.read_late_output(channels.sink).await;
        if process.has_exited() { None } else { Some(process) }
    }

    /// Keeps the process for the next turn, and ends the background jobs that it left running. If those cannot be
    /// ended alone, the process is ended too, and the next turn resumes the conversation.
    async fn keep(&mut self, mut process: AgentProcess, channels: &mut TurnChannels<'_>) {
        let Some(strays) = process.child.end_strays() else {
            process.child.close_input();
            return process.child.end(channels.stop).await;
        };
        if strays > 0 {
            channels.sink.note(format!("Ended {} that the agent left running.", text::count(strays, "background job")));
        }
        self.idle = Some(process);
    }
}
