//! The private git directory: creating it, storing and reading files, and freeing what it holds.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::batch::Batch;
use super::change::{Entry, Mode};
use super::formats;
use super::git::Git;
use super::index::Index;
use super::repository::Repository;
use super::work_tree::WorkTree;
use crate::model::ids::TreeId;
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::process::private_file;

/// The store's ids are SHA-1, whatever the user's repository has.
pub(super) const ID_LENGTH: usize = 40;
/// How many files are read per request. A request this size fits in any system's pipe buffer, so writing it cannot
/// deadlock with git's answer.
const READ_BATCH: usize = 96;
/// The name of the store's git directory. The number is the version of its layout.
const NAME: &str = "snapshots-1.git";
/// Overrides the project's `.gitattributes`, so that nothing is converted on the way in or out.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !eol !diff\n";

/// The snapshot store. Clones refer to the same store, and any number of checkouts may use it at once.
#[derive(Clone)]
pub struct Snapshots {
    home: PathBuf,
    git_dir: PathBuf,
    /// The folder of the user's packs, if the store can use them.
    users_packs: Option<PathBuf>,
    pub(super) git: Git,
    pub(super) batches: Arc<Batches>,
}

/// The commands that are needed after every turn.
pub(super) struct Batches {
    pub read_object: Batch,
    pub write_file: Batch,
    pub write_folder: Batch,
    pub list_changes: Batch,
    pub count_lines: Batch,
}

impl Snapshots {
    /// Refers to the store in the folder `home`, without reading or creating anything.
    pub fn new(home: &Path, repository: Option<&Repository>) -> Self {
        let git_dir = home.join(NAME);
        let git = Git::private(&git_dir, home);
        let users_packs = match repository {
            Some(repository) if repository.id_length == ID_LENGTH => Some(repository.common_dir.join("objects/pack")),
            _ => None,
        };
        let batches = Batches {
            read_object: Batch::new(&git, &["cat-file", "--batch"]),
            write_file: Batch::new(&git, &["hash-object", "-w", "--no-filters", "--stdin-paths"]),
            write_folder: Batch::new(&git, &["mktree", "-z", "--batch"]),
            list_changes: Batch::new(&git, &["diff-tree", "--stdin", "-r", "--no-renames", "-z", "--raw"]),
            count_lines: Batch::new(&git, &["diff-tree", "--stdin", "-r", "--no-renames", "-z", "--numstat"]),
        };
        Self { home: home.into(), git_dir, users_packs, git, batches: Arc::new(batches) }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Creates the store if it does not exist yet.
    pub fn create(&self) -> Result<()> {
        if self.is_complete() {
            return Ok(());
        }
        // Runs on several threads, or in several processes, may all find the store missing.
        let path = self.home.join("creating");
        let lock = fs::create_dir_all(&self.home).and_then(|()| private_file().write(true).create(true).open(&path));
        let lock = lock.with_context(|| format!("cannot create {}", path.display()))?;
        lock.lock().context("cannot create the snapshot store")?;
        let created = if self.is_complete() { Ok(()) } else { self.create_while_locked() };
        let _ = lock.unlock();
        created
    }

    /// This file is written last, so it also shows that the store was created completely.
    fn attributes_file(&self) -> PathBuf {
        self.git_dir.join("info/attributes")
    }

    fn is_complete(&self) -> bool {
        fs::read(self.attributes_file()).is_ok_and(|content| content == ATTRIBUTES.as_bytes())
    }

    fn create_while_locked(&self) -> Result<()> {
        for stale in ["config.lock", "HEAD.lock"] {
            let _ = fs::remove_file(self.git_dir.join(stale));
        }
        let mut init = Vec::from(["init", "--quiet", "--bare", "--template="].map(Path::new));
        init.push(&self.git_dir);
        Git::isolated().run(init).context("cannot create the snapshot store")?;
        self.link_packs();
        fs::create_dir_all(self.git_dir.join("info"))?;
        fs::write(self.attributes_file(), ATTRIBUTES).context("cannot create the snapshot store")
    }

    /// Hard-links the user's packs, to avoid storing committed files again. Unlike alternates, hard links survive the
    /// user's `git gc`.
    fn link_packs(&self) {
        let Some(users_packs) = &self.users_packs else { return };
        for pack in files_with_extension("pack", users_packs) {
            let link = self.git_dir.join("objects/pack").join(pack.file_name().unwrap_or_default());
            // If linking fails, the only effect is a slower first snapshot.
            if fs::hard_link(&pack, &link).is_ok() {
                let _ = fs::hard_link(pack.with_extension("idx"), link.with_extension("idx"));
            }
        }
    }

    /// Starts the processes that later snapshots and diffs will need, so that the first turn does not wait for them.
    pub fn warm_up(&self) {
        let Batches { read_object, write_file, write_folder, list_changes, count_lines } = &*self.batches;
        for batch in [read_object, write_file, write_folder, list_changes, count_lines] {
            batch.warm_up();
        }
    }

    /// A persistent index of the files at `root`, for the checkout that keeps its records in the folder `owner`.
    pub fn index(&self, name: &str, owner: &Path, root: &Path) -> Index {
        let file_name =
            if owner == self.home { format!("{name}.index") } else { format!("{name}{}", index_suffix(owner)) };
        Index::in_store(&self.git.with_work_tree(root), ID_LENGTH, &self.git_dir.join(file_name))
    }

    /// Removes the indexes of a checkout that has been deleted, or is about to be recreated.
    pub fn drop_indexes(&self, owner: &Path) {
        for index in files_with_extension("index", &self.git_dir) {
            if index.to_string_lossy().ends_with(&index_suffix(owner)) {
                let _ = fs::remove_file(index);
            }
        }
    }

    /// An empty index for the files at `root`, which lasts until it is dropped.
    pub fn scratch_index(&self, root: &Path) -> Result<Index> {
        Ok(Index::scratch(&self.git.with_work_tree(root), ID_LENGTH, self.scratch_folder()?))
    }

    pub(super) fn scratch_folder(&self) -> Result<TempDir> {
        tempfile::tempdir_in(&self.home).context("cannot write to the snapshot store")
    }

    /// Treats a plain folder as a work tree with no tracked files. Its `.gitignore` files apply.
    pub fn plain_folder(&self, root: &Path) -> WorkTree {
        WorkTree::with_git(self.git.with_work_tree(root))
    }

    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.read_object(&entry.blob)
    }

