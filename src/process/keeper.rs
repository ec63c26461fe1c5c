//! The keeper: daveloop's own binary, standing between daveloop and one command.
//!
//! It takes orders on its stdin. However daveloop ends, that pipe closes, and the keeper ends the command with
//! everything it started. It exits with the command's status, and only once nothing is left.

use std::io::{self, BufRead, ErrorKind, Write};
use std::process::{ChildStdin, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::heartbeat::Heartbeat;
use super::{Command, os};

pub const ROLE: &str = "__keeper";
/// How long processes have between being asked to end and being killed.
pub(super) const GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Start(Box<Command>),
    Write(String),
    CloseInput,
    Terminate,
    Kill,
}

pub(super) enum News {
    /// The command itself has ended, with this status.
    Exited(u8),
    /// No process is left.
    Empty,
    Terminate,
    Kill,
}

pub fn main() -> ExitCode {
    let Some(Order::Start(command)) = next_order() else { return ExitCode::FAILURE };
    let _heartbeat = command.heartbeat.as_ref().map(|file| Heartbeat::start(file.as_ref()));
    let (news, inbox) = mpsc::channel();
    let started = os::Family::found().and_then(|family| Ok((family, spawn(&command)?)));
    let (family, mut child) = match started {
        Ok(started) => started,
        Err(error) => {
            // The wording and the statuses are a shell's, so that callers need to know only one form.
            let (reason, status) = match error.kind() {
                ErrorKind::NotFound => ("not found".to_owned(), 127),
                _ => (error.to_string(), 126),
            };
            let _ = writeln!(io::stderr(), "daveloop: {}: {reason}", command.program.display());
            return ExitCode::from(status);
        }
    };
    let (stdin, id) = (child.stdin.take(), child.id());
    let (for_orders, for_signals) = (news.clone(), news.clone());
    thread::spawn(move || obey(stdin, &for_orders));
    thread::spawn(move || os::reap(child, &news));
    let _ = ctrlc::set_handler(move || drop(for_signals.send(News::Terminate)));
    ExitCode::from(watch(&family, id, &inbox))
}

fn spawn(command: &Command) -> io::Result<std::process::Child> {
    let mut process = command.to_std();
    if command.merge_stderr {
        process.stderr(io::stdout());
    }
    if let Some(limits) = command.limits {
        os::limit(limits);
    }
    process.stdin(Stdio::piped()).spawn()
}

fn next_order() -> Option<Order> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Never blocks on the command, so daveloop can always hand over an order at once.
fn obey(stdin: Option<ChildStdin>, news: &Sender<News>) {
    let (input, queued) = mpsc::channel::<String>();
    thread::spawn(move || stdin.map(|mut stdin| queued.iter().try_for_each(|text| stdin.write_all(text.as_bytes()))));
    let mut input = Some(input);
    while let Some(order) = next_order() {
        match order {
            Order::Write(text) => drop(input.as_ref().map(|input| input.send(text))),
            Order::CloseInput => input = None,
            Order::Terminate => drop(news.send(News::Terminate)),
            Order::Kill => drop(news.send(News::Kill)),
            Order::Start(_) => {}
        }
    }
    let _ = news.send(News::Terminate);
}

fn watch(family: &os::Family, command: u32, inbox: &Receiver<News>) -> u8 {
    const PULSE: Duration = Duration::from_millis(20);
    /// Strays get less time than the command: nobody is waiting for what they have to say.
    const STRAY_GRACE: Duration = Duration::from_millis(300);
    let mut status = 137;
    let mut kill_at: Option<Instant> = None;
    loop {
        let news = if kill_at.is_some() { inbox.recv_timeout(PULSE).ok() } else { inbox.recv().ok() };
        let grace = match news {
            Some(News::Empty) => return status,
            Some(News::Exited(code)) => {
                status = code;
                Some(STRAY_GRACE)
            }
            Some(News::Terminate) => Some(GRACE),
            Some(News::Kill) => Some(Duration::ZERO),
            None => None,
        };
        if let Some(due) = grace.map(|grace| Instant::now() + grace) {
            if kill_at.is_none() {
                family.terminate(command);
            }
            kill_at = Some(kill_at.map_or(due, |earlier| earlier.min(due)));
        }
        // Again at every heartbeat, since a dying process can fork one last time.
        if let Some(overdue) = kill_at.and_then(|due| Instant::now().checked_duration_since(due)) {
            family.kill(command);
            // What is left now belongs to another user, or is stuck in the kernel.
            if overdue > GRACE {
                return status;
            }
        }
    }
}
