//! Output of any size, in bounded memory: split into lines, or cut to head and tail.

use std::collections::VecDeque;

use crate::model::text;

#[derive(Debug, PartialEq)]
pub enum OutputLine<'a> {
    Whole(&'a [u8]),
    /// A line that was too long to keep, with its length in bytes.
    Oversized(usize),
}

/// Finds the lines in output that arrives in pieces.
pub struct Splitter {
    max_line_bytes: usize,
    /// The start of a line whose end has not come yet. It stops growing once the line is too long.
    partial: Vec<u8>,
    /// The true length of that line so far.
    length: usize,
}

impl Splitter {
    pub fn new(max_line_bytes: usize) -> Self {
        Self { max_line_bytes, partial: Vec::new(), length: 0 }
    }

    pub fn feed(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(OutputLine)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.length == 0 && end <= self.max_line_bytes {
                // Most lines arrive whole, and need no copy.
                on_line(OutputLine::Whole(&bytes[..end]));
            } else {
                self.hold(&bytes[..end]);
                self.finish(&mut on_line);
            }
            bytes = &bytes[end + 1..];
        }
        self.hold(bytes);
    }

    /// Emits the last line, if it has no line ending.
    pub fn finish(&mut self, mut on_line: impl FnMut(OutputLine)) {
        match std::mem::take(&mut self.length) {
            0 => {}
            length if length > self.max_line_bytes => on_line(OutputLine::Oversized(length)),
            _ => on_line(OutputLine::Whole(&self.partial)),
        }
        self.partial.clear();
        // One huge line must not hold its memory for the rest of the run.
        self.partial.shrink_to(64 << 10);
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        if self.length <= self.max_line_bytes {
            self.partial.extend_from_slice(bytes);
        }
    }
}

/// Keeps a quarter of its limit from the start of some output, and the rest from the end.
pub struct HeadTail {
    head_limit: usize,
    tail_limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl HeadTail {
    pub fn new(limit: usize) -> Self {
        let head_limit = limit / 4;
        Self { head_limit, tail_limit: limit - head_limit, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    /// How many bytes were pushed, kept or not.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let room_in_head = self.head_limit - self.head.len();
        let (for_head, rest) = bytes.split_at(bytes.len().min(room_in_head));
        self.head.extend_from_slice(for_head);

        let for_tail = &rest[rest.len().saturating_sub(self.tail_limit)..];
        self.tail.extend(for_tail);
        let excess = self.tail.len().saturating_sub(self.tail_limit);
        self.tail.drain(..excess);
    }

    /// The kept output as text that is safe to show.
    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        let lost = self.total - (self.head.len() + self.tail.len()) as u64;
        if lost > 0 {
            bytes.extend(format!("\n[... {lost} bytes left out ...]\n").bytes());
        }
        bytes.extend(&self.tail);
        text::clean(&String::from_utf8_lossy(&bytes)).trim_end().to_owned()
    }
}

impl std::io::Write for HeadTail {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_middle_of_long_output_is_counted_and_dropped() {
        let mut kept = HeadTail::new(8);
        kept.push(b"a");
        kept.push(b"bcdefghijklmnopqrstuvwxyz");
        assert_eq!(kept.text(), "ab\n[... 18 bytes left out ...]\nuvwxyz");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn lines_do_not_depend_on_how_output_arrives(text in "[ab\n]{0,60}", size in 1..9usize) {
            let mut got = Vec::new();
            let mut splitter = Splitter::new(4);
            for chunk in text.as_bytes().chunks(size) {
                splitter.feed(chunk, |line| got.push(format!("{line:?}")));
            }
            splitter.finish(|line| got.push(format!("{line:?}")));

            let mut wanted = Vec::new();
            for line in text.lines() {
                let line = if line.len() > 4 {
                    OutputLine::Oversized(line.len())
                } else {
                    OutputLine::Whole(line.as_bytes())
                };
                wanted.push(format!("{line:?}"));
            }
            prop_assert_eq!(got, wanted);
        }
    }
}
