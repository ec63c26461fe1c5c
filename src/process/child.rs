//! A running command, seen from daveloop's side of its keeper. Dropping it ends the command.

use std::io::{PipeWriter, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::{Instant, sleep_until, timeout};

use super::keeper::{self, GRACE, Order};
use super::{Command, Stop, os};

/// How long to wait for the pipes after the keeper is gone, in case a process it could not end still holds them.
const LEAKED_PIPES: Duration = Duration::from_millis(200);

pub struct Child {
    keeper: tokio::process::Child,
    orders: PipeWriter,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exited: Option<(i32, Instant)>,
}

pub enum Chunk<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// Comes last, and again on every later read.
    Exited(i32),
}

struct Pipe<R> {
    reader: Option<R>,
    buffer: Box<[u8]>,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self { reader, buffer: vec![0; 64 << 10].into() }
    }

    async fn read(&mut self) -> usize {
        let Some(reader) = &mut self.reader else { return 0 };
        let count = reader.read(&mut self.buffer).await.unwrap_or(0);
        if count == 0 {
            self.reader = None;
        }
        count
    }
}

impl Child {
    pub fn spawn(command: Command) -> Result<Self> {
        let (keepers_end, orders) = std::io::pipe()?;
        let mut keeper = std::process::Command::new(os::own_program()?);
        os::without_console(&mut keeper);
        keeper.arg(keeper::ROLE).stdin(keepers_end).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut keeper =
            tokio::process::Command::from(keeper).spawn().with_context(|| format!("cannot run {command}"))?;
        let (stdout, stderr) = (Pipe::new(keeper.stdout.take()), Pipe::new(keeper.stderr.take()));
        let mut child = Self { keeper, orders, stdout, stderr, exited: None };
        child.order(&Order::Start(Box::new(command)));
        Ok(child)
    }

    /// If the keeper is gone, the next read says so.
    fn order(&mut self, order: &Order) {
        if let Ok(mut line) = serde_json::to_vec(order) {
            line.push(b'\n');
            let _ = self.orders.write_all(&line);
        }
    }

    pub fn write(&mut self, text: String) {
        self.order(&Order::Write(text));
    }

    pub fn close_input(&mut self) {
        self.order(&Order::CloseInput);
    }

    /// Safe to cancel: nothing is lost if the future is dropped.
    pub async fn read(&mut self) -> Chunk<'_> {
        loop {
            let (out_open, err_open) = (self.stdout.reader.is_some(), self.stderr.reader.is_some());
            if let (Some((code, _)), false) = (self.exited, out_open || err_open) {
                return Chunk::Exited(code);
            }
            let give_up = self.exited.map_or_else(Instant::now, |(_, at)| at + LEAKED_PIPES);
            tokio::select! {
                biased;
                count = self.stderr.read(), if err_open => if count > 0 {
                    return Chunk::Stderr(&self.stderr.buffer[..count]);
                },
                count = self.stdout.read(), if out_open => if count > 0 {
                    return Chunk::Stdout(&self.stdout.buffer[..count]);
                },
                status = self.keeper.wait(), if self.exited.is_none() => {
                    self.exited = Some((status.ok().and_then(|status| status.code()).unwrap_or(137), Instant::now()));
                }
                () = sleep_until(give_up), if self.exited.is_some() => {
                    (self.stdout.reader, self.stderr.reader) = (None, None);
                }
            }
        }
    }

    /// Ends what the command has left behind, while the command lives on. Returns how many processes that was.
    pub fn end_strays(&self) -> usize {
        self.keeper.id().map_or(0, os::end_strays)
    }

    /// Asks the command to end, kills it after the grace period or at a second Ctrl-C, and waits until all is gone.
    pub async fn end(mut self, stop: &Stop) {
        self.order(&Order::Terminate);
        let gone = tokio::select! {
            gone = timeout(GRACE * 2, self.drain()) => gone.is_ok(),
            () = stop.urgent() => false,
        };
        if !gone {
            self.order(&Order::Kill);
            let _ = timeout(GRACE * 2, self.drain()).await;
        }
    }

    /// A process that is blocked on a full pipe cannot exit.
    async fn drain(&mut self) {
        while !matches!(self.read().await, Chunk::Exited(_)) {}
    }
}
