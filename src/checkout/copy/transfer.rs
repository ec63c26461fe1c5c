//! Writes the folders and files of a copy, unless the disk is too small for them.

use std::borrow::Cow;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;
use std::{panic, thread};

use anyhow::{Context, Result, bail};
use filetime::FileTime;

use super::plan::{CopyPlan, File};
use crate::process::{Redirects, Stop};

/// The disk space that a copy must leave free, so that the user's editor can save and the run can write its records.
const MIN_FREE_BYTES: u64 = 16 << 20;
/// Beyond this many, threads only wait for the disk.
const MAX_THREADS: usize = 8;
/// A thread takes this many files at a time, so that two threads rarely write to the same folder.
const BATCH_SIZE: usize = 256;
const MAX_REWRITTEN_BYTES: u64 = 64 << 20;
const MEBIBYTE: u64 = 1 << 20;

/// Copies the planned folders and files. Returns those that could not be read, and are therefore missing.
pub fn copy_files(plan: &CopyPlan, redirects: &Redirects, copy_folder: &Path, stop: &Stop) -> Result<Vec<PathBuf>> {
    check_disk_space(plan, copy_folder)?;
    for folder in &plan.folders {
        fs::create_dir_all(&folder.path).with_context(|| format!("cannot create {}", folder.path.display()))?;
    }
    let transfer = Transfer { plan, redirects, stop, now: SystemTime::now(), next_batch: AtomicUsize::new(0) };
    let batches = plan.files.len().div_ceil(BATCH_SIZE);
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS).min(batches);
    let mut unreadable = plan.unreadable.clone();
    thread::scope(|scope| -> Result<()> {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(|| transfer.work())).collect();
        for worker in workers {
            unreadable.extend(worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?);
        }
        Ok(())
    })?;
    Ok(unreadable)
}

/// Sets the permissions of the copied folders. Call it last, because nothing can be added to a read-only folder.
pub fn set_folder_permissions(plan: &CopyPlan) {
    for folder in plan.folders.iter().rev() {
        let _ = fs::set_permissions(&folder.path, folder.permissions.clone());
    }
}

pub fn set_time(file: &Path, modified: SystemTime) -> io::Result<()> {
    let time = FileTime::from_system_time(modified);
    filetime::set_symlink_file_times(file, time, time)
}

fn check_disk_space(plan: &CopyPlan, copy_folder: &Path) -> Result<()> {
    let Ok(free) = fs4::available_space(copy_folder) else { return Ok(()) };
    let needed = plan.bytes() + MIN_FREE_BYTES;
    if needed <= free || (free >= MIN_FREE_BYTES && can_share_blocks(plan, copy_folder)) {
        return Ok(());
    }
    bail!(
        "there is too little disk space: the copy needs {} MiB, but {} has {} MiB free; free some space there, or set \
         XDG_STATE_HOME to a folder on a larger disk",
        needed.div_ceil(MEBIBYTE),
        copy_folder.parent().unwrap_or(copy_folder).display(),
        free / MEBIBYTE
    )
}

/// Whether the file system supports copy-on-write clones, as APFS, Btrfs and XFS do. Those take no space until edited.
fn can_share_blocks(plan: &CopyPlan, copy_folder: &Path) -> bool {
    let Some(largest) = plan.files.iter().max_by_key(|file| file.bytes) else { return false };
    let probe = copy_folder.join("trial");
    let can_share = reflink_copy::reflink(&largest.route.from, &probe).is_ok();
    let _ = fs::remove_file(probe);
    can_share
}

struct Transfer<'a> {
    plan: &'a CopyPlan,
    redirects: &'a Redirects,
    stop: &'a Stop,
    /// The time that all source files get, so that none looks out of date relative to another.
    now: SystemTime,
    next_batch: AtomicUsize,
}

impl Transfer<'_> {
    /// Copies batches until none is left. Returns the files that could not be read.
    fn work(&self) -> Result<Vec<PathBuf>> {
        let mut unreadable = Vec::new();
        while let Some(batch) = self.plan.files.chunks(BATCH_SIZE).nth(self.next_batch.fetch_add(1, Ordering::Relaxed))
        {
            self.stop.check()?;
            for file in batch {
                let Err(error) = self.copy(file) else { continue };
                let original = &file.route.from;
                if error.kind() == ErrorKind::PermissionDenied {
                    unreadable.push(original.clone());
                } else if error.kind() != ErrorKind::NotFound && original.is_file() {
                    // In the other cases the user has deleted or replaced the original file, which is not an error.
                    return Err(error).with_context(|| format!("cannot copy {}", original.display()));
                }
            }
        }
        Ok(unreadable)
    }

    fn copy(&self, file: &File) -> io::Result<()> {
        let File { route, modified, .. } = file;
        if let Some(rewritten) = self.rewritten(file)? {
            fs::write(&route.to, rewritten)?;
            // Keep the new modification time, or Python would reuse bytecode compiled from the old text.
            return fs::set_permissions(&route.to, route.from.metadata()?.permissions());
        }
        // This shares the file's blocks where the file system can.
        fs::copy(&route.from, &route.to)?;
        set_time(&route.to, modified.unwrap_or(self.now))
    }

    /// The file's contents with the original's paths rewritten. `None` unless it is a text file that has such paths.
    fn rewritten(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        if !file.may_contain_paths || self.redirects.is_empty() || file.bytes > MAX_REWRITTEN_BYTES {
            return Ok(None);
        }
        let mut source = fs::File::open(&file.route.from)?;
        let mut contents = Vec::new();
        // Most binary files have a NUL near the start, so they need not be read to the end.
        for length in [4096, MAX_REWRITTEN_BYTES] {
            source.by_ref().take(length).read_to_end(&mut contents)?;
            if contents.contains(&0) {
                return Ok(None);
            }
        }
        Ok(match self.redirects.in_bytes(&contents) {
            Cow::Owned(rewritten) => Some(rewritten),
            Cow::Borrowed(_) => None,
        })
    }
}
