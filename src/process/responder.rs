//! A trusted helper that stays alive to answer one request after another.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use super::command::Command;
use super::debug_log::{self, CommandEnd};

/// A running helper program. It must start no other process, and must exit at the end of its input. It then exits with
/// daveloop even if daveloop is killed, so it needs no keeper.
pub struct Responder {
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    log_entry: debug_log::DebugLogEntry,
}

impl Responder {
    pub fn start(command: &Command) -> io::Result<Self> {
        let mut log_entry = command.begin_log_entry();
        let spawned = command.to_std().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.inspect_err(|error| log_entry.finish(CommandEnd::NotStarted(error)))?;
        let requests = child.stdin.take().expect("stdin is piped");
        let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Self { child, requests, answers, log_entry })
    }

    /// Sends a request, which the program must read whole before it answers. The caller reads exactly one answer.
    pub fn ask(&mut self, request: &[u8]) -> io::Result<&mut dyn BufRead> {
        self.requests.write_all(request)?;
        Ok(&mut self.answers)
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if let Ok(Some(status)) = self.child.try_wait() {
            return self.log_entry.finish(status.into());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
