//! The one-line result of a run that `--json`, `list --json` and `--notify` give to other programs.

use std::path::PathBuf;

use serde::Serialize;

use super::attempts::{AttemptReport, AttemptResult};
use super::bisection::Bisection;
use super::evidence::{Doubt, DoubtKind, ProofLevel, SuiteResult};
use super::ids::{CommitId, RunId};
use super::outcome::{Ending, Outcome};
use super::provocation::FoundCondition;
use super::review::{HunkPlace, ReviewResult};
use super::state::{Placement, State};
use super::sweep::{Finding, Sweep};
use super::units::Dollars;
use super::{agent_message, text};

#[derive(Debug, Serialize)]
pub struct Report {
    pub id: RunId,
    pub outcome: Outcome,
    pub proof: Option<ProofLevel>,
    pub suite: Option<SuiteResult>,
    pub review: Option<ReviewResult>,
    pub doubts: Vec<Doubt>,
    /// The hunks that no test covers. `None` if daveloop did not look for them.
    pub untested_hunks: Option<Vec<HunkPlace>>,
    /// The full id of the commit that introduced the bug.
    pub culprit: Option<CommitId>,
    /// The condition that makes the bug show often.
    pub condition: Option<FoundCondition>,
    pub attempts: Option<Vec<AttemptResult>>,
    pub iterations: u32,
    /// `None` if it is not known.
    pub cost_usd: Option<f64>,
    /// Whether `cost_usd` is only a lower bound, because a turn did not report its cost.
    pub cost_is_partial: bool,
    pub files_changed: Vec<String>,
    pub placement: Placement,
    /// The branch that daveloop has made for the run's changes.
    pub branch: Option<String>,
    pub pr_url: Option<String>,
    pub warnings: Vec<String>,
    pub question: Option<String>,
    pub summary_path: PathBuf,
    pub title: String,
    pub reason: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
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
            estimated_usd: attempt.estimated_usd,
            payer: attempt.payer,
        }
    }
}

impl AttemptResult {
    /// The results of all of a run's attempts. `None` for a run without attempts.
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

impl Report {
    /// Builds the report for a run. A run without an ending is reported as queued or running.
    pub fn of(state: &State) -> Self {
        let outcome = match &state.ending {
            Some(ending) => ending.outcome(),
            None if state.starts == 0 => Outcome::Queued,
            None => Outcome::Running,
        };
        let mut report = Self {
            id: state.header.id.clone(),
            outcome,
            proof: None,
            suite: None,
            review: None,
            doubts: state.doubts(),
            untested_hunks: None,
            culprit: state.flow.bisection().and_then(Bisection::culprit).cloned(),
            condition: state.flow.found_condition().cloned(),
            attempts: AttemptResult::all_of(state),
            iterations: state.iterations(),
            cost_usd: state.known_cost().map(Dollars::rounded),
            cost_is_partial: state.header.reports_cost && state.cost_is_partial,
            files_changed: state.files.iter().map(|file| file.path.clone()).collect(),
            placement: state.placement,
            branch: state.branch.as_ref().map(|branch| branch.name.clone()),
            pr_url: state.any_pull_request().map(|opened| opened.url.clone()),
            warnings: state.all_warnings(),
            question: None,
            summary_path: state.header.summary_path(),
            title: state.header.title(),
            reason: None,
            input_tokens: state.usage.input_tokens,
            output_tokens: state.usage.output_tokens,
            findings: state.flow.sweep().map(|sweep| sweep.findings.clone()),
            code: state.flow.repair().map(|repair| repair.code.clone()),
        };
        match &state.ending {
            Some(Ending::Resolved { evidence }) => {
                report.proof = Some(evidence.proof.level());
                report.suite = evidence.suite_result();
                report.review = evidence.review_result();
                report.untested_hunks = evidence.review.as_ref().map(|review| review.hunks.found.clone());
            }
            Some(Ending::Clean) => {
                report.proof = state.flow.sweep().and_then(Sweep::proof);
                report.suite = state.worst_suite_result();
            }
            Some(Ending::NeedsInput { question }) => report.question = Some(question.clone()),
            Some(Ending::Blocked) => {
                report.reason = state.turns.last().map(|turn| agent_message::prose(turn.message()))
            }
            Some(Ending::Unprovable(unprovable)) => {
                report.reason = Some(unprovable.reason.clone());
                if unprovable.doubts.iter().any(|doubt| doubt.kind == DoubtKind::SuiteUnknown) {
                    report.suite = Some(SuiteResult::Unknown);
                }
            }
            Some(other) => report.reason = other.reason().map(str::to_owned),
            None => {}
        }
        for doubt in &report.doubts {
            // The fields `proof` and `suite` already report these two kinds. The others need action from the user.
            if !matches!(doubt.kind, DoubtKind::Unproved | DoubtKind::TestsEdited)
                && !report.warnings.contains(&doubt.text)
            {
                report.warnings.push(doubt.text.clone());
            }
        }
        if let Some(objection) = state.unmet_objection() {
            report.review = Some(ReviewResult::Objected);
            let unmet =
                format!("the reviewer's objection is unresolved, as `{}` shows: {}", objection.command, objection.text);
            report.reason = Some(match report.reason {
                Some(reason) => format!("{reason}; {unmet}"),
                None => unmet,
            });
        }
        if let Some(reason) = &state.delivery_failure {
            report.reason.get_or_insert_with(|| reason.clone());
            report.warnings.push(text::sentence(reason));
        }
        if let Some(failure) = state.pull_request_failure() {
            let id = &report.id;
            report.reason.get_or_insert(format!("{failure}; run `daveloop pr {id}` to try again"));
        }
        report
    }

    pub fn into_json(self) -> String {
        text::json_line(&self)
    }
}
