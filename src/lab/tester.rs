//! Runs one command as a test, on whatever tree is in the folder.

use std::path::Path;

use anyhow::Result;

use super::flaky::Sample;
use super::programs::never_started;
use super::runners::Reader;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Baseline, Role, Trial};
use crate::model::experiment::{Experiment, Measurement, Tree};
use crate::model::settings::{CommandLine, Settings};
use crate::process::{Capture, Command, Sandbox, Stop};

pub struct Tester<'a> {
    pub dir: &'a Path,
    /// The only place where a sandboxed command may write.
    pub root: &'a Path,
    pub settings: &'a Settings,
    pub sandbox: Option<&'a Sandbox>,
    /// Set for every command.
    pub variables: Vec<(&'static str, String)>,
    pub stop: &'a Stop,
    pub sink: &'a mut dyn Sink,
}

impl Tester<'_> {
    pub async fn run(&mut self, role: Role, command: &CommandLine) -> Result<Trial> {
        let measurement = self.measure(&Experiment::once(role, command, Tree::WithFix)).await?;
        Ok(measurement.trial)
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

    async fn trial(&self, line: &CommandLine) -> Result<Trial> {
        let mut reader = Reader::new(line, self.dir, self.settings.junit.as_deref())?;
        let mut command = reader.instrument(Command::from_line(reader.line()))?.dir(self.dir).envs(&self.variables);
        if let Some(sandbox) = self.sandbox {
            command = sandbox.confine(command.env("TMPDIR", reader.folder()), &[self.root, reader.folder()]);
        }
        let capture = Capture::within(self.settings.check_timeout.0, self.stop);
        let gathering = reader.gather_reports();
        let done = tokio::select! {
            done = capture.watch(command, |bytes| reader.feed(bytes)) => done?,
            never = gathering => match never {},
        };
        Ok(Trial {
            exit: done.exit,
            millis: done.duration.as_millis().try_into().unwrap_or(u64::MAX),
            output: reader.without_own_traces(&done.output),
            results: reader.finish(),
            setback: None,
        })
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
