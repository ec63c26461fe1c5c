//! `--attempts`: what a run knows of the independent tries that it is made of.
//!
//! Each attempt is a run with a journal of its own. The whole run's journal has only these reports of them.

use serde::{Deserialize, Serialize};

use super::evidence::ProofLevel;
use super::ids::RunId;
use super::outcome::{Ending, Outcome};
use super::review::{AgentRole, PastReview};
use super::snapshot::FileChange;
use super::turn::{Payer, Turn, Usage};

#[derive(Clone, Debug, Default)]
pub struct Attempts {
    /// The latest of each attempt, by their numbers.
    pub reports: Vec<AttemptReport>,
    /// `None` while they are at work.
    pub choice: Option<Choice>,
    /// Whether the run was last ended from outside, as by Ctrl-C or a limit.
    pub was_cut_short: bool,
}

impl Attempts {
    pub(super) fn take_in(&mut self, report: &AttemptReport) {
        self.reports.retain(|known| known.number != report.number);
        self.reports.push(report.clone());
        self.reports.sort_by_key(|known| known.number);
    }

    /// The number of the attempt whose fix is the run's.
    pub fn winner(&self) -> Option<u32> {
        let choice = self.choice.as_ref()?;
        choice.reason.is_some().then_some(choice.number)
    }
}

/// How one attempt stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptReport {
    pub number: u32,
    pub id: RunId,
    /// Such as `codex` or `claude:opus`.
    pub agent: String,
    pub ending: Option<Ending>,
    pub iterations: u32,
    pub claimed: bool,
    pub files: Vec<FileChange>,
    pub usage: Usage,
    /// `None` if it is not known.
    pub cost_usd: Option<f64>,
    pub cost_is_partial: bool,
    pub billed_usd: f64,
    pub payer: Option<Payer>,
}

/// The attempt that speaks for the run: the winner, or else the one whose ending is the run's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    pub number: u32,
    /// Why it won. `None` if none did.
    pub reason: Option<String>,
    pub model: Option<String>,
    pub turns: Vec<Turn>,
    pub reviews: Vec<PastReview>,
}

/// An item of the JSON field `attempts`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptResult {
    pub id: RunId,
    pub agent: String,
    pub outcome: Outcome,
    pub proof: Option<ProofLevel>,
    pub cost_usd: Option<f64>,
    pub iterations: u32,
    pub won: bool,
    pub reason: Option<String>,
}

/// Where an event has come from that is passed on to the whole run's view.
#[derive(Clone, Copy)]
pub struct Source {
    pub attempt: u32,
    pub iteration: u32,
    pub role: AgentRole,
}
