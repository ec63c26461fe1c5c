//! A view of the file system in which one folder is mounted over another. It is available only on Linux.
//!
//! bubblewrap builds the view and exits, and daveloop holds it open. Every command of a run then joins that view.
//! Separate views for the agent, a server and a test would not work: their overlays would share an upper layer, and
//! Linux leaves that behaviour undefined.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use super::command::Command;
use super::namespaces::{NamespacePaths, proc_fd_path};
use super::sandbox::find_bubblewrap;
use crate::model::text;

/// One step in building a view. Each `source` is a path outside the view.
pub enum MountLayer {
    Folder {
        source: PathBuf,
        at: PathBuf,
    },
    ReadOnlyFolder {
        source: PathBuf,
        at: PathBuf,
    },
    EmptyFolder {
        at: PathBuf,
    },
    /// An overlay: `source` is visible at `at`, and writes go to `changes`. overlayfs needs the empty `work_dir`.
    CopyOnWrite {
        source: PathBuf,
        at: PathBuf,
        changes: PathBuf,
        work_dir: PathBuf,
    },
}

/// A handle to a view. The view exists as long as this handle does, or a process is in it.
pub struct Mount {
    /// The namespaces that a process has to join, in order.
    namespaces: Vec<File>,
}

impl Mount {
    pub fn new(layers: &[MountLayer]) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "a copy can be mounted only on Linux");
        let mut bubblewrap = Command::new(find_bubblewrap()?).args(["--dev-bind", "/", "/"]);
        for layer in layers {
            bubblewrap = bubblewrap.args(layer.arguments());
        }
        // The shell prints its process id, and runs until its input is closed.
        let bubblewrap = bubblewrap.args(["--chdir", "/", "--", "/bin/sh", "-c", "echo $$; read -r line"]);
        let mut process = bubblewrap.to_std();
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = process.spawn().context("cannot run bubblewrap")?;
        let mut shell = String::new();
        if let Some(output) = process.stdout.take() {
            let _ = BufReader::new(output).read_line(&mut shell);
        }
        let mount = shell.trim().parse().ok().map(Self::of_process);
        drop(process.stdin.take());
        let mut error_output = Vec::new();
        if let Some(mut errors) = process.stderr.take() {
            let _ = errors.read_to_end(&mut error_output);
        }
        process.wait()?;
        let Some(mount) = mount else {
            bail!("bubblewrap failed: {}", text::headline(&String::from_utf8_lossy(&error_output), 200));
        };
        let mount = mount.context("cannot keep the bubblewrap mount open")?;
        let probe = mount.enter(Command::new("/bin/sh").args(["-c", ":"]).dir(Path::new("/")));
        probe.output(&[]).context("cannot enter the bubblewrap mount")?;
        Ok(mount)
    }

    fn of_process(id: u32) -> std::io::Result<Self> {
        let users = PathBuf::from(format!("/proc/{id}/ns/user"));
        let mut namespaces = Vec::new();
        // bubblewrap creates no user namespace when it runs as root.
        if users.read_link()? != Path::new("/proc/self/ns/user").read_link()? {
            namespaces.push(File::open(users)?);
        }
        namespaces.push(File::open(format!("/proc/{id}/ns/mnt"))?);
        Ok(Self { namespaces })
    }

    /// Makes `command` start in the view. Its folder is a path inside the view.
    pub(super) fn enter(&self, command: Command) -> Command {
        let namespaces = self.namespaces.iter().map(proc_fd_path).collect();
        Command { mount: Some(NamespacePaths { namespaces }), ..command }
    }
}

impl MountLayer {
    fn arguments(&self) -> Vec<OsString> {
        match self {
            Self::Folder { source, at } => vec!["--bind".into(), source.into(), at.into()],
            Self::ReadOnlyFolder { source, at } => vec!["--ro-bind".into(), source.into(), at.into()],
            Self::EmptyFolder { at } => vec!["--tmpfs".into(), at.into()],
            Self::CopyOnWrite { source, at, changes, work_dir } => {
                vec![
                    "--overlay-src".into(),
                    source.into(),
                    "--overlay".into(),
                    changes.into(),
                    work_dir.into(),
                    at.into(),
                ]
            }
        }
    }
}
