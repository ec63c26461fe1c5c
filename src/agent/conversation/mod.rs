//! Takes turns with an agent: starts its process, gives it each prompt, and keeps or ends the process afterwards.

mod process;
mod progress;
mod turn;

use std::time::Duration;

use anyhow::Result;

pub use process::Heard;
use process::Process;
pub use turn::Surroundings;
use turn::{Finish, Turn};

use super::driver::{Agent, Launch};
use crate::model::secrets::Secrets;
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::process::{Child, Command, Stop, secrets};

pub struct Conversation {
    agent: Box<dyn Agent>,
    /// A process that awaits its next turn.
    idle: Option<Process>,
    /// Masks the agent's output, and nothing else. So it has met only those secrets that the agent has.
    secrets: Secrets,
}

impl Conversation {
    pub fn new(agent: Box<dyn Agent>) -> Self {
        Self { agent, idle: None, secrets: secrets() }
    }

    /// Words of the agent's as it wrote them, for a command or a program that is to be run.
    pub fn unmasked(&self, words: &str) -> String {
        self.secrets.unmask(words)
    }

    pub fn agent(&self) -> &dyn Agent {
        self.agent.as_ref()
    }

    pub fn command(&self, launch: &Launch) -> Result<Command> {
        let command = launch.path_mapping.lead_in(self.agent.command(launch)?, &launch.dir);
        Ok(command.heartbeat(&launch.heartbeat_file).envs(&launch.variables))
    }

    /// Starts the process unless it is running. It does nothing until its first turn.
    pub fn start(&mut self, launch: &Launch) -> Result<()> {
        if self.idle.is_none() {
            self.idle = Some(self.spawn(launch)?);
        }
        Ok(())
    }

    /// When this returns, nothing that the turn started is still running, except an agent that awaits its next one.
    pub async fn turn(
        &mut self,
        launch: &Launch,
        prompt: &str,
        timeout: Duration,
        around: &mut Surroundings<'_>,
    ) -> Result<Heard> {
        let mut process = match self.take_idle_process(around).await {
            Some(process) => process,
            None => self.spawn(launch)?,
        };
        let mut turn = Turn::begin(self.agent.as_ref(), &mut process, prompt, timeout);
        let heard = match turn.listen(around).await {
            Finish::AwaitsNextTurn => {
                let heard = turn.conclude();
                self.keep(process, around);
                return Ok(heard);
            }
            Finish::Over => turn.conclude(),
            Finish::TimedOut => {
                turn.interrupt(around).await;
                Heard::Ended(TurnEnd::TimedOut)
            }
            Finish::Stopped(halt) => {
                turn.interrupt(around).await;
                Heard::Stopped(halt)
            }
        };
        process.child.end(around.stop).await;
        Ok(heard)
    }

    /// Ends the process. The conversation itself can be taken up again by its id.
    pub async fn close(&mut self, stop: &Stop) {
        if let Some(process) = self.idle.take() {
            process.child.end(stop).await;
        }
    }

    fn spawn(&self, launch: &Launch) -> Result<Process> {
        let temp_folders = self.agent.prepare(launch)?;
        let child = Child::spawn(self.command(launch)?)?;
        Ok(Process::new(child, self.agent.decoder(launch), temp_folders, self.secrets.clone()))
    }

    /// The idle process, unless it has exited since its last turn.
    async fn take_idle_process(&mut self, around: &mut Surroundings<'_>) -> Option<Process> {
        let mut process = self.idle.take()?;
        process.read_late_output(around.sink).await;
        if process.has_exited() { None } else { Some(process) }
    }

    /// Keeps the process for the next turn, without the jobs that it has left running.
    fn keep(&mut self, process: Process, around: &mut Surroundings<'_>) {
        let strays = process.child.end_strays();
        if strays > 0 {
            around.sink.note(format!("Ended {} that the agent left running.", text::count(strays, "background job")));
        }
        self.idle = Some(process);
    }
}
