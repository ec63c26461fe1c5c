//! A benchmark in progress: a live line for each task at work, a progress bar, and the scores at the end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::ending::Facts;
use super::paint::{Row, bar, fit, row, spinner};
use super::verdict::show_facts;
use super::{Screen, Tone, View};
use crate::model::bench::TaskScore;
use crate::model::event::Event;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::{Dollars, Span};

#[derive(Clone)]
pub struct Board {
    screen: Screen,
    progress: Arc<Mutex<Progress>>,
}

struct Progress {
    total: usize,
    done: usize,
    cost: f64,
    started: Instant,
    /// What each task at work is doing.
    working: BTreeMap<String, String>,
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    pub fn new(screen: Screen, total: usize) -> Self {
        let progress = Arc::new(Mutex::new(Progress {
            total,
            done: 0,
            cost: 0.0,
            started: Instant::now(),
            working: BTreeMap::new(),
        }));
        let shared = progress.clone();
        screen.set_footer(Some(Box::new(move || lock(&shared).rows())));
        Self { screen, progress }
    }

    pub fn doing(&self, task: &str, action: &str) {
        lock(&self.progress).working.insert(task.into(), action.into());
    }

    pub fn view(&self, task: &str) -> impl View + use<> {
        TaskLine { board: self.clone(), task: task.into() }
    }

    pub fn done(&self, score: &TaskScore) {
        let mut progress = lock(&self.progress);
        progress.working.remove(&score.instance_id);
        progress.done += 1;
        progress.cost += score.cost_usd.unwrap_or(0.0);
        let place = format!("[{}/{}] {} ", progress.done, progress.total, score.instance_id);
        drop(progress);
        let hidden = match &score.hidden_tests {
            Some(grade) if grade.resolved => "hidden tests pass",
            Some(_) => "hidden tests fail",
            None => "not graded",
        };
        let outcome = format!("outcome {}", score.outcome);
        let notes = [Some(hidden), Some(&outcome), score.proof.as_deref(), score.detail.as_deref()];
        let (tone, mark) = if score.resolved { (Tone::Good, "✓ ") } else { (Tone::Bad, "✗ ") };
        self.screen.paragraph(
            (tone, mark),
            Tone::Plain,
            &(place + &notes.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        );
        self.screen.flush();
    }

    pub fn totals(screen: &Screen, scores: &[TaskScore]) {
        let share = |counts: &dyn Fn(&TaskScore) -> bool| {
            format!("{} of {}", scores.iter().filter(|it| counts(it)).count(), scores.len())
        };
        let mut facts = Facts::default();
        facts.text("Agent claimed", share(&|score| score.claimed));
        facts.text("daveloop proved", share(&TaskScore::proved));
        if scores.iter().any(|score| score.graded) {
            facts.text(
                "Hidden tests pass",
                share(&|score| score.hidden_tests.as_ref().is_some_and(|grade| grade.resolved)),
            );
            facts.text(
                "After one iteration",
                share(&|score| score.first_iteration.as_ref().is_some_and(|grade| grade.resolved)),
            );
        }
        if scores.iter().any(|score| !score.graded) {
            facts.text(
                "Resolved, not graded",
                format!("{}, by the run's own outcome", share(&|score| !score.graded && score.outcome == "resolved")),
            );
        }
        if scores.iter().any(|score| score.cost_usd.is_some()) {
            facts.text("Cost", Dollars(scores.iter().filter_map(|score| score.cost_usd).sum()));
        }
        screen.set_footer(None);
        screen.blank();
        show_facts(screen, &facts);
        screen.blank();
    }
}

impl Progress {
    fn rows(&self) -> Vec<Row> {
        let elapsed = self.started.elapsed();
        let line = |(task, action): (&String, &String)| {
            row(&[(Tone::Active, &spinner(elapsed)), (Tone::Plain, &fit(task, 34)), (Tone::Detail, action)])
        };
        let figures =
            format!(" {}/{} · {} · {}", self.done, self.total, Span::seconds(elapsed.as_secs()), Dollars(self.cost));
        self.working
            .iter()
            .map(line)
            .chain([[bar(self.done, self.total, 30), row(&[(Tone::Plain, &figures)])].concat()])
            .collect()
    }
}

struct TaskLine {
    board: Board,
    task: String,
}

impl View for TaskLine {
    fn show(&mut self, event: &Event, state: &State) {
        let action = match event {
            Event::TurnStarted { .. } | Event::ToolEnded { .. } => "thinking".into(),
            Event::ToolStarted { tool, target } => format!("{tool} {}", text::headline(target, 200)),
            Event::Running { role, .. } => format!("running the {role}"),
            Event::Waiting { reason, .. } => format!("waiting: {reason}"),
            _ => return,
        };
        let iteration = state.current.as_ref().map_or(state.iterations(), |turn| turn.iteration);
        self.board.doing(&self.task, &format!("iteration {iteration}: {action}"));
    }
}
