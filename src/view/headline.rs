//! How a run stands, in a few words and a colour.

use super::paint::Tone;
use crate::model::agent_choice::AgentKind;
use crate::model::evidence::{Evidence, ProofLevel, SuiteResult};
use crate::model::flow::FlowState;
use crate::model::outcome::Ending;
use crate::model::review::ReviewResult;
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::units::Count;

pub struct Headline {
    pub tone: Tone,
    pub words: String,
}

impl Headline {
    pub fn of(state: &State) -> Self {
        match &state.ending {
            Some(ending) => Self::ended(ending, state),
            None if state.starts == 0 => Self::new(Tone::Plain, "Waiting in a queue"),
            None => Self::new(Tone::Active, "Still running"),
        }
    }

    /// The sign that stands before the words on a terminal, and a space.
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
            Ending::Resolved { evidence } => Self::resolved(evidence, &state.flow),
            Ending::Clean => Self::clean(state),
            Ending::NothingToFix => Self::new(Tone::Good, "Nothing to fix: the command already passes"),
            Ending::Unchanged => Self::new(Tone::Warning, "UNCHANGED: the agent claimed a fix, but changed no file"),
            Ending::Blocked => Self::new(Tone::Bad, format!("{agent} is blocked - needs human help")),
            Ending::Unprovable { .. } => Self::new(Tone::Bad, "BLOCKED: the suite could hide a regression"),
            Ending::NeedsInput { .. } => Self::new(Tone::Warning, format!("{agent} needs an answer")),
            Ending::Refused { .. } => Self::new(Tone::Bad, "REFUSED"),
            Ending::Stalled { .. } => Self::new(Tone::Bad, "STALLED"),
            Ending::MaxIterations => {
                let Count(most) = state.settings().max_iterations;
                Self::new(Tone::Warning, format!("Max iterations ({most}) reached without resolution"))
            }
            Ending::Limit { .. } => Self::new(Tone::Warning, "Stopped at a limit"),
            Ending::Error { .. } | Ending::Failed { .. } | Ending::BadInput { .. } => {
                Self::new(Tone::Bad, "Stopped by an error")
            }
            Ending::Interrupted => Self::new(Tone::Warning, "Interrupted"),
            Ending::Overtaken => Self::new(Tone::Plain, "Stopped for another attempt"),
        }
    }

    fn resolved(evidence: &Evidence, flow: &FlowState) -> Self {
        let proven = evidence.proof.level() != ProofLevel::Unverified;
        match flow {
            FlowState::Verify(_) if proven => {
                Self::unless_in_doubt("FIX PROVEN", "FIX PROVEN", evidence.suite_result())
            }
            FlowState::Verify(_) => Self::new(Tone::Warning, "NOT PROVEN"),
            _ if proven && evidence.review_result() == Some(ReviewResult::Disputed) => {
                Self::new(Tone::Warning, "RESOLVED, WITH A DISPUTED OBJECTION")
            }
            FlowState::Script(_) if proven => Self::new(Tone::Good, "PROGRAM REPAIRED"),
            _ if proven => Self::unless_in_doubt("BUG SUCCESSFULLY RESOLVED", "RESOLVED", evidence.suite_result()),
            _ => Self::new(Tone::Warning, "RESOLVED, NOT VERIFIED"),
        }
    }

    /// `success` in green, or else `opening` and what is in doubt about the suite, in yellow.
    fn unless_in_doubt(success: &str, opening: &str, suite: Option<SuiteResult>) -> Self {
        match suite {
            Some(SuiteResult::Held) | None => Self::new(Tone::Good, success),
            Some(SuiteResult::Edited) => Self::new(Tone::Warning, format!("{opening}, WITH EDITED TESTS")),
            Some(SuiteResult::Unknown) => Self::new(Tone::Warning, format!("{opening}, SUITE NOT MEASURED")),
        }
    }

    fn clean(state: &State) -> Self {
        match &state.flow {
            FlowState::Init => Self::new(Tone::Good, "The project was studied"),
            FlowState::Sweep(sweep) if sweep.proof() == Some(ProofLevel::Unverified) => {
                Self::new(Tone::Warning, "CLEAN, WITH UNVERIFIED FIXES")
            }
            _ => Self::unless_in_doubt("CLEAN", "CLEAN", state.worst_suite_result()),
        }
    }
}

/// Whether the run has ended well, with nothing left in doubt.
pub fn is_green(state: &State) -> bool {
    Headline::of(state).tone == Tone::Good
}

/// What to call the agent at the start of a sentence.
fn agent_name(settings: &Settings) -> &'static str {
    if settings.agent == AgentKind::Claude && settings.agent_command.is_none() { "Claude" } else { "The agent" }
}
