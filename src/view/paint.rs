//! Colours, by what they mean, and lines that are made of them.

use crossterm::style::Stylize;
use unicode_width::UnicodeWidthStr;

use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq)]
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

/// Text and its tone. The text is outside text until the screen has cleaned it.
pub type Piece<'a> = (Tone, &'a str);
pub type Row = Vec<(Tone, String)>;

pub fn row(pieces: &[Piece]) -> Row {
    pieces.iter().map(|(tone, text)| (*tone, (*text).to_owned())).collect()
}

pub fn paint(into: &mut String, tone: Tone, text: &str) {
    let styled = match tone {
        Tone::Plain => return into.push_str(text),
        Tone::Strong => text.bold(),
        Tone::Detail => text.dim(),
        Tone::Active => text.blue(),
        Tone::Good => text.dark_green(),
        Tone::Warning => text.dark_yellow(),
        Tone::Bad => text.dark_red(),
    };
    into.push_str(&styled.to_string());
}

/// Exactly `width` columns.
pub fn fit(line: &str, width: usize) -> String {
    let line = text::headline(line, width);
    let padding = " ".repeat(width.saturating_sub(line.width()));
    line + &padding
}

pub fn bar(done: usize, of: usize, width: usize) -> Row {
    let filled = (done * width).div_ceil(of.max(1)).min(width);
    vec![(Tone::Active, "█".repeat(filled)), (Tone::Detail, "░".repeat(width - filled))]
}

pub fn spinner(elapsed: std::time::Duration) -> String {
    const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
    format!("{} ", FRAMES[(elapsed.as_millis() / 100 % 10) as usize])
}
