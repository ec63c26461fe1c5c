//! The score of one benchmark task. What the agent claimed, what daveloop proved and what the hidden tests say
//! are three different things, and are kept apart.

use chrono::{DateTime, Local};
use serde::{Deserialize, Serialize};

use super::attempts::AttemptResult;
use super::evidence::ProofLevel;
use super::outcome::Outcome;
use super::review::ReviewResult;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskScore {
    pub instance_id: String,
    pub repo: String,
    /// Decided by the hidden tests if `graded`, and otherwise by the run's own outcome.
    pub resolved: bool,
    pub iterations: u32,
    pub error: Option<TaskError>,
    pub start_time: DateTime<Local>,
    pub end_time: DateTime<Local>,
    pub graded: bool,
    /// The `--test-command` that graded it.
    pub test_command: Option<String>,
    /// The agent said at least once that it had fixed the bug.
    pub claimed: bool,
    pub outcome: Outcome,
    pub proof: Option<ProofLevel>,
    #[serde(default)]
    pub review: Option<ReviewResult>,
    /// How many of the reviewer's objections counted. `None` without `--review`.
    #[serde(default)]
    pub objections: Option<usize>,
    /// `None` without `--attempts`.
    #[serde(default)]
    pub attempts: Option<Vec<AttemptResult>>,
    pub hidden_tests: Option<Grade>,
    /// The result of the hidden tests on the patch after the first iteration.
    pub first_iteration: Option<Grade>,
    pub cost_usd: Option<f64>,
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TaskError {
    Blocked,
    Error,
    MaxIterations,
    SetupFailed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grade {
    pub resolved: bool,
    /// Up to twenty of the listed tests that do not have the required result.
    pub unmet: Vec<String>,
}

impl TaskError {
    pub fn of_outcome(outcome: Outcome) -> Option<Self> {
        match outcome {
            Outcome::Resolved => None,
            Outcome::Blocked | Outcome::NeedsInput => Some(Self::Blocked),
            Outcome::MaxIterations | Outcome::Stalled => Some(Self::MaxIterations),
            _ => Some(Self::Error),
        }
    }
}

impl TaskScore {
    pub fn proved(&self) -> bool {
        self.proof.is_some_and(|proof| proof != ProofLevel::Unverified)
    }
}

/// Compares an outcome with its stored name, as `view::Board` does.
impl PartialEq<&str> for Outcome {
    fn eq(&self, name: &&str) -> bool {
        self.to_string().as_str() == *name
    }
}
