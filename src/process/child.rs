//! daveloop's handle to a command that runs under a keeper. Dropping it terminates the command.

use std::io::{self, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::{Instant, sleep_until, timeout};

use super::command::Command;
use super::debug_log::{self, CommandEnd};
use super::keeper_event::STATUS_KILLED;
use super::protocol::{GRACE, KeeperRequest};
use super::stop::Stop;
use super::{github_tokens, keeper, os, tree};

/// How long to keep reading after the keeper exits, in case a process that it could not kill holds the pipes open.
const LEAKED_PIPE_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Child {
    keeper: Keeper,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exited: Option<Exited>,
    told_to_end: bool,
    log_entry: debug_log::DebugLogEntry,
}

pub enum Chunk<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// The exit status. It is the last chunk, and every later read returns it again.
    Exited(i32),
}

#[derive(Clone, Copy)]
struct Exited {
    code: i32,
    at: Instant,
}

impl Child {
    pub fn spawn(command: Command) -> Result<Self> {
        let mut log_entry = command.begin_log_entry();
        let mut keeper = Keeper::spawn()
            .inspect_err(|error| log_entry.finish(CommandEnd::NotStarted(error)))
            .with_context(|| format!("cannot run {command}"))?;
        keeper.send(&KeeperRequest::Start(Box::new(command)));
        let stdout = Pipe::new(keeper.process.stdout.take());
        let stderr = Pipe::new(keeper.process.stderr.take());
        Ok(Self { keeper, stdout, stderr, exited: None, told_to_end: false, log_entry })
    }

    pub fn write(&mut self, text: String) {
        self.keeper.send(&KeeperRequest::Write(text));
    }

    pub fn close_input(&mut self) {
        self.keeper.send(&KeeperRequest::CloseInput);
    }

    /// Reads the next chunk. It is cancel-safe: no output is lost if the future is dropped.
    pub async fn read(&mut self) -> Chunk<'_> {
        loop {
            if let Some(exited) = self.exited
                && !self.stdout.is_open()
                && !self.stderr.is_open()
            {
                return Chunk::Exited(exited.code);
            }
            tokio::select! {
                biased;
                count = self.stderr.read(), if self.stderr.is_open() => {
                    if count > 0 {
                        return Chunk::Stderr(&self.stderr.buffer[..count]);
                    }
                }
                count = self.stdout.read(), if self.stdout.is_open() => {
                    if count > 0 {
                        return Chunk::Stdout(&self.stdout.buffer[..count]);
                    }
                }
                status = self.keeper.process.wait(), if self.exited.is_none() => self.record_exit(status),
                () = wait_out_leaked_pipes(self.exited) => {
                    self.stdout.close();
                    self.stderr.close();
                }
            }
        }
    }

    fn record_exit(&mut self, status: io::Result<ExitStatus>) {
        let code = status.ok().and_then(|status| status.code()).unwrap_or(STATUS_KILLED.into());
        self.exited = Some(Exited { code, at: Instant::now() });
        self.log_entry.finish(if self.told_to_end { CommandEnd::Ended(code) } else { CommandEnd::Exited(code) });
    }

    /// Kills the command's orphaned processes, but not the command. Returns how many there were, or `None` on a system
    /// where they can only be ended together with the command.
    pub fn end_strays(&mut self) -> Option<usize> {
        self.keeper.send(&KeeperRequest::EndStrays);
        tree::read_stray_count(&self.keeper.requests)
    }

    /// Asks the command to exit, kills it after the grace period or at a second Ctrl-C, and waits for all its
    /// processes.
    pub async fn end(mut self, stop: &Stop) {
        self.told_to_end = true;
        self.keeper.send(&KeeperRequest::Terminate);
        let is_gone = tokio::select! {
            drained = timeout(GRACE * 2, self.drain()) => drained.is_ok(),
            () = stop.urgent() => false,
        };
        if !is_gone {
            self.keeper.send(&KeeperRequest::Kill);
            let _ = timeout(GRACE * 2, self.drain()).await;
        }
    }

    /// Reads to the end, because a process that is blocked on a full pipe cannot exit.
    async fn drain(&mut self) {
        while !matches!(self.read().await, Chunk::Exited(_)) {}
    }
}

/// Completes a short time after the keeper has exited, and never while it is running.
async fn wait_out_leaked_pipes(exited: Option<Exited>) {
    match exited {
        Some(exited) => sleep_until(exited.at + LEAKED_PIPE_TIMEOUT).await,
        None => std::future::pending().await,
    }
}

struct Keeper {
    process: tokio::process::Child,
    requests: tree::KeeperChannel,
}

impl Keeper {
    fn spawn() -> io::Result<Self> {
        let (keepers_end, requests) = tree::keeper_channel()?;
        let mut command = std::process::Command::new(os::own_program()?);
        command.arg(keeper::ROLE).stdin(keepers_end).stdout(Stdio::piped()).stderr(Stdio::piped());
        os::without_console(&mut command);
        debug_log::hide_from(&mut command);
        github_tokens::hide_from(&mut command);
        let process = tokio::process::Command::from(command).spawn()?;
        Ok(Self { process, requests })
    }

    /// Sends a request. Errors are ignored, because the next read reports that the keeper has exited.
    fn send(&mut self, request: &KeeperRequest) {
        if let Ok(mut line) = serde_json::to_vec(request) {
            line.push(b'\n');
            let _ = self.requests.write_all(&line);
        }
    }
}

struct Pipe<R> {
    /// `None` once the pipe is closed.
    reader: Option<R>,
    buffer: Box<[u8]>,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self { reader, buffer: vec![0; 64 << 10].into() }
    }

    fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    fn close(&mut self) {
        self.reader = None;
    }

    /// Reads into the start of the buffer, and returns the number of bytes. Closes the pipe at end of file or on an
    /// error.
    async fn read(&mut self) -> usize {
        let Some(reader) = &mut self.reader else { return 0 };
        let count = reader.read(&mut self.buffer).await.unwrap_or(0);
        if count == 0 {
            self.close();
        }
        count
    }
}
