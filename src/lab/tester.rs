//! Runs one command as a test, on whatever tree is in the folder.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::built::copies_of_removed_resources;
use super::conditions;
use super::environment::{self, asks_for_terminal};
use super::failure_lines::FailureLines;
use super::memory::{BuildState, LabMemory};
use super::paths::temporary_folder;
use super::programs::never_started;
use super::runners::{ResultsReader, RunnerSetup, observations};
use super::server::{self, Server};
use super::test_command::TestCommand;
use crate::model::event::{Event, Sink};
use crate::model::experiment::{Experiment, Measurement, RunOptions, RunsSoFar, VersionKind};
use crate::model::provocation::Condition;
use crate::model::sample::RunSample;
use crate::model::settings::{CommandLine, Settings};
use crate::model::text;
use crate::model::trial::{Baseline, Exit, Role, SetupFailure, Trial};
use crate::process::{Capture, Captured, Command, PathMapping, Sandbox, Stop};
use crate::snapshots::Change;

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

/// What applies to every command that a lab runs.
pub struct LabConfig {
    pub settings: Settings,
    /// Environment variables that are set for every command.
    pub variables: Vec<(&'static str, String)>,
    /// A file to lock during a trial that has a server or a reset, if other runs may share the port or the database.
    pub server_lock: Option<PathBuf>,
    pub stop: Stop,
}

/// One run of a command.
#[derive(Clone, Copy)]
struct Invocation<'a> {
    line: &'a CommandLine,
    options: &'a RunOptions,
    time_limit: Duration,
}

pub(super) struct Tester {
    /// The only folder of the project that a sandboxed command may write to.
    pub root: PathBuf,
    pub dir: PathBuf,
    pub path_mapping: PathMapping,
    pub config: LabConfig,
    pub memory: LabMemory,
    /// When the project's own commands ran, as opposed to those that an agent has written.
    pub project_command_times: Vec<Range<SystemTime>>,
    sandbox: Option<Sandbox>,
}

impl Tester {
    pub fn new(root: &Path, dir: &Path, path_mapping: PathMapping, config: LabConfig) -> Result<Self> {
        let sandbox = if config.settings.sandbox { Some(Sandbox::find()?) } else { None };
        Ok(Self {
            root: root.into(),
            dir: dir.into(),
            path_mapping,
            config,
            memory: LabMemory::default(),
            project_command_times: Vec::new(),
            sandbox,
        })
    }

    pub async fn run(&mut self, command: TestCommand<'_>, sink: &mut dyn Sink) -> Result<Trial> {
        let TestCommand { line, role, time_limit, options, repeats } = command;
        if let Some(role) = role {
            let experiment = Experiment { options, repeats, ..Experiment::once(role, line, VersionKind::WithFix) };
            return Ok(self.measure(&experiment, sink).await?.trial);
        }
        let began = SystemTime::now();
        let time_limit = time_limit.min(self.config.settings.check_timeout.0);
        let trial = self.trial_within(Invocation { line, options: &options, time_limit }, sink).await;
        self.note_project_command(began);
        trial
    }

    /// Runs a command just as it is, and drops its result. Asking for reports would mean reading its scripts.
    pub async fn run_unobserved(&self, line: &CommandLine) -> Result<()> {
        let scratch = temporary_folder()?;
        let command = self.prepare_command(Command::from_line(line), scratch.path());
        Capture::within(self.config.settings.check_timeout.0, &self.config.stop).run(command).await?;
        Ok(())
    }

    pub async fn run_hook(&self, hook: Command, input: Option<String>) -> Result<Captured> {
        let scratch = temporary_folder()?;
        let capture = Capture { input, ..Capture::within(HOOK_TIMEOUT, &self.config.stop) };
        capture.run(self.prepare_command(hook, scratch.path())).await
    }

