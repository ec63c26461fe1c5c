//! The live rows at the bottom of a terminal, and the cursor movements that keep them there.
//!
//! The cursor rests on the line below the footer, where the terminal echoes what the user types to the agent.
//!
//! `indicatif` cannot draw this footer. Version 0.18 keeps the cursor at the end of its own last row, and clears and
//! pads its rows at every tick. Tried in tmux, it erased a half-typed line at the next tick, and the line end that
//! Enter echoes left a stale copy of the footer on the screen.

use crossterm::cursor::{MoveToColumn, MoveToPreviousLine, RestorePosition, SavePosition};
use crossterm::terminal::{Clear, ClearType};
use unicode_width::UnicodeWidthStr;

use super::paint::{Painter, StyledRow};
use crate::model::text;

/// The size of a terminal.
#[derive(Clone, Copy)]
pub struct Window {
    pub columns: usize,
    pub rows: usize,
}

impl Window {
    /// A size that is unknown, or too small to draw in, counts as 80 by 24.
    pub fn measure() -> Self {
        match crossterm::terminal::size() {
            Ok((columns, rows)) if columns >= 20 && rows > 2 => Self { columns: columns.into(), rows: rows.into() },
            _ => Self { columns: 80, rows: 24 },
        }
    }
}

/// Returns the footer's current rows.
pub type Content = Box<dyn Fn() -> Vec<StyledRow> + Send>;

#[derive(Default)]
pub struct Footer {
    pub content: Option<Content>,
    /// Rows between the top of the footer, as it was last drawn, and the cursor.
    height: usize,
}

impl Footer {
    pub fn is_drawn(&self) -> bool {
        self.height > 0
    }

    /// Whether `lines` has the same height as the footer on the screen.
    pub fn has_height_of(&self, lines: &[String]) -> bool {
        self.height == lines.len()
    }

    /// The painted rows, truncated to fit the window. If there are too many, the last ones are kept.
    pub fn lines(&self, painter: &Painter, window: Window) -> Vec<String> {
        let Some(content) = &self.content else { return Vec::new() };
        let rows = content();
        let hidden = rows.len().saturating_sub(window.rows - 2);
        rows[hidden..].iter().map(|row| paint_within(painter, row, window.columns - 1)).collect()
    }

    /// Returns the output that erases the footer, writes `text` in its place, and draws `lines` below the text.
    pub fn redraw_below(&mut self, mut text: String, lines: &[String]) -> String {
        if self.is_drawn() {
            let erase = format!("{}{}", self.move_to_top(), Clear(ClearType::FromCursorDown));
            text.insert_str(0, &erase);
        }
        for line in lines {
            text.push_str(line);
            text.push('\n');
        }
        self.height = lines.len();
        text
    }

    /// Returns the output that overwrites the footer with `lines`, without disturbing the cursor or a half-typed line.
    pub fn redraw_in_place(&self, lines: &[String]) -> String {
        let overwrite = |line: &String| format!("{}{line}{}", MoveToColumn(0), Clear(ClearType::UntilNewLine));
        let lines: Vec<_> = lines.iter().map(overwrite).collect();
        format!("{SavePosition}{}{}{RestorePosition}", self.move_to_top(), lines.join("\n"))
    }

    /// Counts a line that the terminal echoed below the footer as part of it, so that both are erased together.
    pub fn absorb(&mut self, echoed: &str, window: Window) {
        self.height += echoed.width().div_ceil(window.columns).max(1);
    }

    fn move_to_top(&self) -> MoveToPreviousLine {
        MoveToPreviousLine(self.height as u16)
    }
}

/// Paints a row, truncated to `columns`. A row that wrapped would make the footer taller than its recorded height.
fn paint_within(painter: &Painter, row: &StyledRow, columns: usize) -> String {
    let mut line = String::new();
    let mut room = columns;
    for (tone, piece) in row.pieces() {
        // Mask before truncating, because a truncated secret would not be recognised.
        let piece = painter.secrets.mask(&text::clean(piece)).replace(['\n', '\t'], " ");
        let fitting = if room == 0 { "".into() } else { text::clip(&piece, room) };
        room = room.saturating_sub(fitting.width());
        painter.paint(&mut line, tone, &fitting);
    }
    line
}
