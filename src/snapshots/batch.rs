//! A git process that is kept alive between requests, because starting git costs ten times as much as a small request.

use std::io::BufRead;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::git::Git;
use crate::process::Responder;

pub struct Batch {
    git: Git,
    args: &'static [&'static str],
    /// The process, while it waits for a request. `None` before the first request, and during a request.
    idle: Mutex<Option<Responder>>,
}

impl Batch {
    pub fn new(git: &Git, args: &'static [&'static str]) -> Self {
        Self { git: git.clone(), args, idle: Mutex::new(None) }
    }

    /// Starts the process ahead of its first request.
    pub fn warm_up(&self) {
        *self.idle() = self.take_or_start().ok();
    }

    /// Sends a request and reads the answer. `read_answer` must read all of the answer, and nothing after it.
    pub fn ask<T>(&self, request: &[u8], read_answer: impl Fn(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        if let Ok(answer) = self.ask_live_process(request, &read_answer) {
            return Ok(answer);
        }
        // The process may have been killed, so retry in a new one. If the request itself is bad, this also yields git's
        // error message.
        let output = self.git.run_with_input(self.args, request)?;
        read_answer(&mut output.as_slice())
    }

    /// Asks the long-lived process. A failure ends the process, so that the rest of one answer cannot be mistaken for
    /// the next.
    fn ask_live_process<T>(&self, request: &[u8], read_answer: impl Fn(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        let mut process = self.take_or_start()?;
        let answer = read_answer(process.ask(request)?)?;
        *self.idle() = Some(process);
        Ok(answer)
    }

    fn take_or_start(&self) -> Result<Responder> {
        let idle = self.idle().take();
        match idle {
            Some(process) => Ok(process),
            None => Ok(Responder::start(&self.git.command(self.args))?),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Option<Responder>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::super::formats::read_line;
    use super::*;

    #[test]
    fn a_process_that_has_died_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("empty");
        std::fs::write(&file, "").unwrap();
        let batch = Batch::new(&Git::isolated(), &["hash-object", "--no-filters", "--stdin-paths"]);
        let request = format!("{}\n", file.display());
        let id = batch.ask(request.as_bytes(), read_line).unwrap();

        // git exits when it is given a file that does not exist.
        let fatal = format!("{}.missing\n", file.display());
        batch.idle().as_mut().unwrap().ask(fatal.as_bytes()).unwrap();
        assert_eq!(batch.ask(request.as_bytes(), read_line).unwrap(), id);

        let error = batch.ask(fatal.as_bytes(), read_line).unwrap_err().to_string();
        assert!(error.contains("empty.missing"), "{error}");
        assert_eq!(batch.ask(request.as_bytes(), read_line).unwrap(), id);
    }
}
