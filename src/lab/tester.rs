//! Runs one command as a test, on whatever tree is in the folder.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::conditions::{self, wants_terminal};
use super::failure_lines::FailureLines;
use super::flaky::Sample;
use super::memory::{Build, Memory};
use super::paths::temporary_folder;
use super::programs::never_started;
use super::runners::Reader;
use super::server::{Server, ServerTurn};
use crate::model::event::{Event, Sink};
use crate::model::experiment::{Experiment, Measurement, Tree};
use crate::model::settings::{CommandLine, Settings};
use crate::model::trial::{Baseline, Exit, Role, Setback, Trial};
use crate::process::{Capture, Captured, Command, Entrance, Sandbox, Stop};

pub struct Tester<'a> {
    pub dir: &'a Path,
    /// The only place where a sandboxed command may write.
    pub root: &'a Path,
    pub entrance: &'a Entrance,
    /// A file to lock while the server runs, if other runs may want its port too.
    pub server_lock: Option<PathBuf>,
    pub settings: &'a Settings,
    pub sandbox: Option<&'a Sandbox>,
    /// Set for every command.
    pub variables: Vec<(&'static str, String)>,
    pub stop: &'a Stop,
    pub sink: &'a mut dyn Sink,
    pub memory: &'a mut Memory,
}

