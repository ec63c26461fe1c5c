//! Reads the one line of JSON in which claw reports a whole turn.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::agent::driver::{Decoder, DecoderOutput};
use crate::agent::failure::{classify, failure};
use crate::agent::json::{self, Field, List, Object};
use crate::agent::tool::{AgentToolCall, ToolInput, ToolResult};
use crate::model::event::Event;
use crate::model::text;
use crate::model::turn::{Failure, FailureClass, Usage};

/// The number of positions in a line that are tried as the start of the report.
const MAX_START_POSITIONS: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClawReport<'a> {
    #[serde(borrow)]
    message: Field<'a>,
    model: Field<'a>,
    tool_uses: List<ReportedCall<'a>>,
    tool_results: List<ReportedResult<'a>>,
    /// Such as "$0.0122".
    estimated_cost: Field<'a>,
    usage: Option<Object<ClawTokens<'a>>>,

    // Set only if the turn failed.
    status: Field<'a>,
    error: Field<'a>,
    error_kind: Field<'a>,
    hint: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReportedCall<'a> {
    #[serde(borrow)]
    id: Field<'a>,
    name: Field<'a>,
    /// A string that holds a [`ToolInput`] as JSON.
    input: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReportedResult<'a> {
    #[serde(borrow)]
    tool_use_id: Field<'a>,
    is_error: Field<'a>,
    /// A string that holds plain text, or a [`ToolOutput`] as JSON.
    output: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolOutput<'a> {
    #[serde(borrow)]
    stdout: Field<'a>,
    stderr: Field<'a>,
    /// Present only if a command failed.
    return_code_interpretation: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClawTokens<'a> {
    #[serde(borrow)]
    input_tokens: Field<'a>,
    output_tokens: Field<'a>,
}

pub struct ClawDecoder {
    project_dir: PathBuf,
}

impl Decoder for ClawDecoder {
    fn line(&mut self, line: &[u8], out: &mut Vec<DecoderOutput>) {
        match ClawReport::find(&json::repair(line)) {
            Some(report) if report.status.word() == "error" => {
                out.push(DecoderOutput::last_answer(Err(report.failure())))
            }
            Some(report) => self.emit_events(&report, out),
            None => out.push(DecoderOutput::unrecognised(line)),
        }
    }
}

impl ClawDecoder {
    pub fn new(project_dir: &Path) -> Self {
        Self { project_dir: project_dir.into() }
    }

    /// Emits the turn's events in the order in which they happened.
    fn emit_events(&self, report: &ClawReport, out: &mut Vec<DecoderOutput>) {
        out.push(DecoderOutput::Event(Event::Connected {
            conversation: None,
            model: report.model.text(),
            payer: None,
        }));
        for reported in report.tool_uses.iter() {
            let call = reported.read(&self.project_dir);
            out.push(call.started());
            let id = reported.id.word();
            if let Some(result) = report.tool_results.iter().find(|result| result.tool_use_id.word() == id) {
                out.push(call.ended(result.read()));
            }
        }
        let message = report.message.text().unwrap_or_default();
        let usage = report.usage();
        out.push(DecoderOutput::Event(Event::Said { text: message.clone(), streamed: false, subagent: false }));

        // claw reports an interrupted stream as a success. The only sign of the failure is that no tokens were used.
        if report.usage.is_some() && usage.input_tokens == 0 && usage.output_tokens == 0 {
            return out.push(DecoderOutput::last_answer(Err(failure(
                FailureClass::Transient,
                "the model's reply was cut off",
            ))));
        }
        out.push(DecoderOutput::Event(Event::Spent(usage)));
        out.push(DecoderOutput::last_answer(Ok(message)));
    }
}

impl<'a> ClawReport<'a> {
    /// Finds the report in `line`. It can start in the middle, because approval prompts end without a line break.
    fn find(line: &'a str) -> Option<Self> {
        for (start, _) in line.match_indices("{\"").take(MAX_START_POSITIONS) {
            if let Some(report) = json::parse::<Self>(&line[start..])
                && (report.message.is_present() || report.error.is_present())
            {
                return Some(report);
            }
        }
        None
    }

    fn usage(&self) -> Usage {
        let cost_usd = self.estimated_cost.word().trim_start_matches('$').parse().unwrap_or(0.0);
        let Some(tokens) = &self.usage else { return Usage { cost_usd, ..Usage::default() } };
        Usage {
            cost_usd,
            input_tokens: tokens.input_tokens.get().unwrap_or(0),
            output_tokens: tokens.output_tokens.get().unwrap_or(0),
        }
    }

    fn failure(&self) -> Failure {
        let sentences: Vec<_> = [self.error, self.hint].into_iter().filter_map(Field::text).collect();
        let message = sentences.join(". ");
        match self.error_kind.word() {
            "missing_credentials" | "api_auth_error" => failure(FailureClass::Login, &message),
            "api_rate_limit_error" => failure(FailureClass::Transient, &message),
            "broad_cwd" | "cli_parse" | "invalid_model_syntax" => failure(FailureClass::Launch, &message),
            _ => classify(&message),
        }
    }
}

impl ReportedCall<'_> {
    fn read(&self, project_dir: &Path) -> AgentToolCall {
        let input = self.input.get::<String>().unwrap_or_default();
        let input = json::repair(input.as_bytes());
        let input: ToolInput = json::parse(&input).unwrap_or_default();
        AgentToolCall::with_input(self.name.word(), &input, project_dir)
    }
}

impl ReportedResult<'_> {
    fn read(&self) -> ToolResult {
        let is_error = self.is_error.is_true();
        let output = self.output.get::<String>().unwrap_or_default();
        match json::parse::<ToolOutput>(&output) {
            Some(output) => ToolResult {
                failed: is_error || output.return_code_interpretation.is_present(),
                output: [output.stdout, output.stderr].into_iter().filter_map(Field::short_text).collect(),
            },
            None => ToolResult {
                failed: is_error,
                output: text::excerpt(&output, DecoderOutput::MAX_SHOWN_BYTES).into_owned(),
            },
        }
    }
}
