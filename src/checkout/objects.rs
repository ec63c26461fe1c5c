//! The private git directory: creating it, and reading, comparing, merging and freeing what it holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git::{Git, records, tabbed};
use super::write::Disk;
use super::{Change, Checkout, Entry, Mode, TreePath};
use crate::model::snapshot::{FileChange, Snapshot};

pub(super) const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
/// Overrides the project's `.gitattributes`, so that nothing is converted on the way in or out.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !eol !diff\n";

/// The number is the version of the store's layout.
pub(super) fn store_in(home: &Path) -> PathBuf {
    home.join("snapshots-1.git")
}

impl Checkout {
    pub(super) fn store(&self) -> PathBuf {
        store_in(&self.home)
    }

    pub(super) fn create_store(&self) -> Result<()> {
        let store = self.store();
        // Written last, so it also shows that creation was not cut short.
        let attributes = store.join("info/attributes");
        if fs::read(&attributes).is_ok_and(|content| content == ATTRIBUTES.as_bytes()) {
            return Ok(());
        }
        let _ = fs::remove_file(store.join("config.lock"));
        let init = ["init", "--quiet", "--bare", "--template="].map(Path::new);
        Git::isolated()
            .run(init.into_iter().chain([store.as_path()]), &[])
            .context("cannot create the snapshot store")?;
        self.borrow_packs();
        fs::create_dir_all(store.join("info"))?;
        fs::write(attributes, ATTRIBUTES).context("cannot create the snapshot store")
    }

    /// Saves storing committed files again. Hard links, unlike alternates, survive the user's `git gc`.
    fn borrow_packs(&self) {
        let Some(repository) = self.repository.as_ref().filter(|it| it.id_length == EMPTY_TREE.len()) else { return };
        let packs = fs::read_dir(repository.common_dir.join("objects/pack")).into_iter().flatten().flatten();
        for pack in packs.filter(|pack| pack.path().extension().is_some_and(|ending| ending == "pack")) {
            let link = self.store().join("objects/pack").join(pack.file_name());
            // Where links are impossible, the first snapshot is only slower.
            let _ = fs::hard_link(pack.path(), &link)
                .and_then(|()| fs::hard_link(pack.path().with_extension("idx"), link.with_extension("idx")));
        }
    }

