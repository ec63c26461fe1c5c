//! All styled terminal output goes through `Screen`. It cleans the text, and keeps a live footer below the lines that
//! scroll by.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::footer::{Footer, Window};
use super::paint::{Painter, Piece, StyledRow, Tone, spinner};
use super::stream::PrintTarget;
use crate::model::secrets::Secrets;
use crate::model::settings::Color;
use crate::model::text;

/// Longer lines are hard to read, however wide the window.
const MAX_WIDTH: usize = 100;
/// Text is never wrapped to fewer columns than this, however deep its indent.
const MIN_WIDTH: usize = 10;
/// Beyond this many bytes, lines are written without waiting for a flush.
const MAX_PENDING_BYTES: usize = 256 << 10;
/// How often the footer is redrawn, so that its clocks and spinners move.
const TICK: Duration = Duration::from_millis(100);

/// A buffered output stream with a live footer. Clones share one buffer, which is written at a flush and when the last
/// clone is dropped.
#[derive(Clone)]
pub struct Screen {
    shared: Arc<Mutex<ScreenBuffer>>,
}

struct ScreenBuffer {
    stream: PrintTarget,
    painter: Painter,
    /// `None` unless the stream is a terminal that can redraw.
    window: Option<Window>,
    /// Painted lines that have yet to be written.
    pending: String,
    after_blank: bool,
    footer: Footer,
    has_ticker: bool,
    may_be_ci_log: bool,
}

impl Screen {
    pub fn new(stream: PrintTarget, color: Color, secrets: Secrets) -> Self {
        let understands_escapes = stream.understands_escapes();
        let colored = match color {
            Color::Auto => understands_escapes && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            Color::Always => true,
            Color::Never => false,
        };
        // Otherwise crossterm would let NO_COLOR overrule `--color always`.
        crossterm::style::force_color_output(true);
        let output = ScreenBuffer {
            stream,
            painter: Painter { secrets, colored },
            window: understands_escapes.then(Window::measure),
            pending: String::new(),
            after_blank: true,
            footer: Footer::default(),
            has_ticker: false,
            // A CI job that runs daveloop in a container may not pass its variables in, so any pipe counts.
            may_be_ci_log: !stream.is_terminal()
                || ["CI", "GITHUB_ACTIONS"].iter().any(|name| std::env::var_os(name).is_some()),
        };
        Self { shared: Arc::new(Mutex::new(output)) }
    }

    /// A screen on stderr, if this screen is a redirected stdout and stderr is still a terminal.
    pub fn terminal_if_redirected(&self) -> Option<Self> {
        let output = self.output();
        let redirected = output.stream == PrintTarget::Stdout && !PrintTarget::Stdout.is_terminal();
        if redirected && PrintTarget::Stderr.is_terminal() {
            Some(Self::new(PrintTarget::Stderr, Color::Never, output.painter.secrets.clone()))
        } else {
            None
        }
    }

    fn output(&self) -> MutexGuard<'_, ScreenBuffer> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The width to wrap at. `None` when piped, because lines then stay whole so that they can be searched.
    pub fn width(&self) -> Option<usize> {
        let window = self.output().window?;
        Some((window.columns - 1).min(MAX_WIDTH))
    }

    /// The columns that are left for text that starts `indent` columns in. `None` when piped.
    pub fn room(&self, indent: usize) -> Option<usize> {
        Some(self.width()?.saturating_sub(indent).max(MIN_WIDTH))
    }

    /// Whether `text` fits on one line.
    pub fn fits(&self, text: &str) -> bool {
        self.output().window.is_none_or(|window| text.width() <= window.columns)
    }

    /// Whether this is a terminal that can show a footer.
    pub fn is_live(&self) -> bool {
        self.output().window.is_some()
    }

    /// The height of the window. `None` when piped.
    pub fn rows(&self) -> Option<usize> {
        Some(self.output().window?.rows)
    }

    /// How many rows of this screen `print` would fill. It is given a screen that prints nowhere.
    pub fn rows_taken_by(&self, print: impl FnOnce(&Self)) -> usize {
        let window = self.output().window;
        let secrets = self.output().painter.secrets.clone();
        let draft = Self::new(PrintTarget::Nowhere, Color::Never, secrets);
        draft.output().window = window;
        print(&draft);
        let columns = window.map_or(usize::MAX, |window| window.columns);
        draft.output().pending.lines().map(|line| line.width().div_ceil(columns).max(1)).sum()
    }

    pub fn line(&self, pieces: &[Piece]) {
        self.output().add_line(pieces);
    }

    pub fn row(&self, row: &StyledRow) {
        self.line(&row.pieces());
    }

    /// Prints an empty line, unless the last line was empty.
    pub fn blank(&self) {
        let mut output = self.output();
        if !output.after_blank {
            output.pending.push('\n');
            output.after_blank = true;
        }
    }

    /// Wraps `text` for an indent of `indent` columns.
    pub fn wrap(&self, text: &str, indent: usize) -> Vec<String> {
        // Paths and commands stay in one piece, so that they can be copied.
        let options = textwrap::Options::new(self.room(indent).unwrap_or(usize::MAX))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let text = text::clean(text).replace('\t', "    ");
        textwrap::wrap(&text, options).into_iter().map(Cow::into_owned).collect()
    }

    /// Wraps `text` beside `label`, with later lines indented to match.
    pub fn paragraph(&self, label: Piece, tone: Tone, text: &str) {
        let (_, label_text) = label;
        let masked = self.output().painter.secrets.mask(text);
        let lines = self.wrap(&masked, label_text.width());
        self.lines_beside(label, tone, &lines);
    }

