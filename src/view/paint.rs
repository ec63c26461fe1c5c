//! Semantic colours, and lines of coloured text.

use std::time::Duration;

use crossterm::style::Stylize;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::model::secrets::Secrets;
use crate::model::text;

/// The style of a piece of text. On the HTML page, a tone's name is its CSS class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Plain,
    Strong,
    Detail,
    /// Reasoning and actions.
    Active,
    Good,
    Warning,
    Bad,
}

/// Text and its tone. The text is untrusted until a `Painter` has cleaned it.
pub type Piece<'a> = (Tone, &'a str);

/// A line that is put together piece by piece, and owns its text.
#[derive(Default)]
pub struct StyledRow {
    pieces: Vec<(Tone, String)>,
}

impl StyledRow {
    pub fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self::default().with(tone, text)
    }

    pub fn with(mut self, tone: Tone, text: impl Into<String>) -> Self {
        self.pieces.push((tone, text.into()));
        self
    }

    pub fn followed_by(mut self, rest: Self) -> Self {
        self.pieces.extend(rest.pieces);
        self
    }

    pub fn pieces(&self) -> Vec<Piece<'_>> {
        self.pieces.iter().map(|(tone, text)| (*tone, text.as_str())).collect()
    }

    pub fn width(&self) -> usize {
        self.pieces.iter().map(|(_, text)| text.width()).sum()
    }
}

/// Prepares untrusted text for a terminal: strips escape sequences, masks secrets and adds colour.
pub struct Painter {
    pub secrets: Secrets,
    pub colored: bool,
}

impl Painter {
    pub fn paint(&self, into: &mut String, tone: Tone, text: &str) {
        let cleaned = text::clean(text);
        let masked = self.secrets.mask(&cleaned);
        let safe: &str = &masked;
        let tone = if self.colored { tone } else { Tone::Plain };
        let styled = match tone {
            Tone::Plain => return into.push_str(safe),
            Tone::Strong => safe.bold(),
            Tone::Detail => safe.dim(),
            Tone::Active => safe.blue(),
            Tone::Good => safe.dark_green(),
            Tone::Warning => safe.dark_yellow(),
            Tone::Bad => safe.dark_red(),
        };
        into.push_str(&styled.to_string());
    }
}

/// Cuts or pads `line` to exactly `width` columns.
pub fn fit(line: &str, width: usize) -> String {
    let line = text::headline(line, width);
    let padding = " ".repeat(width.saturating_sub(line.width()));
    line + &padding
}

/// A progress bar. It rounds up, so that the first of many steps already shows.
pub fn bar(done: usize, total: usize, width: usize) -> StyledRow {
    let filled = (done * width).div_ceil(total.max(1)).min(width);
    StyledRow::new(Tone::Active, "█".repeat(filled)).with(Tone::Detail, "░".repeat(width - filled))
}

/// The spinner's current frame, followed by a space.
pub fn spinner(elapsed: Duration) -> String {
    const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
    let tenths_of_a_second = (elapsed.as_millis() / 100) as usize;
    format!("{} ", FRAMES[tenths_of_a_second % FRAMES.len()])
}
