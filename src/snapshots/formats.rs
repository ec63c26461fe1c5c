//! Reads and writes the formats of git's plumbing commands.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};

use super::change::{Change, Entry};
use super::path::TreePath;

/// The records of `-z` output.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// Parses `-z` output that has one path in each record.
pub fn paths(output: &[u8]) -> Vec<TreePath> {
    records(output).map(TreePath::from_bytes).collect()
}

/// The folders named in warnings such as `warning: could not open directory 'data/': Permission denied`.
pub fn unreadable_folders(warnings: &[u8]) -> Vec<TreePath> {
    let mut folders = Vec::new();
    for line in warnings.split(|byte| *byte == b'\n') {
        if let Some(rest) = line.strip_prefix(b"warning: could not open directory '")
            && let Some(folder) = rest.strip_suffix(b"': Permission denied")
        {
            folders.push(TreePath::from_bytes(folder));
        }
    }
    folders
}

/// Builds `-z` input that has one path in each record.
pub fn path_records<'a>(paths: impl IntoIterator<Item = &'a TreePath>) -> Vec<u8> {
    let mut input = Vec::new();
    for path in paths {
        input.extend(path.as_bytes());
        input.push(0);
    }
    input
}

/// A record that has fields, a tab and a path.
pub struct PlumbingRow<'a> {
    fields: &'a str,
    pub path: &'a [u8],
}

impl<'a> PlumbingRow<'a> {
    pub fn parse(record: &'a [u8]) -> Option<Self> {
        let tab = memchr::memchr(b'\t', record)?;
        Some(Self { fields: str::from_utf8(&record[..tab]).ok()?, path: &record[tab + 1..] })
    }

    /// The space-separated field with this index, or an empty string if there is none.
    pub fn field(&self, number: usize) -> &'a str {
        self.fields.split(' ').nth(number).unwrap_or_default()
    }
}

/// Parses the output of a diff with `-z --raw --no-renames`.
pub fn changes(output: &[u8]) -> Vec<Change> {
    let mut records = records(output);
    let mut changes = Vec::new();
    while let (Some(fields), Some(path)) = (records.next(), records.next()) {
        let fields = String::from_utf8_lossy(fields);
        let fields: Vec<_> = fields.trim_start_matches(':').split(' ').collect();
        if let [old_mode, new_mode, old_blob, new_blob, _status] = fields[..] {
            changes.push(Change {
                path: TreePath::from_bytes(path),
                from: Entry::parse(old_mode, old_blob),
                to: Entry::parse(new_mode, new_blob),
                ignored: false,
            });
        }
    }
    changes
}

/// Reads one answer of `cat-file --batch`. Returns `None` if the object does not exist.
pub fn read_object(answers: &mut dyn BufRead) -> Result<Option<Vec<u8>>> {
    let header = read_line(answers)?;
    let last_word = header.rsplit(' ').next().unwrap_or_default();
    let Ok(size) = last_word.parse() else { return Ok(None) };
    let mut contents = vec![0; size];
    answers.read_exact(&mut contents).context("git's output ended unexpectedly")?;
    read_line(answers)?;
    Ok(Some(contents))
}

/// Reads a whole line, and returns it without its line ending.
pub fn read_line(answers: &mut dyn BufRead) -> Result<String> {
    let line = read_through(b'\n', answers)?;
    Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
}

/// Reads up to and including `end`.
pub fn read_through(end: u8, answers: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    answers.read_until(end, &mut bytes)?;
    ensure!(bytes.ends_with(&[end]), "git's output ended unexpectedly");
    Ok(bytes)
}

/// Quotes a path as one line of input, for a command that takes one path per line.
pub fn path_line(path: &[u8]) -> String {
    let mut quoted = String::new();
    for byte in path {
        if byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\') {
            quoted.push(char::from(*byte));
        } else {
            quoted.push_str(&format!("\\{byte:03o}"));
        }
    }
    format!("\"{quoted}\"\n")
}
