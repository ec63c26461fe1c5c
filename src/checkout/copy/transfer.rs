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

use super::plan::{File, Plan};
use crate::process::{Redirects, Stop};

/// What a copy must leave free. Without it, the user's editor could not save, nor the run record anything.
const SPARE_BYTES: u64 = 16 << 20;
/// Beyond this many, threads only wait for the disk.
const MOST_THREADS: usize = 8;
/// A thread takes this many files at a time, so that two are seldom at work in the same folder.
const BATCH: usize = 256;
const LARGEST_REWRITTEN: u64 = 64 << 20;
const MEBIBYTE: u64 = 1 << 20;

/// Returns what could not be read, and is therefore missing.
pub fn copy_files(plan: &Plan, redirects: &Redirects, site: &Path, stop: &Stop) -> Result<Vec<PathBuf>> {
    check_room(plan, site)?;
    for folder in &plan.folders {
        fs::create_dir_all(&folder.path).with_context(|| format!("cannot create {}", folder.path.display()))?;
    }
    let transfer = Transfer { plan, redirects, stop, now: SystemTime::now(), next_batch: AtomicUsize::new(0) };
    let batches = plan.files.len().div_ceil(BATCH);
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS).min(batches);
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

/// It comes last, since nothing can be put into a folder that is read-only.
pub fn set_folder_permissions(plan: &Plan) {
    for folder in plan.folders.iter().rev() {
        let _ = fs::set_permissions(&folder.path, folder.permissions.clone());
    }
}

pub fn set_time(file: &Path, modified: SystemTime) -> io::Result<()> {
    let time = FileTime::from_system_time(modified);
    filetime::set_symlink_file_times(file, time, time)
}

fn check_room(plan: &Plan, site: &Path) -> Result<()> {
    let Ok(free) = fs4::available_space(site) else { return Ok(()) };
    let needed = plan.bytes() + SPARE_BYTES;
    if needed <= free || (free >= SPARE_BYTES && can_share_blocks(plan, site)) {
        return Ok(());
    }
    bail!(
        "there is too little disk space: the copy needs {} MiB, but {} has {} MiB free; free some space there, or set \
         XDG_STATE_HOME to a folder on a larger disk",
        needed.div_ceil(MEBIBYTE),
        site.parent().unwrap_or(site).display(),
        free / MEBIBYTE
    )
}

/// Whether a copy of a file takes no room until it is changed, as on APFS, Btrfs and XFS.
fn can_share_blocks(plan: &Plan, site: &Path) -> bool {
    let Some(largest) = plan.files.iter().max_by_key(|file| file.bytes) else { return false };
    let trial = site.join("trial");
    let can_share = reflink_copy::reflink(&largest.route.from, &trial).is_ok();
    let _ = fs::remove_file(trial);
    can_share
}

struct Transfer<'a> {
    plan: &'a Plan,
    redirects: &'a Redirects,
    stop: &'a Stop,
    /// All source files get the one time, so that none looks as if it had to be made again from another.
    now: SystemTime,
    next_batch: AtomicUsize,
}

impl Transfer<'_> {
    /// Returns the files that could not be read.
    fn work(&self) -> Result<Vec<PathBuf>> {
        let mut unreadable = Vec::new();
        while let Some(batch) = self.plan.files.chunks(BATCH).nth(self.next_batch.fetch_add(1, Ordering::Relaxed)) {
            self.stop.check()?;
            for file in batch {
                let Err(error) = self.copy(file) else { continue };
                let original = &file.route.from;
                if error.kind() == ErrorKind::PermissionDenied {
                    unreadable.push(original.clone());
                } else if error.kind() != ErrorKind::NotFound && original.is_file() {
                    // Otherwise the user, who is at work in the original, has deleted or replaced the file.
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
            // It keeps its new time, or Python would trust what it had compiled from the old text.
            return fs::set_permissions(&route.to, route.from.metadata()?.permissions());
        }
        // This shares the file's blocks where the file system can.
        fs::copy(&route.from, &route.to)?;
        set_time(&route.to, modified.unwrap_or(self.now))
    }

    /// `None` unless the file is text that names the original.
    fn rewritten(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        if !file.may_name_paths || self.redirects.is_empty() || file.bytes > LARGEST_REWRITTEN {
            return Ok(None);
        }
        let mut source = fs::File::open(&file.route.from)?;
        let mut contents = Vec::new();
        // Most files that are not text show it at once, and need not be read to their end.
        for length in [4096, LARGEST_REWRITTEN] {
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
