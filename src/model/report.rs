//! The one-line result of a run that `--json`, `list --json` and `--notify` give to other programs.

use std::path::PathBuf;

use serde::Serialize;

use super::outcome::Ending;
use super::secrets::Secrets;
use super::settings::Task;
use super::state::State;
use super::sweep::Finding;

#[derive(Debug, Serialize)]
pub struct Report {
    pub id: String,
    pub outcome: &'static str,
    pub proof: Option<&'static str>,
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
        let (mut proof, mut question, mut reason) = (None, None, None);
        match &state.ending {
            Some(Ending::Resolved { evidence }) => proof = Some(evidence.proof.level()),
            Some(Ending::NeedsInput { question: text }) => question = Some(text.clone()),
            Some(Ending::Clean) => proof = state.sweep.proof(),
            Some(Ending::Blocked) => reason = state.turns.last().map(|turn| super::account::prose(turn.message())),
            other => reason = other.as_ref().and_then(Ending::reason).map(str::to_owned),
        }
        Self {
            id: state.header.id.clone(),
            outcome: state
                .ending
                .as_ref()
                .map_or(if state.starts == 0 { "queued" } else { "running" }, Ending::outcome),
            proof,
            iterations: state.iterations(),
            cost_usd: state.header.reports_cost.then(|| (state.usage.cost_usd * 1e6).round() / 1e6),
            files_changed: state.files.iter().map(|file| file.path.clone()).collect(),
            warnings: state.warnings.clone(),
            question,
            summary_path: state.header.summary_path(),
            title: state.header.title(),
            reason,
            input_tokens: state.usage.input_tokens,
            output_tokens: state.usage.output_tokens,
            findings: matches!(state.header.task, Task::Sweep(_)).then(|| state.sweep.findings.clone()),
            code: state.repair.as_ref().map(|repair| repair.code.clone()),
        }
    }

    /// Secrets are masked in all but `code`, which has to stay runnable.
    pub fn into_json(mut self, secrets: &Secrets) -> String {
        let claims = self.findings.iter_mut().flatten().map(|finding| &mut finding.claim);
        let texts = self.warnings.iter_mut().chain(&mut self.question).chain(&mut self.reason).chain([&mut self.title]);
        texts.chain(claims).for_each(|text| *text = secrets.mask(text).into_owned());
        super::text::json_line(&self)
    }
}
