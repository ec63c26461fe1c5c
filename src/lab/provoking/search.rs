//! Tries the conditions that fit a command, one kind after another, until one is confirmed.

use std::time::Duration;

use anyhow::{Result, bail};

use super::failures::{RunUnderCondition, classify};
use crate::lab::conditions::{CONDITIONS, CommandFacts, ConditionRow, TimeTaken};
use crate::model::event::{Event, Sink};
use crate::model::experiment::{Observe, RunOptions};
use crate::model::observation::{Observation, Runtime};
use crate::model::provocation::{
    Condition, ConditionKind, FoundCondition, KindResult, KindTried, PairedRuns, PairedRunsStep, Provocation,
};
use crate::model::sample::{MAX_RUNS_WITHOUT_FAILURE, MAX_TIME_WITHOUT_FAILURE, RunSample};
use crate::model::trial::{Baseline, Exit, Trial};

/// The first plain runs take at most this share of the time.
const PLAIN_SHARE: f64 = 0.2;
/// Each kind gets this many runs, even if they take more than its share of the time.
const MIN_RUNS_OF_KIND: u32 = 3;
/// A run that takes this many times as long as a plain one, plus [`HANG_MARGIN`], is taken to hang.
const HANG_FACTOR: u32 = 10;
const HANG_MARGIN: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub struct SearchLimits<'a> {
    pub time: Duration,
    /// Plain runs that have been made already.
    pub baseline: Option<&'a Baseline>,
    /// If this is given, only a failure like it counts.
    pub same_as: Option<&'a Trial>,
}

/// Runs the command that is being provoked.
pub(super) trait CommandRunner {
    async fn run(&mut self, options: &RunOptions, time_limit: Duration, sink: &mut dyn Sink) -> Result<Trial>;

    /// The time since the search began.
    fn elapsed(&self) -> Duration;

    /// The shell command that runs the command under a condition.
    fn command_under(&self, condition: &Condition) -> String;
}

/// The error that ends a search at its time limit.
#[derive(Debug)]
struct OutOfTime;

impl std::fmt::Display for OutOfTime {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the search has reached its time limit")
    }
}

/// A confirmed condition, and a run that failed under it.
pub(super) struct Confirmed {
    pub found: FoundCondition,
    failure: Trial,
}

pub(super) struct Search<'a, R> {
    runner: R,
    limits: SearchLimits<'a>,
    sink: &'a mut dyn Sink,
    pub plain: RunSample,
    plain_failure: Option<Trial>,
    /// The duration of the slowest run without a condition.
    plain_duration: Duration,
    /// The kind that is being tried.
    current: KindTried,
    tried: Vec<KindTried>,
}

impl<'a, R: CommandRunner> Search<'a, R> {
    pub fn new(runner: R, limits: SearchLimits<'a>, sink: &'a mut dyn Sink) -> Self {
        let baseline = limits.baseline;
        Self {
            runner,
            limits,
            sink,
            plain: baseline.map(Baseline::sample).unwrap_or_default(),
            plain_failure: baseline.filter(|baseline| baseline.failed()).map(|baseline| baseline.trial.clone()),
            plain_duration: baseline.map_or(Duration::ZERO, |baseline| baseline.trial.duration()),
            current: untried(ConditionKind::Order),
            tried: Vec::new(),
        }
    }

    pub async fn run(mut self, facts: CommandFacts) -> Result<Provocation> {
        let confirmed = unless_out_of_time(self.find_condition(facts).await)?.flatten();
        let failure = confirmed.as_ref().map(|confirmed| &confirmed.failure).or(self.plain_failure.as_ref());
        Ok(Provocation {
            failure: failure.cloned(),
            condition: confirmed.map(|confirmed| confirmed.found),
            plain_runs: self.plain.runs,
            plain_failures: self.plain.failures,
            tried: self.tried,
        })
    }

