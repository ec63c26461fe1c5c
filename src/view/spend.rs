//! What a run has cost, in the best unit that its agent reports.

use std::fmt::{self, Display};

use crate::model::event::Event;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::Dollars;

#[derive(Clone, Copy)]
pub enum Spend {
    Dollars(Dollars),
    /// Some turn did not report its cost.
    AtLeast(Dollars),
    /// This includes a high estimate for a turn that is still running.
    UpTo(Dollars),
    Unknown,
    Tokens(u64),
    NotReported,
}

impl Spend {
    pub fn in_dollars(dollars: f64, is_partial: bool) -> Self {
        if is_partial { Self::AtLeast(Dollars(dollars)) } else { Self::Dollars(Dollars(dollars)) }
    }

    /// Adds the estimate for the turns that are running, whose cost is not reported yet.
    pub fn with_running_turns(self, estimate: f64) -> Self {
        match self {
            Self::Dollars(Dollars(reported)) if estimate > 0.0 => Self::UpTo(Dollars(reported + estimate)),
            other => other,
        }
    }

    pub fn of(state: &State) -> Self {
        let tokens = state.usage.input_tokens.saturating_add(state.usage.output_tokens);
        if state.header.reports_cost {
            match state.known_cost() {
                Some(dollars) => Self::in_dollars(dollars, state.cost_is_partial),
                None => Self::Unknown,
            }
        } else if tokens > 0 {
            Self::Tokens(tokens)
        } else {
            Self::NotReported
        }
    }
}

/// The estimate for a run's current turn after `event`. `None` if the event does not change it.
pub fn estimate_after(event: &Event) -> Option<f64> {
    match event {
        Event::Spending { dollars } => Some(*dollars),
        Event::Spent(_) | Event::CostEstimated { .. } | Event::TurnEnded(_) | Event::Waiting { .. } => Some(0.0),
        _ => None,
    }
}

impl Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Dollars(dollars) => dollars.fmt(f),
            Self::AtLeast(dollars) => write!(f, "at least {dollars}"),
            Self::UpTo(dollars) => write!(f, "up to {dollars}"),
            Self::Unknown => f.write_str("cost unknown"),
            Self::Tokens(tokens) => f.write_str(&text::count(*tokens, "token")),
            Self::NotReported => f.write_str("cost not reported"),
        }
    }
}
