//! The live view of what the agent says and does.

use unicode_width::UnicodeWidthStr;

use super::detail::Detail;
use super::output_tail;
use super::paint::Tone;
use super::prose::Prose;
use super::screen::Screen;
use crate::model::event::Event;
use crate::model::text;

/// Limits memory use if an agent starts calls that never finish.
const MAX_OPEN_CALLS: usize = 64;
const TOOL_OUTPUT_LINES: usize = 20;
const PIPED_WIDTH: usize = 200;
/// The columns that the bullet, the arrow and the spaces take on a tool's line.
const TOOL_LINE_MARKS: usize = 8;
const MAX_SUMMARY_WIDTH: usize = 100;
const EDIT_INDENT: &str = "      ";

pub struct Transcript {
    screen: Screen,
    detail: Detail,
    prose: Prose,
    /// Tool calls that have not returned, kept so that they can be shown if the turn is interrupted.
    open_calls: Vec<OpenToolCall>,
}

struct OpenToolCall {
    tool: String,
    target: String,
}

impl Transcript {
    pub fn new(screen: Screen, detail: Detail) -> Self {
        Self { screen, detail, prose: Prose::default(), open_calls: Vec::new() }
    }

    pub fn show(&mut self, event: &Event) {
        let verbose = self.detail == Detail::Verbose;
        match event {
            Event::Delta { text } => self.prose.push(&self.screen, text),
            Event::Said { text, streamed, subagent: false } => {
                if !streamed {
                    self.prose.push(&self.screen, text);
                }
                self.prose.finish(&self.screen);
            }
            Event::Said { text, .. } | Event::Thought { text } | Event::Stderr { text } if verbose => {
                self.screen.remark('┊', Tone::Detail, text);
            }
            Event::ToolStarted { tool, target } => self.open_call(tool, target),
            Event::ToolEnded { tool, target, failed, output, changed_lines } => {
                self.close_call(tool, target);
                if *failed {
                    self.show_call(tool, target, Tone::Bad, &summarize_failure(tool, output));
                } else {
                    self.show_call(tool, target, Tone::Detail, &summarize_success(tool, output));
                    self.show_changed_lines(changed_lines);
                }
                if verbose {
                    output_tail::show(&self.screen, self.detail, output, TOOL_OUTPUT_LINES);
                }
            }
            Event::TurnEnded(_) | Event::Waiting { .. } => self.end_turn(),
            _ => {}
        }
    }

    fn open_call(&mut self, tool: &str, target: &str) {
        if self.open_calls.len() < MAX_OPEN_CALLS {
            self.open_calls.push(OpenToolCall { tool: tool.into(), target: target.into() });
        }
    }

    fn close_call(&mut self, tool: &str, target: &str) {
        if let Some(index) = self.open_calls.iter().position(|call| call.tool == tool && call.target == target) {
            self.open_calls.remove(index);
        }
    }

    fn end_turn(&mut self) {
        self.prose.finish(&self.screen);
        for call in std::mem::take(&mut self.open_calls) {
            self.show_call(&call.tool, &call.target, Tone::Warning, "interrupted");
        }
    }

    /// Shows the start of an edit, without the indentation that all its lines share.
    fn show_changed_lines(&self, lines: &[String]) {
        let room = self.screen.room(EDIT_INDENT.len()).unwrap_or(PIPED_WIDTH);
        let lines: Vec<_> = lines.iter().filter_map(|line| line.split_at_checked(1)).collect();
        let indent = lines.iter().map(|(_, code)| code.len() - code.trim_ascii_start().len()).min().unwrap_or(0);
        for (sign, code) in lines {
            let line = text::clean(&format!("{sign} {}", &code[indent..])).replace('\t', "    ");
            let tone = if sign == "+" { Tone::Good } else { Tone::Bad };
            self.screen.line(&[(Tone::Plain, EDIT_INDENT), (tone, &text::clip(&line, room))]);
        }
    }

    /// Shows a call on one line. Up to a third of the width is reserved for the result, however long the target is.
    fn show_call(&self, tool: &str, target: &str, tone: Tone, result: &str) {
        let room = self.screen.width().unwrap_or(PIPED_WIDTH).saturating_sub(tool.len() + TOOL_LINE_MARKS);
        let kept_for_result = result.width().min(room / 3);
        let target = text::headline(target, room - kept_for_result);
        let result = text::clip(result, room.saturating_sub(target.width()).max(1));
        self.screen.line(&[
            (Tone::Active, "  ● "),
            (Tone::Active, tool),
            (Tone::Plain, " "),
            (Tone::Plain, &target),
            (Tone::Detail, " → "),
            (tone, &result),
        ]);
    }
}

/// The kind of a tool, which decides how its output is summarised.
#[derive(PartialEq)]
enum ToolKind {
    /// Runs a command. The last line is shown, because test runners print their summary there.
    Shell,
    /// Reads or searches. The number of lines is shown.
    Lookup,
    Other,
}

impl ToolKind {
    fn of(tool: &str) -> Self {
        match tool.to_lowercase().as_str() {
            "bash" => Self::Shell,
            "read" | "grep" | "glob" => Self::Lookup,
            _ => Self::Other,
        }
    }
}

fn summarize_success(tool: &str, output: &str) -> String {
    let last = last_line(output);
    match ToolKind::of(tool) {
        ToolKind::Shell if is_command_output(last) => summary_line(last),
        ToolKind::Lookup if !last.is_empty() => count_lines(output),
        _ => "ok".into(),
    }
}

fn summarize_failure(tool: &str, output: &str) -> String {
    let last = last_line(output);
    if last.is_empty() {
        "failed".into()
    } else if ToolKind::of(tool) == ToolKind::Shell && is_command_output(last) {
        summary_line(last)
    } else {
        text::headline(output.trim_start_matches("<tool_use_error>"), MAX_SUMMARY_WIDTH)
    }
}

fn last_line(output: &str) -> &str {
    output.trim_end().rsplit('\n').next().unwrap_or_default()
}

/// Whether the command printed `line`. Claude Code inserts a placeholder if a command prints nothing.
fn is_command_output(line: &str) -> bool {
    !line.is_empty() && !line.starts_with("(Bash completed")
}

/// Shortens a command's last line, and strips the `=` padding that pytest adds.
fn summary_line(line: &str) -> String {
    text::headline(line.trim_matches(['=', ' ']), MAX_SUMMARY_WIDTH)
}

/// "12 lines", or "12+ lines" if the middle of the output was left out.
fn count_lines(output: &str) -> String {
    let count = text::count(output.lines().count(), "line");
    if output.contains(text::GAP) { count.replace(' ', "+ ") } else { count }
}
