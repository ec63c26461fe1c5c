//! Tests on real folders, with the real git.

#![cfg(unix)]

mod at_commit;
mod later_snapshots;
mod round_trip;
mod shared_store;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::Checkout;
use crate::model::ids::TreeId;
use crate::process::Command;
use crate::snapshots::{Mode, Repository, Snapshots};

/// A project's folder, and beside it the folder for its records.
struct Fixture {
    root: PathBuf,
    home: PathBuf,
    _folder: tempfile::TempDir,
}

impl Fixture {
    fn plain_folder() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let fixture = Self { root: top.join("project"), home: top.join("home"), _folder: folder };
        fs::create_dir(&fixture.root).unwrap();
        fs::create_dir(&fixture.home).unwrap();
        fixture
    }

    /// A repository with one commit, tagged `base`, that contains the files that `script` writes.
    fn repository(script: &str) -> Self {
        let fixture = Self::plain_folder();
        fixture.sh(&format!("git init -qb main; {script}; git add -A; git commit -qm base; git tag base"));
        fixture
    }

    /// Runs a script that must succeed, and returns what it printed.
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh").args(["-ec", script]).dir(&self.root);
        shell = shell.without_env(|name, _| name.starts_with("GIT_") && name != "GIT_EXEC_PATH");
        shell = shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
            shell = shell.env(name, "test@example.com");
        }
        let output = shell.output(&[]).unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    fn checkout(&self) -> Checkout {
        let repository = Repository::containing(&self.root);
        let snapshots = Snapshots::new(&self.home, repository.as_ref());
        Checkout::new(&self.root, repository, snapshots, &self.home)
    }
}

/// The contents of a tree's files, by their paths. As in `ls -F`, `*` marks an executable and `@` a link.
fn files_in(checkout: &Checkout, tree: &TreeId) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for (path, entry) in checkout.snapshots().files(tree).unwrap() {
        let mark = match entry.mode {
            Mode::File => "",
            Mode::Executable => "*",
            Mode::Link => "@",
        };
        files.insert(format!("{path}{mark}"), String::from_utf8(checkout.snapshots().read(&entry).unwrap()).unwrap());
    }
    files
}
