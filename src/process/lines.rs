//! Output of any size, in bounded memory: split into lines, or cut to head and tail.

use std::collections::VecDeque;

use crate::model::text;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Whole(&'a [u8]),
    /// Too long to keep; this many bytes.
    Oversized(usize),
}

pub struct Splitter {
    longest: usize,
    partial: Vec<u8>,
    length: usize,
}

impl Splitter {
    pub fn new(longest: usize) -> Self {
        Self { longest, partial: Vec::new(), length: 0 }
    }

    pub fn feed(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(Line)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.length == 0 && end <= self.longest {
                on_line(Line::Whole(&bytes[..end]));
            } else {
                self.hold(&bytes[..end]);
                self.finish(&mut on_line);
            }
            bytes = &bytes[end + 1..];
        }
        self.hold(bytes);
    }

    /// Gives up a last line that has no line end.
    pub fn finish(&mut self, mut on_line: impl FnMut(Line)) {
        match std::mem::take(&mut self.length) {
            0 => {}
            length if length > self.longest => on_line(Line::Oversized(length)),
            _ => on_line(Line::Whole(&self.partial)),
        }
        self.partial.clear();
        self.partial.shrink_to(64 << 10);
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        if self.length <= self.longest {
            self.partial.extend_from_slice(bytes);
        }
    }
}

pub struct HeadTail {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl HeadTail {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit / 4 - self.head.len()));
        self.head.extend_from_slice(head);
        let room = self.limit - self.limit / 4;
        self.tail.extend(&rest[rest.len().saturating_sub(room)..]);
        self.tail.drain(..self.tail.len().saturating_sub(room));
    }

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
            text.as_bytes().chunks(size).for_each(|chunk| splitter.feed(chunk, |line| got.push(format!("{line:?}"))));
            splitter.finish(|line| got.push(format!("{line:?}")));
            let whole = text.lines().map(|it| if it.len() > 4 { Line::Oversized(it.len()) } else { Line::Whole(it.as_bytes()) });
            prop_assert_eq!(got, whole.map(|line| format!("{line:?}")).collect::<Vec<_>>());
        }
    }
}
