//! The labelled lines that the prompts ask the agent to write, read as forgivingly as models write them.

use super::turn::Signal;

/// The text after `LABEL:`, whatever list marks, headings or bold surround the label.
pub fn labelled<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let line = line.trim_start_matches(|char: char| "#*-_ \t.)".contains(char) || char.is_ascii_digit());
    let rest = line.get(label.len()..).filter(|_| line[..label.len()].eq_ignore_ascii_case(label))?;
    let rest = rest.trim_start_matches(['*', '_']).strip_prefix(':')?;
    Some(rest.strip_prefix("**").unwrap_or(rest).trim())
}

pub const REASONING_OPENS: &str = "=== DAVELOOP REASONING ===";
pub const REASONING_LABELS: [&str; 5] = ["KNOWN", "UNKNOWN", "HYPOTHESIS", "NEXT ACTION", "WHY"];

pub fn hypotheses(text: &str) -> impl Iterator<Item = &str> {
    // Most text has none, and this search is far cheaper than reading each line.
    let lines = if text.contains("HYPOTHESIS") { text.lines() } else { "".lines() };
    lines.filter_map(|line| labelled(line, "HYPOTHESIS")).filter(|hypothesis| !hypothesis.is_empty())
}

/// A message without the lines and tokens that are addressed to daveloop.
pub fn prose(message: &str) -> String {
    let mut in_reasoning = false;
    let lines = message.lines().filter(|line| {
        let bare = line.trim();
        if bare.contains(REASONING_OPENS) || (in_reasoning && bare.starts_with("===")) {
            in_reasoning = bare.contains(REASONING_OPENS);
            return false;
        }
        let reasoning = in_reasoning && REASONING_LABELS.iter().any(|label| labelled(line, label).is_some());
        !reasoning && labelled(line, "REPRO").is_none()
    });
    let without_signal = |line: &str| {
        let rest = Signal::ALL.iter().fold(line.to_owned(), |line, signal| line.replace(signal.token(), ""));
        if rest == line || rest.contains(char::is_alphanumeric) { rest } else { String::new() }
    };
    lines.map(without_signal).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// The closing account as (heading, text). A message without its labels is one section.
pub fn sections(message: &str) -> Vec<(&'static str, String)> {
    const HEADINGS: [&str; 4] = ["Root cause", "Fix", "Ruled out", "Manual steps"];
    let mut sections = vec![("The agent's account", String::new())];
    for line in prose(message).lines() {
        match HEADINGS.into_iter().find_map(|heading| Some((heading, labelled(line, heading)?))) {
            Some((heading, text)) => sections.push((heading, text.to_owned())),
            None => sections.last_mut().into_iter().for_each(|(_, text)| text.extend(["\n", line])),
        }
    }
    let trimmed = sections.into_iter().map(|(heading, text)| (heading, text.trim().to_owned()));
    trimmed.filter(|(_, text)| !text.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closing_account_is_split_by_its_labels() {
        let message =
            "**Root cause:** a minus\nfor a plus\n\n## FIX: the operator\nREPRO: make\n\n**[DAVELOOP:RESOLVED]**";
        let wanted = [("Root cause", "a minus\nfor a plus".to_owned()), ("Fix", "the operator".to_owned())];
        assert_eq!(sections(message), wanted);
    }

    #[test]
    fn a_question_loses_its_reasoning_and_signal() {
        let message = "=== DAVELOOP REASONING ===\nKNOWN: little\n=====\nWhich currency? [DAVELOOP:CLARIFY]";
        assert_eq!(prose(message), "Which currency?");
    }
}
