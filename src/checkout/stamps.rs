//! Tells which files may have changed from their times and sizes, as git's index does, but without starting git.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::disk::Disk;
use super::os;
use crate::snapshots::TreePath;

/// Longer than a tick of the coarsest file system's clock, which is two seconds.
pub const SETTLING_TIME: Duration = Duration::from_secs(3);

/// Each file must be stamped before it is read, so that a change while it is being read shows the next time.
pub struct Stamps {
    /// Where a file can be made, to learn the time as the file system has it.
    scratch: PathBuf,
    last_seen: HashMap<TreePath, Seen>,
}

struct Seen {
    stamp: Stamp,
    /// A file that has not settled can be written again within the same tick of the clock, and keep its stamp.
    had_settled: bool,
}

#[derive(PartialEq)]
struct Stamp {
    size: u64,
    modified: SystemTime,
    status_changed: SystemTime,
    inode: Option<u64>,
    permissions: Option<u32>,
}

/// What has happened to some files since they were last stamped.
#[derive(Default)]
pub struct Findings {
    /// Files whose stamp is new.
    pub touched: Vec<TreePath>,
    /// Files whose stamp is the same, but was taken before they had settled.
    pub doubtful: Vec<TreePath>,
    /// Whether a file is gone, or out of reach.
    pub some_missing: bool,
}

impl Stamps {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.into(), last_seen: HashMap::new() }
    }

    /// Stamps these files anew.
    pub fn renew<'a>(&mut self, disk: &mut Disk, paths: impl IntoIterator<Item = &'a TreePath>) -> Findings {
        let settled_before = self.settled_before().unwrap_or(SystemTime::UNIX_EPOCH);
        let mut findings = Findings::default();
        for path in paths {
            let Some(metadata) = disk.metadata(path) else {
                self.forget(path);
                findings.some_missing = true;
                continue;
            };
            let Some(stamp) = Stamp::of(&metadata) else {
                self.forget(path);
                findings.touched.push(path.clone());
                continue;
            };
            match self.last_seen.get(path) {
                Some(seen) if seen.stamp == stamp && seen.had_settled => continue,
                Some(seen) if seen.stamp == stamp => findings.doubtful.push(path.clone()),
                _ => findings.touched.push(path.clone()),
            }
            self.last_seen.insert(path.clone(), Seen { had_settled: stamp.is_older_than(settled_before), stamp });
        }
        findings
    }

    /// The file will count as touched the next time.
    pub fn forget(&mut self, path: &TreePath) {
        self.last_seen.remove(path);
    }

    /// The clock of a network file system can be behind this machine's, so the earlier of the two counts.
    fn settled_before(&self) -> Option<SystemTime> {
        let probe = tempfile::tempfile_in(&self.scratch).ok()?;
        let file_system_time = probe.metadata().ok()?.modified().ok()?;
        file_system_time.min(SystemTime::now()).checked_sub(SETTLING_TIME)
    }
}

impl Stamp {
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
        assert_eq!(stamps.renew(&mut disk, &paths).touched, paths);
        assert_eq!(stamps.renew(&mut disk, &paths).doubtful, paths);
    }
}
