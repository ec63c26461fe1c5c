//! The agent's text as it streams in: wrapped line by line, with reasoning blocks set off.

use unicode_width::UnicodeWidthStr;

use super::{Screen, Tone};
use crate::model::account::{REASONING_LABELS, REASONING_OPENS, labelled};

/// Room for "  │ " and the longest label.
const REASONING_INDENT: usize = 17;
/// A line that never ends is shown in pieces of this many bytes.
const LONGEST_HELD: usize = 8 << 10;

#[derive(Default)]
pub struct Prose {
    held: String,
    in_reasoning: bool,
    /// Part of the current line has been shown already.
    continued: bool,
}

impl Prose {
    pub fn push(&mut self, screen: &Screen, text: &str) {
        let mut rest = text;
        while !rest.is_empty() {
            let piece = rest[..rest.floor_char_boundary(1024)].split_inclusive('\n').next().unwrap_or(rest);
            rest = &rest[piece.len()..];
            self.held.push_str(piece);
            if piece.ends_with('\n') { self.end_line(screen) } else { self.show_whole_words(screen) }
        }
    }

    /// A long line is shown as it grows, without waiting for its end.
    fn show_whole_words(&mut self, screen: &Screen) {
        let room = screen
            .width()
            .map(|width| width.saturating_sub(if self.in_reasoning { REASONING_INDENT } else { 2 }).max(10));
        while let Some(cut) = self.first_break(room) {
            let rest = self.held.split_off(cut);
            self.end_line(screen);
            (self.held, self.continued) = (rest.trim_start().into(), true);
        }
    }

    fn first_break(&self, room: Option<usize>) -> Option<usize> {
        let Some(room) = room.filter(|room| self.held.width() > *room) else {
            return (self.held.len() > LONGEST_HELD).then_some(self.held.len());
        };
        let spaces = self.held.match_indices(' ').map(|(at, _)| at).filter(|at| *at > 0);
        let fitting = spaces.clone().take_while(|at| self.held[..*at].width() <= room).last();
        fitting.or_else(|| spaces.clone().next()).or_else(|| self.first_break(None))
    }

    /// The end of one text.
    pub fn finish(&mut self, screen: &Screen) {
        if !self.held.is_empty() {
            self.end_line(screen);
        }
        (self.in_reasoning, self.continued) = (false, false);
    }

    fn end_line(&mut self, screen: &Screen) {
        let (line, continued) = (self.held.trim_end(), std::mem::take(&mut self.continued));
        let label = || REASONING_LABELS.iter().find_map(|label| Some((*label, labelled(line, label)?)));
        if line.contains(REASONING_OPENS) {
            self.in_reasoning = true;
            screen.blank();
        } else if self.in_reasoning && line.trim_start().starts_with("===") {
            self.in_reasoning = false;
            screen.blank();
        } else if line.is_empty() {
            screen.blank();
        } else if self.in_reasoning {
            let (label, text) = label().filter(|_| !continued).unwrap_or(("", line.trim_start()));
            let mut label = if label.is_empty() { String::new() } else { format!("{label}:") };
            for line in screen.wrap(text, REASONING_INDENT) {
                screen.line(&[(Tone::Active, &format!("  │ {:13}", std::mem::take(&mut label))), (Tone::Plain, &line)]);
            }
        } else if screen.width().is_some() {
            screen.paragraph((Tone::Plain, "  "), Tone::Plain, line);
        } else {
            screen.line(&[(Tone::Plain, "  "), (Tone::Plain, line)]);
        }
        self.held.clear();
    }
}
