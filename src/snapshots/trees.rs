//! Makes new trees from stored ones.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};

use super::change::{Change, Edit, Files};
use super::formats;
use super::index::Index;
use super::path::TreePath;
use super::store::{ID_LENGTH, Snapshots};
use crate::model::ids::TreeId;
use crate::model::snapshot::Snapshot;

const FOLDER_MODE: &str = "40000";

impl Snapshots {
    /// Applies `edits` to `tree`, and returns the id of the new tree.
    pub fn edit_tree(&self, tree: &TreeId, edits: &[Edit]) -> Result<TreeId> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        let index = self.index_of(tree)?;
        index.edit(edits)?;
        index.write_tree()
    }

    /// Returns a copy of `snapshot` in which each changed path has its new version.
    pub fn with_changes(&self, snapshot: &Snapshot, changes: &[Change]) -> Result<Snapshot> {
        let (ignored, visible): (Vec<_>, Vec<_>) = changes.iter().cloned().partition(|change| change.ignored);
        Ok(Snapshot {
            tree: self.edit_tree(&snapshot.tree, &Edit::from_changes(&visible))?,
            ignored: self.edit_tree(&snapshot.ignored, &Edit::from_changes(&ignored))?,
            ..snapshot.clone()
        })
    }

    fn index_of(&self, tree: &TreeId) -> Result<Index> {
        // git requires a work tree for an index, although no file is read from it.
        let index = self.scratch_index(self.home())?;
        index.read_tree(Some(tree))?;
        Ok(index)
    }

    /// Replaces the contents of `files` in `tree`, and returns the id of the new tree. Fails if any of the files is
    /// missing from the tree or has a different mode there.
    ///
    /// Unlike [`edit_tree`](Self::edit_tree), it starts no process, and reads only the folders above the files.
    pub fn replace_contents(&self, tree: &TreeId, files: &Files) -> Result<TreeId> {
        self.replace_in_folder(tree, &TreePath::ROOT, files.clone())
    }

    /// Replaces `files` in one folder. `tree` is the id of `folder`, which must contain all of them.
    fn replace_in_folder(&self, tree: &TreeId, folder: &TreePath, mut files: Files) -> Result<TreeId> {
        if files.is_empty() {
            return Ok(tree.clone());
        }
        let before = self.read_folder(tree)?;
        let mut after = before.clone();
        for item in &mut after {
            let path = folder.join(&item.name);
            if item.is_folder() {
                let inner = path.as_folder();
                let inside = files.extract_if(.., |file, _| file.is_in(&inner)).collect();
                item.id = self.replace_in_folder(&TreeId::new(&item.id), &inner, inside)?.to_string();
            } else if let Some(entry) = files.remove(&path) {
                ensure!(entry.mode.octal() == item.mode, "the mode of {path} has changed");
                item.id = entry.blob;
            }
        }
        ensure!(files.is_empty(), "a file to be replaced is not in the tree");
        if after == before { Ok(tree.clone()) } else { self.write_folder(&after) }
    }

    fn read_folder(&self, tree: &TreeId) -> Result<Vec<TreeItem>> {
        let object =
            self.object(tree)?.with_context(|| format!("the tree {tree} is missing from the snapshot store"))?;
        let mut rest = object.as_slice();
        let mut items = Vec::new();
        while !rest.is_empty() {
            items.push(TreeItem::read(&mut rest)?);
        }
        Ok(items)
    }

    fn write_folder(&self, items: &[TreeItem]) -> Result<TreeId> {
        let mut request = Vec::new();
        for item in items {
            let kind = if item.is_folder() { "tree" } else { "blob" };
            request.extend(format!("{} {kind} {}\t", item.mode, item.id).as_bytes());
            request.extend(item.name.as_bytes());
            request.push(0);
        }
        // An empty record ends the folder.
        request.push(0);
        self.batches.write_folder.ask(&request, formats::read_line).map(TreeId::new)
    }
}

/// One entry of a git tree object: a file or a subfolder.
#[derive(Clone, PartialEq)]
struct TreeItem {
    mode: String,
    name: TreePath,
    id: String,
}

impl TreeItem {
    /// Reads one item from a tree object: its mode, a space, its name, a NUL and the raw bytes of its id.
    fn read(object: &mut dyn BufRead) -> Result<Self> {
        let mut mode = formats::read_through(b' ', object)?;
        mode.pop();
        let mut name = formats::read_through(0, object)?;
        name.pop();
        let mut id = [0; ID_LENGTH / 2];
        object.read_exact(&mut id)?;
        Ok(Self {
            mode: String::from_utf8(mode)?,
            name: TreePath::from_bytes(&name),
            id: id.iter().map(|byte| format!("{byte:02x}")).collect(),
        })
    }

    fn is_folder(&self) -> bool {
        self.mode == FOLDER_MODE
    }
}
