//! Takes turns with an agent's process: feeds it, listens, steers it, and ends it when time is up.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use super::failure::{failed_by_itself, failure, recognise};
use super::{Agent, Decoder, Launch, Litter, Output, RUN_VARIABLE, signal};
use crate::model::event::{Event, Sink};
use crate::model::outcome::Halt;
use crate::model::turn::{Failure, FailureClass, TurnEnd};
use crate::model::{account, text};
use crate::process::{Child, Chunk, Command, HeadTail, Line, Splitter, Stop};

const LONGEST_LINE: usize = 8 << 20;

/// How long an agent that has answered may take to exit, and an interrupted one to say what it spent.
const LINGER: Duration = Duration::from_secs(3);
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(1);
const MOST_HYPOTHESES: usize = 50;

pub struct Conversation {
    agent: Box<dyn Agent>,
    process: Option<Process>,
}

/// What a turn reports to, and can be reached by.
pub struct Surroundings<'a> {
    pub sink: &'a mut dyn Sink,
    pub stop: &'a Stop,
    /// What the user types or tells meanwhile.
    pub steering: &'a mut UnboundedReceiver<String>,
}

pub enum Heard {
    Ended(TurnEnd),
    Failed(Failure),
    Stopped(Halt),
}

struct Process {
    child: Child,
    decoder: Box<dyn Decoder>,
    stdout: Splitter,
    stderr: Splitter,
    last_words: HeadTail,
    /// Whether it ever began a turn. If not, its death is a launch error rather than a crash.
    began: bool,
    exit: Option<i32>,
    _litter: Litter,
}

/// What has been heard of one turn so far.
#[derive(Default)]
struct Progress {
    answer: Option<Result<String, Failure>>,
    more: bool,
    /// When to stop listening, if that is sooner than the turn's timeout.
    fuse: Option<Instant>,
    stuck: Option<Failure>,
    hypotheses: usize,
}

impl Conversation {
    pub fn new(agent: Box<dyn Agent>) -> Self {
        Self { agent, process: None }
    }

    pub fn agent(&self) -> &dyn Agent {
        self.agent.as_ref()
    }

    pub fn command(&self, launch: &Launch) -> Result<Command> {
        Ok(self
            .agent
            .command(launch)?
            .dir(&launch.dir)
            .heartbeat(&launch.heartbeat_file)
            .env(RUN_VARIABLE, &launch.run_id))
    }

    /// Starts the process unless it is running. It does nothing until its first turn.
    pub fn start(&mut self, launch: &Launch) -> Result<()> {
        if self.process.is_none() {
            let litter = self.agent.prepare(&launch.dir)?;
            self.process = Some(Process {
                child: Child::spawn(self.command(launch)?)?,
                decoder: self.agent.decoder(launch),
                stdout: Splitter::new(LONGEST_LINE),
                stderr: Splitter::new(16 << 10),
                last_words: HeadTail::new(2000),
                began: false,
                exit: None,
                _litter: litter,
            });
        }
        Ok(())
    }

    /// When this returns, nothing that the turn started is still running, except an agent that awaits its next one.
    pub async fn turn(
        &mut self,
        launch: &Launch,
        prompt: &str,
        timeout: Duration,
        around: &mut Surroundings<'_>,
    ) -> Result<Heard> {
        self.settle(around).await;
        self.start(launch)?;
        let Some(mut process) = self.process.take() else { unreachable!("it was just started") };
        process.child.write(self.agent.frame(prompt));
        let (heard, reusable) = self.listen(&mut process, Instant::now() + timeout, around).await;
        if reusable {
            if let strays @ 1.. = process.child.end_strays() {
                around
                    .sink
                    .note(format!("Ended {} that the agent left running.", text::count(strays, "background job")));
            }
            self.process = Some(process);
        } else {
            process.child.end(around.stop).await;
        }
        Ok(heard)
    }

    /// Reads what an idle process has said since its turn, so that none of it is taken for the next one's.
    async fn settle(&mut self, around: &mut Surroundings<'_>) {
        let Some(process) = self.process.as_mut().filter(|process| process.began) else { return };
        let mut late = Progress::default();
        while process.exit.is_none() {
            tokio::select! {
                biased;
                () = process.read(&mut late, around.sink) => {}
                () = std::future::ready(()) => return,
            }
        }
        self.process = None;
    }

    /// Also says whether the process can take another turn.
    async fn listen(
        &self,
        process: &mut Process,
        mut deadline: Instant,
        around: &mut Surroundings<'_>,
    ) -> (Heard, bool) {
        let mut progress = Progress::default();
        let (mut input_open, mut steered) = (self.agent.abilities().steer, false);
        if !input_open {
            process.child.close_input();
        }
        let stopped = loop {
            around.sink.flush();
            let until = progress.fuse.map_or(deadline, |fuse| fuse.min(deadline));
            tokio::select! {
                biased;
                stopped = around.stop.wait() => break Some(stopped),
                () = sleep_until(until) => {
                    if until.elapsed() < LINGER {
                        break None;
                    }
                    // daveloop was suspended, and the agent may have answered long ago.
                    let soon = Instant::now() + LINGER;
                    (deadline, progress.fuse) = (deadline.max(soon), progress.fuse.and(Some(soon)));
                }
                Some(text) = around.steering.recv() => {
                    if input_open {
                        process.child.write(self.agent.frame(&format!("A message from the user:\n\n{text}")));
                        steered = true;
                    }
                    around.sink.emit(Event::Told { text, delivered: input_open });
                }
                () = process.read(&mut progress, around.sink) => if process.exit.is_some() { break None },
            }
            if let (Some(answer), true) = (&progress.answer, input_open) {
                // A signal may end the run, so the agent is first heard out: its last word is the one that counts.
                if !progress.more && !steered && answer.as_ref().is_ok_and(|message| signal::signal(message).is_none())
                {
                    return (process.conclude(progress), true);
                }
                process.child.close_input();
                input_open = false;
            }
        };
        let timed_out = process.exit.is_none() && progress.fuse.is_none();
        if stopped.is_none() && !timed_out {
            return (process.conclude(progress), false);
        }
        if let Some(interrupt) = self.agent.interrupt().filter(|_| input_open) {
            process.child.write(interrupt);
            process.await_cost(around).await;
        }
        (stopped.map_or(Heard::Ended(TurnEnd::TimedOut), Heard::Stopped), false)
    }

