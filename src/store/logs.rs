//! The logs in `.daveloop/logs/`: one per iteration, and the agent's raw stream.
//!
//! A log that cannot be written never stops a run; only the journal is essential.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::background_writer::BackgroundWriter;
use super::{files, scratch};
use crate::model::header::Header;
use crate::model::ids::RunId;
use crate::model::secrets::Secrets;
use crate::model::state::{Placement, State};

/// The size limit of one log, so that an agent with endless output cannot fill the disk.
const MAX_LOG_BYTES: u64 = 512 << 20;
/// How many bytes go to the disk at a time.
const BATCH_BYTES: usize = 96 << 10;

pub fn default_dir(project: &Path) -> PathBuf {
    project.join(".daveloop").join("logs")
}

pub fn stream_path(log_dir: &Path, id: &RunId) -> PathBuf {
    log_dir.join(format!("{id}_stream.jsonl"))
}

/// Creates `.daveloop/` and the log folder, and makes git ignore both.
pub fn prepare(project: &Path, log_dir: &Path) -> Result<()> {
    let own = project.join(".daveloop");
    // A log folder that already exists is not ignored, and one inside `.daveloop/` is ignored already.
    let needs_own_gitignore = !log_dir.exists() && !log_dir.starts_with(&own);
    files::create_private_dir(&scratch::folder_in(project))?;
    files::create_private_dir(log_dir)?;
    if !own.join(".gitignore").exists() {
        files::write_atomically(&own.join(".gitignore"), "*\n!/prompts/\n!/prompts/*.md\n")?;
    }
    if needs_own_gitignore {
        files::write_atomically(&log_dir.join(".gitignore"), "*\n")?;
    }
    Ok(())
}

pub struct Logs {
    header: Header,
    /// Holds a hard link to each log, so that the agent's `git clean` loses none.
    links_dir: PathBuf,
    secrets: Secrets,
    stream: Option<BufferedLog>,
    iteration: Option<BufferedLog>,
    writer: BackgroundWriter,
}

struct BufferedLog {
    file: Arc<File>,
    size: u64,
    pending: Vec<u8>,
}

impl Logs {
    pub fn open(header: &Header, run_dir: &Path, secrets: Secrets) -> Self {
        Self {
            header: header.clone(),
            links_dir: run_dir.join("logs"),
            secrets,
            stream: None,
            iteration: None,
            writer: BackgroundWriter::default(),
        }
    }

    pub fn begin_iteration(&mut self, iteration: u32) {
        self.flush_and_wait();
        self.restore();
        self.iteration = self.open_log(&self.header.log_path(iteration));
        self.stream = self.open_log(&self.stream_path());
    }

    fn stream_path(&self) -> PathBuf {
        stream_path(&self.header.log_dir, &self.header.id)
    }

    fn open_log(&self, path: &Path) -> Option<BufferedLog> {
        let file = files::private().append(true).create(true).open(path).ok()?;
        let _ = fs::create_dir(&self.links_dir);
        let _ = fs::hard_link(path, self.links_dir.join(path.file_name()?).with_added_extension("link"));
        Some(BufferedLog { size: file.metadata().ok()?.len(), file: Arc::new(file), pending: Vec::new() })
    }

    /// Restores the logs if their folder was deleted.
    pub fn restore(&self) {
        if self.stream_path().exists() {
            return;
        }
        let _ = prepare(&self.header.dir, &self.header.log_dir);
        for link in files::entries_in(&self.links_dir) {
            let log = self.header.log_dir.join(link.file_name()).with_extension("");
            let _ = fs::hard_link(link.path(), log);
        }
    }

    /// Adds a line to the iteration's log.
    pub fn write(&mut self, text: &str) {
        if let Some(log) = &mut self.iteration {
            log.add_line(&self.secrets.mask_bytes(text.as_bytes()), &mut self.writer);
        }
    }

    /// Adds a line to the agent's raw stream. It was masked when it was read.
    pub fn write_raw(&mut self, line: &[u8]) {
        if let Some(log) = &mut self.stream {
            log.add_line(line, &mut self.writer);
        }
    }

    /// Passes the buffered output to the background writer, without waiting for it to be written.
    pub fn flush(&mut self) {
        if let Some(log) = &mut self.stream {
            log.flush(&mut self.writer);
        }
        if let Some(log) = &mut self.iteration {
            log.flush(&mut self.writer);
        }
    }

    /// Flushes the logs, and waits until everything has been written.
    pub fn flush_and_wait(&mut self) {
        self.flush();
        self.writer.finish();
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        self.flush_and_wait();
    }
}

impl BufferedLog {
    fn is_full(&self) -> bool {
        self.size > MAX_LOG_BYTES
    }

    fn add_line(&mut self, line: &[u8], writer: &mut BackgroundWriter) {
        if self.is_full() {
            return;
        }
        self.size += line.len() as u64 + 1;
        self.add(line, writer);
        self.add(b"\n", writer);
        if self.is_full() {
            self.add(b"[this log reached its size limit; further output is not logged]\n", writer);
        }
    }

    /// Buffers `bytes`. The buffer never holds more than one batch, however long the line is.
    fn add(&mut self, bytes: &[u8], writer: &mut BackgroundWriter) {
        for piece in bytes.chunks(BATCH_BYTES) {
            if self.pending.len() + piece.len() > BATCH_BYTES {
                self.flush(writer);
            }
            self.pending.reserve(BATCH_BYTES - self.pending.len());
            self.pending.extend_from_slice(piece);
        }
    }

    fn flush(&mut self, writer: &mut BackgroundWriter) {
        if !self.pending.is_empty() {
            writer.append(&self.file, std::mem::take(&mut self.pending));
        }
    }
}

/// Removes a run's files from its log folder. The patch is kept if its changes exist nowhere else.
pub fn remove(state: &State) {
    let header = &state.header;
    let mut paths: Vec<_> = (1..=state.iterations() + 1).map(|iteration| header.log_path(iteration)).collect();
    paths.push(stream_path(&header.log_dir, &header.id));
    paths.push(header.summary_path());
    paths.push(header.summary_path().with_extension("html"));
    paths.push(header.report_path());
    paths.extend((1..=state.user_messages.len()).map(|number| header.message_path(number)));
    if !state.has_parked_follow_up() {
        paths.push(header.follow_up_patch_path());
    }
    if state.placement != Placement::Parked && !state.has_waiting_changes() {
        paths.push(header.patch_path());
    }
    for path in paths {
        let _ = fs::remove_file(path);
    }
}
