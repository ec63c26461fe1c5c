//! What the live footer says: what a run is doing, and how far it has come.

use std::time::Instant;

use chrono::{DateTime, Utc};

use super::dashboard::{Activity, Dashboard};
use super::detail::Detail;
use super::paint::{Row, Tone, bar, spinner};
use super::screen::Screen;
use super::spend::Spend;
use crate::model::event::Event;
use crate::model::flow::FlowState;
use crate::model::review::AgentRole;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::{Count, Span};

const BAR_WIDTH: usize = 10;
const WIDEST_TARGET: usize = 200;
/// The dashboard's width on a screen that has none.
const DEFAULT_WIDTH: usize = 79;

/// A copy of all that the footer needs, since it is redrawn between events and on another thread.
pub struct Status {
    action: Action,
    layout: Layout,
    /// When the run's clock would have started, had it never been stopped.
    started: Instant,
}

enum Action {
    Doing(String),
    WaitingUntil(DateTime<Utc>),
}

enum Layout {
    /// One line, with a bar for the iterations.
    Iterations {
        current: u32,
        most: u32,
        spend: Spend,
    },
    /// One line, for a run that takes no turns of its own.
    TimeOnly,
    Dashboard {
        dashboard: Dashboard,
        width: usize,
    },
}

impl Status {
    /// `None` if the event changes nothing in the footer.
    pub fn after(event: &Event, state: &State, screen: &Screen, detail: Detail, started: Instant) -> Option<Self> {
        let action = Action::after(event, state)?;
        Some(Self { action, layout: Layout::of(state, screen, detail), started })
    }

    pub fn rows(&self) -> Vec<Row> {
        let running_for = self.started.elapsed();
        let elapsed = Span::seconds(running_for.as_secs());
        let spinner = spinner(running_for);
        let action = self.action.words();
        let figures = match &self.layout {
            Layout::Dashboard { dashboard, width } => {
                return dashboard.rows(*width, elapsed, Some(Activity { spinner: &spinner, action: &action }));
            }
            Layout::Iterations { current, most, spend } => bar(*current as usize, *most as usize, BAR_WIDTH)
                .with(Tone::Detail, format!(" {current}/{most} · {elapsed} · {spend} · ")),
            Layout::TimeOnly => Row::new(Tone::Detail, format!("{elapsed} · ")),
        };
        let blank = Row::default();
        vec![blank, Row::new(Tone::Active, spinner).followed_by(figures).with(Tone::Plain, action)]
    }
}

impl Action {
    fn after(event: &Event, state: &State) -> Option<Self> {
        let words = match event {
            Event::Waiting { until, .. } => return Some(Self::WaitingUntil(*until)),
            Event::Started { .. } => "starting".into(),
            Event::TurnStarted { .. } | Event::ToolEnded { .. } | Event::Spent(_) => {
                thinking(state.agent_role()).into()
            }
            Event::ToolStarted { tool, target } => {
                format!("{tool} {}", text::headline(target, WIDEST_TARGET))
            }
            Event::TurnEnded(_) | Event::Ran { .. } | Event::PhaseEnded { .. } => "deciding the next step".into(),
            Event::Running { role, command } => format!("running the {role}: {command}"),
            Event::TryingCommit { commit, suspects: None } => format!("bisecting: trying {commit:.7}"),
            Event::TryingCommit { commit, suspects: Some(count) } => {
                let steps = count.next_power_of_two().ilog2();
                format!("bisecting: trying {commit:.7}, {count} suspects, about {} to go", text::count(steps, "step"))
            }
            Event::Bisected(_) => "starting".into(),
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
                let Count(most) = state.settings().max_iterations;
                Self::Iterations { current: state.current_iteration(), most, spend: Spend::of(state) }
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

/// For one of several live lines. `None` if the event changes nothing in it.
pub fn brief_action(event: &Event, role: AgentRole) -> Option<String> {
    Some(match event {
        Event::TurnStarted { .. } | Event::ToolEnded { .. } => thinking(role).into(),
        Event::ToolStarted { tool, target } => format!("{tool} {}", text::headline(target, WIDEST_TARGET)),
        Event::Running { role, .. } => format!("running the {role}"),
        Event::TryingCommit { .. } => "bisecting".into(),
        Event::Waiting { reason, .. } => format!("waiting: {reason}"),
        _ => return None,
    })
}
