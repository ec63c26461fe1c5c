//! An agent's running process. Splits its output into lines for the decoder, and explains why it exited if it gave no
//! answer.

use super::progress::TurnProgress;
use crate::agent::driver::{Decoder, DecoderOutput, TempFolders};
use crate::agent::failure::{failure, is_failure_status, recognise};
use crate::agent::signal;
use crate::model::event::{Event, Sink};
use crate::model::outcome::Halt;
use crate::model::secrets::{Secrets, StreamMask};
use crate::model::turn::{Failure, FailureClass, TurnEnd};
use crate::process::{Child, Chunk, HeadTail, OutputLine, Splitter};

const MAX_STDOUT_LINE_BYTES: usize = 8 << 20;
const MAX_STDERR_LINE_BYTES: usize = 16 << 10;
const MAX_STDERR_EXCERPT_BYTES: usize = 2000;

/// The result of a turn.
pub enum AgentTurnOutcome {
    Ended(TurnEnd),
    Failed(Failure),
    Stopped(Halt),
}

pub struct AgentProcess {
    pub child: Child,
    decoder: Box<dyn Decoder>,
    secrets: Secrets,
    /// Masks streamed text, which arrives a few characters at a time.
    deltas: StreamMask,
    stdout: Splitter,
    stderr: Splitter,
    /// The head and tail of stderr.
    stderr_excerpt: HeadTail,
    /// Whether it ever began a turn. If not, its death is a launch error rather than a crash.
    began_a_turn: bool,
    exit_status: Option<i32>,
    _temp_folders: TempFolders,
}

impl AgentProcess {
    pub fn new(child: Child, decoder: Box<dyn Decoder>, temp_folders: TempFolders, secrets: Secrets) -> Self {
        Self {
            child,
            decoder,
            deltas: StreamMask::new(secrets.clone()),
            secrets,
            stdout: Splitter::new(MAX_STDOUT_LINE_BYTES),
            stderr: Splitter::new(MAX_STDERR_LINE_BYTES),
            stderr_excerpt: HeadTail::new(MAX_STDERR_EXCERPT_BYTES),
            began_a_turn: false,
            exit_status: None,
            _temp_folders: temp_folders,
        }
    }

    pub fn has_exited(&self) -> bool {
        self.exit_status.is_some()
    }

    /// Reads and handles one chunk of output. This is cancel-safe.
    pub async fn read(&mut self, progress: &mut TurnProgress, sink: &mut dyn Sink) {
        let mut reader = LineReader {
            decoder: self.decoder.as_mut(),
            secrets: &self.secrets,
            stderr_excerpt: &mut self.stderr_excerpt,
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
            self.handle_output(output, progress, sink);
        }
    }

    fn handle_output(&mut self, mut output: DecoderOutput, progress: &mut TurnProgress, sink: &mut dyn Sink) {
        match &mut output {
            DecoderOutput::Busy | DecoderOutput::Answer { .. } => self.began_a_turn = true,
            DecoderOutput::Reply(reply) => return self.child.write(std::mem::take(reply)),
            DecoderOutput::Event(Event::Delta { text }) => {
                let piece = std::mem::take(text);
                self.deltas.push(piece.as_bytes(), |safe| text.push_str(&String::from_utf8_lossy(safe)));
            }
            DecoderOutput::Event(Event::Said { subagent: false, .. }) => {
                let text = String::from_utf8_lossy(&self.deltas.finish()).into_owned();
                if !text.is_empty() {
                    progress.record(DecoderOutput::Event(Event::Delta { text }), sink);
                }
            }
            DecoderOutput::Event(_) | DecoderOutput::Stuck { .. } => {}
        }
        progress.record(output, sink);
    }

    /// Reads what the process has printed since its last turn, so that it is not mistaken for the next turn's output.
    pub async fn read_late_output(&mut self, sink: &mut dyn Sink) {
        if !self.began_a_turn {
            return;
        }
        let mut late = TurnProgress::default();
        while !self.has_exited() {
            tokio::select! {
                biased;
                () = self.read(&mut late, sink) => {}
                // Nothing more can be read without waiting.
                () = std::future::ready(()) => return,
            }
        }
    }

    /// Reports an estimate for whatever the turn has spent without the agent saying so.
    pub fn estimate_unreported_cost(&mut self, sink: &mut dyn Sink) {
        let dollars = self.decoder.take_unreported_cost();
        if dollars > 0.0 {
            sink.emit(Event::CostEstimated { dollars });
        }
    }

    pub fn outcome(&self, progress: TurnProgress) -> AgentTurnOutcome {
        match progress.answer {
            Some(Ok(message)) => {
                let signal = signal::signal(&message);
                AgentTurnOutcome::Ended(TurnEnd::Replied { message, signal })
            }
            Some(Err(failure)) => AgentTurnOutcome::Failed(failure),
            None => match progress.stuck_on {
                Some(failure) => AgentTurnOutcome::Failed(failure),
                None => self.explain_exit(),
            },
        }
    }

    fn explain_exit(&self) -> AgentTurnOutcome {
        let stderr = self.stderr_excerpt.text();
        let status = self.exit_status.unwrap_or(0);
        // A healthy process can print anything to stderr, so classify stderr only if the process reported a failure.
        if is_failure_status(status) {
            if let Some(class) = recognise(&stderr) {
                return AgentTurnOutcome::Failed(failure(class, &stderr));
            }
            if !self.began_a_turn {
                let message = format!("it exited with status {status}: {stderr}");
                return AgentTurnOutcome::Failed(failure(FailureClass::Launch, &message));
            }
        }
        let mut message = format!("the agent exited with status {status} before it answered");
        if !stderr.is_empty() {
            message = format!("{message}: {stderr}");
        }
        AgentTurnOutcome::Ended(TurnEnd::Crashed { message })
    }
}

/// Masks each line before the decoder sees it, because the decoder could truncate it in the middle of a secret.
struct LineReader<'a> {
    decoder: &'a mut dyn Decoder,
    secrets: &'a Secrets,
    stderr_excerpt: &'a mut HeadTail,
    sink: &'a mut dyn Sink,
    outputs: Vec<DecoderOutput>,
}

impl LineReader<'_> {
    fn read_stdout(&mut self, line: OutputLine) {
        match line {
            OutputLine::Whole(line) => {
                // Deltas stay out of the raw log: they only repeat the message that follows them, and can split a
                // secret so that masking misses it.
                let is_delta = line.starts_with(br#"{"type":"stream_event""#);
                let line = self.secrets.mask_line(line);
                if !is_delta {
                    self.sink.raw(&line);
                }
                self.decoder.line(&line, &mut self.outputs);
            }
            OutputLine::Oversized(bytes) => {
                self.outputs
                    .push(DecoderOutput::note(format!("Skipped a line of {} MiB in the agent's output.", bytes >> 20)));
            }
        }
    }

    fn read_stderr(&mut self, line: OutputLine) {
        let OutputLine::Whole(line) = line else { return };
        let line = self.secrets.mask_line(line);
        self.stderr_excerpt.push(&line);
        self.stderr_excerpt.push(b"\n");
        self.outputs.push(DecoderOutput::Event(Event::Stderr { text: String::from_utf8_lossy(&line).into_owned() }));
    }
}
