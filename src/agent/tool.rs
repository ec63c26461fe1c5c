//! An agent's tool call, as daveloop shows it: the tool's name and its target, such as a file or a command.

use std::path::Path;

use serde::Deserialize;
use similar::{ChangeTag, TextDiff};

use super::driver::DecoderOutput;
use super::json::Field;
use crate::model::event::Event;

/// How many removed lines of an edit are kept, and how many added ones.
const MAX_CHANGED_LINES: usize = 3;

pub struct AgentToolCall {
    pub tool: String,
    pub target: String,
    /// The first lines that an edit changes, each after `-` or `+`.
    pub changed_lines: Vec<String>,
}

pub struct ToolResult {
    pub failed: bool,
    pub output: String,
}

impl AgentToolCall {
    /// A call of which only the target is known.
    pub fn with_target(tool: &str, target: String) -> Self {
        Self { tool: tool.into(), target, changed_lines: Vec::new() }
    }

    pub fn with_input(tool: &str, input: &ToolInput, project_dir: &Path) -> Self {
        Self { changed_lines: input.changed_lines(), ..Self::with_target(tool, input.target(project_dir)) }
    }

    pub fn started(&self) -> DecoderOutput {
        DecoderOutput::Event(Event::ToolStarted { tool: self.tool.clone(), target: self.target.clone() })
    }

    pub fn ended(self, result: ToolResult) -> DecoderOutput {
        let (Self { tool, target, changed_lines }, ToolResult { failed, output }) = (self, result);
        DecoderOutput::Event(Event::ToolEnded { tool, target, failed, output, changed_lines })
    }
}

/// The input fields that can name a tool call's target or hold its edit, for the tools of all agents.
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
    old_string: Field<'a>,
    new_string: Field<'a>,
    content: Field<'a>,
}

impl ToolInput<'_> {
    /// The first lines that the call removes from a file, and the first that it adds.
    fn changed_lines(&self) -> Vec<String> {
        let Some(new) = first_text(&[self.new_string, self.content]) else { return Vec::new() };
        let old = self.old_string.short_text().unwrap_or_default();
        let [old, new] = [&old, &new].map(|text| text.lines().collect::<Vec<_>>());
        let diff = TextDiff::from_slices(&old, &new);
        let mut lines = Vec::new();
        for tag in [ChangeTag::Delete, ChangeTag::Insert] {
            let changes =
                diff.iter_all_changes().filter(|change| change.tag() == tag && !change.value().trim().is_empty());
            lines.extend(changes.take(MAX_CHANGED_LINES).map(|change| format!("{tag}{}", change.value())));
        }
        lines
    }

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