    /// Runs an experiment's command as often as it asks. The experiment's version must already be in the folder.
    pub async fn measure(&mut self, experiment: &Experiment, sink: &mut dyn Sink) -> Result<Measurement> {
        if let Some(first) = experiment.variations.first() {
            let count = text::count(experiment.variations.len(), "other condition");
            sink.note(format!("Trying the fix under {count} of the kind {}.", first.kind));
        }
        announce(experiment.role, &experiment.command, sink);
        let mut runs = RunsSoFar::of(experiment);
        let mut variations = experiment.variations.iter();
        loop {
            let trial = match variations.next() {
                Some(condition) => self.trial_under_variation(experiment, condition, sink).await?,
                None => self.trial(experiment, sink).await?,
            };
            if let Some(measurement) = runs.add(trial) {
                report(experiment, &measurement.trial, measurement.sample, sink);
                return Ok(measurement);
            }
        }
    }

    /// Runs the check several times, because a check of a flaky bug sometimes passes without any fix.
    pub async fn baseline(&mut self, experiment: &Experiment, sink: &mut dyn Sink) -> Result<Baseline> {
        let check = &experiment.command;
        announce(Role::Check, check, sink);
        let mut sample = RunSample::default();
        // The first run that fails, or else the last.
        let mut shown = self.trial(experiment, sink).await?;
        sample.count(!shown.passed(), shown.duration());
        while self.needs_another_run(sample) && !never_started(check, &shown) {
            let trial = self.trial(experiment, sink).await?;
            sample.count(!trial.passed(), trial.duration());
            if shown.passed() {
                shown = trial;
            }
        }
        report(experiment, &shown, sample, sink);
        let passes_needed = match self.config.settings.runs {
            Some(runs) => runs.0,
            None => sample.passes_needed(),
        };
        Ok(Baseline { trial: shown, runs: sample.runs, failures: sample.failures, passes_needed })
    }

    /// Whether the baseline needs another run. With `--runs`, the failure rate does not matter, so one failure is
    /// enough.
    fn needs_another_run(&self, sample: RunSample) -> bool {
        let has_seen_enough = self.config.settings.runs.is_some() && sample.failures > 0;
        sample.needs_more_runs_of_check() && !has_seen_enough
    }

