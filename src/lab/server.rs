//! Runs the project's server (`--serve`). It is restarted for each trial, so that it always serves that trial's code.

use std::convert::Infallible;
use std::fs::TryLockError;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use crate::model::ready::Ready;
use crate::model::trial::{Exit, Trial};
use crate::process::{Captured, Child, Chunk, Command, FileLock, HeadTail, Stop, private_file};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The timeout for one connection or one request.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the previous trial's server may take to release its port.
const PORT_RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
/// Without `--ready`, a server gets this long to start.
const DEFAULT_STARTUP_WAIT: Duration = Duration::from_secs(2);
const KEPT_BYTES: usize = 4 << 10;

/// Takes the exclusive lock on the project's server and database. Without it, concurrent runs would test each other's
/// code, or reset each other's data.
pub async fn wait_for_lock(lock_file: &Path, stop: &Stop) -> Result<FileLock> {
    let file = private_file().write(true).create(true).open(lock_file);
    let file = file.with_context(|| format!("cannot create {}", lock_file.display()))?;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        stop.check()?;
        sleep(POLL_INTERVAL).await;
    }
    Ok(FileLock(file))
}

pub struct Server<'a> {
    child: Child,
    ready: Option<&'a Ready>,
    output: HeadTail,
}

impl<'a> Server<'a> {
    /// Starts the server. Fails if another program is using the port, because the tests would reach that program.
    pub async fn start(command: Command, ready: Option<&'a Ready>, stop: &Stop) -> Result<Self> {
        let began = Instant::now();
        while let Some(ready) = ready
            && probe(ready, accepts_connections).await
        {
            stop.check()?;
            ensure!(
                began.elapsed() < PORT_RELEASE_TIMEOUT,
                "another server is already listening at {ready}, so the tests would reach it instead of the one \
                 that --serve starts; stop that server, or use another port"
            );
            sleep(POLL_INTERVAL).await;
        }
        // Its stdin stays open, because some development servers exit when stdin closes.
        let child = Child::spawn(command.merging_stderr())?;
        Ok(Self { child, ready, output: HeadTail::new(KEPT_BYTES) })
    }

    /// Waits until the server is ready. If it exits or `timeout` passes first, returns its exit status and output.
    pub async fn until_ready(&mut self, timeout: Duration, stop: &Stop) -> Result<Option<Captured>> {
        let began = Instant::now();
        let ready = self.ready;
        let exit = tokio::select! {
            halt = stop.wait() => return Err(halt.into()),
            () = wait_for(ready) => return Ok(None),
            code = self.read_to_end() => Exit::Code(code),
            () = sleep(timeout) => Exit::TimedOut,
        };
        Ok(Some(Captured { exit, output: self.output.text(), duration: began.elapsed() }))
    }

    /// Runs `trial` while reading the server's output. If the trial fails, that output is added to the trial's, because
    /// it often explains the failure.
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

    /// Reads the server's output forever, because a server whose pipe is full would stop answering.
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
    let Some(ready) = ready else { return sleep(DEFAULT_STARTUP_WAIT).await };
    while !probe(ready, is_up).await {
        sleep(POLL_INTERVAL).await;
    }
}

async fn probe(ready: &Ready, condition: fn(&Ready) -> bool) -> bool {
    let ready = ready.clone();
    tokio::task::spawn_blocking(move || condition(&ready)).await.unwrap_or(false)
}

fn accepts_connections(ready: &Ready) -> bool {
    let (host, port) = match ready {
        Ready::Port(port) => ("localhost", *port),
        Ready::Url { host, port, .. } => (host.as_str(), *port),
    };
    let mut addresses = (host, port).to_socket_addrs().into_iter().flatten();
    addresses.any(|address| TcpStream::connect_timeout(&address, PROBE_TIMEOUT).is_ok())
}

/// Whether the server answers. An error page may be the bug itself, so any status counts except 502 to 504, which a
/// gateway sends while the server is starting.
fn is_up(ready: &Ready) -> bool {
    match ready {
        // Development servers use self-signed certificates, so for HTTPS only the port is checked.
        Ready::Url { url, .. } if url.starts_with("http://") => {
            let settings = ureq::Agent::config_builder()
                .proxy(None)
                .max_redirects(0)
                .http_status_as_error(false)
                .timeout_global(Some(PROBE_TIMEOUT));
            let answer = settings.build().new_agent().get(url).call();
            answer.is_ok_and(|answer| !matches!(answer.status().as_u16(), 502..=504))
        }
        _ => accepts_connections(ready),
    }
}
