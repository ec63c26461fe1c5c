//! A view of the file system in which one folder stands in the place of another. Only Linux has one to give.
//!
//! bubblewrap builds the view and exits, and daveloop holds it open. Every command of a run then joins that one view.
//! A view for each command would not do: Linux does not say what happens when two overlays share their upper layer, as
//! those of an agent, a server and a test would.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use super::command::Command;
use super::namespaces::{Address, path_for_others};
use super::sandbox::find_bubblewrap;
use crate::model::text;

/// One step in building a view. A source is a path as it is outside the view.
pub enum Layer {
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
    /// `source` shows through at `at`, and whatever is written there goes to `changes`. The system needs `spare`.
    CopyOnWrite {
        source: PathBuf,
        at: PathBuf,
        changes: PathBuf,
        spare: PathBuf,
    },
}

/// The view lasts while this does, or while a process is in it.
pub struct Mount {
    /// The namespaces that a process has to join, in order.
    namespaces: Vec<File>,
}

impl Mount {
    pub fn new(layers: &[Layer]) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "a copy can be mounted only on Linux");
        let mut bubblewrap = Command::new(find_bubblewrap()?).args(["--dev-bind", "/", "/"]);
        for layer in layers {
            bubblewrap = bubblewrap.args(layer.arguments());
        }
        // The shell says which process it is, and stays until its input is closed.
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
        let mut complaint = Vec::new();
        if let Some(mut errors) = process.stderr.take() {
            let _ = errors.read_to_end(&mut complaint);
        }
        process.wait()?;
        let Some(mount) = mount else {
            bail!("bubblewrap failed: {}", text::headline(&String::from_utf8_lossy(&complaint), 200));
        };
        let mount = mount.context("cannot keep the bubblewrap mount open")?;
        let visit = mount.enter(Command::new("/bin/sh").args(["-c", ":"]).dir(Path::new("/")));
        visit.output(&[]).context("cannot enter the bubblewrap mount")?;
        Ok(mount)
    }

    fn of_process(id: u32) -> std::io::Result<Self> {
        let users = PathBuf::from(format!("/proc/{id}/ns/user"));
        let mut namespaces = Vec::new();
        // For root, bubblewrap makes no namespace of users.
        if users.read_link()? != Path::new("/proc/self/ns/user").read_link()? {
            namespaces.push(File::open(users)?);
        }
        namespaces.push(File::open(format!("/proc/{id}/ns/mnt"))?);
        Ok(Self { namespaces })
    }

    /// `command`, started in the view. Its folder is a path of the view's.
    pub(super) fn enter(&self, command: Command) -> Command {
        let namespaces = self.namespaces.iter().map(path_for_others).collect();
        Command { mount: Some(Address { namespaces }), ..command }
    }
}

impl Layer {
    fn arguments(&self) -> Vec<OsString> {
        match self {
            Self::Folder { source, at } => vec!["--bind".into(), source.into(), at.into()],
            Self::ReadOnlyFolder { source, at } => vec!["--ro-bind".into(), source.into(), at.into()],
            Self::EmptyFolder { at } => vec!["--tmpfs".into(), at.into()],
            Self::CopyOnWrite { source, at, changes, spare } => {
                vec!["--overlay-src".into(), source.into(), "--overlay".into(), changes.into(), spare.into(), at.into()]
            }
        }
    }
}
