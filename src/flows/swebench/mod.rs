//! `swebench`: ordinary runs on benchmark tasks, side by side, scored by tests that the agent never sees.

mod attempt;
mod grade;
mod hub;
pub mod merge;
mod results;
mod shard;
mod tasks;

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

pub use hub::{DEFAULT_SERVER, Hub};
pub use results::Results;
pub use shard::Shard;
pub use tasks::{Selection, Tasks};

use super::Budget;
use crate::model::bench::TaskScore;
use crate::model::outcome::Ending;
use crate::model::settings::Settings;
use crate::process::Stop;
use crate::view::Board;

/// An agent that cannot work fails every task in the same way.
const MOST_ERRORS: u32 = 5;

pub struct Benchmark {
    pub settings: Settings,
    pub repo_base: String,
    pub work_dir: PathBuf,
    pub setup: Option<String>,
    pub grade: bool,
    pub test_command: Option<String>,
    pub keep_repos: bool,
    pub jobs: u32,
    pub results: Results,
    pub stop: Stop,
    pub budget: Budget,
}

struct Progress {
    tasks: Tasks,
    scores: Vec<TaskScore>,
    errors_in_a_row: u32,
    halted: Option<Ending>,
}

impl Benchmark {
    /// Returns the scores of `earlier` tasks and of these. A task that is among both is only graded.
    pub fn run(&self, tasks: Tasks, earlier: Vec<TaskScore>, board: &Board) -> Result<Vec<TaskScore>> {
        let workers = tasks.ids().len().min(self.jobs as usize);
        let progress = Mutex::new(Progress { tasks, scores: earlier, errors_in_a_row: 0, halted: None });
        // Threads rather than tasks, because snapshots block.
        std::thread::scope(|scope| {
            let workers: Vec<_> =
                (0..workers).map(|_| scope.spawn(|| super::block_on(self.work(&progress, board))?)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        let scores = progress.into_inner().unwrap_or_else(PoisonError::into_inner).scores;
        self.results.write_report(&scores)?;
        Ok(scores)
    }

    async fn work(&self, progress: &Mutex<Progress>, board: &Board) -> Result<()> {
        let lock = || progress.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let Some(task) = lock().tasks.take()? else { return Ok(()) };
            let earlier = lock().scores.extract_if(.., |score| score.instance_id == task.instance_id).next();
            let spent = || self.budget.is_spent().then(|| Ending::cost_limit("the cost cap was reached"));
            let halted = lock().halted.clone().or_else(|| self.stop.check().err().map(|halt| halt.0)).or_else(spent);
            if let Some(ending) = halted {
                lock().scores.push(earlier.unwrap_or_else(|| attempt::never_started(&task, &ending)));
                continue;
            }
            let attempt = attempt::attempt(self, &task, earlier, board).await;
            self.results.record(&attempt.score, attempt.patches)?;
            board.done(&attempt.score);

            let mut progress = lock();
            let is_error = |ending: &Ending| matches!(ending, Ending::Error { .. } | Ending::Failed { .. });
            progress.errors_in_a_row =
                if attempt.cut_by.as_ref().is_some_and(is_error) { progress.errors_in_a_row + 1 } else { 0 };
            let hopeless = |ending: &Ending| !is_error(ending) || progress.errors_in_a_row >= MOST_ERRORS;
            progress.halted = progress.halted.clone().or(attempt.cut_by.filter(hopeless));
            progress.scores.push(attempt.score);
            self.results.write_report(&progress.scores)?;
        }
    }
}
