//! Carries out the experiments that the judge asks for.

use anyhow::Result;

use super::Lab;
use super::built::has_new_files;
use super::edits::{Edits, TestFolders};
use super::test_command::TestCommand;
use super::tester::Tester;
use super::versions::Version;
use crate::model::change_summary::ChangeSummary;
use crate::model::event::{Event, Sink};
use crate::model::experiment::{Experiment, JudgeStep, Measurement, TestableClaim, Trials, VersionKind};
use crate::model::ids::TreeId;
use crate::model::provocation::Condition;
use crate::model::settings::CommandLine;
use crate::model::text;
use crate::model::trial::{Baseline, Role, Trial};
use crate::snapshots::{Change, TreePath};

/// The change that is being judged. The lab's folder must hold all of it.
pub struct ChangeUnderTest {
    /// The id of the tree without the change.
    pub start_tree: TreeId,
    /// Every file that the change touches.
    pub paths: Vec<TreePath>,
    pub edits: Edits,
    /// The files that the change adds, apart from those that git ignores.
    pub new_files: Vec<String>,
    pub files_naming_copy: Vec<String>,
    /// In a follow-up, the changes that lead to [`VersionKind::AcceptedTests`].
    pub to_accepted_tests: Vec<Change>,
}

impl ChangeUnderTest {
    /// What the judge needs to know of the change, for a claim with these commands and suites.
    pub fn summary(&self, commands: &[&CommandLine], suites: &[CommandLine]) -> ChangeSummary {
        ChangeSummary {
            new_files: self.new_files.clone(),
            files_naming_copy: self.files_naming_copy.clone(),
            tests_changed_by_follow_up: self.to_accepted_tests.iter().map(|change| change.path.to_string()).collect(),
            ..self.edits.summary(commands, suites)
        }
    }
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
                    for suite in std::mem::take(&mut self.built_without_fix) {
                        if !trials.has_run(&suite) {
                            self.tester.run(TestCommand::hidden(&suite), sink).await?;
                        }
                    }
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
                    trials.add(*experiment, measurement);
                    match claim.next_step(&trials) {
                        JudgeStep::Run(next) if shares_the_swap(&next) => experiment = next,
                        next => return Ok((trials, next)),
                    }
                }
            };
            (trials, step) = self.on_version_for(&first, change, sink, work).await?;
        }
    }

    /// Runs the check several times without `change`, or on the current version if there is no change yet.
    pub async fn measure_baseline(
        &mut self,
        check: &CommandLine,
        condition: Option<&Condition>,
        change: Option<&ChangeUnderTest>,
        sink: &mut dyn Sink,
    ) -> Result<Baseline> {
        let experiment = Experiment::once(Role::Check, check, VersionKind::Start).under(condition);
        let work = async |tester: &mut Tester, sink: &mut dyn Sink| tester.baseline(&experiment, sink).await;
        self.on_version_for(&experiment, change, sink, work).await
    }

    /// Runs a suite without `change`, or on the current version if there is no change yet.
    pub async fn measure_suite(
        &mut self,
        suite: &CommandLine,
        change: Option<&ChangeUnderTest>,
        sink: &mut dyn Sink,
    ) -> Result<Trial> {
        let experiment = Experiment::once(Role::Suite, suite, VersionKind::Start);
        let changes = changes_to(VersionKind::Start, suite, change);
        let work = async |tester: &mut Tester, sink: &mut dyn Sink| measure(tester, &experiment, &changes, sink).await;
        let measurement = self.on_version_for(&experiment, change, sink, work).await?;
        if measurement.left_build && self.copy.is_none() {
            self.built_without_fix.push(suite.clone());
        }
        Ok(measurement.trial)
    }

    /// Runs `work` while the folder holds the experiment's version.
    ///
    /// A folder of tests that a version lacks is gone in that version, with whatever the tests have written into it. A
    /// suite that makes a test of each folder would otherwise find a broken one.
    pub(super) async fn on_version_for<T>(
        &mut self,
        experiment: &Experiment,
        change: Option<&ChangeUnderTest>,
        sink: &mut dyn Sink,
        work: impl AsyncFn(&mut Tester, &mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        let mut changes = changes_to(experiment.version, &experiment.command, change);
        let mut temporary_folders = Vec::new();
        if let (Some(change), VersionKind::Start | VersionKind::OriginalTests) = (change, experiment.version) {
            let TestFolders { added, removed } = change.edits.test_folders();
            changes.extend(self.checkout.removals_of_leftovers(added, &changes, self.work_began));
            temporary_folders.extend(removed.iter().filter(|folder| !folder.under(self.checkout.root()).exists()));
        }
        let version =
            Version::Changed { changes: &changes, description: describe(experiment.version, experiment.role) };
        let outcome = self.on_version(version, sink, work).await;
        if let (Some(copies), None) = (self.checkout.remove_leftovers(&temporary_folders)?, &self.copy) {
            sink.warn(format!(
                "Files were created in {} while that folder was restored for a test. The change removes the folder, \
                 so the files were moved to {}",
                text::list(&temporary_folders, 10),
                copies.display()
            ));
        }
        outcome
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

/// Records a suite's result on a starting tree that had no baseline. Later judgements reuse only this measurement.
fn record_suite_baseline(
    change: &ChangeUnderTest,
    experiment: &Experiment,
    measurement: &Measurement,
    sink: &mut dyn Sink,
) {
    if experiment.role == Role::Suite && experiment.version == VersionKind::Start {
        sink.emit(Event::SuiteBaseline {
            tree: Some(change.start_tree.clone()),
            command: Some(experiment.command.to_string()),
            trial: measurement.trial.clone(),
            after_the_fix: true,
        });
    }
}

/// The changes that lead from the current version to `tree`.
fn changes_to(tree: VersionKind, command: &CommandLine, change: Option<&ChangeUnderTest>) -> Vec<Change> {
    match change {
        Some(change) if tree == VersionKind::AcceptedTests => change.to_accepted_tests.clone(),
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
        VersionKind::AcceptedTests => "with the tests from before the follow-up",
        VersionKind::OriginalRecipes => "with the original test commands",
    }
}