    async fn find_condition(&mut self, mut facts: CommandFacts) -> Result<Option<Confirmed>> {
        if self.limits.baseline.is_none() {
            self.measure_plain_runs().await?;
        }
        if self.cannot_be_run() {
            return Ok(None);
        }
        facts.runtimes = self.observe_runtimes().await?;
        if self.plain.always_failed() {
            if !facts.runtimes.contains(&Runtime::PythonTests) {
                return Ok(None);
            }
            let outcome = self.find_polluter_of_steady_failure().await;
            return self.end_kind(outcome);
        }
        let plan = CONDITIONS.each_ref().map(|row| (row, (row.values)(&facts)));
        let mut runs_left: usize = plan.iter().map(|(_, values)| values.len()).sum();
        for (row, values) in plan {
            self.current = untried(row.kind);
            if values.is_empty() {
                self.current.result = KindResult::DoesNotFit;
            }
            // A slow command cannot have all its runs, so the time is shared by the number of runs of each kind.
            let time = self.time_left().mul_f64(values.len() as f64 / runs_left.max(1) as f64);
            runs_left -= values.len();
            let outcome = self.try_values(row, &values, self.runner.elapsed() + time).await;
            if let Some(confirmed) = self.end_kind(outcome)? {
                return Ok(Some(confirmed));
            }
        }
        Ok(None)
    }

    async fn measure_plain_runs(&mut self) -> Result<()> {
        let time_limit = self.limits.time.mul_f64(PLAIN_SHARE).min(MAX_TIME_WITHOUT_FAILURE);
        while self.plain.runs < MAX_RUNS_WITHOUT_FAILURE && !self.plain.is_known_to_be_steady() {
            // Whether the command always fails decides the whole search, so that is not concluded from one run.
            if !self.plain.has_time_for_another_run(time_limit) && !self.may_only_seem_steady() {
                break;
            }
            self.run_plainly().await?;
            if self.cannot_be_run() {
                return Ok(());
            }
        }
        self.sink.emit(Event::PlainRunsMeasured { runs: self.plain.runs, failures: self.plain.failures });
        Ok(())
    }

    fn cannot_be_run(&self) -> bool {
        let never_ran = |trial: &Trial| trial.setup_failure.is_some() || trial.could_not_start();
        self.plain.always_failed() && self.plain_failure.as_ref().is_some_and(never_ran)
    }

    fn may_only_seem_steady(&self) -> bool {
        self.plain.always_failed() && self.plain.needs_more_failures()
    }

    /// Runs the command with hooks that only report what it uses. If the hooks alone make it fail, the result has
    /// at most `Runtime::Python`, because a hash seed needs no hook.
    async fn observe_runtimes(&mut self) -> Result<Vec<Runtime>> {
        let options = RunOptions { observe: Observe::Runtimes, ..RunOptions::default() };
        let runtime_of =
            |seen: &Observation| if let Observation::Uses { runtime } = seen { Some(*runtime) } else { None };
        let mut runtimes = Vec::new();
        for _ in 0..2 {
            let trial = self.run_within(&options, Duration::MAX).await?;
            self.plain_duration = self.plain_duration.max(trial.duration());
            runtimes = trial.observations.iter().filter_map(runtime_of).collect();
            if trial.passed() || self.plain.failures > 0 {
                return Ok(runtimes);
            }
        }
        self.sink.note("The command fails when daveloop's hooks are loaded, so they are not used.".into());
        runtimes.retain(|runtime| *runtime == Runtime::Python);
        Ok(runtimes)
    }

    /// Reports the kind that has been tried, and returns its confirmed condition.
    fn end_kind(&mut self, outcome: Result<Option<Confirmed>>) -> Result<Option<Confirmed>> {
        let outcome = unless_out_of_time(outcome)?;
        match outcome {
            Some(Some(_)) => (self.current.result, self.current.unconfirmed) = (KindResult::Found, None),
            Some(None) => {}
            None => self.current.result = KindResult::OutOfTime,
        }
        self.sink.emit(Event::ConditionTried(self.current.clone()));
        self.tried.push(self.current.clone());
        Ok(outcome.flatten())
    }

    /// Runs the command with each value, and tries to confirm any that fails. No value is begun after `deadline`.
    async fn try_values(
        &mut self,
        row: &ConditionRow,
        values: &[String],
        deadline: Duration,
    ) -> Result<Option<Confirmed>> {
        let mut given_up = Vec::new();
        for value in values {
            if given_up.contains(&value) {
                continue;
            }
            if self.current.runs >= MIN_RUNS_OF_KIND && self.runner.elapsed() > deadline {
                bail!(OutOfTime);
            }
            let condition = row.condition(value);
            let (result, trial) = self.run_under(&condition).await?;
            if result == RunUnderCondition::Failed {
                self.current.unconfirmed.get_or_insert_with(|| condition.clone());
                if let Some(confirmed) = self.narrow_and_confirm(&condition, &trial).await? {
                    return Ok(Some(confirmed));
                }
            }
            if result != RunUnderCondition::Passed {
                given_up.push(value);
            }
        }
        Ok(None)
    }

