//! Appends to files on a background thread, so that a slow disk does not delay reading an agent's stream.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

/// Limits memory use when the disk cannot keep up.
const MAX_QUEUED_WRITES: usize = 4;

#[derive(Default)]
pub struct BackgroundWriter {
    /// Started when there is something to write.
    worker: Option<WriterThread>,
}

struct WriterThread {
    jobs: SyncSender<WriteJob>,
    thread: JoinHandle<()>,
}

struct WriteJob {
    file: Arc<File>,
    bytes: Vec<u8>,
}

impl BackgroundWriter {
    /// Queues `bytes` to be appended to `file`. Errors are ignored, because a log must never stop a run.
    pub fn append(&mut self, file: &Arc<File>, bytes: Vec<u8>) {
        let worker = self.worker.get_or_insert_with(WriterThread::start);
        let _ = worker.jobs.send(WriteJob { file: Arc::clone(file), bytes });
    }

    /// Returns once everything is written.
    pub fn finish(&mut self) {
        if let Some(WriterThread { jobs, thread }) = self.worker.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

impl WriterThread {
    fn start() -> Self {
        let (jobs, waiting) = mpsc::sync_channel(MAX_QUEUED_WRITES);
        let thread = thread::spawn(move || {
            for WriteJob { file, bytes } in waiting {
                let _ = file.as_ref().write_all(&bytes);
            }
        });
        Self { jobs, thread }
    }
}
