//! The one way to the terminal. It cleans all text, and keeps a live footer below the lines that scroll by.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossterm::cursor::{MoveToColumn, MoveToPreviousLine, RestorePosition, SavePosition};
use crossterm::terminal::{Clear, ClearType};
use unicode_width::UnicodeWidthStr;

use super::paint::{Piece, Row, Tone, paint};
use crate::model::secrets::Secrets;
use crate::model::settings::Color;
use crate::model::text;

/// Longer lines are hard to read, however wide the window.
const WIDEST: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
    Nowhere,
}

type Footer = Box<dyn Fn() -> Vec<Row> + Send>;

#[derive(Clone)]
pub struct Screen(Arc<Mutex<Inner>>);

struct Inner {
    stream: Stream,
    secrets: Secrets,
    colored: bool,
    /// Columns and rows, on a terminal that can redraw.
    size: Option<(usize, usize)>,
    pending: String,
    after_blank: bool,
    footer: Option<Footer>,
    /// Rows between the footer's top and the cursor, which rests below it where typed text appears.
    drawn: usize,
    ticking: bool,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
            Self::Nowhere => false,
        }
    }

    /// A closed pipe is no reason to stop a run that is spending money.
    pub fn write(self, bytes: &[u8]) {
        let _ = match self {
            Self::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Stderr => io::stderr().write_all(bytes),
            Self::Nowhere => Ok(()),
        };
    }
}

fn terminal_size() -> (usize, usize) {
    let size = crossterm::terminal::size().ok().filter(|(columns, rows)| *columns >= 20 && *rows > 2);
    size.map_or((80, 24), |(columns, rows)| (columns.into(), rows.into()))
}

impl Screen {
    /// The terminal, if this screen has been redirected away from it.
    pub fn beside_redirect(&self) -> Option<Self> {
        let inner = self.inner();
        let redirected =
            inner.stream == Stream::Stdout && !Stream::Stdout.is_terminal() && Stream::Stderr.is_terminal();
        redirected.then(|| Self::new(Stream::Stderr, Color::Never, inner.secrets.clone()))
    }

    pub fn new(stream: Stream, color: Color, secrets: Secrets) -> Self {
        let capable = stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        #[cfg(windows)]
        let capable = capable && crossterm::ansi_support::supports_ansi();
        let colored = match color {
            Color::Auto => capable && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            choice => choice == Color::Always,
        };
        crossterm::style::force_color_output(true);
        let (size, pending) = (capable.then(terminal_size), String::new());
        let inner = Inner {
            stream,
            secrets,
            colored,
            size,
            pending,
            after_blank: true,
            footer: None,
            drawn: 0,
            ticking: false,
        };
        Self(Arc::new(Mutex::new(inner)))
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where to wrap. `None` when piped, where lines stay whole so that they can be searched.
    pub fn width(&self) -> Option<usize> {
        self.inner().size.map(|(columns, _)| (columns - 1).min(WIDEST))
    }

    /// Masks secrets now, for text that is about to be cut and might lose half of one.
    pub fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.inner().secrets.mask(text)
    }

    pub fn line(&self, pieces: &[Piece]) {
        let mut inner = self.inner();
        let mut pending = std::mem::take(&mut inner.pending);
        pieces.iter().for_each(|(tone, text)| inner.render(&mut pending, *tone, text));
        pending.push('\n');
        (inner.pending, inner.after_blank) = (pending, false);
        if inner.pending.len() > 256 << 10 {
            inner.draw();
        }
    }

    pub fn row(&self, row: &Row) {
        self.line(&row.iter().map(|(tone, text)| (*tone, text.as_str())).collect::<Vec<_>>());
    }

    /// Never two in a row.
    pub fn blank(&self) {
        let mut inner = self.inner();
        if !std::mem::replace(&mut inner.after_blank, true) {
            inner.pending.push('\n');
        }
    }

