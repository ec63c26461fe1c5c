//! Lets another process watch a live run.
//!
//! The journal lacks most of what the live view shows, such as the agent's words. A watcher asks for the rest by
//! creating a file, the feed. From then on the run appends those events to it, and it deletes the feed when it ends.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::run_secrets::RunSecrets;
use super::{files, journal};
use crate::model::attempts::SourceAttempt;
use crate::model::event::Event;
use crate::model::state::State;
use crate::process;

/// How often a run that has no watcher looks for one.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// The feed stops growing at this size. The watcher then sees only what is journalled.
const MAX_FEED_BYTES: usize = 256 << 20;

fn feed_path(run_dir: &Path) -> PathBuf {
    run_dir.join("feed.jsonl")
}

#[derive(Serialize, Deserialize)]
struct FeedLine<E> {
    /// How many events the journal had, after its first, when this one happened.
    after: usize,
    /// Set if the event is one of an attempt.
    source: Option<SourceAttempt>,
    event: E,
}

/// The run's end of the feed. A feed that cannot be written never stops a run.
pub struct Feed {
    path: PathBuf,
    file: Option<BufWriter<File>>,
    last_look: Option<Instant>,
    written_bytes: usize,
}

impl Feed {
    pub fn of(run_dir: &Path) -> Self {
        Self { path: feed_path(run_dir), file: None, last_look: None, written_bytes: 0 }
    }

    /// Passes on a masked event that is not journalled, if anybody is watching.
    pub fn send(&mut self, source: Option<SourceAttempt>, event: &Event, state: &State) {
        if self.file.is_none() && self.last_look.is_none_or(|look| look.elapsed() > LOOK_INTERVAL) {
            self.last_look = Some(Instant::now());
            self.file = File::options().append(true).open(&self.path).ok().map(BufWriter::new);
        }
        if self.written_bytes < MAX_FEED_BYTES
            && let Some(file) = &mut self.file
            && let Ok(line) = serde_json::to_string(&FeedLine { after: state.events_applied, source, event })
        {
            self.written_bytes += line.len();
            let _ = writeln!(file, "{line}");
        }
    }

    pub fn flush(&mut self) {
        if let Some(file) = &mut self.file {
            let _ = file.flush();
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        drop(self.file.take());
        let _ = fs::remove_file(&self.path);
    }
}

/// Reads the whole lines of a file that is still growing.
struct GrowingFile {
    reader: Option<BufReader<File>>,
    partial_line: Vec<u8>,
}

impl GrowingFile {
    fn new(file: Option<File>) -> Self {
        Self { reader: file.map(BufReader::new), partial_line: Vec::new() }
    }

    fn next_line(&mut self) -> Option<Vec<u8>> {
        self.reader.as_mut()?.read_until(b'\n', &mut self.partial_line).ok()?;
        self.partial_line.ends_with(b"\n").then(|| std::mem::take(&mut self.partial_line))
    }
}

/// The watcher's end. It joins the journal and the feed in the order in which their events happened.
pub struct Watcher {
    run_dir: PathBuf,
    journal: GrowingFile,
    feed: GrowingFile,
    /// Lines of the feed that come after journal lines that have not been read yet.
    early_lines: VecDeque<FeedLine<Event>>,
    /// The run with its secrets masked. `None` until its first event has been read.
    state: Option<State>,
}

impl Watcher {
    pub fn start(run_dir: &Path) -> Self {
        let mut feed = files::private().read(true).append(true).create(true).open(feed_path(run_dir)).ok();
        if let Some(feed) = &mut feed {
            let _ = feed.seek(SeekFrom::End(0));
        }
        Self {
            run_dir: run_dir.into(),
            journal: GrowingFile::new(File::open(journal::path(run_dir)).ok()),
            feed: GrowingFile::new(feed),
            early_lines: VecDeque::new(),
            state: None,
        }
    }

    /// Calls `show` with each new event, and the state after it. The first call catches up with the journal, from where
    /// the run last began or was resumed.
    pub fn read_new(&mut self, mut show: impl FnMut(Option<SourceAttempt>, &Event, &State)) {
        let is_first_read = self.state.is_none();
        let journalled: Vec<_> = std::iter::from_fn(|| self.journal.next_line())
            .filter_map(|line| journal::JournalLine::parse(&line).ok())
            .collect();
        // The feed is read second, so that it has every line that comes before the last of the journal's.
        let fed = std::iter::from_fn(|| self.feed.next_line());
        self.early_lines.extend(fed.filter_map(|line| serde_json::from_slice(&line).ok()));

        if !journalled.is_empty() {
            process::learn_secrets(RunSecrets::load(&self.run_dir).in_journal);
        }
        let secrets = process::secrets();
        let last_ending = journalled.iter().rposition(|line| matches!(line.event, Event::Ended(_)));
        for (index, line) in journalled.into_iter().enumerate() {
            self.show_feed(&mut show);
            match (&mut self.state, secrets.mask_event(&line.event).unwrap_or(line.event)) {
                (Some(state), event) => {
                    state.apply(&event, line.at);
                    if !is_first_read || Some(index) > last_ending {
                        show(None, &event, state);
                    }
                }
                (None, Event::Created(header)) => self.state = Some(State::new(*header, line.at)),
                (None, _) => {}
            }
        }
        self.show_feed(&mut show);
    }

    /// Shows the lines of the feed that come before the next event of the journal.
    fn show_feed(&mut self, show: &mut impl FnMut(Option<SourceAttempt>, &Event, &State)) {
        let Some(state) = &self.state else { return };
        while let Some(line) = self.early_lines.pop_front_if(|line| line.after <= state.events_applied) {
            show(line.source, &line.event, state);
        }
    }
}
