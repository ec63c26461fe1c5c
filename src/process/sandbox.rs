//! Confines a command with bubblewrap: no network, and no writes outside the folders it is given.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::command::{Command, unix_shell};
use crate::model::text;

#[derive(Clone)]
pub struct Sandbox {
    bwrap: PathBuf,
}

impl Sandbox {
    /// Tries it out, because bubblewrap is often installed where user namespaces are forbidden.
    pub fn find() -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "the sandbox needs Linux and bubblewrap");
        let bwrap = which::which("bwrap").ok().context("bubblewrap is not installed (no `bwrap` on PATH)")?;
        let sandbox = Self { bwrap };
        let trial = sandbox.confine(Command::shell("exit 0"), &[]).output(&[]).context("cannot run bubblewrap")?;
        let complaint = text::headline(&String::from_utf8_lossy(&trial.stderr), 200);
        ensure!(trial.status.success(), "bubblewrap does not work here: {complaint}");
        Ok(sandbox)
    }

    /// `inner`, started by bubblewrap. Its folder, environment and limits stay as they are.
    pub fn confine(&self, inner: Command, writable: &[&Path]) -> Command {
        let mut outer = Command::new(&self.bwrap).args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        // A read-only socket still accepts connections, and /run holds those of Docker and the desktop.
        // NixOS keeps its programs there, so its /run has to stay.
        if Path::new("/run").is_dir() && !Path::new("/run/current-system").exists() {
            outer = outer.args(["--tmpfs", "/run"]);
        }
        for folder in writable {
            outer = outer.arg("--bind").args([folder, folder]);
            // Hooks would run outside the sandbox, and the snapshots are kept there.
            outer = outer.arg("--ro-bind-try").args([folder.join(".git"), folder.join(".git")]);
        }
        // Without dropping its capabilities, root could mount the file system writable again.
        outer =
            outer.args(["--unshare-net", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"]);
        outer = outer.arg("--").arg(unix_shell()).arg("-c");
        if !inner.shell {
            outer = outer.args(["exec \"$@\"", "sh"]);
        }
        outer = outer.arg(&inner.program).args(&inner.args);
        Command { program: outer.program, args: outer.args, shell: false, ..inner }
    }
}
