//! Coding agents. Each one only says how it is started and how its output reads; [`Conversation`] does the rest.

mod claude;
mod claw;
mod codex;
mod command;
mod conversation;
mod discovery;
mod failure;
mod json;
pub mod replay;
pub mod signal;
mod split;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

pub use conversation::{Conversation, Heard, Surroundings};

use crate::model::event::Event;
use crate::model::settings::{AgentKind, Context, Settings};
use crate::model::turn::{Failure, Payer, Usage};
use crate::process::{Command, Stop};

/// Set for everything that a run starts, so that daveloop never starts itself.
pub const RUN_VARIABLE: &str = "DAVELOOP_RUN";

pub trait Agent: Send {
    /// What people call it.
    fn name(&self) -> &str;

    fn abilities(&self) -> Abilities;

    /// Who pays, if that can be told without asking the agent.
    fn payer(&self) -> Option<Payer> {
        None
    }

    fn command(&self, launch: &Launch) -> Result<Command>;

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder>;

    /// A message, as its input wants it.
    fn frame(&self, message: &str) -> String {
        message.to_owned()
    }

    /// Input that makes it end its turn and report what that cost.
    fn interrupt(&self) -> Option<String> {
        None
    }

    /// Readies the project for one process. Dropping the result tidies up after it.
    fn prepare(&self, _dir: &Path) -> Result<Litter> {
        Ok(Litter::default())
    }

    /// Questions for `doctor` that cost nothing.
    fn probes(&self) -> Vec<Probe> {
        Vec::new()
    }
}

#[derive(Clone, Copy)]
pub struct Abilities {
    /// It can go on with a conversation, given its id.
    pub resume: bool,
    /// It can go on with the newest conversation in a folder.
    pub continue_latest: bool,
    /// One process takes many messages, also in the middle of a turn.
    pub steer: bool,
    /// It takes standing rules apart from the messages.
    pub rules_file: bool,
    pub report_cost: bool,
    /// It can be denied the tools that write.
    pub read_only: bool,
    pub sandbox: bool,
}

impl Abilities {
    const NONE: Self = Self {
        resume: false,
        continue_latest: false,
        steer: false,
        rules_file: false,
        report_cost: false,
        read_only: false,
        sandbox: false,
    };
}

/// What one process of the agent is started with.
pub struct Launch {
    pub run_id: String,
    pub dir: PathBuf,
    pub access: Access,
    pub thread: Thread,
    pub rules_file: PathBuf,
    pub heartbeat_file: PathBuf,
    /// What this process may spend, in dollars.
    pub allowance: Option<f64>,
    /// What the conversation has used so far.
    pub used: Usage,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Edit,
    ReadOnly,
}

#[derive(Clone, PartialEq)]
pub enum Thread {
    New,
    Resume(String),
    Latest,
}

/// Reads one process's output. It does no I/O, so recordings can be replayed through it.
pub trait Decoder {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>);

    /// The process has exited; an agent that answers only then does so now.
    fn exited(&mut self, _code: i32, _out: &mut Vec<Output>) {}
}

#[derive(Debug)]
pub enum Output {
    Event(Event),
    /// The final message of a turn, or why there is none. With `more`, another answer is on its way.
    Answer {
        answer: Result<String, Failure>,
        more: bool,
    },
    /// The agent is retrying something that looks hopeless. Unless it gets anywhere in time, give up for it.
    Stuck {
        failure: Failure,
        patience: Duration,
    },
    /// A new turn has begun.
    Busy,
}

/// Folders that an agent drops in the project.
#[derive(Default)]
pub struct Litter {
    pub always: Vec<PathBuf>,
    pub if_empty: Vec<PathBuf>,
}

impl Drop for Litter {
    fn drop(&mut self) {
        self.always.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
        self.if_empty.iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
    }
}

pub struct Probe {
    pub subject: &'static str,
    command: Command,
    /// From success and output, to a finding or to a problem with its remedy.
    read: fn(bool, &str) -> Result<String, String>,
}

impl Probe {
    fn version(program: &Path, read: fn(bool, &str) -> Result<String, String>) -> Self {
        Self { subject: "version", command: Command::new(program).arg("--version"), read }
    }

    pub async fn ask(self, dir: &Path, stop: &Stop) -> Result<String, String> {
        let mut output = Vec::new();
        let keep = |bytes: &[u8]| output.extend_from_slice(bytes);
        let capture = crate::process::Capture {
            most_output: 1 << 20,
            ..crate::process::Capture::within(Duration::from_secs(30), stop)
        };
        let done = capture.watch(self.command.dir(dir), keep).await.map_err(|error| format!("{error:#}"))?;
        // Codex puts warnings before its answer.
        let output = String::from_utf8_lossy(&output);
        let answer: String = output.split_inclusive('\n').skip_while(|line| line.starts_with("WARNING")).collect();
        (self.read)(done.succeeded(), answer.trim())
    }
}

fn first_line_or_reinstall(succeeded: bool, output: &str) -> Result<String, String> {
    let line = crate::model::text::headline(output, 100);
    if succeeded { Ok(line) } else { Err(format!("it does not start ({line}); install it again")) }
}

/// Finds the agent that the settings name.
pub fn find(settings: &Settings) -> Result<Box<dyn Agent>> {
    Ok(match (&settings.agent_command, settings.agent) {
        (Some(line), _) => Box::new(command::AnyCommand::new(line, settings)),
        (None, AgentKind::Claude) => Box::new(claude::Claude::find(settings)?),
        (None, AgentKind::Codex) => Box::new(codex::Codex::find(settings)?),
        (None, AgentKind::Claw) => Box::new(claw::Claw::find(settings)?),
        (None, AgentKind::Replay) => Box::new(replay::Replay),
    })
}

/// Refuses settings that the agent would have to ignore.
pub fn check_fit(agent: &dyn Agent, settings: &Settings, access: Access) -> Result<()> {
    let (name, can) = (agent.name(), agent.abilities());
    ensure!(
        can.report_cost || settings.cost_cap().is_none(),
        "{name} reports no cost, so --max-cost cannot be kept; use --max-time or --max-iterations"
    );
    ensure!(
        can.sandbox || !settings.sandbox || access == Access::ReadOnly,
        "--sandbox cannot be had: {name} cannot confine the commands it runs; use Claude Code or Codex, or a container"
    );
    if settings.context == Context::Continue {
        ensure!(can.continue_latest, "{name} cannot use --context continue; leave it out");
        ensure!(
            std::env::var_os("CLAUDECODE").is_none(),
            "--context continue would join the Claude Code chat that started daveloop; use --context resume"
        );
    }
    Ok(())
}
