//! Runs one task: checks it out, sets it up, runs the debug loop on its problem statement, and grades the result.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::Local;

use super::benchmark::Benchmark;
use super::grade;
use super::instance::Instance;
use super::results::Patches;
use crate::checkout::benchmark;
use crate::flows::queue;
use crate::model::bench::{TaskError, TaskScore};
use crate::model::header::Task;
use crate::model::outcome::{Ending, Halt};
use crate::model::place::Place;
use crate::model::report::Report;
use crate::model::settings::Settings;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::State;
use crate::model::text;
use crate::process::{Capture, Command};
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::run::session::Session;
use crate::snapshots::{OnConflict, Snapshots};
use crate::store::UserDir;
use crate::store::lock::LockScope;
use crate::view::Board;

const GRADING_STATUS: &str = "running the hidden tests";
const SETUP_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct TaskRunResult {
    pub score: TaskScore,
    /// The patches to save. `None` if they are already saved, or if the task failed to run or was aborted, so that a
    /// rerun of the benchmark tries it again.
    pub patches: Option<Patches>,
    /// The ending that aborted the task for an external reason, such as an interrupt or an agent failure.
    pub aborted_by: Option<Ending>,
}

/// The score of a task that ended with `ending` before it produced anything.
pub fn blank_score(task: &Instance, ending: &Ending) -> TaskScore {
    TaskScore {
        instance_id: task.instance_id.clone(),
        repo: task.repo.clone(),
        resolved: false,
        iterations: 0,
        error: Some(TaskError::Error),
        start_time: Local::now(),
        end_time: Local::now(),
        graded: false,
        test_command: None,
        claimed: false,
        outcome: ending.outcome(),
        proof: None,
        review: None,
        objections: None,
        attempts: None,
        hidden_tests: None,
        first_iteration: None,
        cost_usd: None,
        detail: ending.reason().map(str::to_owned),
    }
}

/// Runs one task. If it has an `earlier` score, only grades the patches that the earlier run saved.
pub async fn run_task(bench: &Benchmark, task: &Instance, earlier: Option<TaskScore>, board: &Board) -> TaskRunResult {
    let start_time = Local::now();
    let dir = bench.work_dir.join(&task.instance_id);
    let job = BenchmarkJob { bench, task, dir: &dir, board };
    board.doing(&task.instance_id, "setting up");
    let mut result = match earlier {
        None => job.set_up_and_solve().await,
        Some(score) => job.grade_saved_patches(score).await,
    };
    if !bench.keep_repos {
        let _ = std::fs::remove_dir_all(&dir);
    }
    result.score.start_time = start_time;
    result.score.end_time = Local::now();
    result
}

/// A task and the folder where it is checked out.
struct BenchmarkJob<'a> {
    bench: &'a Benchmark,
    task: &'a Instance,
    dir: &'a Path,
    board: &'a Board,
}

