//! Tests a fix that has been proved once more, in a fresh copy that holds only what is to be delivered.

use std::time::Instant;

use anyhow::Result;

use super::labs;
use super::project::Project;
use crate::checkout::FileGroup;
use crate::lab::edits::Edits;
use crate::lab::{CopyStart, Lab, Protected, TestCommand, Version};
use crate::model::event::Sink;
use crate::model::evidence::{BeforeAndAfter, Proof, SuiteReport};
use crate::model::ids::{CommitId, TreeId};
use crate::model::sample::REPEAT_TIME;
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::model::trial::Trial;
use crate::process::{Stop, secrets};
use crate::proof::has_no_tests;
use crate::proof::retest::{SuiteComparison, compare_suite, runs_to_repeat, shows_fix};
use crate::snapshots::{Change, Edit};

/// With more groups of ignored files than this, they are taken together instead of being tried one by one.
const MAX_GROUPS_TO_TRY: usize = 8;

/// What held when a fix was judged, and must hold wherever it is delivered.
#[derive(Default)]
pub struct Expectations {
    proofs: Vec<BeforeAndAfter>,
    suites: Vec<String>,
}

impl Expectations {
    pub fn new<'a>(proofs: impl IntoIterator<Item = &'a Proof>, suites: impl Iterator<Item = &'a SuiteReport>) -> Self {
        let mut expected = Self::default();
        expected.proofs.extend(proofs.into_iter().filter_map(Proof::before_and_after).cloned());
        for suite in suites {
            if let SuiteReport::Held { command, .. } = suite
                && !expected.suites.contains(command)
            {
                expected.suites.push(command.clone());
            }
        }
        expected
    }

    /// The expectations for all the fixes of a run that has ended.
    pub fn of_run(run: &State) -> Self {
        let fixes = run.accepted_fixes();
        Self::new(fixes.iter().map(|fix| &fix.proof), fixes.iter().flat_map(|fix| fix.suites()))
    }

    pub fn has_proof(&self) -> bool {
        !self.proofs.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.proofs.is_empty() && self.suites.is_empty()
    }
}

/// The trees that a retest compares.
#[derive(Clone)]
pub struct RetestTrees {
    pub with_fix: TreeId,
    pub without_fix: TreeId,
    /// The user's uncommitted tests. They may serve the proof, but no suite sees them.
    pub users_tests: Vec<Change>,
}

/// How a retest went. A reason is a clause that names the command.
#[derive(Clone, PartialEq)]
pub enum RetestResult {
    Holds,
    Fails(String),
    /// The tests neither confirm nor refute the fix.
    Unknown(String),
}

pub struct Retest<'a> {
    pub lab: Lab,
    run: &'a State,
    expected: &'a Expectations,
    /// The changes to ignored files that the copy holds only while a tree has them.
    optional: Vec<Change>,
    /// The files that the project's commands have rewritten in a tree with the fix.
    pub rewritten: Vec<Change>,
}

impl<'a> Retest<'a> {
    /// Makes the copy. The caller must close its lab.
    pub fn open(
        project: &Project,
        run: &'a State,
        expected: &'a Expectations,
        start: CopyStart,
        stop: Stop,
    ) -> Result<Self> {
        let optional = start.optional.to_vec();
        let lab = labs::fresh_copy(project, run, start, stop)?;
        Ok(Self { lab, run, expected, optional, rewritten: Vec::new() })
    }

    /// Makes the copy hold exactly `tree`, which may have files that git ignores.
    pub fn move_to(&mut self, tree: &TreeId) -> Result<()> {
        self.lab.set_current_snapshot(None);
        let checkout = self.lab.checkout_mut();
        checkout.force_files(&Vec::from_iter(self.optional.iter().map(Change::reversed)))?;
        let now = checkout.snapshot()?;
        checkout.force_files(&checkout.snapshots().tree_changes(&now.tree, tree)?)
    }

    /// Puts the copy's HEAD and index at `commit`, and its files too, without any uncommitted work. Returns their tree.
    pub fn check_out(&mut self, commit: Option<&CommitId>, branch: Option<&str>) -> Result<TreeId> {
        let checkout = self.lab.checkout_mut();
        let now = checkout.snapshot()?;
        let mut tree = TreeId::empty();
        if let (Some(commit), Some(repository)) = (commit, checkout.repository()) {
            repository.watch_all_files()?;
            // This comes before the index moves, or a file that `commit` has renamed in case would keep its name.
            tree = checkout.snapshot_at(commit, &now)?.tree;
            repository.move_head(commit, branch)?;
        }
        self.move_to(&tree)?;
        Ok(tree)
    }