    /// Every difference, ignored files included.
    pub fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        let mut changes = self.tree_changes(&from.tree, &to.tree)?;
        let ignored = self.tree_changes(&from.ignored, &to.ignored)?;
        changes.extend(ignored.into_iter().map(|change| Change { ignored: true, ..change }));
        Ok(changes)
    }

    pub(super) fn tree_changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        Ok(parse_changes(&self.diff(from, to, &["-z", "--raw"])?))
    }

    pub fn stat(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<FileChange>> {
        let file = |record| {
            let (added, rest) = tabbed(record)?;
            let (removed, path) = tabbed(rest)?;
            let (added, removed) = (added.parse().unwrap_or(0), removed.parse().unwrap_or(0));
            Some(FileChange { path: String::from_utf8_lossy(path).into(), added, removed })
        };
        Ok(records(&self.diff(&from.tree, &to.tree, &["-z", "--numstat"])?).filter_map(file).collect())
    }

    /// A patch that `git apply` takes at the tree's root.
    pub fn patch(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<u8>> {
        self.diff(&from.tree, &to.tree, &["--patch", "--binary"])
    }

    /// The same as valid UTF-8, for JSON. If a file is in another encoding, all of them are given as binary.
    pub fn text_patch(&self, from: &Snapshot, to: &Snapshot) -> Result<String> {
        let binary =
            ["-c", "diff.default.binary=true", "diff-tree", "-r", "--no-renames", "--binary", &from.tree, &to.tree];
        String::from_utf8(self.patch(from, to)?)
            .or_else(|_| Ok(String::from_utf8_lossy(&self.git.run(binary, &[])?).into_owned()))
    }

    /// The patch for people and prompts: binary files are only named.
    pub fn readable_patch(&self, from: &Snapshot, to: &Snapshot) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.diff(&from.tree, &to.tree, &["--patch"])?).into_owned())
    }

    fn diff(&self, from: &str, to: &str, format: &[&str]) -> Result<Vec<u8>> {
        if from == to {
            return Ok(Vec::new());
        }
        self.git.run([&["diff-tree", "-r", "--no-renames"], format, &[from, to]].concat(), &[])
    }

    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.git.blob(entry)
    }

    pub fn entry_for(&self, bytes: &[u8], mode: Mode) -> Result<Entry> {
        Ok(Entry { mode, blob: self.git.store(bytes, None)? })
    }

    fn scratch_index(&self) -> Result<(Git, tempfile::TempDir)> {
        let folder = tempfile::tempdir_in(&self.home).context("cannot write to the snapshot store")?;
        Ok((self.git.with_index(&folder.path().join("index")), folder))
    }

    /// Stores these files as they are now, whatever the ignore rules say.
    pub(super) fn capture<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a TreePath>,
    ) -> Result<BTreeMap<TreePath, Entry>> {
        let ((git, _folder), mut disk) = (self.scratch_index()?, Disk::new(&self.root));
        git.add(paths.into_iter().filter(|path| disk.size(path).is_some()))?;
        git.index_entries()
    }

    /// A snapshot of these files alone.
    pub fn partial_snapshot(&self, paths: &[TreePath]) -> Result<Snapshot> {
        self.create_store()?;
        let entries: Vec<_> = self.capture(paths)?.into_iter().map(|(path, entry)| (path, Some(entry))).collect();
        Ok(Snapshot { tree: self.edit_tree(EMPTY_TREE, &entries)?, ignored: EMPTY_TREE.into() })
    }

    pub(super) fn edit_tree(&self, tree: &str, edits: &[(TreePath, Option<Entry>)]) -> Result<String> {
        if edits.is_empty() {
            return Ok(tree.into());
        }
        let (git, _folder) = self.scratch_index()?;
        git.run(["read-tree", tree], &[])?;
        git.edit_index(edits, EMPTY_TREE.len())?;
        git.text(["write-tree"])
    }

    /// Frees everything that these snapshots do not need.
    pub fn keep_only(&self, snapshots: &[&Snapshot]) -> Result<()> {
        let store = self.store();
        if !store.exists() {
            return Ok(());
        }
        if snapshots.is_empty() {
            return fs::remove_dir_all(&store).with_context(|| format!("cannot remove {}", store.display()));
        }
        // The indexes name objects that are about to go.
        let _ = ["visible.index", "ignored.index"].map(|name| fs::remove_file(store.join(name)));
        let _ = fs::remove_dir_all(store.join("refs/keep"));
        let trees: std::collections::BTreeSet<_> = snapshots.iter().flat_map(|it| [&it.tree, &it.ignored]).collect();
        let refs = trees
            .into_iter()
            .filter(|tree| *tree != EMPTY_TREE)
            .map(|tree| format!("update refs/keep/{tree} {tree}\n"));
        self.git.run(["update-ref", "--stdin"], refs.collect::<String>().as_bytes())?;
        self.git.run(["prune", "--expire=now"], &[]).map(drop)
    }
}

pub(super) fn parse_changes(output: &[u8]) -> Vec<Change> {
    let (mut fields, mut changes) = (records(output), Vec::new());
    while let (Some(meta), Some(path)) = (fields.next(), fields.next()) {
        let meta = String::from_utf8_lossy(&meta[1..]);
        if let [old_mode, new_mode, old, new, _] = meta.split(' ').collect::<Vec<_>>()[..] {
            let (from, to) = (Entry::parse(old_mode, old), Entry::parse(new_mode, new));
            changes.push(Change { path: TreePath(path.into()), from, to, ignored: false });
        }
    }
    changes
}
