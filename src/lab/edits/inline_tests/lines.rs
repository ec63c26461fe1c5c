//! The lines of a text, with their positions.

use std::ops::Range;

pub struct SpannedLine<'a> {
    /// The line without trailing white space.
    pub text: &'a str,
    /// The line's byte range, including the line break.
    pub span: Range<usize>,
}

pub fn lines(text: &str) -> impl Iterator<Item = SpannedLine<'_>> {
    let mut end = 0;
    text.split_inclusive('\n').map(move |line| {
        let start = end;
        end += line.len();
        SpannedLine { text: line.trim_end(), span: start..end }
    })
}

/// Widens `span` to the whole lines that it lies in.
pub fn whole_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let start = text[..span.start].rfind('\n').map_or(0, |line_break| line_break + 1);
    let end = text[span.end..].find('\n').map_or(text.len(), |line_break| span.end + line_break + 1);
    start..end
}
