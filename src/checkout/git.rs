//! Runs git, either on the private store or on the user's repository, and reads its plumbing formats.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Entry, TreePath};
use crate::model::text;
use crate::process::Command;

const NOWHERE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };
/// Set when daveloop is started from a hook, and then pointing at whichever repository ran it.
const LOCATING: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

#[derive(Clone)]
pub struct Git(Command);

pub fn version() -> Result<String> {
    Git(Command::new("git")).text(["--version"])
}

impl Git {
    /// With the user's own configuration.
    pub fn user(dir: &Path) -> Self {
        let git = Command::new("git").dir(dir).without_env(|name, _| LOCATING.contains(&name));
        Self(git.env("GIT_OPTIONAL_LOCKS", "0").args(["-c", "core.fsmonitor=false"]))
    }

    /// Deaf to all configuration, so that it stores and restores bytes as they are.
    pub fn isolated() -> Self {
        let git = Command::new("git").without_env(|name, _| name.starts_with("GIT_") && name != "GIT_EXEC_PATH");
        Self(git.env("GIT_CONFIG_GLOBAL", NOWHERE).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DEFAULT_HASH", "sha1"))
    }

    pub fn private(store: &Path, root: &Path) -> Self {
        let git = Self::isolated().0.dir(root).env("GIT_DIR", store).env("GIT_WORK_TREE", root);
        Self(git.args(["-c", "core.quotePath=false", "-c", "core.looseCompression=1"]))
    }

    pub fn with_index(&self, index: &Path) -> Self {
        Self(self.0.clone().env("GIT_INDEX_FILE", index))
    }

    /// Reads `.gitattributes` from `commit`. Before git 2.41, they are still read from the work tree.
    pub fn with_attributes_of(&self, commit: &str) -> Self {
        Self(self.0.clone().env("GIT_ATTR_SOURCE", commit))
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.0.clone().args(args)
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, input: &[u8]) -> Result<Vec<u8>> {
        let output = self.command(args).output(input).context("cannot run git")?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            bail!("git failed: {}", text::headline(&complaint.trim().replace('\n', "; "), 400));
        }
        Ok(output.stdout)
    }

    pub fn text(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args, &[])?).trim().to_owned())
    }

    /// The contents of objects, in order; `None` for one that does not exist.
    pub fn blobs(&self, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let output = self.run(["cat-file", "--batch"], (names.join("\n") + "\n").as_bytes())?;
        let mut rest = output.as_slice();
        let next = |_| {
            let (header, body) = rest.split_at_checked(memchr::memchr(b'\n', rest)? + 1)?;
            rest = body;
            let size: usize = str::from_utf8(header).ok()?.trim_end().rsplit(' ').next()?.parse().ok()?;
            rest = body.get(size + 1..)?;
            Some(body[..size].to_vec())
        };
        Ok(names.iter().map(next).collect())
    }

    pub fn blob(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.run(["cat-file", "blob", &entry.blob], &[])
    }

    /// Stores bytes. With a path, they pass through the filters that the repository has for it.
    pub fn store(&self, bytes: &[u8], filtered_as: Option<&Path>) -> Result<String> {
        let path = filtered_as.into_iter().flat_map(|path| [OsStr::new("--path"), path.as_os_str()]);
        let id = self.run(["hash-object", "-w", "--stdin"].map(OsStr::new).into_iter().chain(path), bytes)?;
        Ok(String::from_utf8_lossy(&id).trim().to_owned())
    }

    pub fn index_entries(&self) -> Result<BTreeMap<TreePath, Entry>> {
        let listing = self.run(["ls-files", "-z", "--stage"], &[])?;
        let entry = |record| {
            let (fields, path) = tabbed(record)?;
            let mut fields = fields.split(' ');
            Some((TreePath(path.into()), Entry::parse(fields.next()?, fields.next()?)?))
        };
        Ok(records(&listing).filter_map(entry).collect())
    }

    /// Sets entries of the index, and removes those that are `None`.
    pub fn edit_index(&self, edits: &[(TreePath, Option<Entry>)], id_length: usize) -> Result<()> {
        let mut input = Vec::new();
        // Removals first, since a file may take the place of a folder.
        for (path, entry) in
            edits.iter().filter(|edit| edit.1.is_none()).chain(edits.iter().filter(|edit| edit.1.is_some()))
        {
            let fields = match entry {
                Some(entry) => format!("{} {}\t", entry.octal(), entry.blob),
                None => format!("0 {}\t", "0".repeat(id_length)),
            };
            input.extend([fields.as_bytes(), &path.0, b"\0"].concat());
        }
        self.run(["update-index", "-z", "--add", "--replace", "--index-info"], &input).map(drop)
    }

    /// Reads these files into the index. Those that have vanished meanwhile are removed from it.
    pub fn add<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        self.update_index(&["--add", "--remove", "--replace"], paths)
    }

    pub fn remove<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        self.update_index(&["--force-remove"], paths)
    }

    fn update_index<'a>(&self, flags: &[&str], paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let input: Vec<u8> = paths.into_iter().flat_map(|path| path.0.iter().copied().chain([0])).collect();
        if !input.is_empty() {
            self.run([&["update-index", "-z"], flags, &["--stdin"]].concat(), &input)?;
        }
        Ok(())
    }
}

/// The records of `-z` output.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// A record's fields, and the path that follows their tab.
pub fn tabbed(record: &[u8]) -> Option<(&str, &[u8])> {
    let tab = memchr::memchr(b'\t', record)?;
    Some((str::from_utf8(&record[..tab]).ok()?, &record[tab + 1..]))
}
