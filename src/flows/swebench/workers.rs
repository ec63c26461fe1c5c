//! Distributes the tasks among workers, and stops starting tasks after an interrupt, a limit or repeated errors.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::benchmark::Benchmark;
use super::instance::Instance;
use super::task_run::{self, TaskRunResult};
use super::tasks::Tasks;
use crate::model::bench::TaskScore;
use crate::model::outcome::{Ending, Halt};
use crate::run::runtime;
use crate::view::Board;

/// The benchmark halts after this many errors in a row, because a broken agent would fail every remaining task too.
const MAX_CONSECUTIVE_ERRORS: u32 = 5;

struct BenchmarkProgress {
    tasks: Tasks,
    scores: Vec<TaskScore>,
    consecutive_errors: u32,
    /// The reason to start no more tasks, once there is one.
    halted: Option<Ending>,
}

/// Runs `tasks`, and returns their scores together with the `earlier` ones. A task that already has an earlier score is
/// only graded.
pub fn run(bench: &Benchmark, tasks: Tasks, earlier: Vec<TaskScore>, board: &Board) -> Result<Vec<TaskScore>> {
    let worker_count = tasks.count().min(bench.jobs as usize);
    let progress = Mutex::new(BenchmarkProgress { tasks, scores: earlier, consecutive_errors: 0, halted: None });
    runtime::side_by_side(worker_count, async || work(bench, &progress, board).await)?;
    let BenchmarkProgress { scores, .. } = progress.into_inner().unwrap_or_else(PoisonError::into_inner);
    bench.results.write_report(&scores)?;
    Ok(scores)
}

async fn work(bench: &Benchmark, progress: &Mutex<BenchmarkProgress>, board: &Board) -> Result<()> {
    loop {
        let Some(task) = lock(progress).tasks.take()? else { return Ok(()) };
        let earlier = lock(progress).take_score(&task);
        if let Some(ending) = reason_to_halt(bench, progress) {
            let score = earlier.unwrap_or_else(|| task_run::blank_score(&task, &ending));
            lock(progress).scores.push(score);
            continue;
        }
        let TaskRunResult { score, patches, aborted_by } = task_run::run_task(bench, &task, earlier, board).await;
        bench.results.record(&score, patches)?;
        board.done(&score);

        let mut progress = lock(progress);
        progress.update_halted(aborted_by);
        progress.scores.push(score);
        bench.results.write_report(&progress.scores)?;
    }
}

fn reason_to_halt(bench: &Benchmark, progress: &Mutex<BenchmarkProgress>) -> Option<Ending> {
    if let Some(ending) = &lock(progress).halted {
        return Some(ending.clone());
    }
    if let Err(Halt(ending)) = bench.stop.check() {
        return Some(ending);
    }
    if bench.budget.is_spent() {
        return Some(Ending::cost_limit("the cost cap was reached"));
    }
    None
}

fn lock(progress: &Mutex<BenchmarkProgress>) -> MutexGuard<'_, BenchmarkProgress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BenchmarkProgress {
    fn take_score(&mut self, task: &Instance) -> Option<TaskScore> {
        let index = self.scores.iter().position(|score| score.instance_id == task.instance_id)?;
        Some(self.scores.remove(index))
    }

    /// Decides whether a task's ending halts the benchmark. Errors halt it only after `MAX_CONSECUTIVE_ERRORS` in a
    /// row. Any other ending that aborts a task halts it immediately.
    fn update_halted(&mut self, aborted_by: Option<Ending>) {
        let is_error = matches!(aborted_by, Some(Ending::Error { .. } | Ending::Failed { .. }));
        self.consecutive_errors = if is_error { self.consecutive_errors + 1 } else { 0 };
        let may_be_temporary = is_error && self.consecutive_errors < MAX_CONSECUTIVE_ERRORS;
        if self.halted.is_none() && !may_be_temporary {
            self.halted = aborted_by;
        }
    }
}
