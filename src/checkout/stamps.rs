//! Detects which files may have changed from their times and sizes, as git's index does, but without starting git.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::disk::Disk;
use super::os;
use crate::snapshots::TreePath;

/// How old a file must be before its stamp is trusted. The coarsest file system clock ticks every two seconds.
pub const SETTLING_TIME: Duration = Duration::from_secs(3);

/// The last known stamp of each file. Stamp a file before reading it, so that a change during the read is detected next
/// time.
pub struct Stamps {
    /// A folder in which a temporary file can be created, to read the file system's clock.
    scratch: PathBuf,
    last_seen: HashMap<TreePath, RecordedStamp>,
}

struct RecordedStamp {
    stamp: FileStamp,
    /// Whether the file was older than [`SETTLING_TIME`]. If not, it can be written again within the same clock tick
    /// and keep its stamp.
    had_settled: bool,
}

#[derive(PartialEq)]
struct FileStamp {
    size: u64,
    modified: SystemTime,
    status_changed: SystemTime,
    inode: Option<u64>,
    permissions: Option<u32>,
}

/// What has happened to some files since they were last stamped.
#[derive(Default)]
pub struct StampChanges {
    /// Files whose stamp has changed, or that had none.
    pub touched: Vec<TreePath>,
    /// Files whose stamp is unchanged, but was taken too soon after a write to be trusted.
    pub racy: Vec<TreePath>,
    /// Whether any file is deleted or inaccessible.
    pub some_missing: bool,
}

impl Stamps {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.into(), last_seen: HashMap::new() }
    }

    /// Stamps these files again, and reports which ones changed.
    pub fn refresh<'a>(&mut self, disk: &mut Disk, paths: impl IntoIterator<Item = &'a TreePath>) -> StampChanges {
        let settled_before = self.settled_before().unwrap_or(SystemTime::UNIX_EPOCH);
        let mut changes = StampChanges::default();
        for path in paths {
            let Some(metadata) = disk.metadata(path) else {
                self.forget(path);
                changes.some_missing = true;
                continue;
            };
            let Some(stamp) = FileStamp::of(&metadata) else {
                self.forget(path);
                changes.touched.push(path.clone());
                continue;
            };
            match self.last_seen.get(path) {
                Some(seen) if seen.stamp == stamp && seen.had_settled => continue,
                Some(seen) if seen.stamp == stamp => changes.racy.push(path.clone()),
                _ => changes.touched.push(path.clone()),
            }
            self.last_seen
                .insert(path.clone(), RecordedStamp { had_settled: stamp.is_older_than(settled_before), stamp });
        }
        changes
    }

    /// Drops a file's stamp, so that it counts as touched next time.
    pub fn forget(&mut self, path: &TreePath) {
        self.last_seen.remove(path);
    }

    /// The time before which files count as settled. A network file system's clock can be behind this machine's, so the
    /// earlier of the two clocks is used.
    fn settled_before(&self) -> Option<SystemTime> {
        let probe = tempfile::tempfile_in(&self.scratch).ok()?;
        let file_system_time = probe.metadata().ok()?.modified().ok()?;
        file_system_time.min(SystemTime::now()).checked_sub(SETTLING_TIME)
    }
}

impl FileStamp {
    fn of(file: &Metadata) -> Option<Self> {
        Some(Self {
            size: file.len(),
            modified: file.modified().ok()?,
            status_changed: os::status_time(file)?,
            inode: os::inode(file),
            permissions: os::permissions(file),
        })
    }

    fn is_older_than(&self, time: SystemTime) -> bool {
        self.modified < time && self.status_changed < time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_stamp_proves_nothing_for_a_file_that_was_just_written() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a"), "1").unwrap();
        let paths = [TreePath::new("a".as_ref())];
        let mut stamps = Stamps::new(folder.path());
        let mut disk = Disk::new(folder.path());
        assert_eq!(stamps.refresh(&mut disk, &paths).touched, paths);
        assert_eq!(stamps.refresh(&mut disk, &paths).racy, paths);
    }
}
