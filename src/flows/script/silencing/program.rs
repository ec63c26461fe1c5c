//! Parses one version of a program into its lines of code, without comments, docstrings or no-ops.

use std::collections::HashSet;

use regex::Regex;

use crate::lab::edits::toggles_triple_quote;
use crate::model::text;

const NO_OP_LINES: [&str; 5] = ["", "pass", "...", ":", "true"];
/// The prefixes of comments, docstrings and conflict markers.
const NON_CODE_PREFIXES: [&str; 7] = ["#", "//", "\"\"\"", "'''", "<<<<<<<", "=======", ">>>>>>>"];
/// Placeholder statements for a block that needs a body but does nothing.
const STUBS: [&str; 3] = ["pass", "...", "return"];

pub struct ParsedProgram<'a> {
    pub text: &'a str,
    pub lines: Vec<CodeLine<'a>>,
}

#[derive(PartialEq)]
pub struct CodeLine<'a> {
    pub indent: usize,
    /// The line without its indentation or trailing comment.
    pub code: &'a str,
}

impl<'a> ParsedProgram<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut lines = Vec::new();
        let mut in_string = false;
        for line in text.lines() {
            let code = without_comment(line.trim());
            if !in_string && !does_nothing(code) {
                lines.push(CodeLine { indent: line.len() - line.trim_start().len(), code });
            }
            in_string ^= toggles_triple_quote(line);
        }
        Self { text, lines }
    }

    /// Counts the lines of code that match `pattern`.
    pub fn count(&self, pattern: &Regex) -> usize {
        self.lines.iter().filter(|line| pattern.is_match(line.code)).count()
    }

    pub fn count_stubs(&self) -> usize {
        self.text.lines().filter(|line| STUBS.contains(&without_comment(line.trim()))).count()
    }

    /// The total length of the lines of code, in bytes.
    pub fn size(&self) -> usize {
        self.lines.iter().map(|line| line.code.len()).sum()
    }

    pub fn has_similar_line(&self, code: &str, min_similarity: f64) -> bool {
        self.lines.iter().any(|line| text::similarity(line.code, code) >= min_similarity)
    }

    /// Whether the last line is `true`. A shell script exits with the status of its last command, so this forces exit
    /// 0.
    pub fn ends_with_true(&self) -> bool {
        self.text.trim_end().ends_with("\ntrue")
    }

    /// The lines of code that are not in `other`, ignoring imports.
    pub fn code_not_in(&self, other: &ParsedProgram) -> Vec<&'a str> {
        let other: HashSet<_> = other.lines.iter().map(|line| line.code).collect();
        let own = self.lines.iter().map(|line| line.code);
        own.filter(|code| !other.contains(code) && !code.contains("import ")).collect()
    }
}

fn does_nothing(code: &str) -> bool {
    NO_OP_LINES.contains(&code) || NON_CODE_PREFIXES.iter().any(|start| code.starts_with(start))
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
