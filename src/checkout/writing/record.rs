//! The on-disk record of a write that is in progress. There is at most one.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::step::WriteStep;
use crate::checkout::Checkout;
use crate::model::event::Event;
use crate::model::ids::RunId;

pub struct WriteRecord {
    pub steps: Vec<WriteStep>,
    pub purpose: WritePurpose,
}

pub enum WritePurpose {
    /// The steps restore the real files after a test.
    Swap,
    /// The steps make a permanent change. Once they are applied, `event` must be added to the journal of `run`.
    Permanent { run: RunId, event: Box<Event> },
}

impl WritePurpose {
    /// What to tell the user if the write fails half-way.
    pub fn failure_message(&self) -> &'static str {
        match self {
            Self::Swap => {
                "some files are still swapped for a test; the next daveloop command will restore them once this error \
                 is fixed"
            }
            Self::Permanent { .. } => {
                "only some of the files were written; the next daveloop command will write the rest once this error is \
                 fixed"
            }
        }
    }
}

/// The stored form of a permanent write. A swap is stored as only its steps.
#[derive(Serialize, Deserialize)]
struct StoredWrite<Steps> {
    run: RunId,
    event: Box<Event>,
    steps: Steps,
}

impl Checkout {
    fn swap_record(&self) -> PathBuf {
        self.records.join("swap-1.json")
    }

    fn write_record(&self) -> PathBuf {
        self.records.join("write-1.json")
    }

    /// Whether a swap is in progress or was interrupted.
    pub fn is_swapped(&self) -> bool {
        self.swap_record().exists()
    }

    pub fn has_unfinished_write(&self) -> bool {
        self.is_swapped() || self.write_record().exists()
    }

    /// The run that the recorded write belongs to. `None` if there is no recorded write, or if it is a swap.
    pub fn run_of_unfinished_write(&self) -> Result<Option<RunId>> {
        let stored: Option<StoredWrite<serde::de::IgnoredAny>> = read(&self.write_record())?;
        Ok(stored.map(|write| write.run))
    }

    /// Drops the record, once the write is finished and journalled.
    pub fn close_write(&self) -> Result<()> {
        let record = if self.is_swapped() { self.swap_record() } else { self.write_record() };
        fs::remove_file(&record).with_context(|| format!("cannot remove {}", record.display()))
    }

    pub(in crate::checkout) fn save_record(&self, WriteRecord { steps, purpose }: &WriteRecord) -> Result<()> {
        ensure!(!self.has_unfinished_write(), "an earlier write to the files is not finished");
        let (path, json) = match purpose {
            WritePurpose::Swap => (self.swap_record(), serde_json::to_vec(steps)?),
            WritePurpose::Permanent { run, event } => (
                self.write_record(),
                serde_json::to_vec(&StoredWrite { run: run.clone(), event: event.clone(), steps })?,
            ),
        };
        let mut file = tempfile::NamedTempFile::new_in(&self.records)?;
        file.write_all(&json)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    pub(super) fn load_record(&self) -> Result<Option<WriteRecord>> {
        if let Some(steps) = read(&self.swap_record())? {
            return Ok(Some(WriteRecord { steps, purpose: WritePurpose::Swap }));
        }
        let Some(StoredWrite { run, event, steps }) = read(&self.write_record())? else { return Ok(None) };
        Ok(Some(WriteRecord { steps, purpose: WritePurpose::Permanent { run, event } }))
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let unreadable = || format!("cannot read {}", path.display());
    match fs::read(path) {
        Ok(json) => Ok(Some(serde_json::from_slice(&json).with_context(unreadable)?)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(unreadable),
    }
}
