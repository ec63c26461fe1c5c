//! The project's own server, from `--serve`. It is started for one trial, so that it always has that trial's code.

use std::convert::Infallible;
use std::fs::{File, TryLockError};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use crate::model::ready::Ready;
use crate::model::trial::{Exit, Trial};
use crate::process::{Captured, Child, Chunk, Command, HeadTail, Stop, private_file};

const POLL: Duration = Duration::from_millis(50);
/// For one connection, or one request.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the last trial's server may take to let go of its port.
const PORT_GRACE: Duration = Duration::from_secs(3);
/// Without `--ready`, a server gets this long to start.
const HEAD_START: Duration = Duration::from_secs(2);
const KEPT_BYTES: usize = 4 << 10;

/// The right to run the project's server. Runs side by side take turns, or one would test the other's code.
pub struct ServerTurn(File);

impl ServerTurn {
    pub async fn wait_for(lock_file: &Path, stop: &Stop) -> Result<Self> {
        let file = private_file().write(true).create(true).open(lock_file);
        let file = file.with_context(|| format!("cannot create {}", lock_file.display()))?;
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            stop.check()?;
            sleep(POLL).await;
        }
        Ok(Self(file))
    }
}

impl Drop for ServerTurn {
    /// Closing the file would not do: a child that another thread is starting has it open for a moment.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

pub struct Server<'a> {
    child: Child,
    ready: Option<&'a Ready>,
    output: HeadTail,
}

impl<'a> Server<'a> {
    /// Fails if something else has the port, since the tests would then be of that program's code.
    pub async fn start(command: Command, ready: Option<&'a Ready>, stop: &Stop) -> Result<Self> {
        let began = Instant::now();
        while let Some(ready) = ready
            && probe(ready, takes_connections).await
        {
            stop.check()?;
            ensure!(
                began.elapsed() < PORT_GRACE,
                "another server is already listening at {ready}, so the tests would reach it instead of the one \
                 that --serve starts; stop that server, or use another port"
            );
            sleep(POLL).await;
        }
        // Its input stays open, because some development servers end when that closes.
        let child = Child::spawn(command.merging_stderr())?;
        Ok(Self { child, ready, output: HeadTail::new(KEPT_BYTES) })
    }

    /// `Some` says how the server failed to get ready within `patience`.
    pub async fn until_ready(&mut self, patience: Duration, stop: &Stop) -> Result<Option<Captured>> {
        let began = Instant::now();
        let ready = self.ready;
        let exit = tokio::select! {
            halt = stop.wait() => return Err(halt.into()),
            () = wait_for(ready) => return Ok(None),
            code = self.read_to_end() => Exit::Code(code),
            () = sleep(patience) => Exit::TimedOut,
        };
        Ok(Some(Captured { exit, output: self.output.text(), duration: began.elapsed() }))
    }

    /// What the server printed often explains a failure, so it is added to the output of a trial that fails.
    pub async fn during(&mut self, trial: impl Future<Output = Result<Trial>>) -> Result<Trial> {
        let mut trial = tokio::select! {
            biased;
            never = self.keep_reading() => match never {},
            trial = trial => trial?,
        };
        let printed = self.output.text();
        if !trial.passed() && !printed.trim().is_empty() {
            trial.output = format!("[The server printed:]\n{printed}\n[The command printed:]\n{}", trial.output);
        }
        Ok(trial)
    }

    pub async fn end(self, stop: &Stop) {
        self.child.end(stop).await;
    }

    /// A server whose pipe is full would stop answering.
    async fn keep_reading(&mut self) -> Infallible {
        self.read_to_end().await;
        std::future::pending().await
    }

    async fn read_to_end(&mut self) -> i32 {
        loop {
            match self.child.read().await {
                Chunk::Stdout(bytes) | Chunk::Stderr(bytes) => self.output.push(bytes),
                Chunk::Exited(code) => return code,
            }
        }
    }
}

async fn wait_for(ready: Option<&Ready>) {
    let Some(ready) = ready else { return sleep(HEAD_START).await };
    while !probe(ready, is_up).await {
        sleep(POLL).await;
    }
}

async fn probe(ready: &Ready, question: fn(&Ready) -> bool) -> bool {
    let ready = ready.clone();
    tokio::task::spawn_blocking(move || question(&ready)).await.unwrap_or(false)
}

fn takes_connections(ready: &Ready) -> bool {
    let (host, port) = match ready {
        Ready::Port(port) => ("localhost", *port),
        Ready::Url { host, port, .. } => (host.as_str(), *port),
    };
    let mut addresses = (host, port).to_socket_addrs().into_iter().flatten();
    addresses.any(|address| TcpStream::connect_timeout(&address, PROBE_TIMEOUT).is_ok())
}

/// An error page may be the very bug, so any answer will do but a gateway's "not yet".
fn is_up(ready: &Ready) -> bool {
    match ready {
        // A development server's certificate is its own, so with TLS only the port is asked.
        Ready::Url { url, .. } if url.starts_with("http://") => {
            let settings = ureq::Agent::config_builder()
                .proxy(None)
                .max_redirects(0)
                .http_status_as_error(false)
                .timeout_global(Some(PROBE_TIMEOUT));
            let answer = settings.build().new_agent().get(url).call();
            answer.is_ok_and(|answer| !matches!(answer.status().as_u16(), 502..=504))
        }
        _ => takes_connections(ready),
    }
}
