//! Labelled values, which the terminal, the summary and the page each lay out in their own way.

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::paint::Tone;
use super::screen::Screen;
use crate::model::text;

/// Where a line of a command's output is cut when the screen has no width.
const MAX_PIPED_OUTPUT_WIDTH: usize = 300;
const SHORT_LIST_LENGTH: usize = 3;
const CONTINUATION: &str = " \\";

#[derive(Serialize)]
pub struct Fact {
    pub label: &'static str,
    pub value: String,
    pub kind: FactKind,
    #[serde(skip)]
    importance: Importance,
    /// The value with its list cut to a few names, if it has a list.
    #[serde(skip)]
    short_value: Option<String>,
}

/// Decides which facts stay below the verdict when there is no room for all of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Importance {
    Essential,
    Normal,
    Detail,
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

    /// Adds a fact that must stay in sight, such as a question.
    pub fn essential(&mut self, label: &'static str, value: impl ToString) {
        self.add(FactKind::Text, label, value).importance = Importance::Essential;
    }

    /// Adds a fact that is the first to give way when room is short.
    pub fn detail(&mut self, label: &'static str, value: impl ToString) {
        self.add(FactKind::Text, label, value).importance = Importance::Detail;
    }

    /// Adds up to `max_shown` names, followed by `suffix`.
    pub fn list(&mut self, label: &'static str, names: &[impl ToString], max_shown: usize, suffix: &str) {
        let fact = self.add(FactKind::Text, label, text::list(names, max_shown) + suffix);
        fact.short_value = Some(text::list(names, SHORT_LIST_LENGTH) + suffix);
    }

    /// Cuts each list to a few names and a count.
    pub fn shorten_lists(&mut self) {
        for fact in &mut self.facts {
            if let Some(short) = fact.short_value.take() {
                fact.value = short;
            }
        }
    }

    /// Keeps the most important facts that fit in `rows` rows of the screen, and returns the others.
    pub fn split_off_beyond(&mut self, rows: usize, screen: &Screen) -> Self {
        let label_width = self.label_width();
        let mut by_importance: Vec<_> =
            self.iter().map(|fact| (fact.importance, fact.height(label_width, screen))).zip(0..).collect();
        by_importance.sort();
        let mut room = rows;
        let mut fits = vec![false; self.facts.len()];
        for ((_, height), index) in by_importance {
            if height <= room {
                room -= height;
                fits[index] = true;
            }
        }
        let mut fits = fits.into_iter();
        Self { facts: self.facts.extract_if(.., |_| fits.next() == Some(false)).collect() }
    }

    /// Marks every fact so far as one that must stay in sight.
    pub fn all_essential(mut self) -> Self {
        for fact in &mut self.facts {
            fact.importance = Importance::Essential;
        }
        self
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
        self.add(FactKind::Warning, "Doubt", text).importance = Importance::Essential;
    }

    pub fn warnings(&mut self, warnings: &[String]) {
        for warning in warnings {
            self.add(FactKind::Warning, "Warning", warning);
        }
    }

    fn add(&mut self, kind: FactKind, label: &'static str, value: impl ToString) -> &mut Fact {
        let value = value.to_string();
        self.facts.push_mut(Fact { label, value, kind, importance: Importance::Normal, short_value: None })
    }

    pub fn append(&mut self, more: Self) {
        self.facts.extend(more.facts);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter()
    }

    /// Shows labels and values as two columns.
    pub fn show(&self, screen: &Screen) {
        let label_width = self.label_width();
        for fact in self.iter() {
            fact.show(label_width, screen);
        }
    }

    fn label_width(&self) -> usize {
        self.iter().map(|fact| fact.label.len()).max().unwrap_or(0)
    }
}

impl Fact {
    fn show(&self, label_width: usize, screen: &Screen) {
        let margin = format!("  {:label_width$}  ", self.label);
        let label = (Tone::Detail, margin.as_str());
        match self.kind {
            FactKind::Unwrapped | FactKind::Link => {
                screen.lines_beside(label, Tone::Plain, std::slice::from_ref(&self.value))
            }
            FactKind::Code if !self.value.contains('\n') => {
                screen.lines_beside(label, Tone::Plain, &continued_lines(&self.value, screen.room(margin.len())));
            }
            FactKind::Code | FactKind::Text => screen.paragraph(label, Tone::Plain, &self.value),
            FactKind::Warning => screen.paragraph(label, Tone::Warning, &self.value),
            FactKind::Output => {
                screen.lines_beside(label, Tone::Detail, &clipped_lines(screen, &self.value, margin.len()));
            }
        }
    }

    fn height(&self, label_width: usize, screen: &Screen) -> usize {
        screen.rows_taken_by(|draft| self.show(label_width, draft))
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
