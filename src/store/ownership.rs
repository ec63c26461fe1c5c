//! Gives what root has made in somebody's project to that somebody, who could otherwise neither read nor remove it.

use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;
use std::time::SystemTime;

use ignore::WalkBuilder;

const ROOT: u32 = 0;

/// Does nothing unless daveloop runs as root in a project that is not root's.
///
/// Of the project and its git directory, only what root has written `since` then changes hands.
pub fn hand_over(project: &Path, records: &Path, since: SystemTime) {
    let Ok(owner) = project.metadata() else { return };
    if !rustix::process::geteuid().is_root() || owner.uid() == ROOT {
        return;
    }
    let since = since.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_secs());
    // A file system's clock is coarse, and can lag.
    let is_new = |file: &Metadata| file.ctime() >= since.cast_signed() - 1;
    give_below(project, &owner, is_new);
    give_below(&project.join(".daveloop"), &owner, |_| true);

    // Records in root's own home folder are none of the owner's business.
    let is_roots = |folder: &&Path| folder.metadata().is_ok_and(|found| found.uid() == ROOT);
    let above: Vec<_> = records.ancestors().skip(1).take_while(is_roots).collect();
    let first_of_others = records.ancestors().nth(above.len() + 1).and_then(|folder| folder.metadata().ok());
    if first_of_others.is_some_and(|folder| folder.uid() == owner.uid()) {
        give_below(records, &owner, |_| true);
        for folder in above {
            give(folder, &owner);
        }
    }
    // A linked worktree's git directory is outside the project.
    if let Some(git_dir) =
        records.ancestors().find(|folder| folder.join("objects").is_dir() && folder.join("HEAD").exists())
        && !git_dir.starts_with(project)
        && git_dir.metadata().is_ok_and(|found| found.uid() == owner.uid())
    {
        give_below(git_dir, &owner, is_new);
    }
}

fn give_below(folder: &Path, owner: &Metadata, is_wanted: impl Fn(&Metadata) -> bool) {
    // The walk would follow a link that it is started on.
    if folder.is_symlink() {
        return;
    }
    for entry in WalkBuilder::new(folder).standard_filters(false).same_file_system(true).build().flatten() {
        if entry.metadata().is_ok_and(|file| file.uid() == ROOT && is_wanted(&file)) {
            give(entry.path(), owner);
        }
    }
}

fn give(path: &Path, owner: &Metadata) {
    let _ = lchown(path, Some(owner.uid()), Some(owner.gid()));
}
