//! Refuses to push commits that hold anything private, because a push cannot be undone. The user can still push them.

use anyhow::{Result, bail};

use crate::delivery::private_text::{PrivateSource, PrivateText};
use crate::model::ids::CommitId;
use crate::model::text;
use crate::snapshots::{Entry, Repository, TreePath};

/// This much is enough to find a line, and too little to give it away.
const QUOTED_WIDTH: usize = 12;
const LFS_POINTER_START: &[u8] = b"version https://git-lfs";

/// Checks the message, the file names and the contents of every commit after `start`, up to `tip`.
pub fn refuse_leaks(repository: &Repository, start: &CommitId, tip: &CommitId, private: &PrivateText) -> Result<()> {
    for commit in repository.commits_between(start, tip)? {
        let message = repository.message_of(&commit)?;
        if private.hide(&message) != message {
            bail!("the message of commit {commit:.10} holds a secret or an uncommitted line of yours");
        }
        for change in repository.work_tree().changes_in(&commit)?.iter().filter(|change| change.to.is_some()) {
            let path = &change.path;
            if change.from.is_none() && private.hide(&path.text()) != path.text() {
                bail!("the name of the file {} is private", private.hide(&path.text()));
            }
            let before = published_contents(repository, &commit, path, &change.from)?;
            let after = published_contents(repository, &commit, path, &change.to)?;
            match private.first_added(&String::from_utf8_lossy(&before), &String::from_utf8_lossy(&after)) {
                Some((_, PrivateSource::Secret(name))) => bail!("{path} holds a secret, the value of {name}"),
                Some((line, PrivateSource::UncommittedLine(file))) => {
                    let start = text::clip(line, QUOTED_WIDTH);
                    bail!("{path} holds an uncommitted line of your {file}, which begins `{start}`")
                }
                None => {}
            }
            if let Some(file) = private.original_of(path, &after)? {
                bail!("{path} is a copy of your uncommitted {file}");
            }
        }
    }
    Ok(())
}

/// The bytes that others could read. For a file in LFS, those are not the ones that git stores.
fn published_contents(
    repository: &Repository,
    commit: &CommitId,
    path: &TreePath,
    version: &Option<Entry>,
) -> Result<Vec<u8>> {
    let Some(entry) = version else { return Ok(Vec::new()) };
    let stored = repository.work_tree().stored(entry)?;
    if stored.starts_with(LFS_POINTER_START) {
        repository.work_tree().checked_out(commit, path, entry)
    } else {
        Ok(stored)
    }
}
