//! The state of a run with `--attempts`, which consists of several independent attempts.
//!
//! Each attempt is a run with its own journal. The parent run's journal holds only reports about them.

use serde::{Deserialize, Serialize};

use super::evidence::ProofLevel;
use super::ids::RunId;
use super::outcome::{Ending, Outcome};
use super::review::{AgentRole, PastReview};
use super::snapshot::FileChange;
use super::turn::{Payer, Turn, Usage};

#[derive(Clone, Debug, Default)]
pub struct Attempts {
    /// The latest report of each attempt, ordered by attempt number.
    pub reports: Vec<AttemptReport>,
    /// The chosen attempt. `None` while the attempts are still running.
    pub choice: Option<Choice>,
    /// Whether the run was last ended from outside, as by Ctrl-C or a limit.
    pub ended_externally: bool,
}

impl Attempts {
    pub(super) fn update_report(&mut self, report: &AttemptReport) {
        self.reports.retain(|known| known.number != report.number);
        self.reports.push(report.clone());
        self.reports.sort_by_key(|known| known.number);
    }

    /// The number of the winning attempt, if one has won.
    pub fn winner(&self) -> Option<u32> {
        let choice = self.choice.as_ref()?;
        choice.reason.is_some().then_some(choice.number)
    }
}

/// The current status of one attempt.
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
    #[serde(default)]
    pub estimated_usd: f64,
    pub payer: Option<Payer>,
}

/// The attempt whose result becomes the run's result: the winner, or else the one whose ending is reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    pub number: u32,
    /// Why the attempt won. `None` if no attempt won.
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

/// Identifies the attempt that emitted an event which is forwarded to the parent run's view.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SourceAttempt {
    pub attempt: u32,
    pub iteration: u32,
    pub role: AgentRole,
}
