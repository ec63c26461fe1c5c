//! The labelled lines that the prompts ask the agent to write, read as forgivingly as models write them.

use serde::Serialize;

use super::turn::Signal;

/// The text after `LABEL:`, whatever list marks, headings or bold surround the label.
pub fn labelled<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let line = line.trim_start_matches(|char: char| "#*-_ \t.)".contains(char) || char.is_ascii_digit());
    let (start, rest) = line.split_at_checked(label.len())?;
    if !start.eq_ignore_ascii_case(label) {
        return None;
    }
    let rest = rest.trim_start_matches(['*', '_']).strip_prefix(':')?;
    Some(rest.strip_prefix("**").unwrap_or(rest).trim())
}

pub const REASONING_OPENS: &str = "=== DAVELOOP REASONING ===";
pub const REASONING_LABELS: [&str; 5] = ["KNOWN", "UNKNOWN", "HYPOTHESIS", "NEXT ACTION", "WHY"];

pub fn hypotheses(text: &str) -> impl Iterator<Item = &str> {
    // Most text has none, and this search is far cheaper than reading each line.
    let worth_reading = if text.contains("HYPOTHESIS") { text } else { "" };
    worth_reading.lines().filter_map(|line| labelled(line, "HYPOTHESIS")).filter(|hypothesis| !hypothesis.is_empty())
}

/// A message without the lines and tokens that are addressed to daveloop.
pub fn prose(message: &str) -> String {
    let mut kept = Vec::new();
    let mut in_reasoning = false;
    for line in message.lines() {
        if line.contains(REASONING_OPENS) {
            in_reasoning = true;
        } else if in_reasoning && line.trim_start().starts_with("===") {
            in_reasoning = false;
        } else {
            let is_reasoning = in_reasoning && REASONING_LABELS.iter().any(|label| labelled(line, label).is_some());
            let is_reproduction = labelled(line, "REPRO").is_some();
            if !is_reasoning && !is_reproduction {
                kept.push(without_signals(line));
            }
        }
    }
    kept.join("\n").trim().to_owned()
}

/// A line that was only a signal and its dressing, such as bold marks, becomes empty.
fn without_signals(line: &str) -> String {
    let mut rest = line.to_owned();
    for signal in Signal::ALL {
        rest = rest.replace(signal.token(), "");
    }
    let only_dressing_is_left = rest != line && !rest.contains(char::is_alphanumeric);
    if only_dressing_is_left { String::new() } else { rest }
}

/// One part of the agent's closing account, such as the root cause.
#[derive(Debug, PartialEq, Serialize)]
pub struct Section {
    pub heading: &'static str,
    pub text: String,
}

/// The closing account. A message without its labels is one section.
pub fn sections(message: &str) -> Vec<Section> {
    let mut sections = vec![Section { heading: "The agent's account", text: String::new() }];
    for line in prose(message).lines() {
        if let Some(section) = section_opened_by(line) {
            sections.push(section);
        } else if let Some(section) = sections.last_mut() {
            section.text.push('\n');
            section.text.push_str(line);
        }
    }
    for section in &mut sections {
        section.text = section.text.trim().to_owned();
    }
    sections.retain(|section| !section.text.is_empty());
    sections
}

fn section_opened_by(line: &str) -> Option<Section> {
    for heading in ["Root cause", "Fix", "Ruled out", "Manual steps"] {
        if let Some(text) = labelled(line, heading) {
            return Some(Section { heading, text: text.to_owned() });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closing_account_is_split_by_its_labels() {
        let message =
            "**Root cause:** a minus\nfor a plus\n\n## FIX: the operator\nREPRO: make\n\n**[DAVELOOP:RESOLVED]**";
        let wanted = [
            Section { heading: "Root cause", text: "a minus\nfor a plus".into() },
            Section { heading: "Fix", text: "the operator".into() },
        ];
        assert_eq!(sections(message), wanted);
    }

    #[test]
    fn a_question_loses_its_reasoning_and_signal() {
        let message = "=== DAVELOOP REASONING ===\nKNOWN: little\n=====\nWhich currency? [DAVELOOP:CLARIFY]";
        assert_eq!(prose(message), "Which currency?");
    }
}
