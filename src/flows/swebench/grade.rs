//! Runs a task's hidden tests on its final patch, and on the patch from its first iteration.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::benchmark::Benchmark;
use super::instance::Instance;
use crate::checkout::benchmark;
use crate::lab::{self, Lab, LabConfig, TestCommand, Version};
use crate::model::bench::{Grade, TaskError, TaskScore};
use crate::model::results::Results;
use crate::model::settings::CommandLine;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::State;
use crate::model::text;
use crate::model::trial::Exit;
use crate::proof::grading;
use crate::run::project::Project;

pub struct Grades {
    last: Grade,
    first: Grade,
}

/// The project with the final patch applied, and with the first iteration's patch applied.
struct PatchedTrees {
    last: Snapshot,
    first: Snapshot,
}

/// Grades a run that has just ended.
pub async fn of_run(bench: &Benchmark, task: &Instance, project: &Project, state: &State) -> Result<Grades> {
    let Trees { base, head, .. } = state.trees.as_ref().context("cannot grade the run because it has no snapshots")?;
    let after_first_turn = state.turns.first().and_then(|turn| turn.after.as_ref());
    let first_head = after_first_turn.map_or(head, |trees| &trees.head);
    let patched_trees = PatchedTrees {
        last: Snapshot { tree: head.tree.clone(), ..base.clone() },
        first: Snapshot { tree: first_head.tree.clone(), ..base.clone() },
    };
    // Ignored files and scratch files are not part of the patch, so they must not help it pass.
    project.checkout().remove_new_ignored()?;
    let _ = std::fs::remove_dir_all(project.dir.join(".daveloop/scratch"));
    Grader::new(bench, task, project, &patched_trees)?.grade_both().await
}

/// Grades the patches that an earlier run saved, in the fresh checkout `dir`.
pub async fn of_saved_patches(bench: &Benchmark, task: &Instance, dir: &Path) -> Result<Grades> {
    let project = Project::locate(dir)?;
    let patches = bench.results.patches(&task.instance_id)?;
    let mut checkout = project.checkout();
    let base = checkout.first_snapshot(&[], None)?;
    let mut tree_with = |patch: &str| {
        checkout.reset_to(&base)?;
        benchmark::apply(&project.dir, patch).context("cannot apply the saved patch")?;
        checkout.snapshot()
    };
    let patched_trees = PatchedTrees { last: tree_with(&patches.last)?, first: tree_with(&patches.first)? };
    Grader::new(bench, task, &project, &patched_trees)?.grade_both().await
}

/// Adds the grades to the score. A grading error is recorded in the score instead of returned, because the patch cost
/// money to produce and can be graded again.
pub fn add_to_score(bench: &Benchmark, score: TaskScore, grades: Result<Grades>) -> TaskScore {
    match grades {
        Ok(Grades { last, first }) => TaskScore {
            graded: true,
            test_command: bench.test_command.clone(),
            resolved: last.resolved,
            hidden_tests: Some(last),
            first_iteration: Some(first),
            ..score
        },
        Err(error) => {
            TaskScore { resolved: false, error: Some(TaskError::Error), detail: Some(format!("{error:#}")), ..score }
        }
    }
}

struct Grader<'a> {
    bench: &'a Benchmark,
    task: &'a Instance,
    patched_trees: &'a PatchedTrees,
    lab: Lab,
    test_command: CommandLine,
}

impl<'a> Grader<'a> {
    fn new(
        bench: &'a Benchmark,
        task: &'a Instance,
        project: &Project,
        patched_trees: &'a PatchedTrees,
    ) -> Result<Self> {
        let dir = &project.dir;
        let test_command = CommandLine::Shell(test_command(bench, dir)?);
        let config = LabConfig {
            settings: bench.settings.clone(),
            variables: task.variables(),
            server_lock: None,
            stop: bench.stop.clone(),
        };
        Ok(Self { bench, task, patched_trees, lab: Lab::in_place(project.checkout(), dir, config)?, test_command })
    }

    async fn grade_both(&mut self) -> Result<Grades> {
        let patched_trees = self.patched_trees;
        let last = self.grade(&patched_trees.last, "hidden_tests.log").await?;
        if patched_trees.first.tree == patched_trees.last.tree {
            return Ok(Grades { first: last.clone(), last });
        }
        let first = self.grade(&patched_trees.first, "hidden_tests_first_iteration.log").await;
        self.bench.stop.check()?;
        // The test command worked on the last patch, so an error here is caused by the first patch.
        let first = first.unwrap_or_else(|_| self.grade_results(&Results::default()));
        Ok(Grades { last, first })
    }

    /// Runs the hidden tests on `tree`, then resets the checkout to the last patch, without the hidden tests.
    async fn grade(&mut self, tree: &Snapshot, log: &str) -> Result<Grade> {
        self.lab.checkout_mut().reset_to(tree)?;
        let test_files = benchmark::apply_tests(self.lab.dir(), &self.task.base_commit, &self.task.test_patch)?;
        self.lab.set_current_snapshot(None);
        self.lab.set_variable("SWEBENCH_TEST_FILES", test_files.join(" "));
        let trial = self.lab.run(TestCommand::hidden(&self.test_command), Version::Current, &mut Vec::new()).await?;
        self.lab.checkout_mut().reset_to(&self.patched_trees.last)?;
        self.bench.results.save_log(&self.task.instance_id, log, &trial.output)?;

        ensure!(!trial.could_not_start(), "the test command cannot start: {}", text::headline(&trial.output, 200));
        ensure!(
            trial.results.is_some() || trial.exit == Exit::TimedOut,
            "the test command reported no tests; see {log} in the task's logs"
        );
        let results = trial.results.unwrap_or_default();
        let grade = self.grade_results(&results);
        ensure!(
            grade.resolved || self.task.fail_only || results.unnamed.passed == 0,
            "the test command does not print the names of passing tests; add its verbose flag"
        );
        Ok(grade)
    }

    fn grade_results(&self, results: &Results) -> Grade {
        let Instance { fail_to_pass, pass_to_pass, fail_only, .. } = self.task;
        grading::grade(results, &grading::TaskTestLists { fail_to_pass, pass_to_pass, fail_only: *fail_only })
    }
}

fn test_command(bench: &Benchmark, dir: &Path) -> Result<String> {
    match bench.test_command.as_ref().or(bench.settings.suite.as_ref()) {
        Some(given) => Ok(given.clone()),
        None => lab::detect_suites(dir)
            .commands
            .into_iter()
            .next()
            .context("no test suite was found; set one with --test-command"),
    }
}
