//! Takes snapshots. After the first, only files that are new or look touched are read.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::{Git, records};
use super::listing::{Listing, both};
use super::objects::EMPTY_TREE;
use super::write::{Disk, drop_bytecode};
use super::{Checkout, TreePath};
use crate::model::snapshot::Snapshot;

pub(super) const LARGEST_UNTRACKED: u64 = 10 << 20;
const MOST_UNTRACKED_BYTES: u64 = 2 << 30;
pub(super) const LARGEST_IGNORED: u64 = 1 << 20;
const MOST_IGNORED: usize = 1000;
/// Ignored files with these endings are rebuilt or live, so putting an old copy back would do harm.
const NOT_BACKED_UP: [&str; 22] = [
    "o",
    "obj",
    "a",
    "so",
    "dylib",
    "dll",
    "exe",
    "d",
    "class",
    "pyc",
    "log",
    "pid",
    "tmp",
    "swp",
    "map",
    "db",
    "sqlite",
    "sqlite3",
    "db-wal",
    "db-journal",
    "coverage",
    "DS_Store",
];

/// What is carried from one snapshot to the next.
pub(super) struct Tracker {
    pub visible: Index,
    pub ignored: Index,
    /// What was ignored or too big when work began. If the agent drops an ignore rule, these would otherwise look
    /// like its own additions, and `undo` would delete them.
    pub spared: HashSet<TreePath>,
    left_out: Vec<TreePath>,
}

pub(super) struct Index {
    pub git: Git,
    /// Once a file is here it stays until it is deleted, so a new ignore rule cannot make it look deleted.
    pub known: HashSet<TreePath>,
    tree: Option<String>,
}

impl Checkout {
    /// The first snapshot of a run, or of its resumption. It settles what later ones leave alone.
    ///
    /// `own` are files that change because daveloop runs, such as the one its output is redirected to.
    /// What was ignored in the run's `earlier` snapshot stays so.
    pub fn first_snapshot(&mut self, own: &[PathBuf], earlier: Option<&Snapshot>) -> Result<Snapshot> {
        let inside = |path: &Path| path.strip_prefix(&self.root).ok().map(TreePath::new);
        let store = inside(&self.home).map(|folder| TreePath([&folder.0[..], b"/"].concat()));
        let mut tracker = self.open_tracker(own.iter().filter_map(|path| inside(path)).chain(store).collect())?;
        let (mut listing, touched) = self.survey(&tracker)?;
        let hidden = self.tree_changes(EMPTY_TREE, earlier.map_or(EMPTY_TREE, |it| &it.ignored))?;
        listing.hide(|path| hidden.iter().any(|file| file.path == *path));
        tracker
            .visible
            .keep_only(listing.tracked.iter().chain(&listing.untracked).filter(|it| !tracker.spared.contains(*it)))?;
        tracker.ignored.keep_only(&listing.ignored)?;
        let snapshot = tracker.update(&self.root, &listing, touched)?;
        tracker.spared.extend(listing.ignored);
        let spared: Vec<_> = tracker.spared.iter().map(|path| path.0.as_slice()).collect();
        fs::write(self.spared_file(), spared.join(&0)).context("cannot save the snapshot")?;
        self.tracker = Some(tracker);
        Ok(snapshot)
    }

