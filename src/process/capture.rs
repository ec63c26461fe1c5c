//! Runs a command to its end, within a time limit and in bounded memory.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Child, Chunk, Command, HeadTail, Stop};
use crate::model::evidence::Exit;

/// How much of a command's output is kept.
const KEPT: usize = 24 << 10;

pub struct Capture<'a> {
    pub timeout: Duration,
    pub stop: &'a Stop,
    pub input: Option<String>,
    /// The command is ended once it has printed more than this.
    pub most_output: u64,
}

pub struct Captured {
    pub exit: Exit,
    /// Head and tail of stdout and stderr together, safe to show.
    pub output: String,
    pub duration: Duration,
}

impl Captured {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}

impl<'a> Capture<'a> {
    pub fn within(timeout: Duration, stop: &'a Stop) -> Self {
        Self { timeout, stop, input: None, most_output: u64::MAX }
    }

    pub async fn run(self, command: Command) -> Result<Captured> {
        self.watch(command, |_| {}).await
    }

    /// Also passes all output through `watcher`. Fails with `Halt` if the run is stopped meanwhile.
    pub async fn watch(self, command: Command, mut watcher: impl FnMut(&[u8])) -> Result<Captured> {
        self.stop.check()?;
        let started = Instant::now();
        let mut child = Child::spawn(Command { merge_stderr: true, ..command })?;
        self.input.into_iter().for_each(|text| child.write(text));
        child.close_input();
        let mut output = HeadTail::new(KEPT);
        let reading = async {
            while output.total() <= self.most_output {
                match child.read().await {
                    Chunk::Stdout(bytes) | Chunk::Stderr(bytes) => {
                        output.push(bytes);
                        watcher(bytes);
                    }
                    Chunk::Exited(code) => return Exit::Code(code),
                }
            }
            Exit::TooMuchOutput
        };
        let exit = tokio::select! {
            exit = tokio::time::timeout(self.timeout, reading) => Ok(exit.unwrap_or(Exit::TimedOut)),
            stopped = self.stop.wait() => Err(stopped),
        };
        let duration = started.elapsed();
        child.end(self.stop).await;
        Ok(Captured { exit: exit?, output: output.text(), duration })
    }
}
