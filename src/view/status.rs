//! The live footer's content: a run's current action and its progress.

use std::time::Instant;

use chrono::{DateTime, Utc};

use super::conditions;
use super::dashboard::{Activity, Dashboard};
use super::detail::Detail;
use super::paint::{StyledRow, Tone, bar, spinner};
use super::screen::Screen;
use super::spend::Spend;
use crate::model::event::Event;
use crate::model::flow::FlowState;
use crate::model::review::AgentRole;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::{Count, Span};

const BAR_WIDTH: usize = 10;
const MAX_TARGET_WIDTH: usize = 200;
/// The dashboard's width if the screen's width is unknown.
const DEFAULT_WIDTH: usize = 79;

/// A copy of the data that the footer needs, because it is redrawn between events and on another thread.
pub struct FooterStatus {
    action: FooterAction,
    layout: Layout,
    /// The start time, adjusted so that `started.elapsed()` includes the time that the run used before a resume.
    started: Instant,
}

#[derive(Clone)]
pub enum FooterAction {
    Doing(String),
    WaitingUntil(DateTime<Utc>),
}

enum Layout {
    /// One line, with a bar for the iterations.
    Iterations {
        current: u32,
        max_iterations: u32,
        spend: Spend,
    },
    /// One line, for a run that takes no turns of its own.
    TimeOnly,
    Dashboard {
        dashboard: Dashboard,
        width: usize,
    },
}

impl FooterStatus {
    /// `turn_estimate` is what the running turn may have cost so far.
    pub fn new(
        action: FooterAction,
        turn_estimate: f64,
        state: &State,
        screen: &Screen,
        detail: Detail,
        started: Instant,
    ) -> Self {
        let mut layout = Layout::of(state, screen, detail);
        if let Layout::Iterations { spend, .. } = &mut layout {
            *spend = spend.with_running_turns(turn_estimate);
        }
        Self { action, layout, started }
    }

    pub fn rows(&self) -> Vec<StyledRow> {
        let running_for = self.started.elapsed();
        let elapsed = Span::seconds(running_for.as_secs());
        let spinner = spinner(running_for);
        let action = self.action.words();
        let figures = match &self.layout {
            Layout::Dashboard { dashboard, width } => {
                return dashboard.rows(*width, elapsed, Some(Activity { spinner: &spinner, action: &action }));
            }
            Layout::Iterations { current, max_iterations, spend } => {
                bar(*current as usize, *max_iterations as usize, BAR_WIDTH)
                    .with(Tone::Detail, format!(" {current}/{max_iterations} · {elapsed} · {spend} · "))
            }
            Layout::TimeOnly => StyledRow::new(Tone::Detail, format!("{elapsed} · ")),
        };
        let blank = StyledRow::default();
        vec![blank, StyledRow::new(Tone::Active, spinner).followed_by(figures).with(Tone::Plain, action)]
    }
}

impl FooterAction {
    /// What the run is doing after `event`. `None` if the event does not change that.
    pub fn after(event: &Event, state: &State) -> Option<Self> {
        let words = match event {
            Event::Waiting { until, .. } => return Some(Self::WaitingUntil(*until)),
            Event::Started { .. } => "starting".into(),
            Event::TurnStarted { .. } | Event::ToolEnded { .. } | Event::Spent(_) => {
                thinking(state.agent_role()).into()
            }
            Event::ToolStarted { tool, target } => {
                format!("{tool} {}", text::headline(target, MAX_TARGET_WIDTH))
            }
            Event::TurnEnded(_) | Event::Ran { .. } | Event::PhaseEnded { .. } => "deciding the next step".into(),
            Event::Running { role, command } => format!("running the {role}: {command}"),
            Event::TryingCommit { commit, suspects: None } => format!("bisecting: trying {commit:.7}"),
            Event::TryingCommit { commit, suspects: Some(count) } => {
                let steps = count.next_power_of_two().ilog2();
                format!("bisecting: trying {commit:.7}, {count} suspects, about {} to go", text::count(steps, "step"))
            }
            Event::TryingCondition { description, runs, failures, .. } => {
                format!("provoking: {}", conditions::trying(description, *failures, *runs))
            }
            Event::Bisected(_) | Event::Provoked(_) => "starting".into(),
            Event::Asked { .. } => "type your answer and press Enter".into(),
            _ => return None,
        };
        Some(Self::Doing(words))
    }

    fn words(&self) -> String {
        match self {
            Self::Doing(words) => words.clone(),
            Self::WaitingUntil(until) => {
                let left = (*until - Utc::now()).to_std().unwrap_or_default();
                format!("trying again in {}", Span::seconds(left.as_secs()))
            }
        }
    }
}

impl Layout {
    fn of(state: &State, screen: &Screen, detail: Detail) -> Self {
        match &state.flow {
            FlowState::Verify(_) => Self::TimeOnly,
            _ if state.header.has_attempts() => Self::TimeOnly,
            FlowState::Sweep(sweep) if detail.shows_dashboard(state) => Self::Dashboard {
                dashboard: Dashboard::of(state, sweep),
                width: screen.width().unwrap_or(DEFAULT_WIDTH),
            },
            _ => {
                let Count(max_iterations) = state.settings().max_iterations;
                Self::Iterations { current: state.current_iteration(), max_iterations, spend: Spend::of(state) }
            }
        }
    }
}

fn thinking(role: AgentRole) -> &'static str {
    match role {
        AgentRole::Fixer => "thinking",
        AgentRole::Reviewer => "reviewing",
    }
}

/// Describes the current action briefly, for a run that has one line among several. `None` if the event does not change
/// the action.
pub fn brief_action(event: &Event, role: AgentRole) -> Option<String> {
    Some(match event {
        Event::TurnStarted { .. } | Event::ToolEnded { .. } => thinking(role).into(),
        Event::ToolStarted { tool, target } => format!("{tool} {}", text::headline(target, MAX_TARGET_WIDTH)),
        Event::Running { role, .. } => format!("running the {role}"),
        Event::TryingCommit { .. } => "bisecting".into(),
        Event::TryingCondition { .. } => "provoking".into(),
        Event::Waiting { reason, .. } => format!("waiting: {reason}"),
        _ => return None,
    })
}
