//! The swap: lays another tree out in the real directory for a moment, and always puts the real one back.
//!
//! It must be the real directory, because editable installs and `node_modules` point there.

use std::fmt::{self, Display};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Checkout;
use super::disk::TEMPORARY;
use super::undo::LaterEdits;
use crate::snapshots::{Change, Sides};

/// One line of the swap's journal.
#[derive(Serialize, Deserialize)]
struct Swapped {
    /// `from` is the real file, and `to` its stand-in.
    change: Change,
    permissions: Option<u32>,
}

/// A file that was written while its stand-in was in place.
pub struct Saved {
    /// `from` is the real file, and `to` its stand-in.
    swap: Change,
    /// It changed lines that differ in the real file, which gave way.
    collided: bool,
}

impl Display for Saved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.swap.path.fmt(f)
    }
}

/// The files that were written during a swap.
pub struct Written {
    pub kept: Vec<Saved>,
    /// Written by the work itself, and so moved to `copies`.
    pub dropped: Vec<Saved>,
    pub copies: PathBuf,
}

/// What came of work that was done during a swap.
pub struct AfterSwap<T> {
    pub outcome: T,
    pub written: Written,
}

/// What came of laying the stand-ins out once.
struct Round<T> {
    outcome: T,
    saved: Vec<Saved>,
}

impl Checkout {
    /// Runs `work` while each path is in its `to` state.
    pub async fn swap<T>(&self, changes: &[Change], mut work: impl AsyncFnMut() -> T) -> Result<AfterSwap<T>> {
        let Round { outcome, saved } = self.swap_once(changes, work()).await?;
        let mut written = Written { kept: saved, dropped: Vec::new(), copies: self.records.join("rewritten") };
        if written.kept.iter().any(|file| file.collided) {
            self.drop_what_work_writes(changes, work(), &mut written).await?;
        }
        Ok(AfterSwap { outcome, written })
    }

    /// A formatter or a generator must not cost the fix. Unlike a person, it writes the file a second time.
    async fn drop_what_work_writes(&self, changes: &[Change], work: impl Future, written: &mut Written) -> Result<()> {
        let work_then_capture = async {
            work.await;
            self.capture(written.kept.iter().map(|file| &file.swap.path))
        };
        let second_round = self.swap_once(changes, work_then_capture).await?;
        let after_work = second_round.outcome?;

        let was_written_again = |file: &Saved| after_work.get(&file.swap.path) != file.swap.to.as_ref();
        written.dropped = written.kept.extract_if(.., |file| file.collided && was_written_again(file)).collect();
        let swaps: Vec<_> = written.dropped.iter().map(|file| file.swap.clone()).collect();
        self.undo(&swaps, LaterEdits::Replace, &written.copies)?;
        Ok(())
    }

    async fn swap_once<T>(&self, changes: &[Change], work: impl Future<Output = T>) -> Result<Round<T>> {
        let journal = self.plan_swap(changes)?;
        self.save_journal(&journal).context("cannot record the swap, so the tree was left as it is")?;
        let outcome = match self.apply(changes) {
            Ok(()) => Ok(work.await),
            Err(error) => Err(error),
        };
        // The real files go back even if only some of the stand-ins could be written.
        let saved = self.repair()?.unwrap_or_default();
        Ok(Round { outcome: outcome?, saved })
    }

    /// Stores the real files, and says how to put them back.
    fn plan_swap(&self, changes: &[Change]) -> Result<Vec<Swapped>> {
        let mut real = self.capture(changes.iter().map(|change| &change.path))?;
        let mut disk = self.disk();
        let journal = changes.iter().map(|change| Swapped {
            change: Change { from: real.remove(&change.path), ..change.clone() },
            permissions: disk.permissions(&change.path),
        });
        Ok(journal.collect())
    }

    fn save_journal(&self, journal: &[Swapped]) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.records)?;
        file.write_all(&serde_json::to_vec(journal)?)?;
        file.as_file().sync_all()?;
        file.persist(self.swap_journal())?;
        Ok(())
    }

    /// Ends the swap in progress, if there is one, and returns the files that someone saved during it.
    pub fn repair(&self) -> Result<Option<Vec<Saved>>> {
        let journal: Vec<Swapped> = match fs::read(self.swap_journal()) {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        let saved = self.put_back(&journal).context(
            "some files are still swapped for a test, and the next daveloop command will put them back once this is mended",
        )?;
        fs::remove_file(self.swap_journal())?;
        Ok(Some(saved))
    }

    fn put_back(&self, journal: &[Swapped]) -> Result<Vec<Saved>> {
        let mut on_disk = self.capture(journal.iter().map(|swapped| &swapped.change.path))?;
        let mut writes = Vec::new();
        let mut saved = Vec::new();
        for Swapped { change, .. } in journal {
            let Change { path, from: real, to: stand_in, .. } = change;
            let _ = fs::remove_file(path.under(&self.root).with_file_name(TEMPORARY));
            let now = on_disk.remove(path);
            // On the same lines what was saved wins, since the real file is in a snapshot.
            let merged = self.snapshots.merge3(Sides { base: stand_in, ours: &now, theirs: real })?;
            if now != *stand_in && now != *real {
                saved.push(Saved { swap: change.clone(), collided: merged.collided });
            }
            if merged.result != now {
                writes.push(change.then(merged.result));
            }
        }
        self.apply_with(&writes, |write| {
            let swapped = journal.iter().find(|swapped| swapped.change.path == write.path)?;
            swapped.permissions
        })?;
        Ok(saved)
    }
}