    /// Ends the process. The conversation itself can be taken up again by its id.
    pub async fn close(&mut self, stop: &Stop) {
        if let Some(process) = self.process.take() {
            process.child.end(stop).await;
        }
    }
}

impl Process {
    /// Reads one chunk. Safe to cancel.
    async fn read(&mut self, progress: &mut Progress, sink: &mut dyn Sink) {
        let mut outputs = Vec::new();
        let mut on_stdout = |line: Line| match line {
            Line::Whole(line) => {
                // Deltas only repeat the message that follows them, and could split a secret so that no mask finds it.
                if !line.starts_with(br#"{"type":"stream_event""#) {
                    sink.raw(line);
                }
                self.decoder.line(line, &mut outputs);
            }
            Line::Oversized(size) => {
                let text = format!("Skipped a line of {} MiB in the agent's output.", size >> 20);
                outputs.push(Output::Event(Event::Note { text }));
            }
        };
        let mut errors = Vec::new();
        let mut on_stderr = |line: Line| {
            if let Line::Whole(line) = line {
                errors.push(Output::Event(Event::Stderr { text: String::from_utf8_lossy(line).into_owned() }));
            }
        };
        match self.child.read().await {
            Chunk::Stdout(bytes) => self.stdout.feed(bytes, on_stdout),
            Chunk::Stderr(bytes) => {
                self.last_words.push(bytes);
                self.stderr.feed(bytes, on_stderr);
            }
            Chunk::Exited(code) => {
                self.stdout.finish(&mut on_stdout);
                self.stderr.finish(&mut on_stderr);
                self.decoder.exited(code, &mut outputs);
                self.exit = Some(code);
            }
        }
        for output in errors.into_iter().chain(outputs) {
            self.began |= matches!(output, Output::Busy | Output::Answer { .. });
            progress.take(output, sink);
        }
    }

    /// An interrupted turn still reports what it cost.
    async fn await_cost(&mut self, around: &mut Surroundings<'_>) {
        let (mut progress, until) = (Progress::default(), Instant::now() + INTERRUPT_PATIENCE);
        while progress.answer.is_none() && self.exit.is_none() {
            tokio::select! {
                biased;
                () = around.stop.urgent() => return,
                () = sleep_until(until) => return,
                () = self.read(&mut progress, around.sink) => {}
            }
        }
    }

    fn conclude(&self, progress: Progress) -> Heard {
        let stderr = self.last_words.text();
        let status = self.exit.unwrap_or(0);
        match (progress.answer, progress.stuck, recognise_exit(status, &stderr)) {
            (Some(Ok(message)), ..) => {
                let signal = signal::signal(&message);
                Heard::Ended(TurnEnd::Replied { message, signal })
            }
            (Some(Err(failure)), ..) | (None, Some(failure), _) => Heard::Failed(failure),
            (None, None, Some(class)) => Heard::Failed(failure(class, &stderr)),

            (None, None, None) if !self.began && failed_by_itself(status) => {
                Heard::Failed(failure(FailureClass::Launch, &format!("it exited with status {status}: {stderr}")))
            }
            (None, None, None) => {
                let said = if stderr.is_empty() { String::new() } else { format!(": {stderr}") };
                Heard::Ended(TurnEnd::Crashed {
                    message: format!("the agent exited with status {status} before it answered{said}"),
                })
            }
        }
    }
}

/// A healthy process may print anything, so only the last words of one that failed by itself are believed.
fn recognise_exit(status: i32, stderr: &str) -> Option<FailureClass> {
    failed_by_itself(status).then(|| recognise(stderr)).flatten()
}

impl Progress {
    fn take(&mut self, output: Output, sink: &mut dyn Sink) {
        match output {
            Output::Event(event) => {
                let found = match &event {
                    Event::Said { text, subagent: false, .. } => {
                        account::hypotheses(text).map(|it| text::headline(it, 300)).collect()
                    }
                    _ => Vec::new(),
                };
                if matches!(event, Event::Said { .. } | Event::Delta { .. } | Event::ToolStarted { .. })
                    && self.stuck.take().is_some()
                {
                    self.fuse = None;
                }
                sink.emit(event);
                for text in found.into_iter().take(MOST_HYPOTHESES - self.hypotheses) {
                    self.hypotheses += 1;
                    sink.emit(Event::Hypothesis { text });
                }
            }
            Output::Answer { answer, more } => {
                (self.answer, self.more, self.stuck) = (Some(answer), more, None);
                self.fuse = Some(Instant::now() + LINGER);
            }
            Output::Stuck { failure, patience } => {
                self.fuse.get_or_insert(Instant::now() + patience);
                self.stuck = Some(failure);
            }
            // The agent has gone on after its answer, so that was not its last word.
            Output::Busy if self.stuck.is_none() => (self.answer, self.fuse) = (None, None),
            Output::Busy => {}
        }
    }
}
