//! Appends to files on a thread of its own, so that the disk does not hold up the reading of an agent's stream.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

/// Bounds memory when the disk is the slower side.
const MOST_WAITING: usize = 4;

type Job = (Arc<File>, Vec<u8>);

#[derive(Default)]
pub struct Scribe(Option<(SyncSender<Job>, JoinHandle<()>)>);

impl Scribe {
    /// Failures go unreported: this is for logs, which must never stop a run.
    pub fn append(&mut self, file: &Arc<File>, bytes: Vec<u8>) {
        let (jobs, _) = self.0.get_or_insert_with(|| {
            let (jobs, waiting) = mpsc::sync_channel::<Job>(MOST_WAITING);
            (jobs, thread::spawn(|| waiting.into_iter().for_each(|(file, bytes)| drop((&*file).write_all(&bytes)))))
        });
        let _ = jobs.send((file.clone(), bytes));
    }

    /// Returns once everything is written.
    pub fn finish(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}