    pub fn with_changes(&self, tree: &TreeId, changes: &[Change]) -> Result<TreeId> {
        self.lab.checkout().snapshots().edit_tree(tree, &Edit::from_changes(changes))
    }

    /// The changes from one tree to another that are to tests. What the shipped code imports is no test.
    pub fn tests_among(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let checkout = self.lab.checkout();
        let mut changes = checkout.snapshots().tree_changes(from, to)?;
        let [from, to] = [from, to].map(|tree| Snapshot::of_tree(tree.clone()));
        let protected = || Protected::of_run(&self.run.header, checkout.root(), self.lab.dir());
        let summary =
            Edits::classify(&changes, [&from, &to], protected()?, checkout, self.lab.dir())?.summary(&[], &[]);
        // A source file with inline tests is listed too, and must stay as it is.
        let protected = protected()?;
        changes.retain(|change| {
            protected.covers(&change.path.text()) && summary.test_files.contains(&change.path.to_string())
        });
        Ok(changes)
    }

    /// Tests the fix without any of `groups`. If it fails, finds the groups with which it holds, and returns those too.
    pub async fn test_with_fewest_of(
        &mut self,
        groups: &[FileGroup],
        trees: &RetestTrees,
        sink: &mut dyn Sink,
    ) -> Result<(RetestResult, Vec<FileGroup>)> {
        let without_any = self.test(trees, sink).await?;
        let mut needed = groups.to_vec();
        needed.retain(|group| !group.changes.is_empty());
        if !matches!(without_any, RetestResult::Fails(_)) || needed.is_empty() {
            return Ok((without_any, Vec::new()));
        }
        let mut result = self.test_with(&needed, trees, sink).await?;
        if let RetestResult::Fails(_) = result {
            return Ok((result, Vec::new()));
        }
        let groups_to_try = if needed.len() <= MAX_GROUPS_TO_TRY { needed.clone() } else { Vec::new() };
        for group in groups_to_try {
            let mut fewer = needed.clone();
            fewer.retain(|other| other.name != group.name);
            if fewer.is_empty() {
                break;
            }
            match self.test_with(&fewer, trees, sink).await? {
                RetestResult::Fails(_) => {}
                with_fewer => (result, needed) = (with_fewer, fewer),
            }
        }
        Ok((result, needed))
    }

    async fn test_with(
        &mut self,
        groups: &[FileGroup],
        trees: &RetestTrees,
        sink: &mut dyn Sink,
    ) -> Result<RetestResult> {
        let with_fix = self.with_changes(&trees.with_fix, &FileGroup::changes_of(groups))?;
        self.test(&RetestTrees { with_fix, ..trees.clone() }, sink).await
    }

    /// Runs the commands that proved the fix, and looks for regressions in the suites and the check.
    pub async fn test(&mut self, trees: &RetestTrees, sink: &mut dyn Sink) -> Result<RetestResult> {
        let for_proof = self.with_changes(&trees.with_fix, &trees.users_tests)?;
        if let Some(failure) = self.first_failing_proof(&for_proof, sink).await? {
            return Ok(RetestResult::Fails(failure));
        }
        let mut rewritten = self.changes_since(&for_proof)?;
        if let Some(failure) = self.failure_without_users_tests(trees, sink).await? {
            return Ok(RetestResult::Fails(failure));
        }
        let mut result = RetestResult::Holds;
        for command in self.commands_to_compare(trees) {
            let line = self.exact(&command);
            let is_suite = self.expected.suites.contains(&command);
            self.move_to(&trees.with_fix)?;
            let first = self.run(TestCommand::hidden(&line), sink).await?;
            rewritten.extend(self.changes_since(&trees.with_fix)?);
            if first.passed() {
                continue;
            }
            let second = self.run(TestCommand::hidden(&line), sink).await?;
            self.move_to(&trees.without_fix)?;
            let before = self.run(TestCommand::hidden(&line), sink).await?;
            match compare_suite(&before, [&first, &second]) {
                SuiteComparison::Regression(refusal) => {
                    return Ok(RetestResult::Fails(format!("`{command}` has a regression ({refusal})")));
                }
                SuiteComparison::Unknown(problem) if is_suite => {
                    result = RetestResult::Unknown(format!("`{command}` {problem}"));
                }
                SuiteComparison::Unknown(_) | SuiteComparison::Held => {}
            }
        }
        self.rewritten = rewritten;
        Ok(result)
    }

