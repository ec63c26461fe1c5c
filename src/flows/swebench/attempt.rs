//! One task: check it out, set it up, run the debug loop on its problem statement, and grade what came of it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::Local;

use super::results::Patches;
use super::tasks::Instance;
use super::{Benchmark, grade};
use crate::agent::Access;
use crate::checkout::{Author, Checkout, benchmark};
use crate::flows::{Order, Project, Session, queue};
use crate::model::bench::{TaskError, TaskScore};
use crate::model::outcome::{Ending, Halt};
use crate::model::report::Report;
use crate::model::settings::{Settings, Task};
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::text;
use crate::model::turn::Signal;
use crate::process::{Capture, Command};
use crate::store::files::UserDir;
use crate::view::Board;

const GRADING: &str = "running the hidden tests";
const SETUP_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Attempt {
    pub score: TaskScore,
    /// `None` if they are saved already, or if the task did not get a fair try, so that a rerun gives it another.
    pub patches: Option<Patches>,
    /// The outside cause that cut it short.
    pub cut_by: Option<Ending>,
}

pub fn never_started(task: &Instance, ending: &Ending) -> TaskScore {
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
        outcome: ending.outcome().to_string(),
        proof: None,
        hidden_tests: None,
        first_iteration: None,
        cost_usd: None,
        detail: ending.reason().map(str::to_owned),
    }
}

/// With the score of an `earlier` attempt, only grades what that one saved.
pub async fn attempt(bench: &Benchmark, task: &Instance, earlier: Option<TaskScore>, board: &Board) -> Attempt {
    let (dir, start_time) = (bench.work_dir.join(&task.instance_id), Local::now());
    board.doing(&task.instance_id, "setting up");
    let failed = |error: anyhow::Error, kind| {
        let cut_by = error.downcast_ref::<Halt>().map(|halt| halt.0.clone());
        let score = TaskScore {
            error: Some(if cut_by.is_some() { TaskError::Error } else { kind }),
            ..never_started(task, &error.into())
        };
        Attempt { score, patches: None, cut_by }
    };
    let mut attempt = match (set_up(bench, task, &dir).await, earlier) {
        (Ok(pristine), None) => solve(bench, task, &dir, pristine.as_ref(), board)
            .await
            .unwrap_or_else(|error| failed(error, TaskError::Error)),
        (Err(error), None) => failed(error, TaskError::SetupFailed),
        (ready, Some(score)) => {
            board.doing(&task.instance_id, GRADING);
            let grades = match ready {
                Ok(_) => grade::of_saved_patches(bench, task, &dir).await,
                Err(error) => Err(error),
            };
            let score =
                TaskScore { error: TaskError::of_outcome(&score.outcome), detail: None, graded: false, ..score };
            Attempt { score: grade::enter(bench, score, grades), patches: None, cut_by: None }
        }
    };
    if !bench.keep_repos {
        let _ = std::fs::remove_dir_all(&dir);
    }
    (attempt.score.start_time, attempt.score.end_time) = (start_time, Local::now());
    attempt
}

/// Returns the tree as it was before `--setup`, if there is one.
async fn set_up(bench: &Benchmark, task: &Instance, dir: &Path) -> Result<Option<Snapshot>> {
    let source = format!("{}/{}", bench.repo_base.trim_end_matches('/'), task.repo);
    let source = Some(format!("{source}.git"))
        .filter(|bare| !Path::new(&source).exists() && Path::new(bare).exists())
        .unwrap_or(source);
    // Far from the checkout, since it holds the future.
    let name = format!("{}-{:016x}.git", task.repo.replace('/', "__"), text::stable_hash(source.as_bytes()));
    let cache = UserDir::Cache.path()?.join("repos").join(name);
    benchmark::fill_cache(&cache, &source, &task.base_commit, &bench.stop).await?;
    benchmark::create(dir, &cache, &task.base_commit, &bench.stop).await?;
    let Some(setup) = &bench.setup else { return Ok(None) };
    let pristine = Project::locate(dir)?.checkout().first_snapshot(&[], None)?;
    let done =
        Capture::within(SETUP_TIMEOUT, &bench.stop).run(Command::shell(setup).dir(dir).envs(&task.variables())).await?;
    bench.results.save_log(&task.instance_id, "setup.log", &done.output)?;
    ensure!(
        done.succeeded(),
        "--setup failed: {}",
        text::headline(done.output.lines().last().unwrap_or("no output"), 200)
    );
    Ok(Some(pristine))
}

/// The run's changes as a patch for the base commit, which has none of what `--setup` did.
fn prediction(checkout: &Checkout, pristine: Option<&Snapshot>, trees: Option<&Trees>) -> Result<String> {
    let Some(Trees { base, head, .. }) = trees else { return Ok(String::new()) };
    let Some(pristine) = pristine else { return checkout.snapshots().text_patch(base, head) };
    let setup = Trees { base: pristine.clone(), mark: None, head: base.clone() };
    checkout.snapshots().text_patch(pristine, &checkout.advance(&setup, head.clone(), Author::User)?.trees.base)
}

async fn solve(
    bench: &Benchmark,
    task: &Instance,
    dir: &Path,
    pristine: Option<&Snapshot>,
    board: &Board,
) -> Result<Attempt> {
    let project = Project::locate(dir)?;
    let settings = Settings { log_dir: Some(bench.results.log_dir(&task.instance_id)), ..bench.settings.clone() };
    let order = Order::check(&project, settings, Access::Edit)?;
    let mut session = Session::open(project.clone(), bench.stop.clone(), bench.budget.clone())?;
    // The problem statement is all that the agent gets.
    let tickets = session.enrol(&order, vec![Task::Fix { bug: text::clean(&task.problem_statement).trim().into() }])?;
    let state = queue::work_through(&mut session, tickets, &mut board.view(&task.instance_id)).await?.remove(0);

    let (report, ending) = (Report::of(&state), state.ending.clone().unwrap_or(Ending::Interrupted));
    let error = TaskError::of_outcome(&ending.outcome().to_string());
    let mut score = TaskScore {
        resolved: error.is_none(),
        iterations: report.iterations,
        error,
        claimed: state.turns.iter().any(|turn| turn.signal() == Some(Signal::Resolved)),
        proof: report.proof.map(|proof| proof.to_string()),
        cost_usd: report.cost_usd,
        ..never_started(task, &ending)
    };
    if queue::stops_the_queue(&ending, &state) || matches!(ending, Ending::Failed { .. }) {
        return Ok(Attempt { score, patches: None, cut_by: Some(ending) });
    }
    let first = state.turns.first().and_then(|turn| turn.after.as_ref());
    let patches = Patches {
        model: format!("daveloop+{}", state.model.as_ref().unwrap_or(&state.header.agent).replace([' ', '/'], "-")),
        first: prediction(&project.checkout(), pristine, first)?,
        last: prediction(&project.checkout(), pristine, state.trees.as_ref())?,
    };
    if bench.grade {
        board.doing(&task.instance_id, GRADING);
        score = grade::enter(bench, score, grade::of_run(bench, task, &project, &state).await);
    }
    Ok(Attempt { score, patches: Some(patches), cut_by: None })
}
