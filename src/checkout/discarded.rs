//! Detects when the agent has discarded uncommitted work, which git cannot restore.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::Checkout;
use crate::model::ids::CommitId;
use crate::model::text;
use crate::snapshots::{Change, Entry, TreePath, WorkTree};

const MAX_COMPARISONS: usize = 10_000;
/// How many committed files are held in memory at a time.
const BATCH_SIZE: usize = 64;

type DistinctLines<'a> = HashSet<&'a [u8]>;

impl Checkout {
    /// The files among `changes` that had uncommitted work relative to `commit` and have lost it.
    pub fn discarded(&self, changes: &[Change], commit: Option<&CommitId>) -> Result<Vec<String>> {
        let mut lost = Vec::new();
        let mut by_repository = BTreeMap::<TreePath, Vec<&Change>>::new();
        for change in changes.iter().filter(|change| change.from.is_some()) {
            // git reads one path per line, so it cannot be asked about a path that contains a line break.
            let has_line_break = change.path.as_bytes().contains(&b'\n');
            if change.ignored && change.to.is_none() {
                lost.push(change.path.to_string());
            } else if !change.ignored && !has_line_break {
                let repository = change.path.nested_repository(&self.root).unwrap_or(TreePath::ROOT);
                by_repository.entry(repository).or_default().push(change);
            }
        }
        if let Some(changes) = by_repository.get_mut(&TreePath::ROOT)
            && let (Some(repository), Some(commit)) = (&self.repository, commit)
            && changes.len() > BATCH_SIZE
        {
            // Most files in a large change were as committed. Comparing ids rules those out without reading them.
            let committed = repository.work_tree().committed(commit)?.files;
            changes.retain(|change| committed.get(&change.path) != change.from.as_ref());
        }
        for (repository, changes) in &by_repository {
            for batch in changes.chunks(BATCH_SIZE) {
                for (change, committed) in batch.iter().zip(self.committed_versions(repository, batch, commit)?) {
                    let before = self.contents(change.from.as_ref())?.unwrap_or_default();
                    let after = self.contents(change.to.as_ref())?;
                    if was_discarded(committed.as_deref(), &before, after.as_deref()) {
                        lost.push(change.path.to_string());
                    }
                }
            }
        }
        Ok(lost)
    }

    /// The committed contents of each changed file in the repository at `folder`. They are read from `commit`, or from
    /// HEAD in a nested repository.
    fn committed_versions(
        &self,
        folder: &TreePath,
        changes: &[&Change],
        commit: Option<&CommitId>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let paths: Vec<_> = changes.iter().map(|change| change.path.relative_to(folder)).collect();
        if *folder != TreePath::ROOT {
            return WorkTree::at(&folder.under(&self.root)).committed_contents("HEAD", &paths);
        }
        match (&self.repository, commit) {
            (Some(repository), Some(commit)) => repository.work_tree().committed_contents(commit, &paths),
            _ => Ok(vec![None; paths.len()]),
        }
    }

    fn contents(&self, version: Option<&Entry>) -> Result<Option<Vec<u8>>> {
        match version {
            Some(entry) => self.snapshots.find(entry),
            None => Ok(None),
        }
    }
}

/// Whether most of the user's edits since `committed` are gone. A line that was only modified does not count as lost.
fn was_discarded(committed: Option<&[u8]>, before: &[u8], after: Option<&[u8]>) -> bool {
    let committed_lines = lines(committed.unwrap_or_default());
    let users_lines = lines(before);
    let Some(after) = after else { return committed.is_none() || users_lines != committed_lines };
    let lines_now = lines(after);

    let added_by_user = &users_lines - &committed_lines;
    let removed_by_user = &committed_lines - &users_lines;
    let written_by_agent = &(&lines_now - &users_lines) - &committed_lines;
    let lost = count_unmatched(&(&added_by_user - &lines_now), &written_by_agent);
    let restored = removed_by_user.intersection(&lines_now).count();

    let most_is_undone = (lost + restored) * 2 > added_by_user.len() + removed_by_user.len();
    // A fix may well replace all of a very short file.
    let is_short_new_file = committed.is_none() && lost < 5 && after.len() * 2 >= before.len();
    most_is_undone && !is_short_new_file
}

fn lines(text: &[u8]) -> DistinctLines<'_> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()).collect()
}

/// Counts the `gone` lines that have no similar line in `written`. Each written line matches at most one.
fn count_unmatched(gone: &DistinctLines, written: &DistinctLines) -> usize {
    if gone.len() * written.len() > MAX_COMPARISONS {
        return gone.len();
    }
    let mut unmatched: Vec<_> = gone.iter().collect();
    for new in written {
        if let Some(matched) = unmatched.iter().position(|line| is_similar(line, new)) {
            unmatched.swap_remove(matched);
        }
    }
    unmatched.len()
}

fn is_similar(first: &[u8], second: &[u8]) -> bool {
    text::similarity(&String::from_utf8_lossy(first), &String::from_utf8_lossy(second)) >= 0.45
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losing_most_of_the_users_work_is_a_loss_and_editing_it_is_not() {
        for (committed, before, after, lost) in [
            (Some("a\n"), "a\n", Some("b\n"), false),
            (Some("a\n"), "a\r\n", None, false),
            (Some("a\n"), "mine\n", Some("a\n"), true),
            (Some("a\nbug\n"), "mine\nbug\n", Some("a\nfixed\n"), true),
            (Some("a\n"), "a\nmy bug\n", Some("a\nmy fix\n"), false),
            (Some("a\nbug\n"), "a\nbug\nmine\n", Some("a\nfixed\n"), true),
            (Some("a\n"), "import x\na\nmine\nmore\n", Some("import x\nb\n"), true),
            (None, "[\"all of my data\"]\n", Some("[]\n"), true),
            (Some("a\n"), "a\nmine 1\nmine 2\nmine 3\n", Some("a\nmine 9\n"), true),
            (None, "mine\n", None, true),
            (None, "mine\n", Some("fixed\n"), false),
        ] {
            let got = was_discarded(committed.map(str::as_bytes), before.as_bytes(), after.map(str::as_bytes));
            assert_eq!(got, lost, "{committed:?} {before:?} {after:?}");
        }
    }
}
