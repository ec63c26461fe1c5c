//! Shares the tasks out among workers, and starts no more once there is no point in going on.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::attempt::{self, Attempt};
use super::benchmark::Benchmark;
use super::instance::Instance;
use super::tasks::Tasks;
use crate::model::bench::TaskScore;
use crate::model::outcome::{Ending, Halt};
use crate::run::runtime;
use crate::view::Board;

/// An agent that cannot work fails every task in the same way.
const MOST_ERRORS_IN_A_ROW: u32 = 5;

struct Progress {
    tasks: Tasks,
    scores: Vec<TaskScore>,
    errors_in_a_row: u32,
    /// Why no further task is started.
    halted: Option<Ending>,
}

/// Returns the scores of `earlier` tasks and of these. A task that is among both is only graded.
pub fn run(bench: &Benchmark, tasks: Tasks, earlier: Vec<TaskScore>, board: &Board) -> Result<Vec<TaskScore>> {
    let worker_count = tasks.count().min(bench.jobs as usize);
    let progress = Mutex::new(Progress { tasks, scores: earlier, errors_in_a_row: 0, halted: None });
    runtime::side_by_side(worker_count, async || work(bench, &progress, board).await)?;
    let Progress { scores, .. } = progress.into_inner().unwrap_or_else(PoisonError::into_inner);
    bench.results.write_report(&scores)?;
    Ok(scores)
}

async fn work(bench: &Benchmark, progress: &Mutex<Progress>, board: &Board) -> Result<()> {
    loop {
        let Some(task) = lock(progress).tasks.take()? else { return Ok(()) };
        let earlier = lock(progress).take_score(&task);
        if let Some(ending) = reason_to_halt(bench, progress) {
            let score = earlier.unwrap_or_else(|| attempt::blank_score(&task, &ending));
            lock(progress).scores.push(score);
            continue;
        }
        let Attempt { score, patches, cut_by } = attempt::attempt(bench, &task, earlier, board).await;
        bench.results.record(&score, patches)?;
        board.done(&score);

        let mut progress = lock(progress);
        progress.take_note_of(cut_by);
        progress.scores.push(score);
        bench.results.write_report(&progress.scores)?;
    }
}

fn reason_to_halt(bench: &Benchmark, progress: &Mutex<Progress>) -> Option<Ending> {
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

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress {
    fn take_score(&mut self, task: &Instance) -> Option<TaskScore> {
        let index = self.scores.iter().position(|score| score.instance_id == task.instance_id)?;
        Some(self.scores.remove(index))
    }

    /// An error halts the benchmark only once it keeps coming. Whatever else cuts a task short does so at once.
    fn take_note_of(&mut self, cut_by: Option<Ending>) {
        let is_error = matches!(cut_by, Some(Ending::Error { .. } | Ending::Failed { .. }));
        self.errors_in_a_row = if is_error { self.errors_in_a_row + 1 } else { 0 };
        let may_pass = is_error && self.errors_in_a_row < MOST_ERRORS_IN_A_ROW;
        if self.halted.is_none() && !may_pass {
            self.halted = cut_by;
        }
    }
}
