//! Labelled values, which the terminal, the summary and the page each lay out in their own way.

use serde::Serialize;

use super::paint::Tone;
use super::screen::Screen;
use crate::model::text;

/// Where a line of a command's output is cut when the screen has no width.
const WIDEST_PIPED_OUTPUT: usize = 300;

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
    /// A command or a path, which has to stay fit for copying.
    Code,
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

    pub fn output(&mut self, label: &'static str, value: impl ToString) {
        self.add(FactKind::Output, label, value);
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
                FactKind::Code if !fact.value.contains('\n') => screen.line(&[label, (Tone::Plain, &fact.value)]),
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

/// A command's lines are cut, not wrapped, since one of them could fill the screen.
fn clipped_lines(screen: &Screen, output: &str, indent: usize) -> Vec<String> {
    let room = screen.room(indent).unwrap_or(WIDEST_PIPED_OUTPUT);
    let output = output.replace('\t', "    ");
    output.lines().map(|line| text::clip(line, room).into_owned()).collect()
}