    /// The lines that `text` makes when it starts `indent` columns in.
    pub fn wrap(&self, text: &str, indent: usize) -> Vec<String> {
        let width = self.width().map_or(usize::MAX, |width| width.saturating_sub(indent).max(10));
        // Paths and commands stay in one piece, so that they can be copied.
        let options =
            textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&text::clean(text).replace('\t', "    "), options).into_iter().map(Into::into).collect()
    }

    /// Wraps `text` beside `label`, with later lines indented to match.
    pub fn paragraph(&self, label: Piece, tone: Tone, text: &str) {
        let indent = " ".repeat(label.1.width());
        for (number, line) in self.wrap(&self.masked(text), indent.len()).iter().enumerate() {
            self.line(&[if number == 0 { label } else { (Tone::Plain, &indent) }, (tone, line)]);
        }
    }

    pub fn diff(&self, diff: &str) {
        for line in diff.lines() {
            let tone = match line.as_bytes() {
                [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'd', ..] => Tone::Strong,
                [b'+', ..] => Tone::Good,
                [b'-', ..] => Tone::Bad,
                [b'@', ..] => Tone::Active,
                _ => Tone::Plain,
            };
            self.line(&[(tone, line)]);
        }
    }

    pub fn flush(&self) {
        self.inner().draw();
    }

    /// The footer is asked for its rows ten times a second, so that clocks and spinners move.
    pub fn set_footer(&self, footer: Option<Footer>) {
        let mut inner = self.inner();
        inner.footer = footer.filter(|_| inner.size.is_some());
        if inner.footer.is_some() && !std::mem::replace(&mut inner.ticking, true) {
            let screen = Arc::downgrade(&self.0);
            std::thread::spawn(move || {
                while let Some(screen) = screen.upgrade().map(Self) {
                    screen.inner().tick();
                    drop(screen);
                    std::thread::sleep(Duration::from_millis(100));
                }
            });
        }
    }

    /// The terminal has echoed this line below the footer. The next redraw takes it away.
    pub fn echoed(&self, line: &str) {
        let mut inner = self.inner();
        if let Some((columns, _)) = inner.size.filter(|_| inner.drawn > 0) {
            inner.drawn += line.width().div_ceil(columns).max(1);
            inner.draw();
        }
    }
}

impl Inner {
    fn render(&self, into: &mut String, tone: Tone, text: &str) {
        paint(into, if self.colored { tone } else { Tone::Plain }, &self.secrets.mask(&text::clean(text)));
    }

    fn footer_rows(&self) -> Vec<String> {
        let (Some(footer), Some((columns, rows))) = (&self.footer, self.size) else { return Vec::new() };
        let render = |row: &Row| {
            let (mut line, mut room) = (String::new(), columns - 1);
            for (tone, piece) in row {
                let piece = self.secrets.mask(&text::clean(piece)).replace(['\n', '\t'], " ");
                let piece = if room == 0 { "".into() } else { text::clip(&piece, room) };
                room = room.saturating_sub(piece.width());
                self.render(&mut line, *tone, &piece);
            }
            line
        };
        let all = footer();
        all[all.len().saturating_sub(rows - 2)..].iter().map(render).collect()
    }

    fn draw(&mut self) {
        let rows = self.footer_rows();
        if self.pending.is_empty() && rows.len() == self.drawn {
            return;
        }
        let mut output = std::mem::take(&mut self.pending);
        if self.drawn > 0 {
            output.insert_str(
                0,
                &format!("{}{}", MoveToPreviousLine(self.drawn as u16), Clear(ClearType::FromCursorDown)),
            );
        }
        output.extend(rows.iter().flat_map(|row| [row, "\n"]));
        self.drawn = rows.len();
        self.stream.write(output.as_bytes());
    }

    /// Redraws the footer in place, and leaves what the user is typing alone.
    fn tick(&mut self) {
        if self.footer.is_none() {
            return;
        }
        self.size = Some(terminal_size());
        let rows = self.footer_rows();
        if rows.len() != self.drawn || rows.is_empty() {
            return self.draw();
        }
        let rows: Vec<_> =
            rows.iter().map(|row| format!("{}{row}{}", MoveToColumn(0), Clear(ClearType::UntilNewLine))).collect();
        let output =
            format!("{SavePosition}{}{}{RestorePosition}", MoveToPreviousLine(self.drawn as u16), rows.join("\n"));
        self.stream.write(output.as_bytes());
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.footer = None;
        self.draw();
    }
}