    pub fn last_start(&self) -> SystemTime {
        self.memory.last_start.unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// Builds again if the last build was of a tree that has since been swapped out.
    pub async fn rebuild_if_stale(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if self.memory.has_stale_build() {
            self.build(sink).await?;
        }
        Ok(())
    }

    /// Notes that a swap of these files has begun or ended, and removes the build output that no build would remove.
    pub async fn invalidate_build(&mut self, swapped: &[Change]) -> Result<()> {
        self.memory.mark_build_stale();
        for copy in copies_of_removed_resources(&self.root, swapped) {
            // A command does this, because in a mount the build output may be visible only to commands.
            let copy = self.path_mapping.path_for_commands(&copy);
            self.run_setup_command(&format!("rm -f {}", shell_words::quote(&copy.to_string_lossy()))).await?;
        }
        Ok(())
    }

    async fn trial(&mut self, experiment: &Experiment, sink: &mut dyn Sink) -> Result<Trial> {
        let Experiment { role, command: line, options, .. } = experiment;
        let began = SystemTime::now();
        let time_limit = self.config.settings.check_timeout.0;
        let trial = self.trial_within(Invocation { line, options, time_limit }, sink).await;
        if matches!(role, Role::Check | Role::Suite) {
            self.note_project_command(began);
        }
        trial
    }

    /// Runs the experiment's command once under `condition`, and names that condition at the end of the output.
    async fn trial_under_variation(
        &mut self,
        experiment: &Experiment,
        condition: &Condition,
        sink: &mut dyn Sink,
    ) -> Result<Trial> {
        let mut trial = self.trial(&experiment.clone().under(Some(condition)), sink).await?;
        trial.output += &format!("\nThis run had {} (--under {}).", condition.description, condition.as_argument());
        Ok(trial)
    }

    /// Notes that one of the project's own commands has just ended.
    fn note_project_command(&mut self, began: SystemTime) {
        self.project_command_times.push(began..SystemTime::now());
    }

    /// Runs the command once, after the build and the reset, and with the server running, as far as the run has those.
    async fn trial_within(&mut self, invocation: Invocation<'_>, sink: &mut dyn Sink) -> Result<Trial> {
        let line = invocation.line;
        if let BuildState::NotYet | BuildState::Stale = self.memory.build {
            self.build(sink).await?;
        }
        if let BuildState::Failed(failure) = &self.memory.build {
            return Ok((**failure).clone());
        }
        self.memory.last_start = Some(SystemTime::now());
        let trial = self.reset_and_run(invocation).await?;
        if trial.setup_failure.is_none() && !self.memory.needs_terminal.contains_key(&line.to_string()) {
            // If a test failed, a message about a terminal more likely comes from that test.
            let needs_terminal = trial.failed_outside_tests() && asks_for_terminal(&trial.output);
            self.memory.needs_terminal.insert(line.to_string(), needs_terminal);
            if needs_terminal {
                sink.note(format!("This command needs a terminal, so it will run in one from now on: {line}"));
                return self.reset_and_run(invocation).await;
            }
        }
        Ok(trial)
    }

    async fn build(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Some(line) = &self.config.settings.build else {
            self.memory.build = BuildState::Current;
            return Ok(());
        };
        sink.note(format!("Building: {line}"));
        sink.flush();
        let began = SystemTime::now();
        let done = self.run_setup_command(line).await?;
        self.note_project_command(began);
        self.memory.build = if done.succeeded() {
            BuildState::Current
        } else {
            BuildState::Failed(Box::new(setup_failure_trial(SetupFailure::BuildFailed, done)))
        };
        Ok(())
    }

    async fn run_setup_command(&self, line: &str) -> Result<Captured> {
        let scratch = temporary_folder()?;
        let capture = Capture::within(self.config.settings.check_timeout.0, &self.config.stop);
        capture.run(self.prepare_command(Command::shell(line), scratch.path())).await
    }

    async fn reset_and_run(&self, invocation: Invocation<'_>) -> Result<Trial> {
        let Settings { reset, serve, .. } = &self.config.settings;
        let _lock = match &self.config.server_lock {
            Some(file) if reset.is_some() || serve.is_some() => {
                Some(server::wait_for_lock(file, &self.config.stop).await?)
            }
            _ => None,
        };
        let Some(reset) = reset else { return self.serve_and_run(invocation).await };
        let done = self.run_setup_command(reset).await?;
        if !done.succeeded() {
            return Ok(setup_failure_trial(SetupFailure::ResetFailed, done));
        }
        let trial = self.serve_and_run(invocation).await?;
        // A trial's duration decides how often it can be repeated, and each repeat needs a reset.
        Ok(Trial { millis: trial.millis.saturating_add(millis(&done)), ..trial })
    }

    async fn serve_and_run(&self, invocation: Invocation<'_>) -> Result<Trial> {
        let Some(serve) = &self.config.settings.serve else { return self.run_and_read(invocation).await };
        let scratch = temporary_folder()?;
        // A race or a wrong date is as likely to be in the server as in the tests.
        let mut setup =
            RunnerSetup::new(&CommandLine::Shell(serve.clone()), &self.dir, scratch.path(), &self.path_mapping);
        add_condition_and_hooks(&mut setup, invocation.options)?;
        let command = self.prepare_command(setup.command(), scratch.path());
        let mut server = Server::start(command, self.config.settings.ready.as_ref(), &self.config.stop).await?;
        let trial = match server.until_ready(self.config.settings.check_timeout.0, &self.config.stop).await {
            Ok(Some(failure)) => Ok(setup_failure_trial(SetupFailure::ServerNotReady, failure)),
            Ok(None) => server.during(self.run_and_read(invocation)).await,
            Err(error) => Err(error),
        };
        server.end(&self.config.stop).await;
        let mut trial = trial?;
        trial.observations.extend(observations::read(&setup, &invocation.options.observe));
        Ok(trial)
    }

    async fn run_and_read(&self, invocation: Invocation<'_>) -> Result<Trial> {
        let Invocation { line, options, time_limit } = invocation;
        let junit = self.config.settings.junit.as_ref().map(|pattern| self.path_mapping.on_disk(pattern));
        let mut reader = ResultsReader::new(line, &self.dir, &self.path_mapping, junit.as_deref(), options)?;
        add_condition_and_hooks(reader.setup(), options)?;
        let mut command = reader.setup().command();
        if options.in_english {
            command = environment::in_english(command);
        }
        command = self.prepare_command(command, reader.folder());
        if self.memory.needs_terminal.get(&line.to_string()) == Some(&true) {
            command = command.on_terminal();
        }
        let gathering = reader.gather_reports();
        let mut failures = FailureLines::default();
        let read = |bytes: &[u8]| {
            reader.feed(bytes);
            failures.feed(bytes);
        };
        let capture = Capture::within(time_limit, &self.config.stop);
        let done = tokio::select! {
            done = capture.watch(command, read) => done?,
            never = gathering => match never {},
        };
        let output = reader.without_report_notices(&done.output);
        let observations = observations::read(reader.setup(), &options.observe);
        let results = reader.finish(done.succeeded());
        // A command that cannot be read test by test may print failures and still exit 0.
        let may_have_failed = !done.succeeded() || results.is_none();
        Ok(Trial {
            exit: done.exit,
            millis: millis(&done),
            output: if may_have_failed { failures.prepend_to(output) } else { output },
            results,
            setup_failure: None,
            observations,
        })
    }

    /// Applies the lab's environment, path mapping and sandbox to `command`. `scratch` is a temporary folder, and the
    /// only place outside the project that a sandboxed command may write to.
    fn prepare_command(&self, command: Command, scratch: &Path) -> Command {
        let command =
            self.path_mapping.map_command(environment::apply(command).envs(&self.config.variables), &self.dir);
        let root = self.path_mapping.path_for_commands(&self.root);
        match &self.sandbox {
            Some(sandbox) => sandbox.confine(command.env("TMPDIR", scratch), &[&root, scratch]),
            None => command,
        }
    }
}

fn add_condition_and_hooks(setup: &mut RunnerSetup, options: &RunOptions) -> Result<()> {
    if let Some(condition) = &options.condition {
        conditions::apply(condition, setup)?;
    }
    observations::request(setup, &options.observe)
}

fn announce(role: Role, command: &CommandLine, sink: &mut dyn Sink) {
    sink.emit(Event::Running { role, command: command.to_string() });
    sink.flush();
}

fn report(experiment: &Experiment, shown: &Trial, sample: RunSample, sink: &mut dyn Sink) {
    sink.emit(Event::Ran {
        role: experiment.role,
        command: experiment.command.to_string(),
        tree: Some(experiment.version),
        score: shown.score(),
        runs: sample.runs,
        failures: sample.failures,
        output: shown.output.clone(),
        condition: experiment.options.condition.clone(),
    });
}

/// The trial of a command that never ran, because its build, its reset or its server failed.
fn setup_failure_trial(setup_failure: SetupFailure, failure: Captured) -> Trial {
    let heading = match setup_failure {
        SetupFailure::BuildFailed => "The --build command failed, so no test ran.",
        SetupFailure::ResetFailed => "The --reset command failed, so no test ran.",
        SetupFailure::ServerNotReady => "The --serve command did not become ready, so no test ran.",
    };
    Trial {
        millis: millis(&failure),
        output: format!("{}\n{heading}", failure.output).trim_start().into(),
        setup_failure: Some(setup_failure),
        // A server that exits before it is ready has failed, even with status 0.
        ..Trial::of_exit(if failure.succeeded() { Exit::Code(1) } else { failure.exit })
    }
}

fn millis(done: &Captured) -> u64 {
    done.duration.as_millis().try_into().unwrap_or(u64::MAX)
}
