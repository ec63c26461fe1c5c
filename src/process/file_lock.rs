//! A lock on a file that ends when it is dropped.

use std::fs::File;

/// Holds a file that has been locked.
pub struct FileLock(pub File);

impl Drop for FileLock {
    /// Unlocks explicitly. Closing the file is not enough, because a child that another thread is spawning briefly
    /// holds it open.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
