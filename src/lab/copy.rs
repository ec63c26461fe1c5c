//! Makes and removes the private copy that a lab works in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tester::LabConfig;
use crate::checkout::{Checkout, CopyRequest, PrivateCopy};
use crate::model::ids::CommitId;
use crate::model::isolation::{CopyForm, CopyPlace, Isolation};
use crate::model::outcome::Halt;
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::process::{PathMapping, Stop};
use crate::snapshots::{Change, Snapshots};
use crate::store::copies::CopyFolder;
use crate::store::files;
use crate::store::own_files::own_files;

/// The maximum number of tries at making a copy. Copying restarts if the user commits or switches branches meanwhile.
const MAX_COPY_TRIES: usize = 3;

/// What to copy, and how.
pub struct CopySpec<'a> {
    pub original: &'a Checkout,
    /// The folder of the original in which commands would start.
    pub dir: &'a Path,
    pub isolation: Isolation,
    /// The commands that will run in the copy. They may name a virtual environment, which is then copied too.
    pub commands: Vec<CommandLine>,
    /// The version to reset the copy to. With `None`, the copy keeps the original's current files.
    pub start: Option<CopyStart<'a>>,
    /// Copying is given up when this fires.
    pub stop: Stop,
}

/// The stored version that a new copy is reset to.
pub struct CopyStart<'a> {
    pub snapshot: &'a Snapshot,
    /// The commit that the copy's HEAD is put on.
    pub commit: Option<&'a CommitId>,
    /// Decides which ignored files are reset: only those that differ between `base` and `snapshot`. The others keep the
    /// original's current contents, because the user may have added a missing key to one.
    pub base: &'a Snapshot,
    /// Further changes to ignored files, which the caller may make later.
    pub optional: &'a [Change],
}

/// A lab's private copy.
pub struct LabCopy {
    pub(super) files: PrivateCopy,
    /// Notes for the user about how the copy was made.
    pub notes: Vec<String>,
    site: CopyFolder,
}

impl LabCopy {
    /// Makes the copy, and returns it with its checkout.
    pub(super) fn make(site: CopyFolder, spec: &CopySpec, config: &LabConfig) -> Result<(Checkout, Self)> {
        let mut maker = CopyMaker { spec, config, site: &site, notes: Vec::new() };
        match maker.copy_and_reset() {
            Ok((checkout, files)) => Ok((checkout, Self { files, notes: maker.notes, site })),
            Err(error) => {
                // If the removal fails, the next command tries again.
                let _ = remove_copy(site, spec.original.snapshots());
                Err(error).context("cannot make a private copy")
            }
        }
    }

    pub fn place(&self) -> &CopyPlace {
        &self.files.place
    }

    pub(super) fn path_mapping(&self) -> &PathMapping {
        &self.files.path_mapping
    }

    /// A folder beside the copy, which commands in the copy can read and which is removed with it.
    pub fn site(&self) -> &Path {
        self.site.path()
    }

    /// The files and folders of the original that could not be read, and so are missing from the copy.
    pub fn unreadable(&self) -> &[PathBuf] {
        &self.files.unreadable
    }

    pub(super) fn remove(self, snapshots: &Snapshots) -> Result<()> {
        // Dropping the files ends their mount, which must happen before they are removed.
        drop(self.files);
        remove_copy(self.site, snapshots)
    }
}

/// Opens the checkout in a copy that a dead process left at `site`. Returns `None` if the copy was never completed.
pub fn checkout_left_at(site: &CopyFolder, place: &CopyPlace, original: &Checkout) -> Option<Checkout> {
    let exists = place.path.starts_with(site.path()) && place.path.exists();
    exists.then(|| original.copied_to(&place.path, &records_in(site)))
}

/// Whether `change` writes the path of the copy at `place` into a file. Commands never see the path of a mount.
pub fn adds_path_of(place: &CopyPlace, change: &Change, snapshots: &Snapshots) -> Result<bool> {
    if place.form != CopyForm::Plain {
        return Ok(false);
    }
    let mentions = |version| -> Result<usize> {
        let contents = snapshots.read_or_empty(version)?;
        Ok(memchr::memmem::find_iter(&contents, place.path.as_os_str().as_encoded_bytes()).count())
    };
    let after = mentions(&change.to)?;
    Ok(after > 0 && after > mentions(&change.from)?)
}

pub fn remove_copy(site: CopyFolder, snapshots: &Snapshots) -> Result<()> {
    snapshots.drop_indexes(&records_in(&site));
    site.remove()
}

