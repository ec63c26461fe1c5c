//! The live view of a run, for people: an intro, the agent's work and daveloop's, a footer, and then the verdict.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::attempts::AttemptLines;
use super::commentary::Commentary;
use super::dashboard::Dashboard;
use super::detail::Detail;
use super::paint::Tone;
use super::screen::Screen;
use super::status::{FooterAction, FooterStatus};
use super::transcript::Transcript;
use super::{View, intro, spend, verdict};
use crate::model::attempts::SourceAttempt;
use crate::model::event::Event;
use crate::model::flow::FlowState;
use crate::model::state::State;
use crate::model::units::Span;

const PIPED_DASHBOARD_WIDTH: usize = 100;

pub struct Terminal {
    screen: Screen,
    detail: Detail,
    /// The current directory. Paths are shown relative to it.
    here: PathBuf,
    transcript: Transcript,
    commentary: Commentary,
    attempts: AttemptLines,
    /// The start time, adjusted so that `started.elapsed()` includes the time that the run used before a resume.
    started: Instant,
    has_shown_a_run: bool,
    action: Option<FooterAction>,
    /// What the running turn may have cost so far, in dollars.
    turn_estimate: f64,
}

impl Terminal {
    pub fn new(screen: Screen, detail: Detail, here: &Path) -> Self {
        Self {
            transcript: Transcript::new(screen.clone(), detail),
            commentary: Commentary::new(screen.clone(), detail),
            attempts: AttemptLines::new(screen.clone()),
            screen,
            detail,
            here: here.into(),
            started: Instant::now(),
            has_shown_a_run: false,
            action: None,
            turn_estimate: 0.0,
        }
    }

    /// Resets the view and shows the intro. The reset is needed because one `Terminal` shows all the runs of a queue.
    fn start_run(&mut self, state: &State) {
        if !self.has_shown_a_run && self.detail != Detail::Quiet && state.follow_up.is_none() {
            intro::show_banner(&self.screen);
        }
        *self = Self { has_shown_a_run: true, ..Self::new(self.screen.clone(), self.detail, &self.here) };
        // `daveloop wait` sees the start of a run only some time after it has happened.
        let since_start = (chrono::Utc::now() - state.last_event).to_std().unwrap_or_default();
        if let Some(earlier) = self.started.checked_sub(state.elapsed + since_start) {
            self.started = earlier;
        }
        if self.detail != Detail::Quiet {
            intro::show(&self.screen, state, &self.here);
        }
    }

    /// Shows the agent's question, also on the terminal if stdout is redirected to a file.
    fn ask(&self, question: &str) {
        show_question(&self.screen, question);
        if let Some(terminal) = self.screen.terminal_if_redirected() {
            show_question(&terminal, question);
        }
    }

    fn update_footer(&mut self, event: &Event, state: &State) {
        if !self.screen.is_live() {
            return;
        }
        let (action, estimate) = (FooterAction::after(event, state), spend::estimate_after(event));
        if action.is_none() && estimate.is_none() {
            return;
        }
        self.action = action.or(self.action.take());
        self.turn_estimate = estimate.unwrap_or(self.turn_estimate);
        if let Some(action) = self.action.clone() {
            let status = FooterStatus::new(action, self.turn_estimate, state, &self.screen, self.detail, self.started);
            self.screen.show_footer(move || status.rows());
        }
    }

    fn show_ending(&self, state: &State) {
        if let Some(sweep) = state.flow.sweep()
            && self.detail != Detail::Quiet
        {
            let width = self.screen.width().unwrap_or(PIPED_DASHBOARD_WIDTH);
            self.screen.blank();
            for row in Dashboard::of(state, sweep).rows(width, Span(state.elapsed), None) {
                self.screen.row(&row);
            }
        }
        verdict::show_verdict(&self.screen, state, &self.here, self.detail);
    }
}

fn show_question(screen: &Screen, question: &str) {
    screen.paragraph((Tone::Warning, "  ? "), Tone::Strong, question);
    screen.flush();
}

impl View for Terminal {
    fn show(&mut self, event: &Event, state: &State) {
        match event {
            Event::Started { .. } => self.start_run(state),
            Event::Asked { question } => self.ask(question),
            _ => {}
        }
        if self.detail == Detail::Quiet {
            return;
        }
        if self.detail.shows_agent(state) {
            self.transcript.show(event);
        }
        self.commentary.show(event, state);
        if let Event::Attempt(report) = event {
            self.attempts.show_report(report, state, self.started);
        }
        self.update_footer(event, state);
    }

    fn show_attempt_event(&mut self, source: SourceAttempt, event: &Event, state: &State) {
        if self.detail != Detail::Quiet {
            self.attempts.show_event(source, event, state, self.started);
        }
    }

    fn flush(&mut self) {
        self.screen.flush();
    }

    fn finish(&mut self, state: &State) {
        self.screen.hide_footer();
        // `init` has no verdict: its command lists the prompts that it wrote.
        if state.starts > 0 && !matches!(state.flow, FlowState::Init) {
            self.show_ending(state);
        }
        self.screen.flush();
    }
}
