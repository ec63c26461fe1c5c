//! What daveloop needs from each agent: how it is started, and how its output reads.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::probe::Probe;
use crate::model::event::Event;
use crate::model::text;
use crate::model::turn::{Failure, Payer, Usage};
use crate::process::{Command, PathMapping};

pub trait Agent: Send {
    /// What people call it.
    fn name(&self) -> &str;

    fn abilities(&self) -> Abilities;

    /// Who pays, if that can be told without asking the agent.
    fn payer(&self) -> Option<Payer> {
        None
    }

    /// The command for one process, which gets its messages on stdin.
    fn command(&self, launch: &Launch) -> Result<Command>;

    /// A reader for that process's stdout.
    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder>;

    /// A message, in the form that the agent wants on stdin.
    fn frame(&self, message: &str) -> String {
        message.to_owned()
    }

    /// Input that makes the agent end its turn and report what that cost.
    fn interrupt(&self) -> Option<String> {
        None
    }

    /// Readies the project for one process. Dropping the result tidies up after it.
    fn prepare(&self, _launch: &Launch) -> Result<TempFolders> {
        Ok(TempFolders::default())
    }

    /// Fails, with the remedy, if this install or the user's settings for it would leave a hole in the sandbox.
    fn check_sandbox(&self, _dir: &Path) -> Result<()> {
        Ok(())
    }

    /// For `doctor`: settings of the agent's own that would keep it from working unattended, each with its remedy.
    fn obstacles(&self, _dir: &Path) -> Vec<String> {
        Vec::new()
    }

    /// Questions for `doctor` that cost nothing.
    fn probes(&self) -> Vec<Probe> {
        Vec::new()
    }
}

/// What an agent can do beyond answering one prompt. The default is none of it.
#[derive(Clone, Copy, Default)]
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
    /// It stops by itself, in the middle of a turn, when its allowance is spent.
    pub keep_allowance: bool,
    /// It can be denied the tools that write.
    pub read_only: bool,
    /// It can confine the commands that it runs.
    pub sandbox: bool,
}

/// What one process of the agent is started with.
pub struct Launch {
    /// What tells the agent which run, attempt and role it has.
    pub variables: Vec<(&'static str, String)>,
    pub dir: PathBuf,
    pub path_mapping: PathMapping,
    pub access: Access,
    pub thread: Thread,
    pub rules_file: PathBuf,
    pub heartbeat_file: PathBuf,
    /// What this process may spend, in dollars.
    pub allowance: Option<f64>,
    /// What the conversation has used so far.
    pub used: Usage,
}

impl Launch {
    /// `dir`, as the agent knows it.
    pub fn dir_as_seen(&self) -> PathBuf {
        self.path_mapping.as_seen(&self.dir)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Edit,
    ReadOnly,
}

/// The conversation that a process takes part in.
#[derive(Clone, PartialEq)]
pub enum Thread {
    New,
    /// The one with this id.
    Resume(String),
    /// The newest one in the project's folder.
    Latest,
}

/// Reads one process's output. It does no I/O, so recordings can be replayed through it.
pub trait Decoder {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>);

    /// Called when the process has exited, for an agent that answers only then.
    fn exited(&mut self, _status: i32, _out: &mut Vec<Output>) {}
}

/// What a [`Decoder`] has found in the output.
#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "nearly every output is an event, and a box would cost each an allocation"
)]
pub enum Output {
    Event(Event),
    /// The final message of a turn, or why there is none.
    Answer {
        answer: Result<String, Failure>,
        another_follows: bool,
    },
    /// The agent is retrying something that looks hopeless. Unless it gets anywhere in time, daveloop gives up for it.
    Stuck {
        failure: Failure,
        patience: Duration,
    },
    /// Input that the agent has asked for, and waits for.
    Reply(String),
    /// A new turn has begun.
    Busy,
}

impl Output {
    /// How many bytes are kept of a stray line, or of a tool's input or output. The raw stream has the rest.
    pub const MOST_SHOWN: usize = 4000;

    pub fn last_answer(answer: Result<String, Failure>) -> Self {
        Self::Answer { answer, another_follows: false }
    }

    pub fn note(text: impl Into<String>) -> Self {
        Self::Event(Event::Note { text: text.into() })
    }

    /// A line that is not in the agent's format. It is logged as if it had come on stderr.
    pub fn stray(line: &[u8]) -> Self {
        let text = text::excerpt(&String::from_utf8_lossy(line), Self::MOST_SHOWN).into_owned();
        Self::Event(Event::Stderr { text })
    }
}

/// Folders that an agent leaves in the project. They are removed when this is dropped.
#[derive(Default)]
pub struct TempFolders {
    pub remove_always: Vec<PathBuf>,
    pub remove_if_empty: Vec<PathBuf>,
}

impl Drop for TempFolders {
    fn drop(&mut self) {
        for folder in &self.remove_always {
            let _ = fs::remove_dir_all(folder);
        }
        for folder in &self.remove_if_empty {
            let _ = fs::remove_dir(folder);
        }
    }
}
