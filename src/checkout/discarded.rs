//! Notices when the agent has thrown away work that git could not bring back.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::git::Git;
use super::{Change, Checkout, Repository};
use crate::model::text;

const MOST_COMPARISONS: usize = 10_000;

impl Checkout {
    /// The files among `changes` that held uncommitted work at `commit` and have lost it.
    pub fn discarded(&self, changes: &[Change], commit: Option<&str>) -> Result<Vec<String>> {
        let (ignored, visible): (Vec<_>, Vec<_>) =
            changes.iter().filter(|it| it.from.is_some()).partition(|it| it.ignored);
        let mut lost: Vec<_> = ignored.iter().filter(|it| it.to.is_none()).map(|it| it.path.to_string()).collect();
        let mut by_repository = BTreeMap::<_, Vec<_>>::new();
        // `cat-file` reads one name a line.
        for change in visible.into_iter().filter(|change| !change.path.0.contains(&b'\n')) {
            by_repository.entry(self.nested_repository(&change.path)).or_default().push(change);
        }
        for (nested, batch) in by_repository.iter().flat_map(|(nested, all)| all.chunks(64).map(move |it| (nested, it)))
        {
            let (git, commit, skip) = match nested {
                Some(folder) => (Some(Git::user(&folder.under(&self.root))), "HEAD", folder.0.len()),
                None => (self.repository.as_ref().map(Repository::git), commit.unwrap_or("unborn"), 0),
            };
            let names: Vec<_> =
                batch.iter().map(|it| format!("{commit}:{}", String::from_utf8_lossy(&it.path.0[skip..]))).collect();
            let committed = match git {
                Some(git) => git.blobs(&names.iter().map(String::as_str).collect::<Vec<_>>())?,
                None => vec![None; names.len()],
            };
            let ids =
                batch.iter().flat_map(|it| [&it.from, &it.to]).map(|it| it.as_ref().map_or("none", |it| &it.blob));
            let versions = self.git.blobs(&ids.collect::<Vec<_>>())?;
            for ((change, committed), pair) in batch.iter().zip(&committed).zip(versions.chunks(2)) {
                if was_discarded(committed.as_deref(), pair[0].as_deref().unwrap_or_default(), pair[1].as_deref()) {
                    lost.push(change.path.to_string());
                }
            }
        }
        Ok(lost)
    }
}

/// Whether most of what the user had changed since `committed` is gone. Mending a line that they wrote is no loss.
fn was_discarded(committed: Option<&[u8]>, before: &[u8], after: Option<&[u8]>) -> bool {
    fn lines(bytes: &[u8]) -> HashSet<&[u8]> {
        bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()).collect()
    }
    let (old, theirs) = (lines(committed.unwrap_or_default()), lines(before));
    let Some(after) = after else { return committed.is_none() || theirs != old };
    let (now, added, removed) = (lines(after), &theirs - &old, &old - &theirs);
    let written = &(&now - &theirs) - &old;
    let mut gone: Vec<_> = added.difference(&now).collect();
    if gone.len() * written.len() <= MOST_COMPARISONS {
        for new in written {
            gone.iter().position(|line| is_alike(line, new)).map(|mended| gone.swap_remove(mended));
        }
    }
    let most = (gone.len() + removed.intersection(&now).count()) * 2 > added.len() + removed.len();
    // A fix may well replace all of a very short file.
    most && (committed.is_some() || gone.len() >= 5 || after.len() * 2 < before.len())
}

fn is_alike(first: &[u8], second: &[u8]) -> bool {
    text::likeness(&String::from_utf8_lossy(first), &String::from_utf8_lossy(second)) >= 0.45
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losing_most_of_the_users_work_is_a_loss_and_mending_it_is_not() {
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
