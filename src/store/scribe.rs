//! Appends to files on a thread of its own, so that the disk does not hold up the reading of an agent's stream.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

/// Bounds memory when the disk is the slower side.
const MOST_WAITING: usize = 4;

#[derive(Default)]
pub struct Scribe {
    /// Started when there is something to write.
    worker: Option<Worker>,
}

struct Worker {
    jobs: SyncSender<Job>,
    thread: JoinHandle<()>,
}

struct Job {
    file: Arc<File>,
    bytes: Vec<u8>,
}

impl Scribe {
    /// Failures go unreported: this is for logs, which must never stop a run.
    pub fn append(&mut self, file: &Arc<File>, bytes: Vec<u8>) {
        let worker = self.worker.get_or_insert_with(Worker::start);
        let _ = worker.jobs.send(Job { file: Arc::clone(file), bytes });
    }

    /// Returns once everything is written.
    pub fn finish(&mut self) {
        if let Some(Worker { jobs, thread }) = self.worker.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

impl Worker {
    fn start() -> Self {
        let (jobs, waiting) = mpsc::sync_channel(MOST_WAITING);
        let thread = thread::spawn(move || {
            for Job { file, bytes } in waiting {
                let _ = file.as_ref().write_all(&bytes);
            }
        });
        Self { jobs, thread }
    }
}
