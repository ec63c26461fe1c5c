//! A running command, seen from daveloop's side of its keeper. Dropping it ends the command.

use std::io::{self, PipeWriter, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::{Instant, sleep_until, timeout};

use super::command::Command;
use super::debug_log::{self, Fate};
use super::news::STATUS_KILLED;
use super::protocol::{GRACE, Order};
use super::stop::Stop;
use super::{github_tokens, keeper, os};

/// How long to wait for the pipes after the keeper is gone, in case a process it could not end still holds them.
const LEAKED_PIPES: Duration = Duration::from_millis(200);

pub struct Child {
    keeper: Keeper,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exited: Option<Exited>,
    told_to_end: bool,
    log_entry: debug_log::Entry,
}

pub enum Chunk<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// Comes last, and again on every later read.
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
            .inspect_err(|error| log_entry.finish(Fate::NotStarted(error)))
            .with_context(|| format!("cannot run {command}"))?;
        keeper.send(&Order::Start(Box::new(command)));
        let stdout = Pipe::new(keeper.process.stdout.take());
        let stderr = Pipe::new(keeper.process.stderr.take());
        Ok(Self { keeper, stdout, stderr, exited: None, told_to_end: false, log_entry })
    }

    pub fn write(&mut self, text: String) {
        self.keeper.send(&Order::Write(text));
    }

    pub fn close_input(&mut self) {
        self.keeper.send(&Order::CloseInput);
    }

    /// Safe to cancel: nothing is lost if the future is dropped.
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
        self.log_entry.finish(if self.told_to_end { Fate::Ended(code) } else { Fate::Exited(code) });
    }

    /// Ends what the command has left behind, while the command lives on. Returns how many processes that was.
    pub fn end_strays(&self) -> usize {
        self.keeper.process.id().map_or(0, os::end_strays)
    }

    /// Asks the command to end, kills it after the grace period or at a second Ctrl-C, and waits until all is gone.
    pub async fn end(mut self, stop: &Stop) {
        self.told_to_end = true;
        self.keeper.send(&Order::Terminate);
        let is_gone = tokio::select! {
            drained = timeout(GRACE * 2, self.drain()) => drained.is_ok(),
            () = stop.urgent() => false,
        };
        if !is_gone {
            self.keeper.send(&Order::Kill);
            let _ = timeout(GRACE * 2, self.drain()).await;
        }
    }

    /// Reads to the end, because a process that is blocked on a full pipe cannot exit.
    async fn drain(&mut self) {
        while !matches!(self.read().await, Chunk::Exited(_)) {}
    }
}

/// Never completes while the keeper lives.
async fn wait_out_leaked_pipes(exited: Option<Exited>) {
    match exited {
        Some(exited) => sleep_until(exited.at + LEAKED_PIPES).await,
        None => std::future::pending().await,
    }
}

struct Keeper {
    process: tokio::process::Child,
    orders: PipeWriter,
}

impl Keeper {
    fn spawn() -> io::Result<Self> {
        let (keepers_end, orders) = io::pipe()?;
        let mut command = std::process::Command::new(os::own_program()?);
        command.arg(keeper::ROLE).stdin(keepers_end).stdout(Stdio::piped()).stderr(Stdio::piped());
        os::without_console(&mut command);
        debug_log::hide_from(&mut command);
        github_tokens::hide_from(&mut command);
        let process = tokio::process::Command::from(command).spawn()?;
        Ok(Self { process, orders })
    }

    /// If the keeper is gone, the next read says so.
    fn send(&mut self, order: &Order) {
        if let Ok(mut line) = serde_json::to_vec(order) {
            line.push(b'\n');
            let _ = self.orders.write_all(&line);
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

    /// Fills the start of the buffer, and returns with how many bytes. At the end, or at an error, the pipe closes.
    async fn read(&mut self) -> usize {
        let Some(reader) = &mut self.reader else { return 0 };
        let count = reader.read(&mut self.buffer).await.unwrap_or(0);
        if count == 0 {
            self.close();
        }
        count
    }
}
