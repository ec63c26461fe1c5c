//! The swap: lays another tree out in the real directory for a moment, and always puts the real one back.
//!
//! It must be the real directory, because editable installs and `node_modules` point there.

use std::fmt::{self, Display};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::write::{Disk, TEMPORARY};
use super::{Change, Checkout};

/// One line of the swap's journal. `from` is the real file, and `to` its stand-in.
#[derive(Serialize, Deserialize)]
struct Swapped {
    change: Change,
    permissions: Option<u32>,
}

/// A file that was written while its stand-in was in place.
pub struct Saved {
    swap: Change,
    /// It changed lines that differ in the real file, which gave way.
    collided: bool,
}

pub struct Written {
    pub kept: Vec<Saved>,
    /// Written by the work itself, and so moved to `copies`.
    pub dropped: Vec<Saved>,
    pub copies: PathBuf,
}

impl Display for Saved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.swap.path.fmt(f)
    }
}

impl Checkout {
    fn swap_journal(&self) -> PathBuf {
        self.home.join("swap-1.json")
    }

    /// Runs `work` while each path is in its `to` state. Also returns the files that were written meanwhile.
    pub async fn swap<T>(&self, changes: &[Change], mut work: impl AsyncFnMut() -> T) -> Result<(T, Written)> {
        let (outcome, mut kept) = self.swap_once(changes, work()).await?;
        let (mut dropped, copies) = (Vec::new(), self.home.join("rewritten"));
        if kept.iter().any(|file| file.collided) {
            // A formatter or a generator must not cost the fix. Unlike a person, it writes the file a second time.
            let again = async {
                work().await;
                self.capture(kept.iter().map(|file| &file.swap.path))
            };
            let after = self.swap_once(changes, again).await?.0?;
            dropped.extend(
                kept.extract_if(.., |file| file.collided && after.get(&file.swap.path) != file.swap.to.as_ref()),
            );
            self.undo(&dropped.iter().map(|file| file.swap.clone()).collect::<Vec<_>>(), true, &copies)?;
        }
        Ok((outcome, Written { kept, dropped, copies }))
    }

    async fn swap_once<T>(&self, changes: &[Change], work: impl Future<Output = T>) -> Result<(T, Vec<Saved>)> {
        let (mut real, mut disk) = (self.capture(changes.iter().map(|change| &change.path))?, Disk::new(&self.root));
        let swapped = changes.iter().map(|change| Swapped {
            change: Change { from: real.remove(&change.path), ..change.clone() },
            permissions: disk.permissions(&change.path),
        });
        let journal = serde_json::to_vec(&swapped.collect::<Vec<_>>())?;
        let save = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.home)?;
            file.write_all(&journal)?;
            file.as_file().sync_all()?;
            anyhow::Ok(file.persist(self.swap_journal())?)
        };
        save().context("cannot record the swap, so the tree was left as it is")?;
        let outcome = match self.apply(changes) {
            Ok(()) => Ok(work.await),
            Err(error) => Err(error),
        };
        let saved = self.repair()?.unwrap_or_default();
        Ok((outcome?, saved))
    }

    pub fn needs_repair(&self) -> bool {
        self.swap_journal().exists()
    }

    /// Ends the swap in progress, if there is one, and returns the files that someone saved during it.
    pub fn repair(&self) -> Result<Option<Vec<Saved>>> {
        let journal = match fs::read(self.swap_journal()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            journal => journal?,
        };
        let saved = self.put_back(&serde_json::from_slice::<Vec<_>>(&journal)?).context(
            "some files are still swapped for a test, and the next daveloop command will put them back once this is mended",
        )?;
        fs::remove_file(self.swap_journal())?;
        Ok(Some(saved))
    }

    fn put_back(&self, swapped: &[Swapped]) -> Result<Vec<Saved>> {
        let mut on_disk = self.capture(swapped.iter().map(|it| &it.change.path))?;
        let (mut changes, mut saved) = (Vec::new(), Vec::new());
        for Swapped { change, .. } in swapped {
            let _ = fs::remove_file(change.path.under(&self.root).with_file_name(TEMPORARY));
            let now = on_disk.remove(&change.path);
            // On the same lines their edit wins, since the real file is in a snapshot.
            let (merged, collided) = self.weave([&change.to, &now, &change.from])?;
            if now != change.to && now != change.from {
                saved.push(Saved { swap: change.clone(), collided });
            }
            changes.extend((merged != now).then(|| change.then(merged)));
        }
        let permissions = |change: &Change| swapped.iter().find(|it| it.change.path == change.path)?.permissions;
        self.apply_with(&changes, permissions)?;
        Ok(saved)
    }
}
