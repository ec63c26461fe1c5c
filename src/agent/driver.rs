//! The interface that each agent implements: how to start it, and how to parse its output.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::probe::AgentProbe;
use crate::model::event::Event;
use crate::model::text;
use crate::model::turn::{Failure, Payer, Usage};
use crate::process::{Command, PathMapping};

/// A coding agent's command-line program.
pub trait Agent: Send {
    /// The name to show in messages.
    fn name(&self) -> &str;

    fn abilities(&self) -> Abilities;

    /// How the agent's usage is paid for, if that is known without running the agent.
    fn payer(&self) -> Option<Payer> {
        None
    }

    /// The command that starts one agent process. The process receives its messages on stdin.
    fn command(&self, launch: &Launch) -> Result<Command>;

    /// Creates the parser for that process's stdout.
    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder>;

    /// Encodes a message in the format that the agent expects on stdin.
    fn encode_message(&self, message: &str) -> String {
        message.to_owned()
    }

    /// The input that makes the agent end its turn and report the turn's cost, if the agent supports that.
    fn interrupt(&self) -> Option<String> {
        None
    }

    /// Prepares the project folder for one process. Dropping the result removes the agent's temporary folders.
    fn prepare(&self, _launch: &Launch) -> Result<TempFolders> {
        Ok(TempFolders::default())
    }

    /// Fails, with advice, if the installed version or the user's settings would let the agent escape the sandbox.
    fn check_sandbox(&self, _dir: &Path) -> Result<()> {
        Ok(())
    }

    /// Lists the agent's own settings that would stop it from working unattended, each with advice. `doctor` shows
    /// them.
    fn settings_problems(&self, _dir: &Path) -> Vec<String> {
        Vec::new()
    }

    /// The diagnostic commands that `doctor` runs. They cost no money.
    fn probes(&self) -> Vec<AgentProbe> {
        Vec::new()
    }
}

/// The features that an agent supports beyond answering one prompt. The default has none of them.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    /// It can resume a conversation, given its id.
    pub resume: bool,
    /// It can continue the newest conversation in a folder.
    pub continue_latest: bool,
    /// One process accepts many messages, even in the middle of a turn.
    pub steer: bool,
    /// It reads its standing instructions from a file, separately from the messages.
    pub rules_file: bool,
    pub report_cost: bool,
    /// It stops by itself, in the middle of a turn, when its allowance is spent.
    pub enforce_allowance: bool,
    /// It can be denied the tools that write.
    pub read_only: bool,
    /// It can confine the commands that it runs.
    pub sandbox: bool,
}

/// The parameters for starting one agent process.
pub struct Launch {
    /// Environment variables that tell the agent its run, attempt and role.
    pub variables: Vec<(&'static str, String)>,
    pub dir: PathBuf,
    pub path_mapping: PathMapping,
    /// The user's own project, if the agent works in a copy of it at another path.
    pub original: Option<OriginalProject>,
    pub access: Access,
    pub thread: Thread,
    pub rules_file: PathBuf,
    pub heartbeat_file: PathBuf,
    /// The most that this process may spend, in dollars.
    pub allowance: Option<f64>,
    /// The conversation's usage so far.
    pub used: Usage,
}

impl Launch {
    /// The path of `dir` as the agent sees it, which differs when a private copy is mounted over the project.
    pub fn dir_as_seen(&self) -> PathBuf {
        self.path_mapping.path_for_commands(&self.dir)
    }
}

/// The project that a plain copy was made from. Agents store some of what they know of a project by its path.
#[derive(Clone)]
pub struct OriginalProject {
    pub root: PathBuf,
    /// The folder that the run was started in.
    pub dir: PathBuf,
    /// The root of the repository's main worktree, or `root` if there is no other.
    pub main_root: PathBuf,
    /// A private folder that holds the copy, and is deleted with it.
    pub folder_above_copy: PathBuf,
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
    /// The conversation with this id.
    Resume(String),
    /// The newest conversation in the project's folder.
    Latest,
}

/// Parses one process's output. It does no I/O, so tests can replay recordings through it.
pub trait Decoder {
    fn line(&mut self, line: &[u8], out: &mut Vec<DecoderOutput>);

    /// Called when the process has exited. Some agents' answers are complete only then.
    fn exited(&mut self, _status: i32, _out: &mut Vec<DecoderOutput>) {}

    /// A high estimate, in dollars, of what has been spent since the last call and has not been reported.
    fn take_unreported_cost(&mut self) -> f64 {
        0.0
    }
}

/// What a [`Decoder`] has found in the output.
#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "nearly every output is an event, and a box would cost each an allocation"
)]
pub enum DecoderOutput {
    Event(Event),
    /// The final message of a turn, or the failure that prevented one.
    Answer {
        answer: Result<String, Failure>,
        another_follows: bool,
    },
    /// The agent is retrying a request that is unlikely to succeed. If it makes no progress within `timeout`, the turn
    /// ends with `failure`.
    Stuck {
        failure: Failure,
        timeout: Duration,
    },
    /// A reply to write to the agent's stdin. The agent waits for it.
    Reply(String),
    /// The agent has begun a turn, or is still working on one.
    Busy,
}

impl DecoderOutput {
    /// The number of bytes kept of an unrecognised line, or of a tool's input or output. The raw log has the rest.
    pub const MAX_SHOWN_BYTES: usize = 4000;

    pub fn last_answer(answer: Result<String, Failure>) -> Self {
        Self::Answer { answer, another_follows: false }
    }

    pub fn note(text: impl Into<String>) -> Self {
        Self::Event(Event::Note { text: text.into() })
    }

    /// Reports a line that is not in the agent's format, by logging it as stderr.
    pub fn unrecognised(line: &[u8]) -> Self {
        let text = text::excerpt(&String::from_utf8_lossy(line), Self::MAX_SHOWN_BYTES).into_owned();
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
