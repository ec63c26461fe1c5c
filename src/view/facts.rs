//! Labelled values, which the terminal, the summary and the page each lay out in their own way.

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::paint::Tone;
use super::screen::Screen;
use crate::model::text;

/// Where a line of a command's output is cut when the screen has no width.
const MAX_PIPED_OUTPUT_WIDTH: usize = 300;
const CONTINUATION: &str = " \\";

#[derive(Serialize)]
pub struct Fact {
    pub label: &'static str,
    pub value: String,
    pub kind: FactKind,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FactKind {
    Text,
    /// A command, which must still work when it is copied.
    Code,
    /// A path or a branch name, which must not be wrapped.
    #[serde(rename = "code")]
    Unwrapped,
    Link,
    /// Lines that a command printed.
    Output,
    Warning,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Facts {
    facts: Vec<Fact>,
}

impl Facts {
    pub fn text(&mut self, label: &'static str, value: impl ToString) {
        self.add(FactKind::Text, label, value);
    }

    pub fn code(&mut self, label: &'static str, value: impl ToString) {
        self.add(FactKind::Code, label, value);
    }

    pub fn unwrapped(&mut self, label: &'static str, value: impl ToString) {
        self.add(FactKind::Unwrapped, label, value);
    }

    pub fn link(&mut self, label: &'static str, url: &str) {
        self.add(FactKind::Link, label, url);
    }

    pub fn output(&mut self, label: &'static str, value: impl ToString) {
        self.add(FactKind::Output, label, value);
    }

    pub fn doubt(&mut self, text: &str) {
        self.add(FactKind::Warning, "Doubt", text);
    }

    pub fn warnings(&mut self, warnings: &[String]) {
        for warning in warnings {
            self.add(FactKind::Warning, "Warning", warning);
        }
    }

    fn add(&mut self, kind: FactKind, label: &'static str, value: impl ToString) {
        self.facts.push(Fact { label, value: value.to_string(), kind });
    }

    pub fn append(&mut self, more: Self) {
        self.facts.extend(more.facts);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter()
    }

    /// Shows labels and values as two columns.
    pub fn show(&self, screen: &Screen) {
        let width = self.iter().map(|fact| fact.label.len()).max().unwrap_or(0);
        for fact in self.iter() {
            let margin = format!("  {:width$}  ", fact.label);
            let label = (Tone::Detail, margin.as_str());
            match fact.kind {
                FactKind::Unwrapped | FactKind::Link => {
                    screen.lines_beside(label, Tone::Plain, std::slice::from_ref(&fact.value))
                }
                FactKind::Code if !fact.value.contains('\n') => {
                    screen.lines_beside(label, Tone::Plain, &continued_lines(&fact.value, screen.room(margin.len())));
                }
                FactKind::Code | FactKind::Text => screen.paragraph(label, Tone::Plain, &fact.value),
                FactKind::Warning => screen.paragraph(label, Tone::Warning, &fact.value),
                FactKind::Output => {
                    let lines = clipped_lines(screen, &fact.value, margin.len());
                    screen.lines_beside(label, Tone::Detail, &lines);
                }
            }
        }
    }
}

/// Truncates each line of a command's output. Lines are not wrapped, because one of them could fill the screen.
fn clipped_lines(screen: &Screen, output: &str, indent: usize) -> Vec<String> {
    let room = screen.room(indent).unwrap_or(MAX_PIPED_OUTPUT_WIDTH);
    let output = output.replace('\t', "    ");
    output.lines().map(|line| text::clip(line, room).into_owned()).collect()
}

/// Breaks a command between its words, with backslashes, so that it can still be pasted into a shell.
fn continued_lines(command: &str, room: Option<usize>) -> Vec<String> {
    let room = match room {
        // Windows shells use other line continuation characters.
        Some(room) if cfg!(unix) => room,
        _ => return vec![command.into()],
    };
    // After a quote, a backslash or a comment starts, a space may not separate two words, so it is no safe break.
    let plain_part = command.split(['\'', '"', '\\', '#', '`']).next().unwrap_or_default();
    let mut lines = Vec::new();
    let mut start = 0;
    let mut spaces = plain_part.match_indices(' ').map(|(position, _)| position).peekable();
    while let Some(space) = spaces.next() {
        let width_with_next_word = match spaces.peek() {
            Some(next) => command[start..*next].width() + CONTINUATION.len(),
            None => command[start..].width(),
        };
        if width_with_next_word > room && command[start..].width() > room {
            lines.push(format!("{}{CONTINUATION}", &command[start..space]));
            start = space + 1;
        }
    }
    lines.push(command[start..].into());
    lines
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_long_command_is_broken_only_where_a_shell_would_join_it_again() {
        for (command, wanted) in [
            ("daveloop undo 1 -d a", "daveloop undo 1 -d a"),
            ("daveloop undo 1 -d /a/long/path", "daveloop undo 1 -d \\\n/a/long/path"),
            ("pytest -k 'one or two or three'", "pytest -k \\\n'one or two or three'"),
        ] {
            assert_eq!(continued_lines(command, Some(20)).join("\n"), wanted);
        }
    }
}
