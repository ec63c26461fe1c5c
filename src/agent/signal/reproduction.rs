//! Reads the `REPRO:` line, in which an agent gives a command that shows the bug.

use crate::model::agent_message::{labelled, without_tokens};
use crate::model::text::{LineKind, MarkdownLine, leading_block, markdown_lines};

/// Operating systems refuse to start a command that is much longer than this.
const MAX_COMMAND_BYTES: usize = 30_000;
/// Punctuation that can separate "none" from its reason, or surround the reason.
const PUNCTUATION: [char; 13] = ['`', '*', '(', ')', '（', '）', ':', '：', ';', '.', ',', '—', '–'];

#[derive(Clone, Debug, PartialEq)]
pub enum Repro {
    Command(String),
    /// The agent says that no command can show the bug, for this reason.
    Impossible(String),
    Missing,
}

/// Parses the last `REPRO:` line in `message`.
pub fn repro(message: &str) -> Repro {
    let lines = markdown_lines(message);
    (0..lines.len()).rev().find_map(|index| repro_at(&lines[index..])).unwrap_or(Repro::Missing)
}

/// Parses the first of `lines` as a `REPRO:` line, or returns `None` if it is not one. The command can also be on the
/// lines below it.
pub fn repro_at(lines: &[MarkdownLine]) -> Option<Repro> {
    let (line, below) = lines.split_first()?;
    if line.kind != LineKind::Own {
        return None;
    }
    let value = without_tokens(labelled(line.text.trim_start_matches([' ', '`']), "REPRO")?);
    let value = value.trim();
    let written = if value.is_empty() { code_below(below) } else { with_continuation(value, below) };
    let written = written.trim();
    if let Some(reason) = reason_for_none(written) {
        return Some(Repro::Impossible(reason));
    }
    let command = without_markup(written, line.text).trim();
    let command = command.strip_prefix("$ ").unwrap_or(command);
    if command.is_empty() || command.contains('\0') || command.len() > MAX_COMMAND_BYTES {
        return Some(Repro::Missing);
    }
    Some(Repro::Command(command.to_owned()))
}

/// The code block or backticked line that comes next. Empty if anything else comes next.
fn code_below(below: &[MarkdownLine]) -> String {
    if let Some(block) = leading_block(below) {
        let code: Vec<_> = block.iter().filter(|line| line.kind == LineKind::Code).map(|line| line.text).collect();
        return code.join("\n");
    }
    match below.iter().map(|line| line.text.trim()).find(|text| !text.is_empty()) {
        Some(text) if text.starts_with('`') && text.ends_with('`') => without_tokens(text),
        _ => String::new(),
    }
}

/// Joins continuation lines. As in a shell, a backslash at the end of a line continues the command on the next line.
fn with_continuation(value: &str, below: &[MarkdownLine]) -> String {
    let mut command = value.to_owned();
    for line in below {
        if !command.ends_with(" \\") || line.kind != LineKind::Own {
            break;
        }
        command.push('\n');
        command.push_str(&without_tokens(line.text));
    }
    command
}

/// The command without the markup that is around it, or around its whole line.
fn without_markup<'a>(written: &'a str, whole_line: &str) -> &'a str {
    let whole_line = whole_line.trim_start();
    if written.trim_start_matches('*').starts_with('`') {
        written.trim_start_matches(['*', '`']).split('`').next().unwrap_or_default()
    } else if whole_line.starts_with('`') {
        written.trim_end_matches('`')
    } else if whole_line.starts_with("**") {
        written.trim_end_matches("**")
    } else {
        written
    }
}

/// Extracts "needs a GPU" from "none (needs a GPU)". Returns `None` if `written` is a command.
fn reason_for_none(written: &str) -> Option<String> {
    let is_separator = |char: char| char.is_whitespace() || PUNCTUATION.contains(&char);
    let written = written.trim_start_matches(['`', '*', '(']);
    let (first_word, rest) = written.split_once(is_separator).unwrap_or((written, ""));
    if !matches!(first_word.to_lowercase().as_str(), "none" | "n/a") {
        return None;
    }
    let words: Vec<_> = rest.trim_matches(|char| is_separator(char) || char == '-').split_whitespace().collect();
    Some(if words.is_empty() { "no reason given".into() } else { words.join(" ") })
}
