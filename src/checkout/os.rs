//! Platform-specific code for creating files and for detecting that a file has changed.

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[cfg(unix)]
mod unix {
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
    use std::path::Path;
    use std::time::{Duration, SystemTime};

    use crate::snapshots::{Mode, native_path};

    pub fn permissions(file: &Metadata) -> Option<u32> {
        Some(file.mode() & 0o7777)
    }

    /// When the file's contents or metadata last changed (ctime). Unlike the modification time, no program can set it.
    pub fn status_time(file: &Metadata) -> Option<SystemTime> {
        let since_epoch = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }

    pub fn inode(file: &Metadata) -> Option<u64> {
        Some(file.ino())
    }

    pub fn link(target: &[u8], at: &Path) -> io::Result<()> {
        symlink(native_path(target), at)
    }

    /// Creates a file, with the same owner as the `replaced` file if there is one.
    pub fn create(at: &Path, mode: Mode, replaced: Option<&Metadata>, permissions: Option<u32>) -> io::Result<File> {
        let usual = if mode == Mode::Executable { 0o777 } else { 0o666 };
        let bits = permissions.map(|bits| with_executable_bits_of(mode, bits));
        let file = File::options().write(true).create_new(true).mode(bits.unwrap_or(usual)).open(at)?;
        let created = file.metadata()?;
        if let Some(replaced) = replaced
            && (replaced.uid(), replaced.gid()) != (created.uid(), created.gid())
        {
            // This matters when root in a container works on a user's files. Other users cannot do it, and need not.
            let _ = fchown(&file, Some(replaced.uid()), Some(replaced.gid()));
        }
        if let Some(bits) = bits
            && bits != created.mode() & 0o7777
        {
            // Some file systems have one mode for all their files, and refuse any other.
            let _ = file.set_permissions(Permissions::from_mode(bits));
        }
        Ok(file)
    }

    pub fn set_permissions(at: &Path, bits: u32) {
        let _ = std::fs::set_permissions(at, Permissions::from_mode(bits));
    }

    fn with_executable_bits_of(mode: Mode, bits: u32) -> u32 {
        let is_executable = bits & 0o100 != 0;
        if mode == Mode::Executable && !is_executable {
            // Make it executable for the owner, and for everyone who can read it.
            bits | 0o100 | (bits & 0o044) >> 2
        } else if mode != Mode::Executable && is_executable {
            bits & !0o111
        } else {
            bits
        }
    }
}

#[cfg(windows)]
mod windows {
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::os::windows::fs::symlink_file;
    use std::path::Path;
    use std::time::SystemTime;

    use crate::snapshots::{Mode, native_path};

    pub fn permissions(_file: &Metadata) -> Option<u32> {
        None
    }

    /// The creation time, which git also uses in place of ctime on Windows.
    pub fn status_time(file: &Metadata) -> Option<SystemTime> {
        file.created().ok()
    }

    pub fn inode(_file: &Metadata) -> Option<u64> {
        None
    }

    /// Creates a symlink. Without the privilege to do so, it writes the target to a plain file, as git does.
    pub fn link(target: &[u8], at: &Path) -> io::Result<()> {
        symlink_file(native_path(target), at).or_else(|_| fs::write(at, target))
    }

    pub fn create(at: &Path, _mode: Mode, _replaced: Option<&Metadata>, _bits: Option<u32>) -> io::Result<File> {
        File::create_new(at)
    }

    pub fn set_permissions(_at: &Path, _bits: u32) {}
}
