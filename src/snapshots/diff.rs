//! The differences between stored trees: as changes, as counts of lines, and as patches.

use std::io::BufRead;

use anyhow::{Result, ensure};

use super::batch::Batch;
use super::change::{Change, Files};
use super::formats::{self, PlumbingRow, records};
use super::path::TreePath;
use super::store::Snapshots;
use crate::model::ids::TreeId;
use crate::model::snapshot::{FileChange, Snapshot};

/// Marks the end of an answer: `diff-tree --stdin` echoes any input line that is not an object id.
const END: &str = "=";

impl Snapshots {
    /// All changes between two snapshots, including those to ignored files.
    pub fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        let mut changes = self.tree_changes(&from.tree, &to.tree)?;
        let ignored = self.tree_changes(&from.ignored, &to.ignored)?;
        changes.extend(ignored.into_iter().map(|change| Change { ignored: true, ..change }));
        Ok(changes)
    }

    pub fn tree_changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        Ok(formats::changes(&compare(&self.batches.list_changes, from, to)?))
    }

    pub fn files(&self, tree: &TreeId) -> Result<Files> {
        let additions = self.tree_changes(&TreeId::empty(), tree)?;
        Ok(additions.into_iter().filter_map(|change| Some((change.path, change.to?))).collect())
    }

    /// The text files of `tree` that contain `word`, other than as a part of a longer word.
    pub fn files_with_word(&self, tree: &TreeId, word: &str) -> Result<Vec<TreePath>> {
        let arguments =
            ["grep", "-I", "--files-with-matches", "-z", "--word-regexp", "--fixed-strings", "-e", word, tree];
        // git exits 1 if no file matches.
        let output = self.git.command(arguments).output(&[])?.stdout;
        let prefix = format!("{tree}:");
        Ok(records(&output).filter_map(|name| name.strip_prefix(prefix.as_bytes())).map(TreePath::from_bytes).collect())
    }

    pub fn stat(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<FileChange>> {
        let output = compare(&self.batches.count_lines, &from.tree, &to.tree)?;
        Ok(records(&output).filter_map(parse_counts).collect())
    }

    /// A patch that `git apply` accepts at the tree's root.
    pub fn patch(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<u8>> {
        self.diff(&["diff-tree", "--patch", "--binary"], from, to)
    }

    /// A patch that is valid UTF-8, for use in JSON. If any file is in another encoding, all files are given as binary.
    pub fn text_patch(&self, from: &Snapshot, to: &Snapshot) -> Result<String> {
        if let Ok(text) = String::from_utf8(self.patch(from, to)?) {
            return Ok(text);
        }
        let binary = self.diff(&["-c", "diff.default.binary=true", "diff-tree", "--binary"], from, to)?;
        Ok(String::from_utf8_lossy(&binary).into_owned())
    }

    /// A patch for people and prompts to read. Binary files are named, but their contents are left out.
    pub fn readable_patch(&self, from: &Snapshot, to: &Snapshot) -> Result<String> {
        let patch = self.diff(&["diff-tree", "--patch"], from, to)?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }

    fn diff(&self, command: &[&str], from: &Snapshot, to: &Snapshot) -> Result<Vec<u8>> {
        if from.tree == to.tree {
            return Ok(Vec::new());
        }
        self.git.run([command, &["-r", "--no-renames", &from.tree, &to.tree]].concat())
    }
}

/// The `-z` records that `diff_tree` gives for two trees.
fn compare(diff_tree: &Batch, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
    if from == to {
        return Ok(Vec::new());
    }
    let trees = format!("{from} {to}");
    diff_tree.ask(format!("{trees}\n{END}\n").as_bytes(), |answer| {
        // git skips a request for a tree that it does not have, which must not be mistaken for an empty diff.
        ensure!(formats::read_line(answer)? == trees, "the tree {from} or {to} is missing from the snapshot store");
        read_records(answer)
    })
}

fn read_records(answer: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut records = Vec::new();
    while !answer.fill_buf()?.starts_with(END.as_bytes()) {
        let record = formats::read_through(0, answer)?;
        records.extend(&record);
        // In the raw format the path is a record of its own, which may start with anything.
        if record.starts_with(b":") {
            records.extend(formats::read_through(0, answer)?);
        }
    }
    formats::read_line(answer)?;
    Ok(records)
}

/// Parses a record of `--numstat`: lines added, lines removed and the path, separated by tabs.
fn parse_counts(record: &[u8]) -> Option<FileChange> {
    let added = PlumbingRow::parse(record)?;
    let removed = PlumbingRow::parse(added.path)?;
    Some(FileChange {
        path: String::from_utf8_lossy(removed.path).into(),
        // A binary file has `-` for both.
        added: added.field(0).parse().unwrap_or(0),
        removed: removed.field(0).parse().unwrap_or(0),
    })
}
