//! Runs generated code, which is untrusted: on a fresh copy, with limits, without keys, and if possible in a sandbox.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::command_line;
use super::edits::EditedFiles;
use super::program::ScriptProgram;
use crate::lab::missing_program;
use crate::model::secrets::{looks_secret, password_in_url};
use crate::model::settings::{CommandLine, Settings};
use crate::model::trial::{CheckOutput, Score};
use crate::model::units::Span;
use crate::process::{Capture, Command, ResourceLimits, Sandbox, Stop, find_shell};
use crate::store::files;

const MAX_MEMORY_BYTES: u64 = 2 << 30;
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;

// The two folders in the scratch folder: the program's copy, and its `TMPDIR`.
const COPY_DIR: &str = "copy";
const TEMP_DIR: &str = "tmp";

/// One run of the program.
pub struct Execution {
    pub output: CheckOutput,
    /// Whether the program exited 0 and printed the expected text.
    pub works: bool,
}

pub struct ScriptRunner {
    pub line: CommandLine,
    pub expect: Option<String>,
    timeout: Span,
    /// The sandbox, or why there is none.
    sandbox: Result<Sandbox, String>,
    scratch: tempfile::TempDir,
}

impl ScriptRunner {
    pub fn new(
        program: &ScriptProgram,
        run: Option<&str>,
        expect: Option<String>,
        timeout: Span,
        settings: &Settings,
    ) -> Result<Self> {
        let line = command_line::for_program(program, run)?;
        if let CommandLine::Shell(_) = line {
            find_shell()?;
        }
        if let Some(missing) = missing_program(&line, program.folder.as_deref().unwrap_or(Path::new("."))) {
            bail!("cannot run {}: {missing} not found; install it, or set the command with --run", program.name);
        }
        let sandbox = if settings.sandbox { Sandbox::find() } else { Sandbox::find_with_unix_sockets() };
        let sandbox = sandbox.map_err(|error| format!("{error:#}"));
        let scratch =
            tempfile::Builder::new().prefix("daveloop-").tempdir().context("cannot create a temporary folder")?;
        Ok(Self { line, expect, timeout, sandbox, scratch })
    }

    /// Describes the sandbox and the resource limits for the user.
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

    /// Creates a fresh copy of the program with `edits` applied, and returns its path. The previous copy is deleted, so
    /// that files written by an earlier version cannot help a later one pass.
    pub fn fresh_copy(&self, program: &ScriptProgram, edits: &EditedFiles) -> Result<PathBuf> {
        let scratch = files::real_path(self.scratch.path())?;
        let copy = scratch.join(COPY_DIR);
        recreate_dir(&copy)?;
        recreate_dir(&scratch.join(TEMP_DIR))?;
        program.copy_to(&copy, edits)?;
        Ok(copy)
    }

    pub async fn run(&self, program: &ScriptProgram, edits: &EditedFiles, stop: &Stop) -> Result<Execution> {
        let copy = self.fresh_copy(program, edits)?;
        let Span(timeout) = self.timeout;
        let capture = Capture { max_output_bytes: MAX_OUTPUT_BYTES, ..Capture::within(timeout, stop) };
        let mut expected = StreamSearch::new(self.expect.as_deref().unwrap_or_default());
        let captured = capture.watch(self.confined_command(&copy), |bytes| expected.feed(bytes)).await?;

        // Strip the copy's path, so that tracebacks show the file names that the user and the agent know.
        let output = captured.output.replace(&format!("{}{MAIN_SEPARATOR}", copy.display()), "");
        let works = captured.succeeded() && expected.found;
        Ok(Execution { output: CheckOutput { score: Score::of_exit(captured.exit), output }, works })
    }

    fn confined_command(&self, copy: &Path) -> Command {
        let temporary = copy.with_file_name(TEMP_DIR);
        let Span(timeout) = self.timeout;
        let cpu_seconds = timeout.as_secs() * 4 + 1;
        let command = Command::from_line(&self.line)
            .dir(copy)
            .limits(ResourceLimits { memory_bytes: MAX_MEMORY_BYTES, cpu_seconds, file_bytes: MAX_FILE_BYTES })
            .env("TMPDIR", &temporary)
            .without_env(|name, value| looks_secret(name) || password_in_url(value).is_some());
        match &self.sandbox {
            Ok(sandbox) => sandbox.confine(command, &[copy, &temporary]),
            Err(_) => command,
        }
    }
}

fn recreate_dir(folder: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir(folder).with_context(|| format!("cannot recreate the temporary folder {}", folder.display()))
}

/// Searches the output as it streams, because only its head and tail are kept.
struct StreamSearch<'a> {
    wanted: &'a [u8],
    /// The latest chunk, preceded by enough earlier output to find a match that spans chunks.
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
