//! Shows the agent's text as it streams in, wrapped line by line and with reasoning blocks highlighted.

use unicode_width::UnicodeWidthStr;

use super::paint::Tone;
use super::screen::Screen;
use crate::model::agent_message::{REASONING_HEADER, REASONING_LABELS, labelled};

const INDENT: &str = "  ";
/// Room for "  │ " and the longest label.
const REASONING_INDENT: usize = 17;
/// Text is taken in pieces of at most this many bytes, so that measuring a huge line does not take quadratic time.
const MAX_PIECE_BYTES: usize = 1024;
/// A line that never ends is shown in pieces of this many bytes.
const MAX_BUFFERED_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Prose {
    /// The part of the current line that has yet to be shown.
    buffered: String,
    in_reasoning: bool,
    /// Part of the current line has been shown already.
    continued: bool,
}

impl Prose {
    pub fn push(&mut self, screen: &Screen, text: &str) {
        let mut rest = text;
        while !rest.is_empty() {
            let piece = first_piece(rest);
            rest = &rest[piece.len()..];
            self.buffered.push_str(piece);
            if piece.ends_with('\n') {
                self.show_buffered(screen);
            } else {
                self.show_whole_words(screen);
            }
        }
    }

    /// Ends a message, and shows any text that is still buffered.
    pub fn finish(&mut self, screen: &Screen) {
        if !self.buffered.is_empty() {
            self.show_buffered(screen);
        }
        self.in_reasoning = false;
        self.continued = false;
    }

    /// Shows the start of a long line without waiting for the line to end.
    fn show_whole_words(&mut self, screen: &Screen) {
        let indent = if self.in_reasoning { REASONING_INDENT } else { INDENT.len() };
        let room = screen.room(indent);
        while let Some(cut) = self.next_break(room) {
            let rest = self.buffered.split_off(cut);
            self.show_buffered(screen);
            self.buffered = rest.trim_start().into();
            self.continued = true;
        }
    }

    /// Where to break the buffered text, if it has grown too long.
    fn next_break(&self, room: Option<usize>) -> Option<usize> {
        if let Some(room) = room
            && self.buffered.width() > room
            && let Some(space) = space_to_break_at(&self.buffered, room)
        {
            return Some(space);
        }
        if self.buffered.len() > MAX_BUFFERED_BYTES { Some(self.buffered.len()) } else { None }
    }

    fn show_buffered(&mut self, screen: &Screen) {
        let line = self.buffered.trim_end();
        if line.contains(REASONING_HEADER) {
            self.in_reasoning = true;
            screen.blank();
        } else if self.in_reasoning && line.trim_start().starts_with("===") {
            self.in_reasoning = false;
            screen.blank();
        } else if line.is_empty() {
            screen.blank();
        } else if self.in_reasoning {
            self.show_reasoning(screen, line);
        } else if screen.is_live() {
            screen.paragraph((Tone::Plain, INDENT), Tone::Plain, line);
        } else {
            screen.line(&[(Tone::Plain, INDENT), (Tone::Plain, line)]);
        }
        self.buffered.clear();
        self.continued = false;
    }

    fn show_reasoning(&self, screen: &Screen, line: &str) {
        // A label counts only at the start of a line, not after a wrap.
        if !self.continued {
            for label in REASONING_LABELS {
                if let Some(text) = labelled(line, label) {
                    return show_beside_rule(screen, &format!("{label}:"), text);
                }
            }
        }
        show_beside_rule(screen, "", line.trim_start());
    }
}

/// The text up to and including its first line end, or as much of that as one piece may hold.
fn first_piece(text: &str) -> &str {
    let start = &text[..text.floor_char_boundary(MAX_PIECE_BYTES)];
    match start.find('\n') {
        Some(line_end) => &start[..=line_end],
        None => start,
    }
}

/// The last space within `room` columns, or else the first one beyond them.
fn space_to_break_at(line: &str, room: usize) -> Option<usize> {
    let mut last_fitting = None;
    for (space, _) in line.match_indices(' ') {
        if space == 0 {
            continue;
        }
        if line[..space].width() > room {
            return Some(last_fitting.unwrap_or(space));
        }
        last_fitting = Some(space);
    }
    last_fitting
}

fn show_beside_rule(screen: &Screen, mut label: &str, text: &str) {
    for line in screen.wrap(text, REASONING_INDENT) {
        screen.line(&[(Tone::Active, &format!("  │ {label:13}")), (Tone::Plain, &line)]);
        label = "";
    }
}
