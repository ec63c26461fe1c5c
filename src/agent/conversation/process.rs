//! An agent's running process: cuts its output into lines for the decoder, and explains an end without an answer.

use super::progress::Progress;
use crate::agent::driver::{Decoder, Output, TempFolders};
use crate::agent::failure::{failed_by_itself, failure, recognise};
use crate::agent::signal;
use crate::model::event::{Event, Sink};
use crate::model::outcome::Halt;
use crate::model::secrets::{Secrets, StreamMask};
use crate::model::turn::{Failure, FailureClass, TurnEnd};
use crate::process::{Child, Chunk, HeadTail, Line, Splitter};

const LONGEST_STDOUT_LINE: usize = 8 << 20;
const LONGEST_STDERR_LINE: usize = 16 << 10;
const LONGEST_LAST_WORDS: usize = 2000;

/// What came of a turn.
pub enum Heard {
    Ended(TurnEnd),
    Failed(Failure),
    Stopped(Halt),
}

pub struct Process {
    pub child: Child,
    decoder: Box<dyn Decoder>,
    secrets: Secrets,
    /// For text that is streamed, a few characters at a time.
    deltas: StreamMask,
    stdout: Splitter,
    stderr: Splitter,
    /// The head and tail of stderr.
    last_words: HeadTail,
    /// Whether it ever began a turn. If not, its death is a launch error rather than a crash.
    began: bool,
    exit_status: Option<i32>,
    _temp_folders: TempFolders,
}

impl Process {
    pub fn new(child: Child, decoder: Box<dyn Decoder>, temp_folders: TempFolders, secrets: Secrets) -> Self {
        Self {
            child,
            decoder,
            deltas: StreamMask::new(secrets.clone()),
            secrets,
            stdout: Splitter::new(LONGEST_STDOUT_LINE),
            stderr: Splitter::new(LONGEST_STDERR_LINE),
            last_words: HeadTail::new(LONGEST_LAST_WORDS),
            began: false,
            exit_status: None,
            _temp_folders: temp_folders,
        }
    }

    pub fn has_exited(&self) -> bool {
        self.exit_status.is_some()
    }

    /// Reads one chunk. Safe to cancel.
    pub async fn read(&mut self, progress: &mut Progress, sink: &mut dyn Sink) {
        let mut reader = LineReader {
            decoder: self.decoder.as_mut(),
            secrets: &self.secrets,
            last_words: &mut self.last_words,
            sink,
            outputs: Vec::new(),
        };
        match self.child.read().await {
            Chunk::Stdout(bytes) => self.stdout.feed(bytes, |line| reader.read_stdout(line)),
            Chunk::Stderr(bytes) => self.stderr.feed(bytes, |line| reader.read_stderr(line)),
            Chunk::Exited(status) => {
                self.stderr.finish(|line| reader.read_stderr(line));
                self.stdout.finish(|line| reader.read_stdout(line));
                reader.decoder.exited(status, &mut reader.outputs);
                self.exit_status = Some(status);
            }
        }
        for output in reader.outputs {
            self.pass_on(output, progress, sink);
        }
    }

    fn pass_on(&mut self, mut output: Output, progress: &mut Progress, sink: &mut dyn Sink) {
        match &mut output {
            Output::Busy | Output::Answer { .. } => self.began = true,
            Output::Reply(reply) => return self.child.write(std::mem::take(reply)),
            Output::Event(Event::Delta { text }) => {
                let piece = std::mem::take(text);
                self.deltas.push(piece.as_bytes(), |safe| text.push_str(&String::from_utf8_lossy(safe)));
            }
            Output::Event(Event::Said { subagent: false, .. }) => {
                let text = String::from_utf8_lossy(&self.deltas.finish()).into_owned();
                if !text.is_empty() {
                    progress.record(Output::Event(Event::Delta { text }), sink);
                }
            }
            Output::Event(_) | Output::Stuck { .. } => {}
        }
        progress.record(output, sink);
    }

    /// Reads what the process has said since its last turn, so that none of it is taken for the next one's.
    pub async fn read_late_output(&mut self, sink: &mut dyn Sink) {
        if !self.began {
            return;
        }
        let mut late = Progress::default();
        while !self.has_exited() {
            tokio::select! {
                biased;
                () = self.read(&mut late, sink) => {}
                // Nothing more can be read without waiting.
                () = std::future::ready(()) => return,
            }
        }
    }

    pub fn conclude(&self, progress: Progress) -> Heard {
        match progress.answer {
            Some(Ok(message)) => {
                let signal = signal::signal(&message);
                Heard::Ended(TurnEnd::Replied { message, signal })
            }
            Some(Err(failure)) => Heard::Failed(failure),
            None => match progress.stuck_on {
                Some(failure) => Heard::Failed(failure),
                None => self.explain_exit(),
            },
        }
    }

    fn explain_exit(&self) -> Heard {
        let stderr = self.last_words.text();
        let status = self.exit_status.unwrap_or(0);
        // A healthy process may print anything, so only the last words of one that failed by itself are believed.
        if failed_by_itself(status) {
            if let Some(class) = recognise(&stderr) {
                return Heard::Failed(failure(class, &stderr));
            }
            if !self.began {
                let message = format!("it exited with status {status}: {stderr}");
                return Heard::Failed(failure(FailureClass::Launch, &message));
            }
        }
        let mut message = format!("the agent exited with status {status} before it answered");
        if !stderr.is_empty() {
            message = format!("{message}: {stderr}");
        }
        Heard::Ended(TurnEnd::Crashed { message })
    }
}

/// Masks each line, before a decoder can cut it short.
struct LineReader<'a> {
    decoder: &'a mut dyn Decoder,
    secrets: &'a Secrets,
    last_words: &'a mut HeadTail,
    sink: &'a mut dyn Sink,
    outputs: Vec<Output>,
}

impl LineReader<'_> {
    fn read_stdout(&mut self, line: Line) {
        match line {
            Line::Whole(line) => {
                // Deltas only repeat the message that follows them, and could split a secret so that no mask finds it.
                let is_delta = line.starts_with(br#"{"type":"stream_event""#);
                let line = self.secrets.mask_line(line);
                if !is_delta {
                    self.sink.raw(&line);
                }
                self.decoder.line(&line, &mut self.outputs);
            }
            Line::Oversized(bytes) => {
                self.outputs
                    .push(Output::note(format!("Skipped a line of {} MiB in the agent's output.", bytes >> 20)));
            }
        }
    }

    fn read_stderr(&mut self, line: Line) {
        let Line::Whole(line) = line else { return };
        let line = self.secrets.mask_line(line);
        self.last_words.push(&line);
        self.last_words.push(b"\n");
        self.outputs.push(Output::Event(Event::Stderr { text: String::from_utf8_lossy(&line).into_owned() }));
    }
}
