//! The keeper: daveloop's own binary, standing between daveloop and one command.
//!
//! It takes orders on its stdin. However daveloop ends, that pipe closes, and the keeper ends the command with
//! everything it started. It exits with the command's status, and only once nothing is left.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind, Write};
use std::process::{ChildStdin, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::command::Command;
use super::heartbeat::Heartbeat;
use super::news::{News, STATUS_CANNOT_RUN, STATUS_KILLED, STATUS_NOT_FOUND};
use super::os::{self, Family};
use super::protocol::{GRACE, Order};

/// The first argument, by which the binary knows that it is to be a keeper.
pub const ROLE: &str = "__keeper";

/// Strays get less time than the command: nobody is waiting for what they have to say.
const STRAY_GRACE: Duration = Duration::from_millis(300);
/// How often the keeper looks again while processes are ending.
const POLL: Duration = Duration::from_millis(20);

pub fn main() -> ExitCode {
    ExitCode::from(run())
}

/// Returns the status to exit with.
fn run() -> u8 {
    let Some(Order::Start(command)) = next_order() else { return 1 };
    let _heartbeat = command.heartbeat.as_ref().map(|file| Heartbeat::start(file.as_ref()));
    match keep(&command) {
        Ok(status) => status,
        Err(error) => report_failed_start(&command, &error),
    }
}

/// Fails only if the command cannot be started.
fn keep(command: &Command) -> io::Result<u8> {
    let family = Family::found()?;
    let mut process = prepare(command);
    let screen = if command.on_terminal { os::attach_terminal(&mut process)? } else { None };
    let mut child = process.spawn()?;
    // The terminal's output ends only once nobody holds its other side.
    drop(process);
    let command_id = child.id();
    let stdin = child.stdin.take();

    let (news, inbox) = mpsc::channel();
    let news_of_orders = news.clone();
    let news_of_signals = news.clone();
    thread::spawn(move || obey(stdin, &news_of_orders));
    thread::spawn(move || os::reap(child, &news));
    let _ = ctrlc::set_handler(move || {
        let _ = news_of_signals.send(News::Terminate);
    });
    let relay = screen.map(relay_in_background);
    let status = watch(&family, command_id, &inbox);
    if let Some(relayed) = relay {
        let _ = relayed.recv_timeout(GRACE);
    }
    Ok(status)
}

fn prepare(command: &Command) -> std::process::Command {
    let mut process = command.to_std();
    if command.merge_stderr {
        process.stderr(io::stdout());
    }
    if let Some(limits) = command.limits {
        os::limit(limits);
    }
    process.stdin(Stdio::piped());
    process
}

/// Passes on what the command writes to its terminal. The receiver hears when that is all.
fn relay_in_background(mut screen: File) -> Receiver<()> {
    let (done, relayed) = mpsc::channel();
    thread::spawn(move || {
        // Linux reports the end of a terminal's output as an error.
        let _ = io::copy(&mut screen, &mut io::stdout());
        let _ = io::stdout().flush();
        let _ = done.send(());
    });
    relayed
}

/// The wording and the statuses are a shell's, so that callers need to know only one form.
fn report_failed_start(command: &Command, error: &io::Error) -> u8 {
    let program = command.program.display();
    if error.kind() == ErrorKind::NotFound {
        let _ = writeln!(io::stderr(), "daveloop: {program}: not found");
        STATUS_NOT_FOUND
    } else {
        let _ = writeln!(io::stderr(), "daveloop: {program}: {error}");
        STATUS_CANNOT_RUN
    }
}

/// `None` once daveloop has let go of the pipe.
fn next_order() -> Option<Order> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Never blocks on the command, so daveloop can always hand over an order at once.
fn obey(stdin: Option<ChildStdin>, news: &Sender<News>) {
    let mut input = stdin.map(feed_in_background);
    while let Some(order) = next_order() {
        match order {
            Order::Write(text) => {
                if let Some(input) = &input {
                    let _ = input.send(text);
                }
            }
            Order::CloseInput => input = None,
            Order::Terminate => _ = news.send(News::Terminate),
            Order::Kill => _ = news.send(News::Kill),
            Order::Start(_) => {}
        }
    }
    let _ = news.send(News::Terminate);
}

/// Writes whatever is sent to the command's stdin. Dropping the sender closes that stdin, after the last text.
fn feed_in_background(mut stdin: ChildStdin) -> Sender<String> {
    let (input, queued) = mpsc::channel::<String>();
    thread::spawn(move || {
        for text in queued {
            if stdin.write_all(text.as_bytes()).is_err() {
                break;
            }
        }
    });
    input
}

/// Waits until no process is left, and returns the command's status.
fn watch(family: &Family, command_id: u32, inbox: &Receiver<News>) -> u8 {
    let mut status = STATUS_KILLED;
    let mut shutdown = Shutdown { family, command_id, kill_at: None };
    loop {
        let news = if shutdown.has_begun() { inbox.recv_timeout(POLL).ok() } else { inbox.recv().ok() };
        match news {
            Some(News::Empty) => return status,
            Some(News::Exited(code)) => {
                status = code;
                shutdown.end_within(STRAY_GRACE);
            }
            Some(News::Terminate) => shutdown.end_within(GRACE),
            Some(News::Kill) => shutdown.end_within(Duration::ZERO),
            None => {}
        }
        if let Some(overdue) = shutdown.overdue() {
            // The kill is repeated at every poll, since a dying process can fork one last time.
            family.kill(command_id);
            // What outlasts all those kills belongs to another user, or is stuck in the kernel.
            if overdue > GRACE {
                return status;
            }
        }
    }
}

/// The ending of a command and all below it: they are asked once, and killed from a set time on.
struct Shutdown<'a> {
    family: &'a Family,
    command_id: u32,
    kill_at: Option<Instant>,
}

impl Shutdown<'_> {
    fn has_begun(&self) -> bool {
        self.kill_at.is_some()
    }

    /// A later call can bring the kill forward, and never puts it off.
    fn end_within(&mut self, grace: Duration) {
        let due = Instant::now() + grace;
        match self.kill_at {
            Some(earlier) => self.kill_at = Some(earlier.min(due)),
            None => {
                self.family.terminate(self.command_id);
                self.kill_at = Some(due);
            }
        }
    }

    /// For how long the kill has been due, if it is.
    fn overdue(&self) -> Option<Duration> {
        Instant::now().checked_duration_since(self.kill_at?)
    }
}

#[cfg(test)]
mod tests {
    /// Lets unit tests run real commands. Their keeper is the test executable, which takes the role for a filter on
    /// test names and so runs just this function. The command's output then follows the harness's opening lines.
    #[test]
    fn __keeper() {
        if std::env::args().nth(1).as_deref() == Some(super::ROLE) {
            std::process::exit(super::run().into());
        }
    }
}
