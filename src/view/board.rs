//! Shows tasks that run in parallel: a live line for each running task, a progress bar, and a benchmark's scores.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::View;
use super::facts::Facts;
use super::paint::{Piece, StyledRow, Tone, bar, fit, spinner};
use super::screen::Screen;
use super::status::brief_action;
use crate::model::attempts::SourceAttempt;
use crate::model::bench::{Grade, TaskScore};
use crate::model::event::Event;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::{Dollars, Span};

const TASK_WIDTH: usize = 34;
const ID_WIDTH: usize = 19;
const TITLE_WIDTH: usize = 27;
const BAR_WIDTH: usize = 30;

#[derive(Clone)]
pub struct Board {
    screen: Screen,
    progress: Arc<Mutex<BoardProgress>>,
    /// Held while a task's result is printed, so that the results of two tasks do not interleave.
    print_lock: Arc<Mutex<()>>,
}

impl Board {
    pub fn new(screen: Screen, total: usize) -> Self {
        let progress = BoardProgress {
            total,
            done: 0,
            cost: 0.0,
            started: Instant::now(),
            working: BTreeMap::new(),
            titles: BTreeMap::new(),
        };
        let progress = Arc::new(Mutex::new(progress));
        let shared = progress.clone();
        screen.show_footer(move || lock(&shared).rows());
        Self { screen, progress, print_lock: Arc::default() }
    }

    /// Adds a live line with a title, for a task whose id alone would mean nothing to the user.
    pub(super) fn begin(&self, task: &str, title: &str) {
        lock(&self.progress).titles.insert(task.into(), title.into());
        self.doing(task, "starting");
    }

    pub fn doing(&self, task: &str, action: &str) {
        lock(&self.progress).working.insert(task.into(), action.into());
    }

    /// The view that keeps this task's line up to date.
    pub fn view(&self, task: &str) -> impl View + use<> {
        TaskLine { board: self.clone(), task: task.into() }
    }

    pub fn done(&self, score: &TaskScore) {
        let mark = if score.resolved { (Tone::Good, "✓ ") } else { (Tone::Bad, "✗ ") };
        self.end(&score.instance_id, score.cost_usd, mark, &describe(score), &Facts::default());
    }

    /// Replaces the task's live line with a permanent one, and prints `facts` below it.
    pub(super) fn end(&self, task: &str, cost: Option<f64>, mark: Piece, words: &str, facts: &Facts) {
        let _guard = self.print_lock.lock();
        // Drawing the footer locks the progress too, so the lock is released before the screen is used.
        let position = lock(&self.progress).count_done(task, cost);
        self.screen.paragraph(mark, Tone::Plain, &format!("{position} {task} {words}"));
        facts.show(&self.screen);
        self.screen.flush();
    }

    pub fn totals(screen: &Screen, scores: &[TaskScore]) {
        let mut facts = Facts::default();
        facts.text("Agent claimed", count_matching(scores, |score| score.claimed));
        facts.text("daveloop proved", count_matching(scores, TaskScore::proved));
        if scores.iter().any(|score| score.objections.is_some()) {
            facts.text("Reviewer objected", count_matching(scores, |score| score.objections > Some(0)));
        }
        if scores.iter().any(|score| score.graded) {
            facts.text("Hidden tests pass", count_matching(scores, |score| passed(score.hidden_tests.as_ref())));
            facts.text("After one iteration", count_matching(scores, |score| passed(score.first_iteration.as_ref())));
        }
        if scores.iter().any(|score| !score.graded) {
            let resolved = count_matching(scores, |score| !score.graded && score.outcome == "resolved");
            facts.text("Resolved, not graded", format!("{resolved}, according to the run's own outcome"));
        }
        if scores.iter().any(|score| score.cost_usd.is_some()) {
            facts.text("Cost", Dollars(scores.iter().filter_map(|score| score.cost_usd).sum()));
        }
        screen.hide_footer();
        screen.blank();
        facts.show(screen);
        screen.blank();
    }
}

fn describe(score: &TaskScore) -> String {
    let grade = match &score.hidden_tests {
        Some(grade) if grade.resolved => "hidden tests pass",
        Some(_) => "hidden tests fail",
        None => "not graded",
    };
    let mut words = format!("{grade}, outcome {}", score.outcome);
    if let Some(proof) = &score.proof {
        words += &format!(", {proof}");
    }
    if let Some(detail) = &score.detail {
        words += &format!(", {detail}");
    }
    words
}

/// Counts the scores that match, such as "3 of 10".
fn count_matching(scores: &[TaskScore], matches: fn(&TaskScore) -> bool) -> String {
    let counted = scores.iter().filter(|score| matches(score)).count();
    format!("{counted} of {}", scores.len())
}

fn passed(grade: Option<&Grade>) -> bool {
    grade.is_some_and(|grade| grade.resolved)
}

struct BoardProgress {
    total: usize,
    done: usize,
    cost: f64,
    started: Instant,
    /// The current action of each running task.
    working: BTreeMap<String, String>,
    titles: BTreeMap<String, String>,
}

fn lock(progress: &Mutex<BoardProgress>) -> MutexGuard<'_, BoardProgress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BoardProgress {
    /// Records that the task is done, and returns its position, such as "[3/10]".
    fn count_done(&mut self, task: &str, cost: Option<f64>) -> String {
        self.working.remove(task);
        self.done += 1;
        self.cost += cost.unwrap_or(0.0);
        format!("[{}/{}]", self.done, self.total)
    }

    fn rows(&self) -> Vec<StyledRow> {
        let elapsed = self.started.elapsed();
        let mut rows = Vec::new();
        for (task, action) in &self.working {
            let row = StyledRow::new(Tone::Active, spinner(elapsed));
            let row = match self.titles.get(task) {
                Some(title) => {
                    let title = text::clip(title, TITLE_WIDTH - 1);
                    row.with(Tone::Detail, fit(task, ID_WIDTH)).with(Tone::Plain, fit(&title, TITLE_WIDTH))
                }
                None => row.with(Tone::Plain, fit(task, TASK_WIDTH)),
            };
            rows.push(row.with(Tone::Detail, action));
        }
        let time = Span::seconds(elapsed.as_secs());
        let figures = format!(" {}/{} · {time} · {}", self.done, self.total, Dollars(self.cost));
        rows.push(bar(self.done, self.total, BAR_WIDTH).with(Tone::Plain, figures));
        rows
    }
}

struct TaskLine {
    board: Board,
    task: String,
}

impl View for TaskLine {
    fn show(&mut self, event: &Event, state: &State) {
        if let Some(action) = brief_action(event, state.agent_role()) {
            self.board.doing(&self.task, &format!("iteration {}: {action}", state.current_iteration()));
        }
    }

    fn show_attempt_event(&mut self, source: SourceAttempt, event: &Event, _: &State) {
        if let Some(action) = brief_action(event, source.role) {
            let SourceAttempt { attempt, iteration, .. } = source;
            self.board.doing(&self.task, &format!("attempt {attempt}, iteration {iteration}: {action}"));
        }
    }
}
