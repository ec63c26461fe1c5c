//! Finds out whether a command reads any of a copy's files, from their access times.

use std::fs;
use std::path::Path;

use filetime::FileTime;

use super::PrivateCopy;
use crate::checkout::bytecode::drop_bytecode;
use crate::snapshots::TreePath;

/// An access time older than any file. Most systems record a read only if the access time is older than the file.
const NEVER_READ: FileTime = FileTime::zero();

impl PrivateCopy {
    /// Runs `work`, and also returns whether it read any of these files. That is `None` if the file system does not
    /// record reads.
    pub async fn noticing_reads<T>(&self, paths: &[TreePath], work: impl Future<Output = T>) -> (T, Option<bool>) {
        let mut files: Vec<_> = paths.iter().map(|path| path.under(&self.place.path)).collect();
        // Python does not read a source file that it has compiled before.
        drop_bytecode(files.iter().cloned());
        files.retain(|file| file.symlink_metadata().is_ok_and(|found| found.is_file()) && mark_as_unread(file));
        let probe = self.copy_folder.join("read-probe");
        let records_reads =
            fs::write(&probe, "x").is_ok() && mark_as_unread(&probe) && fs::read(&probe).is_ok() && was_read(&probe);
        let outcome = work.await;
        (outcome, records_reads.then(|| files.iter().any(|file| was_read(file))))
    }
}

fn mark_as_unread(file: &Path) -> bool {
    filetime::set_file_atime(file, NEVER_READ).is_ok()
}

fn was_read(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| FileTime::from_last_access_time(&found) != NEVER_READ)
}
