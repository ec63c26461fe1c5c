//! Transfers files that root has created in a user's project to that user, who could otherwise not read or remove them.

use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;
use std::time::SystemTime;

use ignore::WalkBuilder;

const ROOT: u32 = 0;

/// Gives the project's owner the records and the files that root has written. Does nothing unless daveloop runs as root
/// in a project that another user owns.
///
/// In the project and its git directory, only files that root has written after `since` change owner.
pub fn hand_over(project: &Path, records: &Path, since: SystemTime) {
    let Ok(owner) = project.metadata() else { return };
    if !rustix::process::geteuid().is_root() || owner.uid() == ROOT {
        return;
    }
    let since = since.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_secs());
    // A file system's clock is coarse, and can lag.
    let is_new = |file: &Metadata| file.ctime() >= since.cast_signed() - 1;
    chown_recursively(project, &owner, is_new);
    chown_recursively(&project.join(".daveloop"), &owner, |_| true);

    // Transfer the records only if they are inside a folder of the owner's, and not, say, in root's home folder.
    let is_owned_by_root = |folder: &&Path| folder.metadata().is_ok_and(|found| found.uid() == ROOT);
    let above: Vec<_> = records.ancestors().skip(1).take_while(is_owned_by_root).collect();
    let first_non_root = records.ancestors().nth(above.len() + 1).and_then(|folder| folder.metadata().ok());
    if first_non_root.is_some_and(|folder| folder.uid() == owner.uid()) {
        chown_recursively(records, &owner, |_| true);
        for folder in above {
            chown_to(folder, &owner);
        }
    }
    // A linked worktree's git directory is outside the project.
    if let Some(git_dir) =
        records.ancestors().find(|folder| folder.join("objects").is_dir() && folder.join("HEAD").exists())
        && !git_dir.starts_with(project)
        && git_dir.metadata().is_ok_and(|found| found.uid() == owner.uid())
    {
        chown_recursively(git_dir, &owner, is_new);
    }
}

fn chown_recursively(folder: &Path, owner: &Metadata, is_wanted: impl Fn(&Metadata) -> bool) {
    // The walk would follow a symlink that is its starting point.
    if folder.is_symlink() {
        return;
    }
    for entry in WalkBuilder::new(folder).standard_filters(false).same_file_system(true).build().flatten() {
        if entry.metadata().is_ok_and(|file| file.uid() == ROOT && is_wanted(&file)) {
            chown_to(entry.path(), owner);
        }
    }
}

fn chown_to(path: &Path, owner: &Metadata) {
    let _ = lchown(path, Some(owner.uid()), Some(owner.gid()));
}