    /// A later snapshot.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let mut tracker = self.take_tracker()?;
        let (mut listing, touched) = self.survey(&tracker)?;
        let moved = self.moved_backups(&tracker, &listing)?;
        for path in self.moved_from_spared(&tracker, &listing)?.iter().filter(|path| !moved.contains(path)) {
            tracker.leave_out(path);
        }
        listing.hide(|path| moved.contains(path) || tracker.ignored.known.contains(path));
        // The next test must see these changes, however little time they took.
        touched.iter().for_each(|path| drop_bytecode(&path.under(&self.root)));
        let snapshot = tracker.update(&self.root, &listing, touched)?;
        self.tracker = Some(tracker);
        Ok(snapshot)
    }

    /// Deletes ignored files and folders that were not there when work began. Only for trees that daveloop owns.
    pub fn remove_new_ignored(&mut self) -> Result<()> {
        let tracker = self.take_tracker()?;
        let (listing, _) = self.survey(&tracker)?;
        for path in listing.ignored.iter().filter(|path| tracker.is_new(path)).map(|path| path.under(&self.root)) {
            fs::remove_file(&path)
                .or_else(|_| fs::remove_dir_all(&path))
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    /// Files that snapshots have had to leave out since the last call.
    pub fn take_left_out(&mut self) -> Vec<String> {
        self.tracker.iter_mut().flat_map(|tracker| tracker.left_out.drain(..)).map(|path| path.to_string()).collect()
    }

    /// Written when work begins.
    pub(super) fn spared_file(&self) -> PathBuf {
        self.home.join("spared")
    }

    /// In a new process, as after a crash, it goes on from the last `first_snapshot`.
    fn take_tracker(&mut self) -> Result<Tracker> {
        if let Some(tracker) = self.tracker.take() {
            return Ok(tracker);
        }
        let spared = fs::read(self.spared_file()).context("the snapshot store is damaged")?;
        self.open_tracker(records(&spared).map(|path| TreePath(path.into())).collect())
    }

    fn open_tracker(&self, spared: HashSet<TreePath>) -> Result<Tracker> {
        self.create_store()?;
        let open = |name| Index::open(&self.git, &self.store().join(name));
        Ok(Tracker { visible: open("visible.index")?, ignored: open("ignored.index")?, spared, left_out: Vec::new() })
    }

    fn survey(&self, tracker: &Tracker) -> Result<(Listing, Vec<TreePath>)> {
        ensure!(!self.needs_repair(), "the files of a swap have yet to be put back");
        let lister = self.repository.as_ref().map_or_else(|| self.git.clone(), super::Repository::git);
        let (touched, listing) = both(|| tracker.visible.touched(), || Listing::of(&lister, &self.root));
        Ok((listing.context("cannot list the project's files")?, touched?))
    }
}

impl Tracker {
    fn update(&mut self, root: &Path, listing: &Listing, touched: Vec<TreePath>) -> Result<Snapshot> {
        let mut disk = Disk::new(root);
        let mut new: Vec<_> = listing.tracked.iter().filter(|path| self.is_new(path)).cloned().collect();
        let mut total = 0;
        for path in &listing.untracked {
            let Some(size) = self.is_new(path).then(|| disk.size(path)).flatten() else { continue };
            if size > LARGEST_UNTRACKED {
                self.leave_out(path);
                continue;
            }
            total += size;
            ensure!(
                total <= MOST_UNTRACKED_BYTES,
                "{} holds over 2 GiB of untracked files, too much to snapshot; ignore them in .gitignore, or use --no-git",
                root.display()
            );
            new.push(path.clone());
        }
        let (readable, unreadable): (Vec<_>, Vec<_>) = new.into_iter().partition(|path| !disk.is_unreadable(path));
        unreadable.iter().for_each(|path| self.leave_out(path));
        let tree = self.visible.update(&mut disk, touched, readable)?;

        let backups = self.new_backups(&mut disk, listing);
        let ignored = self.ignored.update(&mut disk, self.ignored.touched()?, backups)?;
        Ok(Snapshot { tree, ignored })
    }

    pub fn is_new(&self, path: &TreePath) -> bool {
        !self.visible.known.contains(path)
            && !self.spared.contains(path)
            && !path.folders().any(|folder| self.spared.contains(folder))
    }

    fn leave_out(&mut self, path: &TreePath) {
        self.spared.insert(path.clone());
        self.left_out.push(path.clone());
    }

    fn new_backups(&mut self, disk: &mut Disk, listing: &Listing) -> Vec<TreePath> {
        let worth_it = |path: &&TreePath| {
            let text = path.text();
            !text.ends_with('/') && text.rsplit_once('.').is_none_or(|(_, ending)| !NOT_BACKED_UP.contains(&ending))
        };
        let unseen = |path: &&TreePath| self.is_new(path) && !self.ignored.known.contains(*path);
        let mut new: Vec<_> = listing.ignored.iter().filter(worth_it).filter(unseen).cloned().collect();
        // Dot files near the root are the ones that people keep by hand.
        new.sort_by_key(|path| (!path.name().starts_with(b"."), path.folders().count()));
        new.truncate(MOST_IGNORED.saturating_sub(self.ignored.known.len()));
        new.retain(|path| disk.size(path).is_some_and(|size| size <= LARGEST_IGNORED) && !disk.is_unreadable(path));
        new
    }
}

impl Index {
    fn open(git: &Git, file: &Path) -> Result<Self> {
        // The tree's lock is held, so this can only be left over from a crash.
        let _ = fs::remove_file(file.with_extension("index.lock"));
        let git = git.with_index(file);
        let listed = if file.exists() { git.run(["ls-files", "-z"], &[]) } else { Ok(Vec::new()) };
        // The index is only a cache, so a damaged one is dropped.
        let listed = listed.or_else(|_| fs::remove_file(file).map(|()| Vec::new()))?;
        let known: HashSet<_> = records(&listed).map(|path| TreePath(path.into())).collect();
        Ok(Self { git, tree: known.is_empty().then(|| EMPTY_TREE.into()), known })
    }

    /// Known files whose size, times or mode differ from last time.
    fn touched(&self) -> Result<Vec<TreePath>> {
        if self.known.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.git.run(["diff-files", "-z", "--name-only"], &[])?;
        Ok(records(&listed).map(|path| TreePath(path.into())).collect())
    }

    fn keep_only<'a>(&mut self, wanted: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let wanted: HashSet<_> = wanted.into_iter().collect();
        let stale: Vec<_> = self.known.extract_if(|path| !wanted.contains(path)).collect();
        self.git.remove(&stale)
    }

    fn update(&mut self, disk: &mut Disk, mut touched: Vec<TreePath>, new: Vec<TreePath>) -> Result<String> {
        // A file that can no longer be read keeps its last known contents.
        touched.retain(|path| self.known.contains(path) && !disk.is_unreadable(path));
        let (mut present, gone): (Vec<_>, Vec<_>) = touched.into_iter().partition(|path| disk.size(path).is_some());
        present.extend(new.into_iter().filter(|path| disk.size(path).is_some()));
        if let Some(tree) = self.tree.as_ref().filter(|_| present.is_empty() && gone.is_empty()) {
            return Ok(tree.clone());
        }
        self.git.remove(&gone).and_then(|()| self.git.add(&present)).context("cannot take a snapshot")?;
        gone.iter().for_each(|path| _ = self.known.remove(path));
        self.known.extend(present);
        Ok(self.tree.insert(self.git.text(["write-tree"])?).clone())
    }
}
