//! A description of a program to run, and the ways to run short, trusted ones directly.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Output, Stdio};

use serde::{Deserialize, Serialize};

use super::debug_log::{self, CommandEnd, LoggedCommand};
use super::limits::ResourceLimits;
use super::{github_tokens, namespaces, os, shell, socket_filter};
use crate::model::settings::CommandLine;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    /// The program, or a command line for bash if `shell` is set.
    pub(super) program: OsString,
    pub(super) shell: bool,
    pub(super) args: Vec<OsString>,
    pub(super) dir: Option<OsString>,
    /// Applied in order to the inherited environment.
    pub(super) env: Vec<EnvChange>,
    pub(super) limits: Option<ResourceLimits>,
    pub(super) without_unix_sockets: bool,
    pub(super) merge_stderr: bool,
    pub(super) on_terminal: bool,
    pub(super) on_one_processor: bool,
    pub(super) heartbeat: Option<OsString>,
    /// The mount to run in. If it is set, `dir` is a path inside the mount.
    pub(super) mount: Option<namespaces::NamespacePaths>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum EnvChange {
    Set { name: OsString, value: OsString },
    Remove { name: OsString },
}

impl Command {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { program: program.as_ref().into(), ..Self::default() }
    }

    pub fn shell(line: &str) -> Self {
        Self { shell: true, ..Self::new(line) }
    }

    pub fn from_line(line: &CommandLine) -> Self {
        match line {
            CommandLine::Shell(line) => Self::shell(line),
            CommandLine::Argv(words) => match words.split_first() {
                Some((program, args)) => Self::new(program).args(args),
                None => Self::new(""),
            },
        }
    }

    /// A command that runs the daveloop binary itself in one of its internal roles.
    pub fn own_binary(role: &str) -> io::Result<Self> {
        Ok(Self::new(os::own_program()?).arg(role))
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Adds `flag value` if there is a value.
    pub fn option(self, flag: &str, value: Option<impl AsRef<OsStr>>) -> Self {
        match value {
            Some(value) => self.arg(flag).arg(value),
            None => self,
        }
    }

    pub fn dir(mut self, dir: &Path) -> Self {
        self.dir = Some(dir.into());
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push(EnvChange::Set { name: name.into(), value: value.as_ref().into() });
        self
    }

    pub fn envs(mut self, variables: &[(&str, String)]) -> Self {
        for (name, value) in variables {
            self = self.env(name, value);
        }
        self
    }

    /// Removes the inherited variables for which `unwanted(name, value)` holds.
    pub fn without_env(mut self, unwanted: impl Fn(&str, &str) -> bool) -> Self {
        for (name, value) in std::env::vars_os() {
            if unwanted(&name.to_string_lossy(), &value.to_string_lossy()) {
                self.env.push(EnvChange::Remove { name });
            }
        }
        self
    }

    /// Passes the GitHub tokens to the command. Only `gh`, and git commands that contact a remote, need them.
    pub fn with_github_tokens(mut self) -> Self {
        for token in github_tokens::withheld() {
            self.env.push(EnvChange::Set { name: token.name.clone(), value: token.value.clone() });
        }
        self
    }

    /// Makes the keeper update this heartbeat file, which [`time_of_death`](super::time_of_death) reads.
    pub fn heartbeat(mut self, file: &Path) -> Self {
        self.heartbeat = Some(file.into());
        self
    }

    pub fn merging_stderr(mut self) -> Self {
        self.merge_stderr = true;
        self
    }

    /// Runs the command on its own pseudo-terminal, which receives no input. This works only on Unix.
    pub fn on_terminal(mut self) -> Self {
        self.on_terminal = true;
        self
    }

    /// Confines the command to one processor. This works only on Linux.
    pub fn on_one_processor(mut self) -> Self {
        self.on_one_processor = true;
        self
    }

    pub fn limits(mut self, limits: ResourceLimits) -> Self {
        self.limits = Some(limits);
        self
    }

    pub(super) fn to_std(&self) -> std::process::Command {
        let dir = self.dir.as_ref().map(Path::new);
        let mut command =
            if self.shell { shell::command(&self.program, &self.variables()) } else { os::program(&self.program, dir) };
        command.args(&self.args);
        match (dir, &self.mount) {
            (Some(dir), Some(paths)) => namespaces::join(&mut command, paths, dir),
            (Some(dir), None) => _ = command.current_dir(dir),
            (None, _) => {}
        }
        github_tokens::hide_from(&mut command);
        for change in &self.env {
            match change {
                EnvChange::Set { name, value } => command.env(name, value),
                EnvChange::Remove { name } => command.env_remove(name),
            };
        }
        debug_log::hide_from(&mut command);
        if self.without_unix_sockets {
            socket_filter::apply_to(&mut command);
        }
        // daveloop handles Ctrl-C itself. A separate process group stops the terminal from interrupting a helper.
        if !self.on_terminal {
            os::own_group(&mut command);
        }
        command
    }

    /// The inherited environment, with this command's changes.
    fn variables(&self) -> BTreeMap<OsString, OsString> {
        let mut variables = BTreeMap::from_iter(std::env::vars_os());
        for change in &self.env {
            match change {
                EnvChange::Set { name, value } => variables.insert(name.clone(), value.clone()),
                EnvChange::Remove { name } => variables.remove(name),
            };
        }
        variables
    }

    pub(super) fn begin_log_entry(&self) -> debug_log::DebugLogEntry {
        let dir = self.dir.as_ref().map(Path::new);
        debug_log::DebugLogEntry::begin(&LoggedCommand {
            program: &self.program,
            shell: self.shell,
            args: &self.args,
            dir,
        })
    }

    /// Runs a helper that exits by itself and starts no other process, without the cost of a keeper.
    pub fn output(&self, input: &[u8]) -> io::Result<Output> {
        let mut log_entry = self.begin_log_entry();
        let result = self.spawn_and_wait(input);
        match &result {
            Ok(output) => log_entry.finish(output.status.into()),
            Err(error) => log_entry.finish(CommandEnd::NotStarted(error)),
        }
        result
    }

    fn spawn_and_wait(&self, input: &[u8]) -> io::Result<Output> {
        let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
        let mut child = self.to_std().stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        std::thread::scope(|scope| {
            if let Some(mut stdin) = child.stdin.take() {
                // Write errors are ignored, because a helper that stops reading reports the reason in its exit status.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output()
        })
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.shell {
            return self.program.display().fmt(f);
        }
        let words = std::iter::once(&self.program).chain(&self.args).map(|word| word.to_string_lossy());
        f.write_str(&shell_words::join(words))
    }
}
