//! A run's headline: its status in a few words and a colour.

use super::paint::Tone;
use crate::model::agent_choice::AgentKind;
use crate::model::evidence::DoubtKind;
use crate::model::flow::FlowState;
use crate::model::github::Publication;
use crate::model::outcome::Ending;
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::units::Count;

pub struct Headline {
    pub tone: Tone,
    pub words: String,
}

impl Headline {
    pub fn of(state: &State) -> Self {
        let is_undelivered =
            state.delivery_failure.is_some() || matches!(state.publication, Some(Publication::Failed { .. }));
        match state.ending {
            Some(Ending::Resolved { .. }) if is_undelivered => Self::new(Tone::Warning, "RESOLVED, BUT NOT DELIVERED"),
            Some(Ending::Clean) if is_undelivered => Self::new(Tone::Warning, "CLEAN, BUT NOT DELIVERED"),
            _ => Self::of_verdict(state),
        }
    }

    /// The headline that the run would have if its fix had been delivered.
    pub fn of_verdict(state: &State) -> Self {
        match &state.ending {
            Some(ending) => Self::ended(ending, state),
            None if state.starts == 0 => Self::new(Tone::Plain, "Waiting in a queue"),
            None => Self::new(Tone::Active, "Still running"),
        }
    }

    /// The symbol that precedes the headline on a terminal, followed by a space.
    pub fn mark(&self) -> &'static str {
        match self.tone {
            Tone::Good => "✓ ",
            Tone::Bad => "✗ ",
            _ => "! ",
        }
    }

    fn new(tone: Tone, words: impl Into<String>) -> Self {
        Self { tone, words: words.into() }
    }

    fn ended(ending: &Ending, state: &State) -> Self {
        let agent = agent_name(state.settings());
        match ending {
            Ending::Resolved { .. } | Ending::Clean => Self::succeeded(state),
            Ending::NothingToFix => Self::new(Tone::Good, "Nothing to fix: the command already passes"),
            Ending::Unchanged => Self::new(Tone::Warning, "UNCHANGED: the agent claimed a fix, but changed no file"),
            Ending::Blocked => Self::new(Tone::Bad, format!("{agent} is blocked - needs human help")),
            Ending::Unprovable(_) => Self::new(Tone::Bad, "BLOCKED: proof is required, and the fix is in doubt"),
            Ending::NeedsInput { .. } => Self::new(Tone::Warning, format!("{agent} needs an answer")),
            Ending::Refused { .. } => Self::new(Tone::Bad, "REFUSED"),
            Ending::Stalled { .. } => Self::new(Tone::Bad, "STALLED"),
            Ending::MaxIterations => {
                let Count(max_iterations) = state.settings().max_iterations;
                Self::new(Tone::Warning, format!("Max iterations ({max_iterations}) reached without resolution"))
            }
            Ending::Limit { .. } => Self::new(Tone::Warning, "Stopped at a limit"),
            Ending::Error { .. } | Ending::Failed { .. } | Ending::BadInput { .. } => {
                Self::new(Tone::Bad, "Stopped by an error")
            }
            Ending::Interrupted => Self::new(Tone::Warning, "Interrupted"),
            Ending::Superseded => Self::new(Tone::Plain, "Stopped for another attempt"),
        }
    }

    /// The headline for a run with an accepted fix, or for a sweep with no open finding.
    fn succeeded(state: &State) -> Self {
        let doubts = state.doubts();
        let Some(doubt) = doubts.first() else {
            let words = match state.flow {
                FlowState::Fix(_) => "BUG SUCCESSFULLY RESOLVED",
                FlowState::Verify(_) => "FIX PROVEN",
                FlowState::Sweep(_) => "CLEAN",
                FlowState::Script(_) => "PROGRAM REPAIRED",
                FlowState::Init => "The project was studied",
            };
            return Self::new(Tone::Good, words);
        };
        let words = match (&state.flow, doubt.kind) {
            (FlowState::Verify(_), DoubtKind::Unproved) => "NOT PROVEN".into(),
            (FlowState::Sweep(_), DoubtKind::Unproved) => "CLEAN, WITH UNVERIFIED FIXES".into(),
            (FlowState::Verify(_), kind) => format!("FIX PROVEN, {}", doubt_label(kind)),
            (FlowState::Sweep(_), kind) => format!("CLEAN, {}", doubt_label(kind)),
            (_, kind) => format!("RESOLVED, {}", doubt_label(kind)),
        };
        Self::new(Tone::Warning, words)
    }
}

fn doubt_label(kind: DoubtKind) -> &'static str {
    match kind {
        DoubtKind::Unproved => "NOT VERIFIED",
        DoubtKind::TestsEdited => "WITH EDITED TESTS",
        DoubtKind::SuiteUnknown => "SUITE NOT MEASURED",
        DoubtKind::ReviewFailed => "REVIEW FAILED",
        DoubtKind::Disputed => "WITH A DISPUTED OBJECTION",
        DoubtKind::FailsOtherTests => "BUT FAILS ANOTHER ATTEMPT'S TESTS",
        DoubtKind::DeliveryUntested => "COMMIT NOT PROVED",
        DoubtKind::EnvironmentChanged => "WITH CHANGED PACKAGES",
    }
}

/// What to call the agent at the start of a sentence.
fn agent_name(settings: &Settings) -> &'static str {
    if settings.agent == AgentKind::Claude && settings.agent_command.is_none() { "Claude" } else { "The agent" }
}
