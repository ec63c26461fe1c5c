//! Runs a task's hidden tests on its last patch and on its first iteration's.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Benchmark;
use super::tasks::Instance;
use crate::checkout::benchmark;
use crate::flows::Project;
use crate::lab::{self, Tester};
use crate::model::bench::{Grade, TaskError, TaskScore};
use crate::model::evidence::{Exit, Role};
use crate::model::settings::CommandLine;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::State;
use crate::model::text;
use crate::process::Sandbox;
use crate::proof::grading;

/// The trees with the last patch and with the first.
type Candidates = [Snapshot; 2];

/// Grades a run that has just ended. What a patch cannot carry must not help it pass, so that is removed.
pub async fn of_run(bench: &Benchmark, task: &Instance, project: &Project, state: &State) -> Result<[Grade; 2]> {
    let Trees { base, head, .. } = state.trees.as_ref().context("grading needs snapshots")?;
    let first = state.turns.first().and_then(|turn| turn.after.as_ref()).map_or(head, |trees| &trees.head);
    project.checkout().remove_new_ignored()?;
    let _ = std::fs::remove_dir_all(project.dir.join(".daveloop/scratch"));
    grade_both(bench, task, project, &[head, first].map(|it| Snapshot { tree: it.tree.clone(), ..base.clone() })).await
}

/// Grades what an earlier attempt saved, in the fresh checkout `dir`.
pub async fn of_saved_patches(bench: &Benchmark, task: &Instance, dir: &Path) -> Result<[Grade; 2]> {
    let (project, patches) = (Project::locate(dir)?, bench.results.patches(&task.instance_id)?);
    let mut checkout = project.checkout();
    let base = checkout.first_snapshot(&[], None)?;
    let mut tree_with = |patch: &str| {
        checkout.reset_to(&base)?;
        benchmark::apply(&project.dir, patch).context("cannot apply the saved patch")?;
        checkout.snapshot()
    };
    grade_both(bench, task, &project, &[tree_with(&patches.last)?, tree_with(&patches.first)?]).await
}

/// A failure is only noted in the score: the patch is paid for, and can be graded again.
pub fn enter(bench: &Benchmark, score: TaskScore, grades: Result<[Grade; 2]>) -> TaskScore {
    match grades {
        Ok([last, first]) => TaskScore {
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

async fn grade_both(
    bench: &Benchmark,
    task: &Instance,
    project: &Project,
    [last, first]: &Candidates,
) -> Result<[Grade; 2]> {
    let (dir, settings, stop, mut checkout) = (&project.dir, &bench.settings, &bench.stop, project.checkout());
    let command = bench.test_command.clone().or_else(|| settings.suite.clone()).or_else(|| lab::detect_suite(dir));
    let command = CommandLine::Shell(command.context("no suite was found; give --test-command")?);
    let sandbox = settings.sandbox.then(Sandbox::find).transpose()?;
    let mut grade = async |tree: &Snapshot, log: &str| {
        checkout.reset_to(tree)?;
        let files = benchmark::apply_tests(dir, &task.base_commit, &task.test_patch)?;
        let variables = [task.variables(), vec![("SWEBENCH_TEST_FILES", files.join(" "))]].concat();
        let mut tester =
            Tester { dir, root: dir, settings, sandbox: sandbox.as_ref(), variables, stop, sink: &mut Vec::new() };
        let trial = tester.run(Role::Suite, &command).await?;
        checkout.reset_to(last)?;
        bench.results.save_log(&task.instance_id, log, &trial.output)?;
        ensure!(!trial.could_not_start(), "the test command cannot start: {}", text::headline(&trial.output, 200));
        ensure!(
            trial.results.is_some() || trial.exit == Exit::TimedOut,
            "the test command reported no tests; see {log} in the task's logs"
        );
        let results = trial.results.unwrap_or_default();
        let grade = grading::grade(&results, &task.fail_to_pass, &task.pass_to_pass);
        ensure!(
            grade.resolved || results.unnamed.passed == 0,
            "the test command does not name its passing tests; make it verbose"
        );
        Ok(grade)
    };
    let of_last = grade(last, "hidden_tests.log").await?;
    let of_first = if first.tree == last.tree {
        of_last.clone()
    } else {
        // The command has just worked, so if it fails now, that is the first patch's doing.
        let of_first = grade(first, "hidden_tests_first_iteration.log").await;
        stop.check()?;
        of_first.unwrap_or_else(|_| grading::grade(&Default::default(), &task.fail_to_pass, &task.pass_to_pass))
    };
    Ok([of_last, of_first])
}
