//! The keeper: a process of daveloop's own binary that supervises one command.
//!
//! It reads requests from its stdin. That pipe closes however daveloop exits, and the keeper then terminates the
//! command and everything it started. The keeper exits with the command's status once no process is left.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind, Write};
use std::process::{ChildStdin, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::command::Command;
use super::heartbeat::Heartbeat;
use super::keeper_event::{KeeperEvent, STATUS_CANNOT_RUN, STATUS_KILLED, STATUS_NOT_FOUND};
use super::protocol::{GRACE, KeeperRequest};
use super::tree::{self, ProcessTree};
use super::{load, os};

/// The first argument that makes the binary run as a keeper.
pub const ROLE: &str = "__keeper";

/// The grace period for processes that outlive the command. It is shorter, because their output is not needed.
const STRAY_GRACE: Duration = Duration::from_millis(300);
/// How often the keeper checks on processes that are shutting down.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How often the keeper looks at the processes of a running command.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

pub fn main() -> ExitCode {
    ExitCode::from(run())
}

/// Returns the status to exit with.
fn run() -> u8 {
    let Some(KeeperRequest::Start(command)) = next_request() else { return 1 };
    let _heartbeat = command.heartbeat.as_ref().map(|file| Heartbeat::start(file.as_ref()));
    match supervise(&command) {
        Ok(status) => status,
        Err(error) => report_failed_start(&command, &error),
    }
}

/// Runs the command and returns its status. Fails only if the command cannot be started.
fn supervise(command: &Command) -> io::Result<u8> {
    let mut process = prepare(command);
    let tree = ProcessTree::create(&mut process)?;
    let screen = if command.on_terminal { os::attach_terminal(&mut process)? } else { None };
    let mut child = process.spawn()?;
    // The terminal's output ends only when every handle to its other side is closed, and `process` holds some.
    drop(process);
    let command_id = child.id();
    let stdin = child.stdin.take();

    let (events, inbox) = mpsc::channel();
    let events_from_requests = events.clone();
    let events_from_signals = events.clone();
    thread::spawn(move || handle_requests(stdin, &events_from_requests));
    thread::spawn(move || tree::reap(child, &events));
    let _ = ctrlc::set_handler(move || {
        let _ = events_from_signals.send(KeeperEvent::Terminate);
    });
    let relay = screen.map(relay_in_background);
    let status = watch(&tree, command_id, command.limits.map(|limits| limits.memory_bytes), &inbox);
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
    if command.on_one_processor {
        load::keep_to_one_processor();
    }
    process.stdin(Stdio::piped());
    process
}

/// Copies the command's terminal output to stdout. The receiver gets a message when the output ends.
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

/// Prints why the command could not start. It uses a shell's wording and statuses, so callers handle only one form.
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

/// Reads the next request. `None` once daveloop has closed the pipe.
fn next_request() -> Option<KeeperRequest> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Handles requests until the pipe closes. It never blocks on the command, so daveloop can always send immediately.
fn handle_requests(stdin: Option<ChildStdin>, events: &Sender<KeeperEvent>) {
    let mut input = stdin.map(feed_in_background);
    while let Some(request) = next_request() {
        match request {
            KeeperRequest::Write(text) => {
                if let Some(input) = &input {
                    let _ = input.send(text);
                }
            }
            KeeperRequest::CloseInput => input = None,
            KeeperRequest::EndStrays => _ = events.send(KeeperEvent::EndStrays),
            KeeperRequest::Terminate => _ = events.send(KeeperEvent::Terminate),
            KeeperRequest::Kill => _ = events.send(KeeperEvent::Kill),
            KeeperRequest::Start(_) => {}
        }
    }
    let _ = events.send(KeeperEvent::Terminate);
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
///
/// It also enforces `max_memory`, because the system's own limit omits shared memory, and macOS has none.
fn watch(tree: &ProcessTree, command_id: u32, max_memory: Option<u64>, inbox: &Receiver<KeeperEvent>) -> u8 {
    let mut status = STATUS_KILLED;
    let mut has_children = true;
    let mut shutdown = Shutdown { tree, command_id, kill_at: None };
    loop {
        match inbox.recv_timeout(if shutdown.has_begun() { POLL_INTERVAL } else { WATCH_INTERVAL }).ok() {
            Some(KeeperEvent::NoChildren) => has_children = false,
            Some(KeeperEvent::Exited(code)) => {
                status = code;
                shutdown.end_within(STRAY_GRACE);
            }
            Some(KeeperEvent::Terminate) => shutdown.end_within(GRACE),
            Some(KeeperEvent::Kill) => shutdown.end_within(Duration::ZERO),
            Some(KeeperEvent::EndStrays) => tree.end_strays(command_id),
            None if shutdown.has_begun() => {}
            None => {
                tree.track_members();
                if let Some(max_bytes) = max_memory
                    && tree.most_memory_used() > max_bytes
                {
                    let limit = max_bytes >> 20;
                    let _ =
                        writeln!(io::stderr(), "daveloop: the program was killed, because it used over {limit} MiB");
                    shutdown.end_within(Duration::ZERO);
                }
            }
        }
        if !has_children && !tree.has_orphans() {
            return status;
        }
        if let Some(overdue) = shutdown.overdue() {
            // The kill is repeated at every poll, since a dying process can fork one last time.
            tree.kill(command_id);
            // A process that survives all these kills belongs to another user, or is stuck in the kernel.
            if overdue > GRACE {
                return status;
            }
        }
    }
}

/// The shutdown of a command and its descendants. They are asked once to exit, and are killed after a deadline.
struct Shutdown<'a> {
    tree: &'a ProcessTree,
    command_id: u32,
    kill_at: Option<Instant>,
}

impl Shutdown<'_> {
    fn has_begun(&self) -> bool {
        self.kill_at.is_some()
    }

    /// Starts the shutdown. A later call can move the deadline earlier, but never later.
    fn end_within(&mut self, grace: Duration) {
        let due = Instant::now() + grace;
        match self.kill_at {
            Some(earlier) => self.kill_at = Some(earlier.min(due)),
            None => {
                self.tree.terminate(self.command_id);
                self.kill_at = Some(due);
            }
        }
    }

    /// How long ago the deadline passed. `None` if it has not.
    fn overdue(&self) -> Option<Duration> {
        Instant::now().checked_duration_since(self.kill_at?)
    }
}

#[cfg(test)]
mod tests {
    /// Lets unit tests run real commands. Their keeper is the test executable, which treats the role argument as a test
    /// name filter and so runs only this function. The command's output then follows the harness's opening lines.
    #[test]
    fn __keeper() {
        if std::env::args().nth(1).as_deref() == Some(super::ROLE) {
            std::process::exit(super::run().into());
        }
    }
}
