//! The debug log: one line for each command that daveloop runs, written when the command ends.
//!
//! A keeper never sets the log up, since its stderr is its command's output.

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
use crate::model::secrets::Secrets;
use crate::model::text;

const VARIABLE: &str = "DAVELOOP_DEBUG";

/// Empty while the log is off.
static LOG: OnceLock<Log> = OnceLock::new();

struct Log {
    destination: Destination,
    secrets: Secrets,
}

enum Destination {
    Stderr,
    File(PathBuf),
}

impl Destination {
    /// `None` if the log is to stay off.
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
    let Some(destination) = Destination::from_variable() else { return Ok(()) };
    let subscriber = tracing_subscriber::fmt()
        .with_writer(destination.open()?)
        .with_max_level(tracing::Level::DEBUG)
        .with_target(false)
        // The complaint about a failed write goes through `eprintln!`, which panics on a closed pipe.
        .log_internal_errors(false)
        .finish();
    tracing::subscriber::set_global_default(subscriber).context("cannot start the debug log")?;
    LOG.get_or_init(|| Log { destination, secrets: super::secrets() });
    Ok(())
}

/// A daveloop that the command starts would otherwise log into the command's output, or to a file in its folder.
pub(super) fn hide_from(command: &mut std::process::Command) {
    if LOG.get().is_some() {
        command.env_remove(VARIABLE);
    }
}

/// A detached run goes on with a log file. It cannot go on with stderr, which its caller captures.
pub(super) fn hand_over_to(detached: &mut std::process::Command) {
    if let Some(Log { destination: Destination::Stderr, .. }) = LOG.get() {
        hide_from(detached);
    }
}

/// A command as the log names it. Its environment and its input have no place here.
pub(super) struct Subject<'a> {
    /// A line for the system's shell if `shell` is set.
    pub program: &'a OsStr,
    pub shell: bool,
    pub args: &'a [OsString],
    /// `None` for daveloop's own folder.
    pub dir: Option<&'a Path>,
}

/// How a command ended.
pub(super) enum Fate<'a> {
    NotStarted(&'a io::Error),
    Exited(i32),
    /// It died without an exit code, as by a signal.
    Died(ExitStatus),
    /// daveloop told its keeper to end it, and it then had this status.
    Ended(i32),
    /// daveloop let go of it without waiting, which makes its keeper end it.
    Abandoned,
    Detached {
        process_id: u32,
    },
}

impl From<ExitStatus> for Fate<'_> {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self::Exited(code),
            None => Self::Died(status),
        }
    }
}

impl Display for Fate<'_> {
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

/// The line for a command that is still running. It is written once, and at the latest when this is dropped.
pub(super) struct Entry {
    /// `None` if the log is off, or the line has been written.
    pending: Option<Pending>,
}

struct Pending {
    command: String,
    folder: String,
    started: Instant,
}

impl Entry {
    pub fn begin(subject: &Subject) -> Self {
        let Some(log) = LOG.get() else { return Self { pending: None } };
        let command = log.command_line(subject);
        let folder = log.folder(subject);
        Self { pending: Some(Pending { command, folder, started: Instant::now() }) }
    }

    pub fn finish(&mut self, fate: Fate) {
        if let Some(Pending { command, folder, started }) = self.pending.take() {
            let seconds = started.elapsed().as_secs_f64();
            let line = format!("{fate} after {seconds:.3}s in {folder}: {command}");
            tracing::debug!("{}", text::disarm_for_ci(&escape_unprintable(&line)));
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.finish(Fate::Abandoned);
    }
}

impl Log {
    /// Each word is masked before it is quoted, since quoting can change a secret so that no mask finds it.
    fn command_line(&self, subject: &Subject) -> String {
        let program = self.mask(subject.program);
        if subject.shell {
            return program;
        }
        let mut words = vec![program];
        words.extend(subject.args.iter().map(|arg| self.mask(arg)));
        shell_words::join(words)
    }

    fn folder(&self, subject: &Subject) -> String {
        let dir = subject.dir.unwrap_or(Path::new("."));
        let absolute = std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned());
        self.mask(absolute.as_os_str())
    }

    fn mask(&self, text: &OsStr) -> String {
        self.secrets.mask(&text.to_string_lossy()).into_owned()
    }
}

/// Spells out line ends, escapes and direction overrides, so that an entry is one line and safe on a terminal.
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
