//! An agent's tool call, as daveloop shows it: the tool's name and its target, such as a file or a command.

use std::path::Path;

use serde::Deserialize;

use super::driver::DecoderOutput;
use super::json::Field;
use crate::model::event::Event;

pub struct AgentToolCall {
    pub tool: String,
    pub target: String,
}

pub struct ToolResult {
    pub failed: bool,
    pub output: String,
}

impl AgentToolCall {
    pub fn started(&self) -> DecoderOutput {
        DecoderOutput::Event(Event::ToolStarted { tool: self.tool.clone(), target: self.target.clone() })
    }

    pub fn ended(self, result: ToolResult) -> DecoderOutput {
        let Self { tool, target } = self;
        DecoderOutput::Event(Event::ToolEnded { tool, target, failed: result.failed, output: result.output })
    }
}

/// The input fields that can name a tool call's target, for the tools of all agents.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolInput<'a> {
    #[serde(borrow)]
    command: Field<'a>,
    pattern: Field<'a>,
    file_path: Field<'a>,
    path: Field<'a>,
    notebook_path: Field<'a>,
    description: Field<'a>,
    url: Field<'a>,
    query: Field<'a>,
    skill: Field<'a>,
}

impl ToolInput<'_> {
    pub fn target(&self, project_dir: &Path) -> String {
        if let Some(command_or_pattern) = first_text(&[self.command, self.pattern]) {
            return command_or_pattern;
        }
        if let Some(file) = first_text(&[self.file_path, self.path, self.notebook_path]) {
            return relative_path(&file, project_dir);
        }
        first_text(&[self.description, self.url, self.query, self.skill]).unwrap_or_default()
    }
}

fn first_text(fields: &[Field]) -> Option<String> {
    fields.iter().find_map(|field| field.short_text())
}

/// Makes `file` relative to the project. A path outside the project is returned unchanged.
pub fn relative_path(file: &str, project_dir: &Path) -> String {
    match Path::new(file).strip_prefix(project_dir) {
        Ok(inside) => inside.display().to_string(),
        Err(_) => file.to_owned(),
    }
}
