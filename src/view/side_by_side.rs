//! Shows a queue whose runs work in parallel: a live line for each run, and a permanent line when it ends.

use std::sync::{Arc, Once};

use super::board::Board;
use super::detail::Detail;
use super::facts::Facts;
use super::headline::Headline;
use super::paint::Tone;
use super::screen::Screen;
use super::{View, intro, tables};
use crate::model::attempts::SourceAttempt;
use crate::model::event::Event;
use crate::model::report::Report;
use crate::model::state::State;
use crate::model::text;

const MAX_REASON_BYTES: usize = 600;

#[derive(Clone)]
pub struct SideBySide {
    screen: Screen,
    detail: Detail,
    board: Board,
    jobs: usize,
    /// The first run to start prints the intro for the whole queue.
    intro: Arc<Once>,
}

impl SideBySide {
    pub fn new(screen: Screen, detail: Detail, bugs: usize, jobs: usize) -> Self {
        Self { board: Board::new(screen.clone(), bugs), screen, detail, jobs, intro: Arc::new(Once::new()) }
    }

    pub fn view(&self, id: &str) -> impl View + use<> {
        BugLine { all: self.clone(), line: self.board.view(id) }
    }

    pub fn close(self) {
        self.screen.hide_footer();
        self.screen.blank();
    }
}

struct BugLine<V> {
    all: SideBySide,
    line: V,
}

impl<V: View> View for BugLine<V> {
    fn show(&mut self, event: &Event, state: &State) {
        let SideBySide { screen, detail, board, jobs, intro } = &self.all;
        if let Event::Started { .. } = event {
            if *detail != Detail::Quiet {
                intro.call_once(|| intro::show_queue(screen, state, *jobs));
                screen.flush();
            }
            board.begin(&state.header.id, &state.header.title());
        }
        self.line.show(event, state);
    }

    fn show_attempt_event(&mut self, source: SourceAttempt, event: &Event, state: &State) {
        self.line.show_attempt_event(source, event, state);
    }

    fn finish(&mut self, state: &State) {
        let report = Report::of(state);
        let mut facts = Facts::default();
        if let Some(reason) = report.question.as_ref().or(report.reason.as_ref()) {
            facts.text("Reason", text::excerpt(reason, MAX_REASON_BYTES));
        }
        if let Some(branch) = &report.branch {
            facts.unwrapped("Branch", branch);
        }
        if let Some(url) = &report.pr_url {
            facts.link("Pull request", url);
        }
        facts.warnings(&state.all_warnings());
        let headline = Headline::of(state);
        let words = format!("{}: {}", report.title, tables::outcome(state));
        let mark = (if state.starts == 0 { Tone::Detail } else { headline.tone }, headline.mark());
        self.all.board.end(&report.id, report.cost_usd, mark, &words, &facts);
    }
}
