//! The logs in `.daveloop/logs/`: one per iteration, and the agent's raw stream.
//!
//! A log that cannot be written never stops a run; only the journal is essential.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::scribe::Scribe;
use super::{files, scratch};
use crate::model::header::Header;
use crate::model::ids::RunId;
use crate::model::secrets::Secrets;
use crate::model::state::{Placement, State};

/// An agent that never stops talking must not fill the disk overnight.
const LARGEST_LOG: u64 = 512 << 20;
/// How many bytes go to the disk at a time.
const BATCH: usize = 96 << 10;

pub fn default_dir(project: &Path) -> PathBuf {
    project.join(".daveloop").join("logs")
}

pub fn stream_path(log_dir: &Path, id: &RunId) -> PathBuf {
    log_dir.join(format!("{id}_stream.jsonl"))
}

/// Creates `.daveloop/` and the log folder, both out of git's sight.
pub fn prepare(project: &Path, log_dir: &Path) -> Result<()> {
    let own = project.join(".daveloop");
    // A folder that the user already had is not hidden from git, and `.daveloop/` hides what is inside it.
    let needs_own_gitignore = !log_dir.exists() && !log_dir.starts_with(&own);
    files::create_private_dir(&scratch::folder_in(project))?;
    files::create_private_dir(log_dir)?;
    if !own.join(".gitignore").exists() {
        files::write_whole(&own.join(".gitignore"), "*\n!/prompts/\n!/prompts/*.md\n")?;
    }
    if needs_own_gitignore {
        files::write_whole(&log_dir.join(".gitignore"), "*\n")?;
    }
    Ok(())
}

pub struct Logs {
    header: Header,
    /// Holds a hard link to each log, so that the agent's `git clean` loses none.
    spare: PathBuf,
    secrets: Secrets,
    stream: Option<Log>,
    iteration: Option<Log>,
    scribe: Scribe,
}

struct Log {
    file: Arc<File>,
    size: u64,
    pending: Vec<u8>,
}

impl Logs {
    pub fn open(header: &Header, run_dir: &Path, secrets: Secrets) -> Self {
        Self {
            header: header.clone(),
            spare: run_dir.join("logs"),
            secrets,
            stream: None,
            iteration: None,
            scribe: Scribe::default(),
        }
    }

    pub fn begin_iteration(&mut self, iteration: u32) {
        self.settle();
        self.restore();
        self.iteration = self.open_log(&self.header.log_path(iteration));
        self.stream = self.open_log(&self.stream_path());
    }

    fn stream_path(&self) -> PathBuf {
        stream_path(&self.header.log_dir, &self.header.id)
    }

    fn open_log(&self, path: &Path) -> Option<Log> {
        let file = files::private().append(true).create(true).open(path).ok()?;
        let _ = fs::create_dir(&self.spare);
        let _ = fs::hard_link(path, self.spare.join(path.file_name()?).with_added_extension("link"));
        Some(Log { size: file.metadata().ok()?.len(), file: Arc::new(file), pending: Vec::new() })
    }

    /// Brings the logs back if their folder was deleted.
    pub fn restore(&self) {
        if self.stream_path().exists() {
            return;
        }
        let _ = prepare(&self.header.dir, &self.header.log_dir);
        for link in files::entries_in(&self.spare) {
            let log = self.header.log_dir.join(link.file_name()).with_extension("");
            let _ = fs::hard_link(link.path(), log);
        }
    }

    /// Adds a line to the iteration's log.
    pub fn write(&mut self, text: &str) {
        if let Some(log) = &mut self.iteration {
            log.add_line(&self.secrets.mask_bytes(text.as_bytes()), &mut self.scribe);
        }
    }

    /// Adds a line to the agent's raw stream. It was masked when it was read.
    pub fn write_raw(&mut self, line: &[u8]) {
        if let Some(log) = &mut self.stream {
            log.add_line(line, &mut self.scribe);
        }
    }

    /// Sends what is pending on its way to the disk.
    pub fn flush(&mut self) {
        if let Some(log) = &mut self.stream {
            log.flush(&mut self.scribe);
        }
        if let Some(log) = &mut self.iteration {
            log.flush(&mut self.scribe);
        }
    }

    /// Returns once the files hold everything.
    pub fn settle(&mut self) {
        self.flush();
        self.scribe.finish();
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        self.settle();
    }
}

impl Log {
    fn is_full(&self) -> bool {
        self.size > LARGEST_LOG
    }

    fn add_line(&mut self, line: &[u8], scribe: &mut Scribe) {
        if self.is_full() {
            return;
        }
        self.size += line.len() as u64 + 1;
        self.add(line, scribe);
        self.add(b"\n", scribe);
        if self.is_full() {
            self.add(b"[this log reached its size limit; further output is not logged]\n", scribe);
        }
    }

    /// Never holds more than one batch, however long the line.
    fn add(&mut self, bytes: &[u8], scribe: &mut Scribe) {
        for piece in bytes.chunks(BATCH) {
            if self.pending.len() + piece.len() > BATCH {
                self.flush(scribe);
            }
            self.pending.reserve(BATCH - self.pending.len());
            self.pending.extend_from_slice(piece);
        }
    }

    fn flush(&mut self, scribe: &mut Scribe) {
        if !self.pending.is_empty() {
            scribe.append(&self.file, std::mem::take(&mut self.pending));
        }
    }
}

/// Removes what a run left in its log folder, except the patch of changes that exist nowhere else.
pub fn remove(state: &State) {
    let header = &state.header;
    let mut paths: Vec<_> = (1..=state.iterations() + 1).map(|iteration| header.log_path(iteration)).collect();
    paths.push(stream_path(&header.log_dir, &header.id));
    paths.push(header.summary_path());
    paths.push(header.summary_path().with_extension("html"));
    paths.push(header.report_path());
    if state.placement != Placement::Parked && !state.has_waiting_changes() {
        paths.push(header.patch_path());
    }
    for path in paths {
        let _ = fs::remove_file(path);
    }
}
