//! `--attempts`: what a run knows of the independent tries that it is made of.
//!
//! Each attempt is a run with a journal of its own. The whole run's journal has only these reports of them.

use serde::{Deserialize, Serialize};

use super::evidence::ProofLevel;
use super::outcome::{Ending, Outcome};
use super::review::{AgentRole, PastReview};
use super::snapshot::FileChange;
use super::state::State;
use super::turn::{Payer, Turn, Usage};
use super::units::Dollars;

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
    pub id: String,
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

impl AttemptReport {
    pub fn of(attempt: &State) -> Self {
        let header = &attempt.header;
        Self {
            number: header.attempt_number(),
            id: header.id.clone(),
            agent: header.settings.agent_choice().map_or_else(|| header.agent.clone(), String::from),
            ending: attempt.ending.clone(),
            iterations: attempt.iterations(),
            claimed: attempt.has_claimed(),
            files: attempt.files.clone(),
            usage: attempt.usage,
            cost_usd: attempt.known_cost(),
            cost_is_partial: attempt.cost_is_partial || (!header.reports_cost && attempt.iterations() > 0),
            billed_usd: attempt.billed_usd,
            payer: attempt.payer,
        }
    }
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
    pub id: String,
    pub agent: String,
    pub outcome: Outcome,
    pub proof: Option<ProofLevel>,
    pub cost_usd: Option<f64>,
    pub iterations: u32,
    pub won: bool,
    pub reason: Option<String>,
}

impl AttemptResult {
    /// `None` for a run without attempts.
    pub fn all_of(run: &State) -> Option<Vec<Self>> {
        let attempts = run.attempts()?;
        let unended = if run.ending.is_some() { Outcome::Interrupted } else { Outcome::Running };
        let result = |report: &AttemptReport| Self {
            id: report.id.clone(),
            agent: report.agent.clone(),
            outcome: report.ending.as_ref().map_or(unended, Ending::outcome),
            proof: report.ending.as_ref().and_then(Ending::evidence).map(|evidence| evidence.proof.level()),
            cost_usd: report.cost_usd.map(Dollars::rounded),
            iterations: report.iterations,
            won: attempts.winner() == Some(report.number),
            reason: report.ending.as_ref().and_then(Ending::reason).map(String::from),
        };
        Some(attempts.reports.iter().map(result).collect())
    }
}

/// Where an event has come from that is passed on to the whole run's view.
#[derive(Clone, Copy)]
pub struct Source {
    pub attempt: u32,
    pub iteration: u32,
    pub role: AgentRole,
}