    /// Prints a paragraph without a label.
    pub fn say(&self, tone: Tone, text: &str) {
        self.paragraph((tone, ""), tone, text);
    }

    pub fn error(&self, message: &str) {
        self.paragraph((Tone::Bad, "error: "), Tone::Plain, message);
    }

    /// Puts the first line beside `label`, and indents the others to match.
    ///
    /// A line that would not fit there, such as a long path, starts further left, so that it stays whole.
    pub fn lines_beside(&self, label: Piece, tone: Tone, lines: &[String]) {
        let (label_tone, label_text) = label;
        let columns = self.output().window.map_or(usize::MAX, |window| window.columns);
        for (number, line) in lines.iter().enumerate() {
            let indent = label_text.width().min(columns.saturating_sub(line.width()));
            if number == 0 && indent == label_text.width() {
                self.line(&[label, (tone, line)]);
                continue;
            }
            if number == 0 && !label_text.trim().is_empty() {
                self.line(&[(label_tone, label_text.trim_end())]);
            }
            self.line(&[(Tone::Plain, &" ".repeat(indent)), (tone, line)]);
        }
    }

    /// Prints an indented paragraph after a mark such as `!`, all in one tone.
    pub fn remark(&self, mark: char, tone: Tone, text: &str) {
        self.paragraph((tone, &format!("  {mark} ")), tone, text);
    }

    pub fn diff(&self, diff: &str) {
        for line in diff.lines() {
            self.line(&[(diff_tone(line), line)]);
        }
    }

    pub fn flush(&self) {
        self.output().draw();
    }

    /// Keeps the rows that `content` returns below all other output. `content` is called again at every tick.
    pub fn show_footer(&self, content: impl Fn() -> Vec<StyledRow> + Send + 'static) {
        let mut output = self.output();
        if output.window.is_none() {
            return;
        }
        output.footer.content = Some(Box::new(content));
        if !output.has_ticker {
            output.has_ticker = true;
            self.start_ticker();
        }
    }

    /// Shows a one-line footer with a spinner.
    pub fn show_activity(&self, words: &'static str) {
        let began = Instant::now();
        self.show_footer(move || {
            vec![StyledRow::new(Tone::Active, spinner(began.elapsed())).with(Tone::Detail, words)]
        });
    }

    /// Removes the footer at the next flush.
    pub fn hide_footer(&self) {
        self.output().footer.content = None;
    }

    /// Starts the thread that redraws the footer. It holds only a weak reference between ticks, so it ends when the
    /// screen is dropped.
    fn start_ticker(&self) {
        let weak = Arc::downgrade(&self.shared);
        std::thread::spawn(move || {
            while let Some(shared) = weak.upgrade() {
                Self { shared }.output().tick();
                std::thread::sleep(TICK);
            }
        });
    }

    /// Erases a line that the user typed, which the terminal echoed below the footer.
    pub fn echoed(&self, line: &str) {
        let mut output = self.output();
        if let Some(window) = output.window
            && output.footer.is_drawn()
        {
            output.footer.absorb(line, window);
            output.draw();
        }
    }

    /// The lines that have yet to be written.
    #[cfg(test)]
    pub fn pending(&self) -> String {
        self.output().pending.clone()
    }
}

fn diff_tone(line: &str) -> Tone {
    if line.starts_with("+++") || line.starts_with("---") {
        return Tone::Strong;
    }
    match line.chars().next() {
        // The line that opens a file: `diff --git` or `deleted file`.
        Some('d') => Tone::Strong,
        Some('+') => Tone::Good,
        Some('-') => Tone::Bad,
        Some('@') => Tone::Active,
        _ => Tone::Plain,
    }
}

impl ScreenBuffer {
    fn add_line(&mut self, pieces: &[Piece]) {
        let start = self.pending.len();
        for (tone, text) in pieces {
            self.painter.paint(&mut self.pending, *tone, text);
        }
        if self.may_be_ci_log
            && let Cow::Owned(disarmed) = text::escape_ci_commands(&self.pending[start..])
        {
            self.pending.replace_range(start.., &disarmed);
        }
        self.pending.push('\n');
        self.after_blank = false;
        if self.pending.len() > MAX_PENDING_BYTES {
            self.draw();
        }
    }

    fn footer_lines(&self) -> Vec<String> {
        match self.window {
            Some(window) => self.footer.lines(&self.painter, window),
            None => Vec::new(),
        }
    }

    /// Writes the pending lines, and the footer below them.
    fn draw(&mut self) {
        let footer_lines = self.footer_lines();
        if self.pending.is_empty() && self.footer.has_height_of(&footer_lines) {
            return;
        }
        let text = self.footer.redraw_below(std::mem::take(&mut self.pending), &footer_lines);
        self.stream.write(text.as_bytes());
    }

    fn tick(&mut self) {
        if self.footer.content.is_none() {
            return;
        }
        self.window = Some(Window::measure());
        let footer_lines = self.footer_lines();
        if self.footer.is_drawn() && self.footer.has_height_of(&footer_lines) {
            self.stream.write(self.footer.redraw_in_place(&footer_lines).as_bytes());
        } else {
            self.draw();
        }
    }
}

impl Drop for ScreenBuffer {
    fn drop(&mut self) {
        self.footer.content = None;
        self.draw();
    }
}
