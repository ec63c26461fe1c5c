//! How much of a run the live view shows.

use crate::model::settings::Settings;
use crate::model::state::State;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Only the ending, and a question.
    Quiet,
    Normal,
    /// Also thinking, tool output and the agent's stderr.
    Verbose,
}

impl Detail {
    pub fn of(settings: &Settings) -> Self {
        if settings.quiet {
            Self::Quiet
        } else if settings.verbose {
            Self::Verbose
        } else {
            Self::Normal
        }
    }

    /// Whether what the agent says and does is shown as it happens.
    pub(super) fn shows_agent(self, state: &State) -> bool {
        match self {
            Self::Quiet => false,
            Self::Normal => state.flow.fix().is_some() || state.reviews.under_way.is_some(),
            Self::Verbose => true,
        }
    }

    /// Whether a sweep's dashboard replaces the lines about its turns and trials.
    pub(super) fn shows_dashboard(self, state: &State) -> bool {
        state.flow.sweep().is_some() && !self.shows_agent(state)
    }
}
