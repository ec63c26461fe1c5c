//! Runs a command to completion, within a time limit and in bounded memory.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::child::{Child, Chunk};
use super::command::Command;
use super::lines::HeadTail;
use super::stop::Stop;
use crate::model::secrets::StreamMask;
use crate::model::trial::Exit;

/// How much of a command's output is kept.
const MAX_KEPT_BYTES: usize = 24 << 10;

pub struct Capture<'a> {
    pub timeout: Duration,
    pub stop: &'a Stop,
    pub input: Option<String>,
    /// The command is terminated once it has printed more than this many bytes.
    pub max_output_bytes: u64,
}

pub struct Captured {
    pub exit: Exit,
    /// Head and tail of stdout and stderr together, masked and safe to show.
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
        Self { timeout, stop, input: None, max_output_bytes: u64::MAX }
    }

    /// Runs the command and captures its output. Fails with `Halt` if the run is stopped meanwhile.
    pub async fn run(self, command: Command) -> Result<Captured> {
        self.watch(command, |_| {}).await
    }

    /// Like [`run`](Self::run), but also passes all output, unmasked, to `watcher`.
    pub async fn watch(self, command: Command, watcher: impl FnMut(&[u8])) -> Result<Captured> {
        self.follow(command.merging_stderr(), watcher).await
    }

    /// Like [`run`](Self::run), but passes stdout, unmasked, to `reader` and captures only stderr.
    pub async fn read_stdout(self, command: Command, reader: impl FnMut(&[u8])) -> Result<Captured> {
        self.follow(command, reader).await
    }

    async fn follow(self, command: Command, mut watcher: impl FnMut(&[u8])) -> Result<Captured> {
        let keeps_streams_apart = !command.merge_stderr;
        self.stop.check()?;
        let started = Instant::now();
        let mut child = Child::spawn(command)?;
        if let Some(text) = self.input {
            child.write(text);
        }
        child.close_input();

        let mut output = HeadTail::new(MAX_KEPT_BYTES);
        let secrets = super::secrets();
        let mut mask = StreamMask::new(secrets.clone());
        let reading = async {
            while output.total() <= self.max_output_bytes {
                match child.read().await {
                    Chunk::Stdout(bytes) if keeps_streams_apart => watcher(bytes),
                    Chunk::Stderr(bytes) if keeps_streams_apart => mask.push(bytes, |masked| output.push(masked)),
                    Chunk::Stdout(bytes) | Chunk::Stderr(bytes) => {
                        mask.push(bytes, |masked| output.push(masked));
                        watcher(bytes);
                    }
                    Chunk::Exited(code) => return Exit::Code(code),
                }
            }
            Exit::TooMuchOutput
        };
        let exit = tokio::select! {
            exit = tokio::time::timeout(self.timeout, reading) => Ok(exit.unwrap_or(Exit::TimedOut)),
            halt = self.stop.wait() => Err(halt),
        };
        let duration = started.elapsed();
        child.end(self.stop).await;
        output.push(&mask.finish());
        // Mask again, because removing colour codes may have joined the halves of a secret.
        Ok(Captured { exit: exit?, output: secrets.mask(&output.text()).into_owned(), duration })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::model::outcome::Halt;

    #[tokio::test]
    async fn stopping_one_run_ends_its_command_but_not_that_of_a_sibling() {
        let folder = tempfile::tempdir().unwrap();
        let shell = |line| Command::shell(line).dir(folder.path());
        let timeout = Duration::from_secs(90);
        let session = Stop::after(None);
        let stopped = session.child();
        let sibling = session.child();

        let stopped_run = async {
            let line = "echo $$ > stopped.pid; until [ -e sibling ]; do sleep 0.01; done; echo BOTH; exec sleep 600";
            let stop_once_both_run = |output: &[u8]| {
                if String::from_utf8_lossy(output).contains("BOTH") {
                    stopped.request();
                }
            };
            let result = Capture::within(timeout, &stopped).watch(shell(line), stop_once_both_run).await;
            std::fs::write(folder.path().join("over"), "").unwrap();
            result
        };
        // The sibling succeeds only if it outlives the stopped run, and then finds that run's process gone.
        let line = "touch sibling; until [ -e over ]; do sleep 0.01; done; ! kill -0 $(cat stopped.pid)";
        let sibling_run = Capture::within(timeout, &sibling).run(shell(line));
        let (stopped_result, sibling_result) = tokio::join!(stopped_run, sibling_run);

        assert!(stopped_result.is_err_and(|error| error.is::<Halt>()));
        assert!(sibling_result.unwrap().succeeded());
        assert!(session.check().is_ok());
    }
}
