//! Parses the agent's messages: the labelled lines that the prompts ask for, and the closing summary.
//!
//! Parsing is lenient, because models format these lines in many ways.

use serde::Serialize;

use super::text::{self, LineKind, MarkdownLine};
use super::turn::Signal;

#[cfg(test)]
mod tests;

pub const REASONING_HEADER: &str = "=== DAVELOOP REASONING ===";
pub const REASONING_LABELS: [&str; 5] = ["KNOWN", "UNKNOWN", "HYPOTHESIS", "NEXT ACTION", "WHY"];

const TITLE: &str = "Title";
const TEST_CHANGE: &str = "Test change";
const NOTE: &str = "Note";
const DISPUTED: &str = "Disputed";
const FOLLOW_UP: &str = "Follow-up";
pub const ROOT_CAUSE: &str = "Root cause";
pub const FIX: &str = "Fix";
pub const MANUAL_STEPS: &str = "Manual steps";
/// The labels that start a section of the agent's closing summary.
const HEADINGS: [&str; 7] = [ROOT_CAUSE, FIX, FOLLOW_UP, "Ruled out", TEST_CHANGE, DISPUTED, MANUAL_STEPS];
/// The heading for text that has no label.
const UNLABELLED: &str = "The agent's summary";
/// The other labels that the prompts ask for.
const OTHER_LABELS: [&str; 5] = [TITLE, NOTE, "REPRO", "FIXED", "DISMISSED"];

/// Returns the text after `LABEL:`, ignoring any list marker, heading mark or bold around the label.
pub fn labelled<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let line = line.trim_start_matches(|char: char| "#*-•_ \t.)".contains(char) || char.is_ascii_digit());
    let (start, rest) = line.split_at_checked(label.len())?;
    if !start.eq_ignore_ascii_case(label) {
        return None;
    }
    let rest = rest.trim_start_matches(['*', '_']).strip_prefix([':', '：'])?;
    Some(rest.strip_prefix("**").unwrap_or(rest).trim())
}

pub fn hypotheses(text: &str) -> impl Iterator<Item = &str> {
    // Most text has none, and this search is far cheaper than reading each line.
    let worth_reading = if text.contains("HYPOTHESIS") { text } else { "" };
    worth_reading.lines().filter_map(|line| labelled(line, "HYPOTHESIS")).filter(|hypothesis| !hypothesis.is_empty())
}

/// Returns the last `TITLE:` line, cleaned for display. It is not truncated, because it may hold a secret that has not
/// been masked yet.
pub fn title(message: &str) -> Option<String> {
    subject_after(TITLE, message)
}

/// Returns the last `FOLLOW-UP:` line, which is the title of a follow-up's own changes.
pub fn follow_up_title(message: &str) -> Option<String> {
    subject_after(FOLLOW_UP, message)
}

fn subject_after(label: &str, message: &str) -> Option<String> {
    let paragraph = last_paragraph_with(label, message)?;
    let line = one_line(paragraph.first()?);
    // git can take a line that begins with `#` for a comment.
    let mut title = line.trim_start_matches(['#', ' ']).trim_matches(['*', ' ']);
    for mark in ['`', '"'] {
        if let Some(inside) = title.strip_prefix(mark).and_then(|rest| rest.strip_suffix(mark))
            && !inside.contains(mark)
        {
            title = inside.trim_start_matches(['#', ' ']).trim_end();
        }
    }
    title.contains(char::is_alphanumeric).then(|| title.to_owned())
}

/// Why the agent changed what old tests expect, from the last `TEST CHANGE:` line and those that continue it.
pub fn test_change(message: &str) -> Option<String> {
    explanation_after(TEST_CHANGE, message)
}

/// The agent's reason for rejecting an objection, from the last `DISPUTED:` line and those that continue it.
pub fn dispute(message: &str) -> Option<String> {
    explanation_after(DISPUTED, message)
}

/// The reviewer's lesser findings: the text of each `NOTE:` line, with the lines that continue it.
pub fn notes(message: &str) -> Vec<String> {
    let lines = text::markdown_lines(message);
    let starts = (0..lines.len()).filter(|index| has_label(&lines[*index], NOTE));
    let notes = starts.map(|start| one_line(&paragraph_at(&lines[start..], NOTE).join(" ")));
    notes.filter(|note| is_real_explanation(note)).collect()
}

fn explanation_after(label: &str, message: &str) -> Option<String> {
    let explanation = one_line(&last_paragraph_with(label, message)?.join(" "));
    let explanation = explanation.trim_matches(['*', ' ']);
    is_real_explanation(explanation).then(|| explanation.to_owned())
}

/// Whether the text is a real explanation. Models fill in every label they are shown, even if only with "none".
fn is_real_explanation(explanation: &str) -> bool {
    let lower_case = explanation.to_lowercase();
    let mut clauses = lower_case.split(|char: char| !char.is_alphanumeric() && !" /".contains(char)).map(str::trim);
    let Some(opening) = clauses.find(|clause| clause.contains(char::is_alphanumeric)) else { return false };
    let denials = ["none", "none needed", "n/a", "no", "nothing", "not applicable", "no change", "no changes"];
    !denials.contains(&opening)
}

