//! Confines a command with bubblewrap: no network or Unix sockets, and no writes outside the folders it is given.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::command::Command;
use super::shell::shell_path;
use super::socket_filter;
use crate::model::text;

#[derive(Clone)]
pub struct Sandbox {
    bwrap: PathBuf,
    forbids_unix_sockets: bool,
}

impl Sandbox {
    /// Finds the full sandbox that `--sandbox` promises, which also blocks Unix sockets.
    pub fn find() -> Result<Self> {
        Self::find_and_test(true)
    }

    /// Finds a sandbox that allows Unix sockets. It is used when the user did not ask for a sandbox, so programs that
    /// use sockets internally must still work.
    pub fn find_with_unix_sockets() -> Result<Self> {
        Self::find_and_test(false)
    }

    pub fn forbids_unix_sockets(&self) -> bool {
        self.forbids_unix_sockets
    }

    /// Finds bubblewrap and checks that it works, because it is often installed where user namespaces are forbidden.
    fn find_and_test(forbids_unix_sockets: bool) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "the sandbox needs Linux and bubblewrap");
        let bwrap = find_bubblewrap()?;
        ensure!(
            !forbids_unix_sockets || socket_filter::is_available(),
            "this system cannot block Unix sockets for a command; use a container instead"
        );
        let sandbox = Self { bwrap, forbids_unix_sockets };
        let output = sandbox.confine(Command::shell("exit 0"), &[]).output(&[]).context("cannot run bubblewrap")?;
        let error_output = text::headline(&String::from_utf8_lossy(&output.stderr), 200);
        ensure!(output.status.success(), "bubblewrap does not work here: {error_output}");
        Ok(sandbox)
    }

    /// Wraps `inner` in bubblewrap. Its folder, environment and limits stay as they are.
    pub fn confine(&self, inner: Command, writable: &[&Path]) -> Command {
        let mut outer = Command::new(&self.bwrap).args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        // A read-only socket still accepts connections, and /run holds those of Docker and the desktop.
        // NixOS keeps its programs there, so its /run has to stay.
        if Path::new("/run").is_dir() && !Path::new("/run/current-system").exists() {
            outer = outer.args(["--tmpfs", "/run"]);
        }
        for folder in writable {
            outer = outer.arg("--bind").args([folder, folder]);
            // Keep `.git` read-only, because its hooks would run outside the sandbox and it holds the snapshots.
            outer = outer.arg("--ro-bind-try").args([folder.join(".git"), folder.join(".git")]);
        }
        // Without dropping its capabilities, root could mount the file system writable again.
        outer =
            outer.args(["--unshare-net", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"]);
        outer = outer.arg("--").arg(shell_path()).arg("-c");
        if !inner.shell {
            outer = outer.args(["exec \"$@\"", "sh"]);
        }
        outer = outer.arg(&inner.program).args(&inner.args);
        Command {
            program: outer.program,
            args: outer.args,
            shell: false,
            without_unix_sockets: self.forbids_unix_sockets,
            ..inner
        }
    }
}

pub(super) fn find_bubblewrap() -> Result<PathBuf> {
    which::which("bwrap").ok().context("bubblewrap is not installed (no `bwrap` on PATH)")
}