    /// Runs the commands that proved the fix on `tree`, and says how the first of them fails there, if any does.
    pub async fn first_failing_proof(&mut self, tree: &TreeId, sink: &mut dyn Sink) -> Result<Option<String>> {
        self.move_to(tree)?;
        for proof in &self.expected.proofs {
            let line = self.exact(&proof.command);
            let is_suite = self.expected.suites.contains(&proof.command);
            let command = TestCommand::hidden(&line).picking(if is_suite { &proof.tests_fixed } else { &[] });
            let command = command.under(proof.condition.as_deref());
            let began = Instant::now();
            for _ in 0..runs_to_repeat(proof) {
                // The order of the tests may be the bug, so it is left to the runner.
                let trial = self.lab.run(command.clone(), Version::Current, sink).await?;
                if !shows_fix(proof, &trial) {
                    return Ok(Some(failure_of(proof, &trial)));
                }
                if began.elapsed() > REPEAT_TIME {
                    break;
                }
            }
        }
        Ok(None)
    }

    /// Says how a proof fails on the exact tree, if it does not run the user's tests and yet needs them, as helpers.
    async fn failure_without_users_tests(
        &mut self,
        trees: &RetestTrees,
        sink: &mut dyn Sink,
    ) -> Result<Option<String>> {
        for proof in self.expected.proofs.iter().filter(|proof| !self.expected.suites.contains(&proof.command)) {
            let may_run = |test: &Change| {
                let name = String::from_utf8_lossy(test.path.name());
                test.from.is_some()
                    || proof.command.contains(name.split('.').find(|part| !part.is_empty()).unwrap_or_default())
            };
            if trees.users_tests.is_empty() || trees.users_tests.iter().any(may_run) {
                continue;
            }
            self.move_to(&trees.with_fix)?;
            let trial = self.run(TestCommand::hidden(&self.exact(&proof.command)), sink).await?;
            if !trial.passed() && !has_no_tests(&trial) {
                return Ok(Some(failure_of(proof, &trial)));
            }
        }
        Ok(None)
    }

    /// The suites, and those other commands that have not just passed on the exact tree as a proof without a
    /// condition.
    fn commands_to_compare(&self, trees: &RetestTrees) -> Vec<String> {
        let Expectations { proofs, suites } = self.expected;
        let mut commands = suites.clone();
        let proof_commands: Vec<_> =
            proofs.iter().filter(|proof| proof.condition.is_none()).map(|proof| self.exact(&proof.command)).collect();
        if let Some(check) = &self.run.settings().check
            && (!trees.users_tests.is_empty() || !proof_commands.contains(check))
            && !suites.iter().any(|suite| self.exact(suite) == *check)
        {
            commands.push(check.to_string());
        }
        commands
    }

    async fn run(&mut self, command: TestCommand<'_>, sink: &mut dyn Sink) -> Result<Trial> {
        self.lab.run(command.in_fixed_order(), Version::Current, sink).await
    }

    /// The edits that commands have made to the files of `tree`.
    fn changes_since(&mut self, tree: &TreeId) -> Result<Vec<Change>> {
        let now = self.lab.checkout_mut().snapshot()?;
        let mut changes = self.lab.checkout().snapshots().tree_changes(tree, &now.tree)?;
        changes.retain(|change| change.from.is_some() && change.to.is_some());
        Ok(changes)
    }

    /// The command that the evidence names. There its secrets may be masked, and it may name the run's own copy.
    fn exact(&self, named: &str) -> CommandLine {
        let header = &self.run.header;
        let secrets = secrets();
        let mut given =
            header.settings.check.clone().into_iter().chain(header.suites().into_iter().map(CommandLine::Shell));
        if let Some(command) = given.find(|command| secrets.mask(&command.to_string()) == secrets.mask(named)) {
            return command;
        }
        CommandLine::Shell(match (&self.run.copy, &header.root) {
            (Some(copy), Some(root)) => named.replace(&*copy.path.to_string_lossy(), &root.to_string_lossy()),
            _ => named.into(),
        })
    }
}

fn failure_of(proof: &BeforeAndAfter, trial: &Trial) -> String {
    let condition = proof.condition.as_ref().map(|condition| format!(", given {}", condition.description));
    format!("`{}` fails with {}{}", proof.command, trial.score(), condition.unwrap_or_default())
}