/// The folder of a copy that corresponds to the folder `dir` below the original's `root`.
pub fn dir_in_copy(place: &CopyPlace, root: &Path, dir: &Path) -> PathBuf {
    let below = dir.strip_prefix(root).unwrap_or(Path::new(""));
    place.path.join(below).components().collect()
}

fn records_in(site: &CopyFolder) -> PathBuf {
    site.path().join("records")
}

struct CopyMaker<'a> {
    spec: &'a CopySpec<'a>,
    config: &'a LabConfig,
    site: &'a CopyFolder,
    notes: Vec<String>,
}

impl CopyMaker<'_> {
    fn copy_and_reset(&mut self) -> Result<(Checkout, PrivateCopy)> {
        let original = self.spec.original;
        let swap_lock = original.hold_off_swaps(&self.spec.stop)?;
        let copy = self.copy_at_stable_head()?;
        drop(swap_lock);
        let records = records_in(self.site);
        files::create_private_dir(&records)?;
        original.snapshots().drop_indexes(&records);
        let mut checkout = original.copied_to(&copy.place.path, &records);
        if let Some(start) = &self.spec.start {
            self.reset(&mut checkout, &copy, start)?;
        }
        Ok((checkout, copy))
    }

    /// Makes the copy, restarting if HEAD moves meanwhile, because the copy would then mix files from two commits.
    fn copy_at_stable_head(&mut self) -> Result<PrivateCopy> {
        for _ in 1..MAX_COPY_TRIES {
            let commit = self.spec.original.head_commit();
            let copy = self.copy_in_first_form_that_works()?;
            if self.spec.original.head_commit() == commit {
                return Ok(copy);
            }
            drop(copy);
            self.notes.clear();
            self.site.empty()?;
        }
        self.copy_in_first_form_that_works()
    }

    fn copy_in_first_form_that_works(&mut self) -> Result<PrivateCopy> {
        match self.spec.isolation {
            Isolation::Mount => {
                self.copy_as(CopyForm::Mount).context("isolation is set to \"mount\", but the mount failed")
            }
            Isolation::Copy => self.copy_as(CopyForm::Plain),
            Isolation::Auto if !cfg!(target_os = "linux") => self.copy_as(CopyForm::Plain),
            Isolation::Auto => match self.copy_as(CopyForm::Mount) {
                Err(error) if !error.is::<Halt>() => {
                    self.notes.push(format!("Using a plain copy, because the copy could not be mounted: {error:#}"));
                    self.site.empty()?;
                    self.copy_as(CopyForm::Plain)
                }
                mounted => mounted,
            },
        }
    }

    fn copy_as(&self, form: CopyForm) -> Result<PrivateCopy> {
        let words: Vec<_> = self.spec.commands.iter().flat_map(CommandLine::words).collect();
        let mut ignored_to_write = Vec::new();
        if let Some(CopyStart { snapshot, base, optional, .. }) = &self.spec.start {
            let changes = self.spec.original.snapshots().tree_changes(&base.ignored, &snapshot.ignored)?;
            ignored_to_write.extend(changes.iter().chain(*optional).map(|change| change.path.clone()));
        }
        self.spec.original.make_copy(&CopyRequest {
            site: self.site.path(),
            form,
            dir: self.spec.dir,
            command_words: &words,
            ignored_to_write: &ignored_to_write,
            stop: &self.spec.stop,
        })
    }

    fn reset(&mut self, checkout: &mut Checkout, copy: &PrivateCopy, start: &CopyStart) -> Result<()> {
        let wanted = start.snapshot;
        if let Some(commit) = start.commit
            && let Err(error) = checkout.return_to(commit, wanted.branch.as_deref())
        {
            self.notes.push(format!("The copy's HEAD could not be moved to the run's starting commit: {error:#}"));
        }
        let dir = dir_in_copy(&copy.place, self.spec.original.root(), self.spec.dir);
        let left_out = [own_files(&self.config.settings, &dir), copy.overlaid.clone()].concat();
        let now = checkout.first_snapshot(&left_out, Some(wanted))?;
        let snapshots = checkout.snapshots();
        let since_base = snapshots.changes(start.base, wanted)?;
        let is_changed_since_base = |change: &Change| since_base.iter().any(|other| other.path == change.path);
        let mut changes = snapshots.changes(&now, wanted)?;
        changes.retain(|change| {
            is_changed_since_base(change) || !(change.ignored || copy.retargeted.contains(&change.path))
        });
        let restored = snapshots.with_changes(&now, &changes)?;
        checkout.reset_to(&Snapshot { permissions: wanted.permissions.clone(), ..restored })
    }
}