/// The lines of text after the last use of `label` in the agent's own words, up to a blank line or another label.
fn last_paragraph_with<'a>(label: &str, message: &'a str) -> Option<Vec<&'a str>> {
    let lines = text::markdown_lines(message);
    let start = lines.iter().rposition(|line| has_label(line, label))?;
    Some(paragraph_at(&lines[start..], label))
}

fn has_label(line: &MarkdownLine, label: &str) -> bool {
    line.kind == LineKind::Own && labelled(line.text, label).is_some()
}

/// The paragraph that begins in the first of `lines`, without its `label`.
fn paragraph_at<'a>(lines: &[MarkdownLine<'a>], label: &str) -> Vec<&'a str> {
    let mut paragraph = Vec::from_iter(labelled(lines[0].text, label).filter(|value| !value.is_empty()));
    for line in &lines[1..] {
        let is_gap = line.text.trim().is_empty() || line.kind == LineKind::Fence;
        if (is_gap && !paragraph.is_empty()) || is_for_daveloop(line.text) {
            break;
        }
        if !is_gap {
            paragraph.push(line.text);
        }
    }
    paragraph
}

fn is_for_daveloop(line: &str) -> bool {
    let has_label = HEADINGS.iter().chain(&OTHER_LABELS).any(|label| labelled(line, label).is_some());
    has_label || has_token(line) || line.contains("<etch_summary>") || line.contains(REASONING_HEADER)
}

fn one_line(words: &str) -> String {
    without_tokens(&text::clean(words)).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A message without the lines and tokens that are addressed to daveloop.
pub fn prose(message: &str) -> String {
    let lines: Vec<_> = prose_lines(message).iter().map(|line| without_signals(line.text)).collect();
    lines.join("\n").trim().to_owned()
}

/// Returns all lines except the reasoning block and the reproduction.
fn prose_lines(message: &str) -> Vec<MarkdownLine<'_>> {
    let lines = text::markdown_lines(message);
    let mut kept = Vec::new();
    let mut in_reasoning = false;
    let mut rest = lines.as_slice();
    while let Some((line, below)) = rest.split_first() {
        rest = below;
        if line.text.contains(REASONING_HEADER) {
            in_reasoning = true;
        } else if in_reasoning && line.text.trim_start().starts_with("===") {
            in_reasoning = false;
        } else if let Some(command) = labelled(line.text, "REPRO") {
            if command.is_empty()
                && line.kind == LineKind::Own
                && let Some(block) = text::leading_block(below)
            {
                rest = &below[block.len()..];
            }
        } else if !(in_reasoning && REASONING_LABELS.iter().any(|label| labelled(line.text, label).is_some())) {
            kept.push(*line);
        }
    }
    kept
}

fn has_token(line: &str) -> bool {
    Signal::ALL.iter().any(|signal| line.contains(signal.token()))
}

/// The text without tokens such as `[DAVELOOP:RESOLVED]`.
pub fn without_tokens(text: &str) -> String {
    let mut rest = text.to_owned();
    for signal in Signal::ALL {
        rest = rest.replace(signal.token(), "");
    }
    rest
}

/// Removes signal tokens from a line. If only punctuation such as bold marks is left, the line becomes empty.
fn without_signals(line: &str) -> String {
    let rest = without_tokens(line);
    let only_markup_is_left = rest != line && !rest.contains(char::is_alphanumeric);
    if only_markup_is_left { String::new() } else { rest }
}

/// One part of the agent's closing summary, such as the root cause.
#[derive(Debug, PartialEq, Serialize)]
pub struct Section {
    pub heading: &'static str,
    pub text: String,
}

/// Splits the agent's closing message into sections. A message without labels is one section.
///
/// A signal ends the summary. A hook can make the agent continue after that, and a section that it repeats then
/// replaces the earlier one.
pub fn sections(message: &str) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    for part in prose_lines(message).split_inclusive(|line| has_token(line.text)) {
        let later = sections_in(part);
        let is_repeated = |heading| heading != UNLABELLED && later.iter().any(|section| section.heading == heading);
        sections.retain(|section| !is_repeated(section.heading));
        for section in later {
            match sections.iter_mut().find(|known| known.heading == section.heading) {
                Some(known) => known.text.push_str(&format!("\n\n{}", section.text)),
                None => sections.push(section),
            }
        }
    }
    sections
}

fn sections_in(lines: &[MarkdownLine]) -> Vec<Section> {
    let mut sections = vec![Section { heading: UNLABELLED, text: String::new() }];
    for line in lines {
        if line.kind == LineKind::Own && labelled(line.text, TITLE).is_some() {
            continue;
        }
        let line = without_signals(line.text);
        if let Some(section) = section_opened_by(&line) {
            sections.push(section);
        } else if let Some(section) = sections.last_mut() {
            section.text.push('\n');
            section.text.push_str(&line);
        }
    }
    for section in &mut sections {
        section.text = section.text.trim().to_owned();
    }
    sections.retain(|section| match section.heading {
        TEST_CHANGE | DISPUTED | MANUAL_STEPS => is_real_explanation(&section.text),
        _ => !section.text.is_empty(),
    });
    sections
}

fn section_opened_by(line: &str) -> Option<Section> {
    for heading in HEADINGS {
        if let Some(text) = labelled(line, heading) {
            return Some(Section { heading, text: text.to_owned() });
        }
    }
    None
}