impl BenchmarkJob<'_> {
    async fn set_up_and_solve(&self) -> TaskRunResult {
        let before_setup = match self.set_up().await {
            Ok(before_setup) => before_setup,
            Err(error) => return self.failed(error, TaskError::SetupFailed),
        };
        match self.solve(before_setup.as_ref()).await {
            Ok(result) => result,
            Err(error) => self.failed(error, TaskError::Error),
        }
    }

    async fn grade_saved_patches(&self, earlier: TaskScore) -> TaskRunResult {
        let set_up = self.set_up().await;
        self.board.doing(&self.task.instance_id, GRADING_STATUS);
        let grades = match set_up {
            Ok(_) => grade::of_saved_patches(self.bench, self.task, self.dir).await,
            Err(error) => Err(error),
        };
        let ungraded =
            TaskScore { error: TaskError::of_outcome(earlier.outcome), detail: None, graded: false, ..earlier };
        TaskRunResult { score: grade::add_to_score(self.bench, ungraded, grades), patches: None, aborted_by: None }
    }

    fn failed(&self, error: anyhow::Error, kind: TaskError) -> TaskRunResult {
        let was_halted = error.is::<Halt>();
        let ending = Ending::from(error);
        let score = blank_score(self.task, &ending);
        if was_halted {
            TaskRunResult { score, patches: None, aborted_by: Some(ending) }
        } else {
            TaskRunResult { score: TaskScore { error: Some(kind), ..score }, patches: None, aborted_by: None }
        }
    }

    /// Checks out the task and runs `--setup`. Returns the snapshot from before the setup, or `None` without `--setup`.
    async fn set_up(&self) -> Result<Option<Snapshot>> {
        let Self { bench, task, dir, .. } = self;
        self.check_out().await?;
        let Some(setup) = &bench.setup else { return Ok(None) };
        let before_setup = Project::locate(dir)?.checkout().first_snapshot(&[], None)?;
        let command = Command::shell(setup).dir(dir).envs(&task.variables());
        let captured = Capture::within(SETUP_TIMEOUT, &bench.stop).run(command).await?;
        bench.results.save_log(&task.instance_id, "setup.log", &captured.output)?;
        let last_line = captured.output.lines().last().unwrap_or("no output");
        ensure!(captured.succeeded(), "--setup failed: {}", text::headline(last_line, 200));
        Ok(Some(before_setup))
    }

    async fn check_out(&self) -> Result<()> {
        let Self { bench, task, dir, .. } = self;
        let source = repository_source(&bench.repo_base, &task.repo);
        let name = format!("{}-{:016x}.git", task.repo.replace('/', "__"), text::stable_hash(source.as_bytes()));
        // Keep the cache away from the checkout, because it has later commits, which include the real fix.
        let cache = UserDir::Cache.path()?.join("repos").join(name);
        benchmark::fill_cache(&cache, &source, &task.base_commit, &bench.stop).await?;
        benchmark::create(dir, &cache, &task.base_commit, &bench.stop).await
    }

    async fn solve(&self, before_setup: Option<&Snapshot>) -> Result<TaskRunResult> {
        let project = Project::locate(self.dir)?;
        let state = self.run_debug_loop(&project).await?;
        let ending = state.ending.clone().unwrap_or(Ending::Interrupted);
        let mut score = score_of_run(self.task, &state, &ending);
        if queue::stops_the_queue(&ending, &state) || matches!(ending, Ending::Failed { .. }) {
            return Ok(TaskRunResult { score, patches: None, aborted_by: Some(ending) });
        }
        let model = state.model.as_ref().unwrap_or(&state.header.agent);
        let after_first_turn = state.turns.first().and_then(|turn| turn.after.as_ref());
        let patches = Patches {
            model: format!("daveloop+{}", model.replace([' ', '/'], "-")),
            first: prediction(project.checkout().snapshots(), before_setup, after_first_turn)?,
            last: prediction(project.checkout().snapshots(), before_setup, state.trees.as_ref())?,
        };
        if self.bench.grade {
            self.board.doing(&self.task.instance_id, GRADING_STATUS);
            let grades = grade::of_run(self.bench, self.task, &project, &state).await;
            score = grade::add_to_score(self.bench, score, grades);
        }
        Ok(TaskRunResult { score, patches: Some(patches), aborted_by: None })
    }

    async fn run_debug_loop(&self, project: &Project) -> Result<State> {
        let Self { bench, task, board, .. } = self;
        let settings = Settings { log_dir: Some(bench.results.log_dir(&task.instance_id)), ..bench.settings.clone() };
        let config = RunConfig::check_fix(project, settings)?.with_isolation()?;
        let (stop, budget) = (bench.stop.clone(), bench.budget.clone());
        let mut session = if config.place() == Place::PrivateCopy {
            // Grading has to know which ignored files were there before the run.
            project.checkout().first_snapshot(&[], None)?;
            Session::for_copies(project.clone(), 1, stop, budget)?
        } else {
            // The checkout belongs to the benchmark, so it need not be locked against runs in a surrounding folder.
            Session::in_place(project.clone(), LockScope::RecordsOnly, stop, budget)?
        };
        // The problem statement is all that the agent gets.
        let bug = text::clean(&task.problem_statement).trim().to_owned();
        let queued_runs = session.create_runs(&config, vec![Task::Fix { bug, source: None }])?;
        let mut states = queue::run_sequentially(&mut session, queued_runs, &mut board.view(&task.instance_id)).await?;
        Ok(states.remove(0))
    }
}

/// The URL or folder of a repository. A folder's name may end in `.git`.
fn repository_source(repo_base: &str, repo: &str) -> String {
    let source = format!("{}/{repo}", repo_base.trim_end_matches('/'));
    let bare = format!("{source}.git");
    if !Path::new(&source).exists() && Path::new(&bare).exists() { bare } else { source }
}

fn score_of_run(task: &Instance, state: &State, ending: &Ending) -> TaskScore {
    let report = Report::of(state);
    let error = TaskError::of_outcome(ending.outcome());
    TaskScore {
        resolved: error.is_none(),
        iterations: report.iterations,
        error,
        claimed: state.has_claimed(),
        proof: report.proof,
        review: report.review,
        objections: state.settings().review.then(|| state.reviews.objections().count()),
        attempts: report.attempts,
        cost_usd: report.cost_usd,
        ..blank_score(task, ending)
    }
}

/// Returns the run's changes as a patch against the base commit, without the changes that `--setup` made.
fn prediction(snapshots: &Snapshots, before_setup: Option<&Snapshot>, trees: Option<&Trees>) -> Result<String> {
    let Some(Trees { base, head, .. }) = trees else { return Ok(String::new()) };
    let Some(before_setup) = before_setup else { return snapshots.text_patch(base, head) };
    let by_run = snapshots.changes(base, head)?;
    let without_setup = snapshots.rebase(&by_run, base, before_setup, OnConflict::PreferChange)?.snapshot;
    snapshots.text_patch(before_setup, &without_setup)
}
