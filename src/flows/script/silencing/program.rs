//! One version of a program, as the lines that do something.

use std::collections::HashSet;

use regex::Regex;

use crate::lab::edits::toggles_string;
use crate::model::text;

const IDLE_LINES: [&str; 5] = ["", "pass", "...", ":", "true"];
/// Comments, docstrings and conflict markers.
const IDLE_STARTS: [&str; 7] = ["#", "//", "\"\"\"", "'''", "<<<<<<<", "=======", ">>>>>>>"];
/// What is written where a block needs a body and has no work to do.
const STUBS: [&str; 3] = ["pass", "...", "return"];

pub struct Program<'a> {
    pub text: &'a str,
    pub lines: Vec<Line<'a>>,
}

#[derive(PartialEq)]
pub struct Line<'a> {
    pub indent: usize,
    /// Without the indentation, and without a comment at the end.
    pub code: &'a str,
}

impl<'a> Program<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut lines = Vec::new();
        let mut in_string = false;
        for line in text.lines() {
            let code = without_comment(line.trim());
            if !in_string && !is_idle(code) {
                lines.push(Line { indent: line.len() - line.trim_start().len(), code });
            }
            in_string ^= toggles_string(line);
        }
        Self { text, lines }
    }

    /// How many lines match.
    pub fn count(&self, pattern: &Regex) -> usize {
        self.lines.iter().filter(|line| pattern.is_match(line.code)).count()
    }

    pub fn count_stubs(&self) -> usize {
        self.text.lines().filter(|line| STUBS.contains(&without_comment(line.trim()))).count()
    }

    /// Bytes of code.
    pub fn size(&self) -> usize {
        self.lines.iter().map(|line| line.code.len()).sum()
    }

    pub fn has_line_like(&self, code: &str, likeness: f64) -> bool {
        self.lines.iter().any(|line| text::likeness(line.code, code) >= likeness)
    }

    /// A shell script exits with the status of its last command.
    pub fn ends_with_true(&self) -> bool {
        self.text.trim_end().ends_with("\ntrue")
    }

    /// The code that `other` lacks, imports aside.
    pub fn code_not_in(&self, other: &Program) -> Vec<&'a str> {
        let other: HashSet<_> = other.lines.iter().map(|line| line.code).collect();
        let own = self.lines.iter().map(|line| line.code);
        own.filter(|code| !other.contains(code) && !code.contains("import ")).collect()
    }
}

fn is_idle(code: &str) -> bool {
    IDLE_LINES.contains(&code) || IDLE_STARTS.iter().any(|start| code.starts_with(start))
}

fn without_comment(line: &str) -> &str {
    for (at, _) in line.match_indices(" #") {
        let code = &line[..at];
        let closes_its_quotes = ['"', '\''].iter().all(|quote| code.matches(*quote).count().is_multiple_of(2));
        if closes_its_quotes {
            return code.trim_end();
        }
    }
    line
}
