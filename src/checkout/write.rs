//! Writes snapshot contents to the working tree, one whole file at a time and never through a link.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::{Change, Checkout, Mode, TreePath};

/// A file is written under this name and then renamed. It is fixed so that a repair can find a stray one.
pub(super) const TEMPORARY: &str = ".daveloop-tmp";

/// Looks at files as git does: one that lies behind a link does not exist.
pub(super) struct Disk<'a> {
    root: &'a Path,
    real_folders: HashMap<Vec<u8>, bool>,
}

impl<'a> Disk<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, real_folders: HashMap::new() }
    }

    fn metadata(&mut self, path: &TreePath) -> Option<Metadata> {
        let look = |path: &TreePath| fs::symlink_metadata(path.under(self.root)).ok();
        for folder in path.folders() {
            let is_real = || look(&TreePath(folder[..folder.len() - 1].into())).is_some_and(|found| found.is_dir());
            self.real_folders.entry(folder.into()).or_insert_with(is_real).then_some(())?;
        }
        look(path).filter(|found| found.is_file() || found.is_symlink())
    }

    /// `None` unless it is a file or a link.
    pub fn size(&mut self, path: &TreePath) -> Option<u64> {
        self.metadata(path).map(|found| found.len())
    }

    pub fn is_unreadable(&mut self, path: &TreePath) -> bool {
        self.metadata(path).is_some_and(|found| found.is_file() && fs::File::open(path.under(self.root)).is_err())
    }

    pub fn permissions(&mut self, path: &TreePath) -> Option<u32> {
        self.metadata(path).filter(Metadata::is_file).and_then(|found| os::permissions(&found))
    }
}

impl Checkout {
    /// Brings each path to its `to` state. Safe to repeat after a crash.
    pub fn apply(&self, changes: &[Change]) -> Result<()> {
        self.apply_with(changes, |change| change.ignored.then_some(0o600))
    }

    /// `permissions` are for files that have to be created; others keep their own.
    pub(super) fn apply_with(&self, changes: &[Change], permissions: impl Fn(&Change) -> Option<u32>) -> Result<()> {
        let mut disk = Disk::new(&self.root);
        let failed = |change: &Change| format!("cannot write {}", change.path.under(&self.root).display());
        for change in changes.iter().filter(|change| change.to.is_none() && disk.size(&change.path).is_some()) {
            self.remove(&change.path.under(&self.root)).with_context(|| failed(change))?;
        }
        let writes: Vec<_> = changes.iter().filter_map(|change| Some((change, change.to.as_ref()?))).collect();
        for batch in writes.chunks(64) {
            let ids: Vec<_> = batch.iter().map(|(_, entry)| entry.blob.as_str()).collect();
            for ((change, entry), bytes) in batch.iter().zip(self.git.blobs(&ids)?) {
                let bytes = bytes.with_context(|| format!("the snapshot store has lost {}", change.path))?;
                self.write(&change.path, &bytes, entry.mode, permissions(change)).with_context(|| failed(change))?;
            }
        }
        Ok(())
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)?;
        drop_bytecode(file);
        let folders = file.ancestors().skip(1).take_while(|folder| *folder != self.root);
        // Never the folder that daveloop itself runs in. The first that is not empty ends it.
        let here = std::env::current_dir().ok();
        let _ = folders.take_while(|folder| Some(*folder) != here.as_deref()).try_for_each(fs::remove_dir);
        Ok(())
    }

    fn write(&self, path: &TreePath, bytes: &[u8], mode: Mode, permissions: Option<u32>) -> io::Result<()> {
        for folder in path.folders() {
            let folder = TreePath(folder[..folder.len() - 1].into()).under(&self.root);
            match fs::symlink_metadata(&folder) {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Err(io::Error::other(format!("{} is in the way; move it", folder.display()))),
                Err(_) => fs::create_dir(&folder)?,
            }
        }
        let file = path.under(&self.root);
        let old = fs::symlink_metadata(&file).ok();
        if old.as_ref().is_some_and(Metadata::is_dir) {
            remove_if_hollow(&file)?;
        }
        let temporary = file.with_file_name(TEMPORARY);
        let _ = fs::remove_file(&temporary);
        let written = if mode == Mode::Link {
            os::link(bytes, &temporary)
        } else {
            os::create(&temporary, mode, old.filter(Metadata::is_file), permissions)
                .and_then(|mut new| new.write_all(bytes))
        };
        written.and_then(|()| fs::rename(&temporary, &file)).inspect_err(|_| drop(fs::remove_file(&temporary)))?;
        drop_bytecode(&file);
        Ok(())
    }
}

/// Removes a folder that holds nothing but more folders.
fn remove_if_hollow(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if !entry.file_type()?.is_dir() {
            return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, "a folder of that name is in the way; move it"));
        }
        remove_if_hollow(&entry.path())?;
    }
    fs::remove_dir(folder)
}

/// Python trusts a `.pyc` whose source has the same size and was written in the same second.
pub(super) fn drop_bytecode(source: &Path) {
    let (Some(folder), Some(stem)) = (source.parent(), source.file_stem()) else { return };
    if source.extension().is_none_or(|ending| ending != "py") {
        return;
    }
    let relative: PathBuf = folder.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let elsewhere = std::env::var_os("PYTHONPYCACHEPREFIX").map(|prefix| Path::new(&prefix).join(relative));
    let prefix = format!("{}.", stem.display());
    for cache in elsewhere.into_iter().chain([folder.join("__pycache__")]) {
        for compiled in fs::read_dir(&cache).into_iter().flatten().flatten() {
            if compiled.file_name().to_str().is_some_and(|name| name.starts_with(&prefix) && name.ends_with(".pyc")) {
                let _ = fs::remove_file(compiled.path());
            }
        }
        let _ = fs::remove_dir(cache);
    }
}

#[cfg(unix)]
mod os {
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
    use std::path::Path;

    use super::Mode;
    use crate::checkout::change::native;

    pub fn permissions(file: &Metadata) -> Option<u32> {
        Some(file.mode() & 0o7777)
    }

    pub fn link(target: &[u8], at: &Path) -> io::Result<()> {
        symlink(native(target), at)
    }

    pub fn create(at: &Path, mode: Mode, old: Option<Metadata>, otherwise: Option<u32>) -> io::Result<File> {
        let executable = mode == Mode::Executable;
        let file =
            File::options().write(true).create_new(true).mode(if executable { 0o777 } else { 0o666 }).open(at)?;
        if let Some(old) = &old {
            // Matters to root in a container, working on a user's files. Others may not, and need not.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        if let Some(bits) = old.as_ref().and_then(permissions).or(otherwise) {
            let bits = match (executable, bits & 0o100 != 0) {
                (true, false) => bits | 0o100 | (bits & 0o044) >> 2,
                (false, true) => bits & !0o111,
                _ => bits,
            };
            file.set_permissions(Permissions::from_mode(bits))?;
        }
        Ok(file)
    }
}

#[cfg(windows)]
mod os {
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::path::Path;

    use super::Mode;
    use crate::checkout::change::native;

    pub fn permissions(_file: &Metadata) -> Option<u32> {
        None
    }

    /// Without the right to make links, git too writes the target as a plain file.
    pub fn link(target: &[u8], at: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(native(target), at).or_else(|_| fs::write(at, target))
    }

    pub fn create(at: &Path, _mode: Mode, _old: Option<Metadata>, _otherwise: Option<u32>) -> io::Result<File> {
        File::create_new(at)
    }
}
