//! The debug log: one line for each command that daveloop runs, written when the command ends.
//!
//! A keeper never enables the log, because its stderr is its command's output.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use tracing_subscriber::fmt::writer::BoxMakeWriter;

use super::os;
use crate::model::text;

const VARIABLE: &str = "DAVELOOP_DEBUG";

/// Empty while the log is off.
static LOG: OnceLock<DebugLog> = OnceLock::new();

struct DebugLog {
    destination: DebugLogDestination,
}

enum DebugLogDestination {
    Stderr,
    File(PathBuf),
}

impl DebugLogDestination {
    /// Reads the destination from `DAVELOOP_DEBUG`. `None` if the log is disabled.
    fn from_variable() -> Option<Self> {
        let value = std::env::var_os(VARIABLE)?;
        match value.to_str() {
            Some("" | "0") => None,
            Some("1") => Some(Self::Stderr),
            _ => Some(Self::File(value.into())),
        }
    }

    fn open(&self) -> Result<BoxMakeWriter> {
        match self {
            Self::Stderr => Ok(BoxMakeWriter::new(io::stderr)),
            Self::File(path) => {
                let file = os::private_file().append(true).create(true).open(path).map_err(|error| {
                    anyhow!(
                        "cannot open the debug log {}: {error}; set {VARIABLE} to another file, or to 1 for stderr",
                        path.display()
                    )
                })?;
                Ok(BoxMakeWriter::new(file))
            }
        }
    }
}

/// Switches the log on if `DAVELOOP_DEBUG` asks for it.
pub fn start() -> Result<()> {
    let Some(destination) = DebugLogDestination::from_variable() else { return Ok(()) };
    let subscriber = tracing_subscriber::fmt()
        .with_writer(destination.open()?)
        .with_max_level(tracing::Level::DEBUG)
        .with_target(false)
        // A failed write would be reported with `eprintln!`, which panics on a closed pipe.
        .log_internal_errors(false)
        .finish();
    tracing::subscriber::set_global_default(subscriber).context("cannot start the debug log")?;
    LOG.get_or_init(|| DebugLog { destination });
    Ok(())
}

/// Removes `DAVELOOP_DEBUG` from a command's environment. Otherwise a nested daveloop would log to the command's
/// output, or to a file in its folder.
pub(super) fn hide_from(command: &mut std::process::Command) {
    if LOG.get().is_some() {
        command.env_remove(VARIABLE);
    }
}

/// Lets a detached run keep logging to a file. Logging to stderr is disabled, because its caller captures stderr.
pub(super) fn hand_over_to(detached: &mut std::process::Command) {
    if let Some(DebugLog { destination: DebugLogDestination::Stderr, .. }) = LOG.get() {
        hide_from(detached);
    }
}

/// The parts of a command that are logged. Its environment and its input are never logged.
pub(super) struct LoggedCommand<'a> {
    /// The program, or a command line for the system's shell if `shell` is set.
    pub program: &'a OsStr,
    pub shell: bool,
    pub args: &'a [OsString],
    /// `None` for daveloop's working directory.
    pub dir: Option<&'a Path>,
}

/// How a command ended.
pub(super) enum CommandEnd<'a> {
    NotStarted(&'a io::Error),
    Exited(i32),
    /// It ended without an exit code, for example because of a signal.
    Died(ExitStatus),
    /// daveloop told its keeper to terminate it, and it exited with this status.
    Ended(i32),
    /// daveloop dropped it without waiting, which makes its keeper terminate it.
    Abandoned,
    Detached {
        process_id: u32,
    },
}

impl From<ExitStatus> for CommandEnd<'_> {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self::Exited(code),
            None => Self::Died(status),
        }
    }
}

impl Display for CommandEnd<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotStarted(error) => write!(f, "could not start ({error})"),
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Died(status) => write!(f, "died ({status})"),
            Self::Ended(code) => write!(f, "ended by daveloop (exit {code})"),
            Self::Abandoned => f.write_str("ended by daveloop"),
            Self::Detached { process_id } => write!(f, "detached (process {process_id})"),
        }
    }
}

/// The log line for a running command. It is written once, by `finish` or else when the entry is dropped.
pub(super) struct DebugLogEntry {
    /// `None` if the log is off, or the line has been written.
    pending: Option<PendingLogLine>,
}

struct PendingLogLine {
    command: String,
    folder: String,
    started: Instant,
}

impl DebugLogEntry {
    pub fn begin(logged: &LoggedCommand) -> Self {
        let Some(log) = LOG.get() else { return Self { pending: None } };
        let command = log.command_line(logged);
        let folder = log.folder(logged);
        Self { pending: Some(PendingLogLine { command, folder, started: Instant::now() }) }
    }

    pub fn finish(&mut self, end: CommandEnd) {
        if let Some(PendingLogLine { command, folder, started }) = self.pending.take() {
            let seconds = started.elapsed().as_secs_f64();
            let line = format!("{end} after {seconds:.3}s in {folder}: {command}");
            tracing::debug!("{}", text::escape_ci_commands(&escape_unprintable(&line)));
        }
    }
}

impl Drop for DebugLogEntry {
    fn drop(&mut self) {
        self.finish(CommandEnd::Abandoned);
    }
}

impl DebugLog {
    /// Formats the command line. Each word is masked before it is quoted, because quoting can alter a secret so that
    /// the mask no longer matches it.
    fn command_line(&self, logged: &LoggedCommand) -> String {
        let program = self.mask(logged.program);
        if logged.shell {
            return program;
        }
        let mut words = vec![program];
        words.extend(logged.args.iter().map(|arg| self.mask(arg)));
        shell_words::join(words)
    }

    fn folder(&self, logged: &LoggedCommand) -> String {
        let dir = logged.dir.unwrap_or(Path::new("."));
        let absolute = std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned());
        self.mask(absolute.as_os_str())
    }

    fn mask(&self, text: &OsStr) -> String {
        super::secrets().mask(&text.to_string_lossy()).into_owned()
    }
}

/// Escapes line breaks, control codes and direction overrides, so that an entry is one line and safe on a terminal.
fn escape_unprintable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for char in text.chars() {
        match char {
            '\'' | '"' | '\\' => escaped.push(char),
            _ => escaped.extend(char.escape_debug()),
        }
    }
    escaped
}