impl Tester<'_> {
    pub async fn run(&mut self, role: Role, command: &CommandLine) -> Result<Trial> {
        let measurement = self.measure(&Experiment::once(role, command, Tree::WithFix)).await?;
        Ok(measurement.trial)
    }

    /// One run that is not shown. `patience` shortens the time limit of the command itself, and not that of the build
    /// or the server.
    pub async fn run_quietly(&mut self, command: &CommandLine, patience: Duration) -> Result<Trial> {
        self.trial_within(command, patience.min(self.settings.check_timeout.0)).await
    }

    /// The same on a tree that is no version of the project, so that nothing of the run is remembered.
    pub async fn run_aside(&mut self, command: &CommandLine, patience: Duration) -> Result<Trial> {
        let mut memory = std::mem::take(self.memory);
        self.memory.needs_terminal.clone_from(&memory.needs_terminal);
        let trial = self.run_quietly(command, patience).await;
        memory.build = Build::NotYet;
        *self.memory = memory;
        trial
    }

    /// The experiment's tree must be in the folder already.
    pub(super) async fn measure(&mut self, experiment: &Experiment<'_>) -> Result<Measurement> {
        let Experiment { role, command, demand, .. } = *experiment;
        self.announce(role, command);
        let mut sample = Sample::default();
        loop {
            let trial = self.trial(command).await?;
            let fell_short = demand.shortfall(role, &trial, 0).is_some();
            sample.count(fell_short, trial.duration());
            if fell_short || sample.runs >= experiment.runs {
                self.report(role, command, experiment.tree, &trial, sample);
                return Ok(Measurement { trial, passes: sample.runs - sample.failures, left_build: false });
            }
        }
    }

    /// Runs the check several times, since a flaky bug passes now and then all by itself.
    pub(super) async fn baseline(&mut self, check: &CommandLine) -> Result<Baseline> {
        self.announce(Role::Check, check);
        let mut sample = Sample::default();
        // The first run that fails, or else the last.
        let mut shown = self.trial(check).await?;
        sample.count(!shown.passed(), shown.duration());
        while self.wants_another_run(sample) && !never_started(check, &shown) {
            let trial = self.trial(check).await?;
            sample.count(!trial.passed(), trial.duration());
            if shown.passed() {
                shown = trial;
            }
        }
        self.report(Role::Check, check, Tree::Start, &shown, sample);
        let passes_needed = match self.settings.runs {
            Some(runs) => runs.0,
            None => sample.passes_needed(),
        };
        Ok(Baseline { trial: shown, runs: sample.runs, failures: sample.failures, passes_needed })
    }

    /// With `--runs`, the rate of failure does not matter, so one failure is enough.
    fn wants_another_run(&self, sample: Sample) -> bool {
        let has_seen_enough = self.settings.runs.is_some() && sample.failures > 0;
        sample.wants_more() && !has_seen_enough
    }

    pub(super) fn tree_has_changed(&mut self) {
        self.memory.build = Build::Stale;
    }

    pub(super) fn last_start(&self) -> SystemTime {
        self.memory.last_start.unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// Builds again if the last build was of a tree that has since been swapped out.
    pub(super) async fn renew_build(&mut self) -> Result<()> {
        if self.memory.last_ran_on_another_tree() {
            self.build().await?;
        }
        Ok(())
    }

    async fn trial(&mut self, line: &CommandLine) -> Result<Trial> {
        self.trial_within(line, self.settings.check_timeout.0).await
    }

    /// One run of the command, with the build before it and the server round it.
    async fn trial_within(&mut self, line: &CommandLine, limit: Duration) -> Result<Trial> {
        if let Build::NotYet | Build::Stale = self.memory.build {
            self.build().await?;
        }
        if let Build::Failed(failure) = &self.memory.build {
            return Ok((**failure).clone());
        }
        self.memory.last_start = Some(SystemTime::now());
        let trial = self.serve_and_run(line, limit).await?;
        if trial.setback.is_none() && !self.memory.needs_terminal.contains_key(&line.to_string()) {
            // Where a test fails, the words are likelier to be that test's.
            let needs_terminal = trial.failed_outside_tests() && wants_terminal(&trial.output);
            self.memory.needs_terminal.insert(line.to_string(), needs_terminal);
            if needs_terminal {
                self.sink.note(format!("This needs a terminal, and gets one from now on: {line}"));
                return self.serve_and_run(line, limit).await;
            }
        }
        Ok(trial)
    }

    async fn build(&mut self) -> Result<()> {
        let Some(line) = &self.settings.build else {
            self.memory.build = Build::Current;
            return Ok(());
        };
        self.sink.note(format!("Building: {line}"));
        self.sink.flush();
        let scratch = temporary_folder()?;
        let capture = Capture::within(self.settings.check_timeout.0, self.stop);
        let done = capture.run(self.in_conditions(Command::shell(line), scratch.path())).await?;
        self.memory.build = if done.succeeded() {
            Build::Current
        } else {
            Build::Failed(Box::new(set_back(Setback::BuildFailed, done)))
        };
        Ok(())
    }

    async fn serve_and_run(&self, line: &CommandLine, limit: Duration) -> Result<Trial> {
        let Some(serve) = &self.settings.serve else { return self.run_and_read(line, limit).await };
        let scratch = temporary_folder()?;
        let command = self.in_conditions(Command::shell(serve), scratch.path());
        let _turn = match &self.server_lock {
            Some(file) => Some(ServerTurn::wait_for(file, self.stop).await?),
            None => None,
        };
        let mut server = Server::start(command, self.settings.ready.as_ref(), self.stop).await?;
        let trial = match server.until_ready(self.settings.check_timeout.0, self.stop).await {
            Ok(Some(failure)) => Ok(set_back(Setback::ServerNotReady, failure)),
            Ok(None) => server.during(self.run_and_read(line, limit)).await,
            Err(error) => Err(error),
        };
        server.end(self.stop).await;
        trial
    }

    async fn run_and_read(&self, line: &CommandLine, limit: Duration) -> Result<Trial> {
        let junit = self.settings.junit.as_ref().map(|pattern| self.entrance.on_disk(pattern));
        let mut reader = Reader::new(line, self.dir, junit.as_deref())?.seeing_dir_as(self.entrance.as_seen(self.dir));
        let mut command = self.in_conditions(reader.instrument(Command::from_line(reader.line())), reader.folder());
        if self.memory.needs_terminal.get(&line.to_string()) == Some(&true) {
            command = command.on_terminal();
        }
        let gathering = reader.gather_reports();
        let mut failures = FailureLines::default();
        let read = |bytes: &[u8]| {
            reader.feed(bytes);
            failures.feed(bytes);
        };
        let capture = Capture::within(limit, self.stop);
        let done = tokio::select! {
            done = capture.watch(command, read) => done?,
            never = gathering => match never {},
        };
        let output = reader.without_own_traces(&done.output);
        Ok(Trial {
            exit: done.exit,
            millis: millis(&done),
            output: if done.succeeded() { output } else { failures.added_to(output) },
            results: reader.finish(done.succeeded()),
            setback: None,
        })
    }

    /// `scratch` is a temporary folder, which is all that a sandboxed command may write besides the project.
    fn in_conditions(&self, command: Command, scratch: &Path) -> Command {
        let command = self.entrance.lead_in(conditions::apply(command).envs(&self.variables), self.dir);
        let root = self.entrance.as_seen(self.root);
        match self.sandbox {
            Some(sandbox) => sandbox.confine(command.env("TMPDIR", scratch), &[&root, scratch]),
            None => command,
        }
    }

    fn announce(&mut self, role: Role, command: &CommandLine) {
        self.sink.emit(Event::Running { role, command: command.to_string() });
        self.sink.flush();
    }

    fn report(&mut self, role: Role, command: &CommandLine, tree: Tree, shown: &Trial, sample: Sample) {
        self.sink.emit(Event::Ran {
            role,
            command: command.to_string(),
            tree: Some(tree),
            score: shown.score(),
            runs: sample.runs,
            failures: sample.failures,
            output: shown.output.clone(),
        });
    }
}

/// The trial of a command that never ran, because its build or its server failed.
fn set_back(setback: Setback, failure: Captured) -> Trial {
    let heading = match setback {
        Setback::BuildFailed => "The --build command failed, so no test ran.",
        Setback::ServerNotReady => "The --serve command did not get ready, so no test ran.",
    };
    Trial {
        // A server that ends with status 0 has failed all the same.
        exit: if failure.succeeded() { Exit::Code(1) } else { failure.exit },
        millis: millis(&failure),
        output: format!("{}\n{heading}", failure.output).trim_start().into(),
        results: None,
        setback: Some(setback),
    }
}

fn millis(done: &Captured) -> u64 {
    done.duration.as_millis().try_into().unwrap_or(u64::MAX)
}