    /// Reads a version of a file. A missing file counts as empty.
    pub fn read_or_empty(&self, version: &Option<Entry>) -> Result<Vec<u8>> {
        match version {
            Some(entry) => self.read(entry),
            None => Ok(Vec::new()),
        }
    }

    pub fn read_object(&self, id: &str) -> Result<Vec<u8>> {
        self.object(id)?.with_context(|| missing_object(id))
    }

    /// A file's contents, or `None` if they are missing from the store.
    pub fn find(&self, entry: &Entry) -> Result<Option<Vec<u8>>> {
        self.object(&entry.blob)
    }

    /// Calls `visit` with each item and the contents of its entry. For many files, this is much faster than `read`.
    pub fn read_each<Item>(
        &self,
        files: &[(Item, &Entry)],
        mut visit: impl FnMut(&Item, &Entry, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for batch in files.chunks(READ_BATCH) {
            let entries: Vec<_> = batch.iter().map(|(_, entry)| *entry).collect();
            for ((item, entry), contents) in batch.iter().zip(self.read_batch(&entries)?) {
                visit(item, entry, &contents)?;
            }
        }
        Ok(())
    }

    fn read_batch(&self, entries: &[&Entry]) -> Result<Vec<Vec<u8>>> {
        let request: String = entries.iter().map(|entry| format!("{}\n", entry.blob)).collect();
        self.batches.read_object.ask(request.as_bytes(), |answers| {
            let mut contents = Vec::new();
            for entry in entries {
                contents.push(formats::read_object(answers)?.with_context(|| missing_object(&entry.blob))?);
            }
            Ok(contents)
        })
    }

    /// Stores data that is not a project file, and returns its id.
    pub fn store_bytes(&self, bytes: &[u8]) -> Result<String> {
        self.git.write_blob(bytes, None)
    }

    pub(super) fn object(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.batches.read_object.ask(format!("{id}\n").as_bytes(), formats::read_object)
    }

    /// Stores `bytes` as a version of a file.
    pub fn entry_for(&self, bytes: &[u8], mode: Mode) -> Result<Entry> {
        Ok(Entry { mode, blob: self.git.write_blob(bytes, None)? })
    }

    /// Stores the contents of a regular file, whose path is absolute.
    pub fn entry_for_file(&self, file: &Path, mode: Mode) -> Result<Entry> {
        let request = formats::path_line(file.as_os_str().as_encoded_bytes());
        Ok(Entry { mode, blob: self.batches.write_file.ask(request.as_bytes(), formats::read_line)? })
    }

    /// Deletes all objects that `snapshots` do not need. No checkout may be using the store meanwhile.
    pub fn keep_only(&self, snapshots: &[&Snapshot]) -> Result<()> {
        let store = &self.git_dir;
        if !store.exists() {
            return Ok(());
        }
        if snapshots.is_empty() {
            return fs::remove_dir_all(store).with_context(|| format!("cannot remove {}", store.display()));
        }
        // The indexes refer to objects that are about to be deleted.
        for index in files_with_extension("index", store) {
            let _ = fs::remove_file(index);
        }
        let _ = fs::remove_dir_all(store.join("refs/keep"));
        let mut objects = BTreeSet::new();
        for snapshot in snapshots {
            objects.extend([snapshot.tree.as_str(), &snapshot.ignored]);
            objects.extend(snapshot.permissions.as_deref());
        }
        objects.remove(TreeId::empty().as_str());
        let updates: String = objects.iter().map(|id| format!("update refs/keep/{id} {id}\n")).collect();
        self.git.run_with_input(["update-ref", "--stdin"], updates.as_bytes())?;
        self.git.run(["prune", "--expire=now"])?;
        Ok(())
    }
}

fn index_suffix(owner: &Path) -> String {
    format!("-{:016x}.index", text::stable_hash(owner.as_os_str().as_encoded_bytes()))
}

fn files_with_extension(extension: &str, folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let paths = entries.flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn missing_object(id: &str) -> String {
    format!("the object {id} is missing from the snapshot store")
}
