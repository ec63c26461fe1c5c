//! A run's journal: append-only JSONL, from which its whole state can be rebuilt.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::backfill::{DoubtBackfill, backfill};
use super::files;
use crate::model::event::Event;
use crate::model::header::Header;
use crate::model::secrets::Secrets;
use crate::model::state::State;

/// The format version, which is stored in the first line of every journal. Later versions must still read this one.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Preamble {
    daveloop_journal: u32,
}

/// The timestamp that each line stores next to its event's fields.
#[derive(Deserialize)]
struct JournalTimestamp {
    at: DateTime<Utc>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    /// Lines that could not be written yet, as on a full disk. They are written first, so the journal never has a gap.
    backlog: String,
}

pub fn path(run_dir: &Path) -> PathBuf {
    run_dir.join("journal.jsonl")
}

impl Journal {
    /// Creates the journal atomically, with its first event.
    pub fn create(run_dir: &Path, header: &Header) -> Result<()> {
        let preamble = serde_json::to_string(&Preamble { daveloop_journal: FORMAT })?;
        let created = Event::Created(Box::new(header.clone()));
        files::write_atomically(
            &path(run_dir),
            format!("{preamble}\n{}", line(&created, Utc::now(), &Secrets::default())?),
        )
    }

    pub fn open(run_dir: &Path) -> Result<Self> {
        let path = path(run_dir);
        let file = files::open_to_append_lines(&path, &mut files::private());
        Ok(Self {
            file: file.with_context(|| format!("cannot open {}", path.display()))?,
            path,
            backlog: String::new(),
        })
    }

    pub fn append(&mut self, event: &Event, at: DateTime<Utc>, secrets: &Secrets) -> Result<()> {
        self.backlog += &line(event, at, secrets)?;
        self.write_backlog()
    }

    pub fn write_backlog(&mut self) -> Result<()> {
        let length = self.file.metadata()?.len();
        if let Err(error) = self.file.write_all(self.backlog.as_bytes()) {
            // Half a line must not end up in the middle of the journal.
            let _ = self.file.set_len(length);
            return Err(error).with_context(|| format!("cannot write {}", self.path.display()));
        }
        self.backlog.clear();
        Ok(())
    }
}

fn line(event: &Event, at: DateTime<Utc>, secrets: &Secrets) -> Result<String> {
    let mut record = serde_json::to_value(event).context("the project's path is not valid Unicode; rename it")?;
    secrets.mask_for_journal(&mut record);
    record["at"] = serde_json::to_value(at)?;
    Ok(format!("{record}\n"))
}

/// Rebuilds a run's state from its journal, masking `secrets` in every event so that a view can show it.
pub fn replay(run_dir: &Path, secrets: &Secrets) -> Result<State> {
    let path = path(run_dir);
    let unreadable = || format!("cannot read the journal {}", path.display());
    parse(&fs::read(&path).with_context(unreadable)?, secrets).with_context(unreadable)
}

fn parse(bytes: &[u8], secrets: &Secrets) -> Result<State> {
    // Skip a line with no line ending, because a crash interrupted its write.
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let preamble: Preamble = serde_json::from_slice(lines.next().unwrap_or_default()).context("it is not a journal")?;
    ensure!(preamble.daveloop_journal <= FORMAT, "it was written by a newer daveloop; upgrade daveloop to read it");
    let mut state: Option<State> = None;
    let mut doubts = DoubtBackfill::default();
    for (line, number) in lines.zip(2..) {
        let JournalLine { event, at } =
            JournalLine::parse(line).with_context(|| format!("line {number} is damaged"))?;
        match (&mut state, secrets.mask_event(&event).unwrap_or(event)) {
            (Some(state), mut event) => {
                doubts.apply(&mut event, state);
                state.apply(&event, at);
            }
            (None, Event::Created(header)) => state = Some(State::new(*header, at)),
            (None, _) => break,
        }
    }
    state.context("its first event is missing")
}

/// One line of a journal.
pub(super) struct JournalLine {
    pub event: Event,
    pub at: DateTime<Utc>,
}

impl JournalLine {
    pub fn parse(line: &[u8]) -> serde_json::Result<Self> {
        // The line is parsed twice, because that is faster than serde's `flatten`.
        let mut event = serde_json::from_slice(line)?;
        let JournalTimestamp { at } = serde_json::from_slice(line)?;
        backfill(&mut event);
        Ok(Self { event, at })
    }
}
