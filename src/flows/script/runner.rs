//! Runs generated code, which is untrusted: on a fresh copy, with limits, without keys, and if possible in a sandbox.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::command_line;
use super::edits::Edits;
use super::program::Program;
use crate::lab::missing_program;
use crate::model::secrets::{looks_secret, password_in_url};
use crate::model::settings::{CommandLine, Settings};
use crate::model::trial::{CheckOutput, Score};
use crate::model::units::Span;
use crate::process::{Capture, Command, Limits, Sandbox, Stop};
use crate::store::files;

const MOST_MEMORY: u64 = 2 << 30;
const MOST_OUTPUT: u64 = 16 << 20;
const LARGEST_FILE: u64 = 1 << 30;

// The two folders in the scratch folder: the program's copy, and its `TMPDIR`.
const COPY: &str = "copy";
const TEMPORARY: &str = "tmp";

/// One run of the program.
pub struct Execution {
    pub output: CheckOutput,
    /// It exited 0, and printed what was expected.
    pub works: bool,
}

pub struct Runner {
    pub line: CommandLine,
    pub expect: Option<String>,
    timeout: Span,
    /// The sandbox, or why there is none.
    sandbox: Result<Sandbox, String>,
    scratch: tempfile::TempDir,
}

impl Runner {
    pub fn new(
        program: &Program,
        run: Option<&str>,
        expect: Option<String>,
        timeout: Span,
        settings: &Settings,
    ) -> Result<Self> {
        let line = command_line::for_program(program, run)?;
        if let Some(missing) = missing_program(&line, program.folder.as_deref().unwrap_or(Path::new("."))) {
            bail!("cannot run {}: {missing} not found; install it, or set the command with --run", program.name);
        }
        let sandbox = if settings.sandbox { Sandbox::find() } else { Sandbox::find_with_unix_sockets() };
        let sandbox = sandbox.map_err(|error| format!("{error:#}"));
        let scratch =
            tempfile::Builder::new().prefix("daveloop-").tempdir().context("cannot create a temporary folder")?;
        Ok(Self { line, expect, timeout, sandbox, scratch })
    }

    /// What keeps the program from doing harm, in words for the user.
    pub fn protection(&self) -> String {
        let memory = if cfg!(unix) { "2 GiB of memory, " } else { "" };
        let sandbox = match &self.sandbox {
            Ok(sandbox) if sandbox.forbids_unix_sockets() => {
                "bubblewrap: no network or Unix sockets, no writes outside the copy".into()
            }
            Ok(_) => "bubblewrap: no network, no writes outside the copy".into(),
            Err(reason) => format!("NO SANDBOX, so the program can access your files and the network: {reason}"),
        };
        format!("{sandbox}; {}, {memory}16 MiB of output, no API keys", self.timeout)
    }

    /// A fresh copy, so that nothing an earlier version wrote can help a later one.
    pub fn lay_out(&self, program: &Program, edits: &Edits) -> Result<PathBuf> {
        let scratch = files::real_path(self.scratch.path())?;
        let copy = scratch.join(COPY);
        renew(&copy)?;
        renew(&scratch.join(TEMPORARY))?;
        program.copy_to(&copy, edits)?;
        Ok(copy)
    }

    pub async fn run(&self, program: &Program, edits: &Edits, stop: &Stop) -> Result<Execution> {
        let copy = self.lay_out(program, edits)?;
        let Span(timeout) = self.timeout;
        let capture = Capture { most_output: MOST_OUTPUT, ..Capture::within(timeout, stop) };
        let mut expected = StreamSearch::new(self.expect.as_deref().unwrap_or_default());
        let captured = capture.watch(self.confined_command(&copy), |bytes| expected.feed(bytes)).await?;

        // Paths in a traceback should read as the user and the agent know them.
        let output = captured.output.replace(&format!("{}{MAIN_SEPARATOR}", copy.display()), "");
        let works = captured.succeeded() && expected.found;
        Ok(Execution { output: CheckOutput { score: Score::of_exit(captured.exit), output }, works })
    }

    fn confined_command(&self, copy: &Path) -> Command {
        let temporary = copy.with_file_name(TEMPORARY);
        let Span(timeout) = self.timeout;
        let cpu_seconds = timeout.as_secs() * 4 + 1;
        let command = Command::from_line(&self.line)
            .dir(copy)
            .limits(Limits { memory_bytes: MOST_MEMORY, cpu_seconds, file_bytes: LARGEST_FILE })
            .env("TMPDIR", &temporary)
            .without_env(|name, value| looks_secret(name) || password_in_url(value).is_some());
        match &self.sandbox {
            Ok(sandbox) => sandbox.confine(command, &[copy, &temporary]),
            Err(_) => command,
        }
    }
}

fn renew(folder: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir(folder).with_context(|| format!("cannot recreate the temporary folder {}", folder.display()))
}

/// Looks for a text in output as it streams by, because only head and tail of the output are kept.
struct StreamSearch<'a> {
    wanted: &'a [u8],
    /// The latest output, with enough of what came before it to find a text that spans the two.
    window: Vec<u8>,
    found: bool,
}

impl<'a> StreamSearch<'a> {
    fn new(wanted: &'a str) -> Self {
        Self { wanted: wanted.as_bytes(), window: Vec::new(), found: wanted.is_empty() }
    }

    fn feed(&mut self, bytes: &[u8]) {
        if self.found {
            return;
        }
        let stale = self.window.len().saturating_sub(self.wanted.len());
        self.window.drain(..stale);
        self.window.extend_from_slice(bytes);
        self.found = memchr::memmem::find(&self.window, self.wanted).is_some();
    }
}
