//! Reads a file of JSON objects one at a time, so that memory does not grow with its size.
//!
//! The file may hold one object, an array of them, or JSONL.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::model::text;
use crate::store::files;

/// The bytes allowed between rows, besides white space. Old Windows tools mark the end of a file with 0x1A.
const SEPARATORS: &[u8] = b"[,]\x1a";

pub struct Rows {
    source: Box<dyn BufRead>,
    /// The line on which the latest row begins.
    line: usize,
    /// The raw bytes of the latest row.
    row: Vec<u8>,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Self> {
        let cannot_read = || format!("cannot read {}", path.display());
        let mut file = BufReader::new(File::open(path).with_context(cannot_read)?);
        let start = file.fill_buf().with_context(cannot_read)?;
        if let Some((encoding, bom_length)) = Encoding::for_bom(start) {
            if encoding == UTF_8 {
                file.consume(bom_length);
                return Ok(Self::new(file));
            }
            // UTF-16, as PowerShell writes it.
            let text = files::decode(&fs::read(path)?, &path.display().to_string())?;
            return Ok(Self::new(Cursor::new(text)));
        }
        Ok(Self::new(file))
    }

    fn new(source: impl BufRead + 'static) -> Self {
        Self { source: Box::new(source), line: 1, row: Vec::new() }
    }

    /// The line on which the latest row begins, whether or not it could be read.
    pub fn line(&self) -> usize {
        self.line
    }

    pub fn next_row(&mut self) -> Result<Option<Value>> {
        self.line += self.row.iter().filter(|byte| **byte == b'\n').count();
        self.row.clear();
        let Some(first_byte) = self.skip_separators()? else { return Ok(None) };
        ensure!(first_byte == b'{', "a task should be a JSON object, starting with {{");
        self.take_row()?;
        match serde_json::from_str(&text::decode(&self.row).unwrap_or_default()) {
            Ok(row) => Ok(Some(row)),
            Err(error) => bail!("the row is not valid JSON: {error} of the row"),
        }
    }

    /// Skips separators and white space. Returns the next byte without consuming it.
    fn skip_separators(&mut self) -> io::Result<Option<u8>> {
        while let Some(&byte) = self.source.fill_buf()?.first() {
            if !byte.is_ascii_whitespace() && !SEPARATORS.contains(&byte) {
                return Ok(Some(byte));
            }
            if byte == b'\n' {
                self.line += 1;
            }
            self.source.consume(1);
        }
        Ok(None)
    }

    /// Reads the next row's bytes into `self.row`, using serde to find its end. The row is parsed later, because it may
    /// not be UTF-8.
    fn take_row(&mut self) -> Result<()> {
        let reader = CopyingReader { source: &mut self.source, copy: &mut self.row };
        let Err(error) = IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(reader)) else {
            return Ok(());
        };
        if error.is_io() {
            return Err(io::Error::from(error).into());
        }
        ensure!(!error.is_eof(), "the row is not valid JSON: it is not closed");
        ensure!(!self.row.ends_with(b"\n"), "the row is not valid JSON: a string is not closed");
        // `next_row` finds any other syntax error when it parses the row, and gives a better message.
        Ok(())
    }
}

/// A reader that keeps a copy of every byte it reads.
struct CopyingReader<'a, R> {
    source: R,
    copy: &'a mut Vec<u8>,
}

impl<R: Read> Read for CopyingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.copy.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// The rows, or the first error with its line.
    fn read_all(file: impl Into<Vec<u8>>) -> Result<Vec<Value>, String> {
        let mut rows = Rows::new(Cursor::new(file.into()));
        let mut read = Vec::new();
        while let Some(row) = rows.next_row().map_err(|error| format!("{}: {error}", rows.line()))? {
            read.push(row);
        }
        Ok(read)
    }

    #[test]
    fn legacy_bytes_and_loose_separators_are_accepted() {
        let file = b"[{\"a\": \"caf\xe9\"},]\r\n[{}]\x1a";
        assert_eq!(read_all(file), Ok(vec![json!({"a": "café"}), json!({})]));
    }

    #[test]
    fn an_error_has_the_line_on_which_its_row_begins() {
        for (file, wanted) in [
            ("{\n}\n7", "3: a task should be a JSON object, starting with {"),
            ("{}\n{\n\"a\": 1", "2: the row is not valid JSON: it is not closed"),
            ("{}\n{\"a\": \"cut\n{}", "2: the row is not valid JSON: a string is not closed"),
            ("\n{\"a\": 1,}", "2: the row is not valid JSON: trailing comma at line 1 column 9 of the row"),
        ] {
            assert_eq!(read_all(file), Err(wanted.into()));
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn rows_are_read_from_every_layout(texts in prop::collection::vec("[{}\\[\\]\"\\\\,\né]*", 0..5)) {
            let rows: Vec<_> = texts.iter().map(|text| json!({"a": text, "b": {"c": [text]}})).collect();
            let jsonl = rows.iter().map(|row| format!("{row}\r\n\n")).collect();
            for file in [jsonl, serde_json::to_string(&rows)?, serde_json::to_string_pretty(&rows)?] {
                prop_assert_eq!(&read_all(file).unwrap(), &rows);
            }
        }
    }
}
