//! Carries out the experiments that the judge asks for.

use anyhow::Result;

use super::Lab;
use super::built::has_new_files;
use super::edits::Edits;
use super::tester::Tester;
use super::versions::Version;
use crate::model::event::{Event, Sink};
use crate::model::experiment::{Experiment, JudgeStep, Measurement, TestableClaim, Trials, VersionKind};
use crate::model::ids::TreeId;
use crate::model::settings::CommandLine;
use crate::model::trial::{Baseline, Role};
use crate::snapshots::{Change, TreePath};

/// The change that is being judged. The lab's folder must hold all of it.
pub struct ChangeUnderTest {
    /// The id of the tree without the change.
    pub start_tree: TreeId,
    /// Every file that the change touches.
    pub paths: Vec<TreePath>,
    pub edits: Edits,
}

impl Lab {
    /// Carries out the experiments that the claim needs, until it has a judgement.
    ///
    /// `change` is `None` if the run has no snapshots. Only the current version can then be tested.
    pub async fn judge<C: TestableClaim>(
        &mut self,
        claim: &C,
        change: Option<&ChangeUnderTest>,
        sink: &mut dyn Sink,
    ) -> Result<C::Judgement> {
        if let (Some(copy), Some(change)) = (&self.copy, change) {
            copy.files.outdate_builds_of(&change.paths);
        }
        let mut trials = Trials::default();
        let mut step = claim.next_step(&trials);
        loop {
            self.tester.config.stop.check()?;
            let first = match step {
                JudgeStep::Run(experiment) => experiment,
                JudgeStep::Done(judgement) => {
                    self.tester.rebuild_if_stale(sink).await?;
                    return Ok(judgement);
                }
            };
            let changes = changes_to(first.version, &first.command, change);
            // Experiments on one version share a swap, since each swap makes a compiled project build again.
            let shares_the_swap = |next: &Experiment| {
                !changes.is_empty()
                    && next.version == first.version
                    && changes_to(next.version, &next.command, change) == changes
            };
            let work = async |tester: &mut Tester, sink: &mut dyn Sink| {
                let mut trials = trials.clone();
                let mut experiment = first.clone();
                loop {
                    let measurement = measure(tester, &experiment, &changes, sink).await?;
                    if let Some(change) = change {
                        record_suite_baseline(change, &experiment, &measurement, sink);
                    }
                    trials.add(experiment, measurement);
                    match claim.next_step(&trials) {
                        JudgeStep::Run(next) if shares_the_swap(&next) => experiment = next,
                        next => return Ok((trials, next)),
                    }
                }
            };
            let version = Version::Changed { changes: &changes, description: describe(first.version, first.role) };
            (trials, step) = self.on_version(version, sink, work).await?;
        }
    }

    /// Runs the check several times without `change`, or on the current version if there is no change yet.
    pub async fn measure_baseline(
        &mut self,
        check: &CommandLine,
        change: Option<&ChangeUnderTest>,
        sink: &mut dyn Sink,
    ) -> Result<Baseline> {
        let changes = changes_to(VersionKind::Start, check, change);
        let version = Version::Changed { changes: &changes, description: describe(VersionKind::Start, Role::Check) };
        self.on_version(version, sink, async |tester, sink| tester.baseline(check, sink).await).await
    }
}

/// Runs one experiment, and notes whether it may have left a build without the fix. `swapped` lists the changes that
/// were swapped in for it.
async fn measure(
    tester: &mut Tester,
    experiment: &Experiment,
    swapped: &[Change],
    sink: &mut dyn Sink,
) -> Result<Measurement> {
    let mut measurement = tester.measure(experiment, sink).await?;
    if experiment.version.lacks_the_fix() && !swapped.is_empty() {
        // A check or a reproduction is assumed to have built something, because running it again is quicker than
        // searching a large project.
        measurement.left_build =
            experiment.role != Role::Suite || has_new_files(&tester.root, tester.last_start(), swapped);
    }
    Ok(measurement)
}

/// Records a suite's result on the starting tree. This is the only measurement that later judgements reuse.
fn record_suite_baseline(
    change: &ChangeUnderTest,
    experiment: &Experiment,
    measurement: &Measurement,
    sink: &mut dyn Sink,
) {
    if experiment.role == Role::Suite && experiment.version == VersionKind::Start {
        sink.emit(Event::SuiteBaseline {
            tree: change.start_tree.clone(),
            command: Some(experiment.command.to_string()),
            trial: measurement.trial.clone(),
        });
    }
}

/// The changes that lead from the current version to `tree`.
fn changes_to(tree: VersionKind, command: &CommandLine, change: Option<&ChangeUnderTest>) -> Vec<Change> {
    match change {
        Some(change) => change.edits.changes_to(tree, command),
        None => Vec::new(),
    }
}

/// Describes `tree` in words that complete the sentence "Testing the project ...".
fn describe(tree: VersionKind, role: Role) -> &'static str {
    match tree {
        VersionKind::WithFix => "with the fix",
        VersionKind::Start if role == Role::Suite => "as it was at the start",
        VersionKind::Start | VersionKind::WithoutFix => "without the fix",
        VersionKind::OriginalTests => "with the original tests",
        VersionKind::OriginalRecipes => "with the original test commands",
    }
}