    pub(super) async fn confirm(&mut self, condition: &Condition) -> Result<Option<Confirmed>> {
        self.compare(condition, None, PairedRuns { earlier: self.plain, ..PairedRuns::default() }).await
    }

    /// Runs the command under `condition` and under `control` in turns. Without a `control`, those runs are plain.
    pub(super) async fn compare(
        &mut self,
        condition: &Condition,
        control: Option<&Condition>,
        mut comparison: PairedRuns,
    ) -> Result<Option<Confirmed>> {
        let mut first_failure = None;
        loop {
            match comparison.next_step() {
                PairedRunsStep::RunUnderCondition => {
                    let (result, trial) = self.run_under(condition).await?;
                    comparison.under_condition.count(result == RunUnderCondition::Failed, trial.duration());
                    if result == RunUnderCondition::Failed {
                        first_failure.get_or_insert(trial);
                    }
                }
                PairedRunsStep::RunControl => {
                    let passed = match control {
                        Some(control) => self.run_under(control).await?.0 == RunUnderCondition::Passed,
                        None => self.run_plainly().await?,
                    };
                    comparison.beside.count(!passed, Duration::ZERO);
                }
                PairedRunsStep::Reject => return Ok(None),
                PairedRunsStep::Confirm => break,
            }
        }
        let RunSample { runs, failures, .. } = comparison.under_condition;
        let command = self.runner.command_under(condition);
        let found = FoundCondition { condition: condition.clone(), failures, runs, polluter: None, command };
        Ok(first_failure.map(|failure| Confirmed { found, failure }))
    }

    /// Returns whether the run passed.
    async fn run_plainly(&mut self) -> Result<bool> {
        let RunSample { runs, failures, .. } = self.plain;
        self.sink.emit(Event::TryingCondition { kind: None, description: "no condition".into(), runs, failures });
        let trial = self.run_within(&RunOptions::default(), Duration::MAX).await?;
        let passed = trial.passed();
        self.plain.count(!passed, trial.duration());
        self.plain_duration = self.plain_duration.max(trial.duration());
        if !passed {
            self.plain_failure.get_or_insert(trial);
        }
        Ok(passed)
    }

    pub(super) async fn run_under(&mut self, condition: &Condition) -> Result<(RunUnderCondition, Trial)> {
        let KindTried { kind, runs, failures, .. } = self.current;
        let description = condition.description.clone();
        self.sink.emit(Event::TryingCondition { kind: Some(kind), description, runs, failures });
        let may_rebuild = ConditionRow::of(condition.kind).time_taken == TimeTaken::MayRebuild && runs == 0;
        let time_limit = if may_rebuild { Duration::MAX } else { self.plain_duration * HANG_FACTOR + HANG_MARGIN };
        let options = RunOptions { condition: Some(condition.clone()), ..RunOptions::default() };
        let trial = self.run_within(&options, time_limit).await?;
        let result = classify(&trial, condition, self.limits.same_as);
        self.current.runs += 1;
        match &result {
            RunUnderCondition::Passed => {}
            RunUnderCondition::Failed => self.current.failures += 1,
            RunUnderCondition::Discounted(reason) => self.current.discounted.push(reason.clone()),
        }
        Ok((result, trial))
    }

    /// Fails with [`OutOfTime`] if the run cannot end within the search's own time limit.
    async fn run_within(&mut self, options: &RunOptions, time_limit: Duration) -> Result<Trial> {
        if self.time_left().is_zero() {
            bail!(OutOfTime);
        }
        self.sink.flush();
        let trial = self.runner.run(options, time_limit.min(self.time_left()), self.sink).await?;
        if trial.exit == Exit::TimedOut && self.time_left().is_zero() {
            bail!(OutOfTime);
        }
        Ok(trial)
    }

    fn time_left(&self) -> Duration {
        self.limits.time.saturating_sub(self.runner.elapsed())
    }
}

fn untried(kind: ConditionKind) -> KindTried {
    KindTried {
        kind,
        runs: 0,
        failures: 0,
        result: KindResult::NothingFound,
        discounted: Vec::new(),
        unconfirmed: None,
    }
}

fn unless_out_of_time<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is::<OutOfTime>() => Ok(None),
        other => other.map(Some),
    }
}
