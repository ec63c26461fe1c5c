//! Reads the one line of JSON in which claw reports a whole turn.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::agent::driver::{Decoder, Output};
use crate::agent::failure::{classify, failure};
use crate::agent::json::{self, Field, List, Object};
use crate::agent::tool::{ToolCall, ToolInput, ToolResult};
use crate::model::event::Event;
use crate::model::text;
use crate::model::turn::{Failure, FailureClass, Usage};

/// How many places in a line are tried as the start of the report.
const MOST_STARTS: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report<'a> {
    #[serde(borrow)]
    message: Field<'a>,
    model: Field<'a>,
    tool_uses: List<ReportedCall<'a>>,
    tool_results: List<ReportedResult<'a>>,
    /// Such as "$0.0122".
    estimated_cost: Field<'a>,
    usage: Option<Object<Tokens<'a>>>,

    // Of a turn that failed.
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
    /// A string that holds plain words, or a [`ToolOutput`] as JSON.
    output: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolOutput<'a> {
    #[serde(borrow)]
    stdout: Field<'a>,
    stderr: Field<'a>,
    /// Present only if a command exited badly.
    return_code_interpretation: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens<'a> {
    #[serde(borrow)]
    input_tokens: Field<'a>,
    output_tokens: Field<'a>,
}

pub struct ReportReader {
    project_dir: PathBuf,
}

impl Decoder for ReportReader {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        match Report::find(&json::repair(line)) {
            Some(report) if report.status.word() == "error" => out.push(Output::last_answer(Err(report.failure()))),
            Some(report) => self.retell(&report, out),
            None => out.push(Output::stray(line)),
        }
    }
}

impl ReportReader {
    pub fn new(project_dir: &Path) -> Self {
        Self { project_dir: project_dir.into() }
    }

    /// Gives the events of the turn in the order in which they happened.
    fn retell(&self, report: &Report, out: &mut Vec<Output>) {
        out.push(Output::Event(Event::Connected { conversation: None, model: report.model.text(), payer: None }));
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
        out.push(Output::Event(Event::Said { text: message.clone(), streamed: false, subagent: false }));

        // claw reports a stream that broke off as a success. Only the empty usage gives it away.
        if report.usage.is_some() && usage.input_tokens == 0 && usage.output_tokens == 0 {
            return out
                .push(Output::last_answer(Err(failure(FailureClass::Transient, "the model's reply was cut off"))));
        }
        out.push(Output::Event(Event::Spent(usage)));
        out.push(Output::last_answer(Ok(message)));
    }
}

impl<'a> Report<'a> {
    /// Approval prompts end without a line break, so the report can start in the middle of a line.
    fn find(line: &'a str) -> Option<Self> {
        for (start, _) in line.match_indices("{\"").take(MOST_STARTS) {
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
    fn read(&self, project_dir: &Path) -> ToolCall {
        let input = self.input.get::<String>().unwrap_or_default();
        let input = json::repair(input.as_bytes());
        let input: ToolInput = json::parse(&input).unwrap_or_default();
        ToolCall { tool: self.name.word().into(), target: input.target(project_dir) }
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
            None => ToolResult { failed: is_error, output: text::excerpt(&output, Output::MOST_SHOWN).into_owned() },
        }
    }
}
