//! The one-line result of a run that `--json`, `list --json` and `--notify` give to other programs.

use std::path::PathBuf;

use serde::Serialize;

use super::evidence::{ProofLevel, SuiteResult};
use super::outcome::{Ending, Outcome};
use super::secrets::Secrets;
use super::state::State;
use super::sweep::{Finding, Sweep};
use super::{account, text};

#[derive(Debug, Serialize)]
pub struct Report {
    pub id: String,
    pub outcome: Outcome,
    pub proof: Option<ProofLevel>,
    pub suite: Option<SuiteResult>,
    pub iterations: u32,
    /// `None` for an agent that reports no cost.
    pub cost_usd: Option<f64>,
    pub files_changed: Vec<String>,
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

impl Report {
    /// A run without an ending is reported as going on.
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
            iterations: state.iterations(),
            cost_usd: state.header.reports_cost.then(|| (state.usage.cost_usd * 1e6).round() / 1e6),
            files_changed: state.files.iter().map(|file| file.path.clone()).collect(),
            warnings: state.warnings.clone(),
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
            }
            Some(Ending::Clean) => {
                report.proof = state.flow.sweep().and_then(Sweep::proof);
                report.suite = state.worst_suite_result();
            }
            Some(Ending::NeedsInput { question }) => report.question = Some(question.clone()),
            Some(Ending::Blocked) => report.reason = state.turns.last().map(|turn| account::prose(turn.message())),
            Some(Ending::Unprovable { reason }) => {
                report.reason = Some(reason.clone());
                report.suite = Some(SuiteResult::Unknown);
            }
            Some(other) => report.reason = other.reason().map(str::to_owned),
            None => {}
        }
        report
    }

    /// Secrets are masked in all but `code`, which has to stay runnable.
    pub fn into_json(mut self, secrets: &Secrets) -> String {
        let mut texts = vec![&mut self.title];
        texts.extend(&mut self.warnings);
        texts.extend(&mut self.question);
        texts.extend(&mut self.reason);
        for finding in self.findings.iter_mut().flatten() {
            texts.push(&mut finding.claim);
        }
        for text in texts {
            *text = secrets.mask(text).into_owned();
        }
        text::json_line(&self)
    }
}
