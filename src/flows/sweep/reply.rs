//! Reads a phase's last message, in etch-loop's plain format.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::agent::signal::{Repro, repro, repro_at};
use crate::model::account::{self, labelled};
use crate::model::sweep::{Finding, FindingState};
use crate::model::text::{self, LineKind, code_blocks, own_lines};

const MOST_FINDINGS: usize = 200;
const ALL_CLEAR: &str = "ETCH_ALL_CLEAR";
const ISSUES_FOUND: &str = "ETCH_ISSUES_FOUND";
const SUMMARY_OPENS: &str = "<etch_summary>";
const SUMMARY_CLOSES: &str = "</etch_summary>";
/// The ways in which a fixer says that it left something undone.
const ADMISSIONS: [&str; 6] =
    ["could not fix", "couldn't fix", "did not fix", "didn't fix", "unable to fix", "not fixed"];

/// A severity such as `[HIGH]`, or a link, of which only the `text` is wanted.
static DRESSING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[[A-Za-z]+\] |\[(?<text>[^\]]+)\]\([^) ]*\)").expect("a valid pattern"));

/// `- src/a.py:12 — claim`, and the ways in which models vary that.
static FINDING_AT_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"^\s*(?<mark>[-*•+]\s|\d+[.)]\s)?",  // a bullet or a number
        r"[\s*`]*(?:In |At )?[*`]*",          // bold, code marks and an opening word
        r"(?<file>(?:[A-Z]:)?[^:*`]+?)[*`]*", // the path, which may start with a drive
        r"(?::L?|,? \(?lines? )(?<line>\d+)", // `:12`, `:L12`, `, line 12` or ` (lines 12`
        r"(?:[-–:,]\d+)*[)*`]*",              // the end of a range, or a column
        r"\s*(?<dash>[—–:-]*)[\s*]*(?<claim>.*)",
    );
    text::compile(pattern)
});

pub struct Reply {
    /// The reply gives the all-clear in so many words. Silence is not enough.
    pub clear: bool,
    pub summary: String,
    /// Never empty unless `clear`.
    pub findings: Vec<Finding>,
    pub fixed: Vec<Fixed>,
    /// What a fixer says is no bug. The claim of each is the reason.
    pub dismissed: Vec<Finding>,
    /// The fixer says that it left something undone.
    pub partial: bool,
    /// The last one, wherever it stands.
    pub reproduction: Repro,
    pub test_change: Option<String>,
}

/// What a fixer says that it has fixed.
pub struct Fixed {
    pub finding: Finding,
    /// The first one below it. Several findings can have the same.
    pub reproduction: Repro,
}

impl Reply {
    pub fn read(message: &str, dir: &Path) -> Self {
        let message = &without_closing_fence(&text::clean(message));
        let clear = gives_all_clear(message);
        let summary = summary(message);
        let findings = if clear { Vec::new() } else { findings(message, &summary, dir) };
        Self {
            clear,
            summary,
            findings,
            fixed: fixes(message, dir),
            dismissed: own_lines(message).filter_map(|line| labelled_finding(line, "DISMISSED", dir)).collect(),
            partial: admits_unfinished_work(message),
            reproduction: repro(message),
            test_change: account::test_change(message),
        }
    }

    /// A message has its secrets masked, and a reproduction has to run as it was written.
    pub fn with_exact_commands(mut self, as_written: impl Fn(&str) -> String) -> Self {
        for reproduction in self.fixed.iter_mut().map(|fixed| &mut fixed.reproduction).chain([&mut self.reproduction]) {
            if let Repro::Command(line) = reproduction {
                *line = as_written(line);
            }
        }
        self
    }
}

/// The prompts show the closing lines in a code block, and models copy that.
fn without_closing_fence(message: &str) -> String {
    let mut lines: Vec<_> = message.lines().collect();
    let has_summary = |lines: &[&str]| lines.iter().any(|line| line.contains(SUMMARY_OPENS));
    if let Some(block) = code_blocks(&lines).pop()
        && block.code.end < lines.len()
        && has_summary(&lines[block.code.clone()])
        && !has_summary(&lines[block.code.end..])
    {
        lines[block.opening_line] = block.introduction().unwrap_or_default();
        lines[block.code.end] = "";
    }
    lines.join("\n")
}

/// The last verdict that has a line of its own counts.
fn gives_all_clear(message: &str) -> bool {
    let mut clear = false;
    for line in own_lines(message) {
        let verdict = labelled(line, "Verdict").unwrap_or(line);
        match verdict.trim_matches([' ', '\t', '*', '`', '#']) {
            ALL_CLEAR => clear = true,
            ISSUES_FOUND => clear = false,
            _ => {}
        }
    }
    clear
}

fn summary(message: &str) -> String {
    let said = tagged_summary(message).unwrap_or(message);
    let headline = text::headline(said.trim_start().trim_start_matches("- "), 200);
    if headline.is_empty() { "no summary given".into() } else { headline }
}

fn tagged_summary(message: &str) -> Option<&str> {
    let (_, rest) = message.rsplit_once(SUMMARY_OPENS)?;
    let (summary, _) = rest.split_once(SUMMARY_CLOSES)?;
    if summary.trim().is_empty() { None } else { Some(summary) }
}

fn admits_unfinished_work(message: &str) -> bool {
    let message = message.to_lowercase();
    ADMISSIONS.iter().any(|admission| message.contains(admission))
}

/// Never empty: a message that names no place is one finding as a whole.
fn findings(message: &str, summary: &str, dir: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut lines = message.lines().peekable();
    while findings.len() < MOST_FINDINGS
        && let Some(line) = lines.next()
    {
        let Some(mut finding) = placed(line, dir) else { continue };
        if finding.claim.is_empty()
            && let Some(below) = lines.peek()
            && could_be_claim(below, dir)
        {
            finding.claim = as_claim(below.trim_matches([' ', '-']));
        }
        if !finding.claim.is_empty() {
            findings.push(finding);
        }
    }
    if findings.is_empty() {
        findings.push(whole_message_as_finding(message, summary));
    }
    findings
}

/// Whether a line is neither the next finding nor addressed to daveloop.
fn could_be_claim(line: &str, dir: &Path) -> bool {
    at_line(line, dir).is_none() && !line.contains("ETCH_") && !line.contains("<etch_")
}

fn whole_message_as_finding(message: &str, summary: &str) -> Finding {
    let prose = message.lines().filter(|line| !line.contains(ISSUES_FOUND) && !line.contains(SUMMARY_OPENS));
    let words: Vec<_> = prose.flat_map(str::split_whitespace).collect();
    if words.is_empty() { unplaced(summary) } else { unplaced(&words.join(" ")) }
}

fn fixes(message: &str, dir: &Path) -> Vec<Fixed> {
    let lines = text::markdown_lines(message);
    let mut fixes = Vec::new();
    let mut below = Repro::Missing;
    for (index, line) in lines.iter().enumerate().rev() {
        if let Some(reproduction) = repro_at(&lines[index..]) {
            below = reproduction;
        } else if line.kind == LineKind::Own
            && fixes.len() < MOST_FINDINGS
            && let Some(finding) = labelled_finding(line.text, "FIXED", dir)
        {
            fixes.push(Fixed { finding, reproduction: below.clone() });
        }
    }
    fixes.reverse();
    fixes
}

/// The finding on a line such as `FIXED: a.py:3 — claim`.
fn labelled_finding(line: &str, label: &str, dir: &Path) -> Option<Finding> {
    let line = line.replace('`', "");
    let rest = labelled(&line, label)?;
    // The label shows that this is no mere sentence, just as a bullet would.
    Some(placed(&format!("- {rest}"), dir).unwrap_or_else(|| unplaced(rest)))
}

fn as_claim(words: &str) -> String {
    text::headline(words, 2000)
}

fn unplaced(claim: &str) -> Finding {
    Finding { file: None, line: None, claim: as_claim(claim), state: FindingState::Open, attempted: false, returns: 0 }
}

/// The finding on a line that names a file.
fn placed(line: &str, dir: &Path) -> Option<Finding> {
    at_line(line, dir).or_else(|| in_file(line, dir))
}

/// A finding with a file and a line number.
fn at_line(line: &str, dir: &Path) -> Option<Finding> {
    let line = DRESSING.replace(line, "$text");
    let parts = FINDING_AT_LINE.captures(&line)?;
    let file = &parts["file"];
    let is_listed = parts.name("mark").is_some();
    let has_dash = !parts["dash"].is_empty();
    let is_finding = if file.contains(' ') { is_listed && has_dash } else { is_listed || file.contains(['.', '/']) };
    if !is_finding {
        // It is a sentence that happens to mention a place.
        return None;
    }
    Some(Finding { file: Some(relative(file, dir)), line: parts["line"].parse().ok(), ..unplaced(&parts["claim"]) })
}

/// `- src/a.py — claim`, without a line. Only the file's existence tells this from any other list item.
fn in_file(line: &str, dir: &Path) -> Option<Finding> {
    let (file, claim) = line.trim_start().strip_prefix("- ")?.split_once(' ')?;
    let file = file.trim_matches(['*', '`', ':']);
    if !dir.join(file).is_file() {
        return None;
    }
    let claim = claim.trim_start_matches(['—', '–', '-', ' ']);
    Some(Finding { file: Some(relative(file, dir)), ..unplaced(claim) })
}

fn relative(file: &str, dir: &Path) -> String {
    let path = Path::new(file);
    path.strip_prefix(dir).unwrap_or(path).to_string_lossy().trim_start_matches("./").into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(message: &str) -> Reply {
        Reply::read(message, Path::new("/app"))
    }

    #[test]
    fn findings_are_read_however_they_are_dressed() {
        for line in [
            "- a.py:3 — bad",
            "1. **a.py:3** - bad",
            "`/app/a.py:3-9`: bad",
            "* ./a.py, line 3: bad",
            "a.py:3 bad",
            "- [a.py:3](a.py#L3) — bad",
            "- [HIGH] a.py:3 — bad",
            "- In `a.py:3`: bad",
            "- a.py (lines 3-5): bad",
            "- **a.py:3**\n  bad",
        ] {
            let found: Vec<_> =
                read(&format!("I read a.py:1 first.\n{line}")).findings.iter().map(ToString::to_string).collect();
            assert_eq!(found, ["a.py:3 — bad"], "{line}");
        }
    }

    #[test]
    fn only_a_token_of_its_own_is_an_all_clear() {
        for message in [
            "Sound.\n**ETCH_ALL_CLEAR**",
            "**Verdict:** ETCH_ALL_CLEAR",
            "```\n<etch_summary>a</etch_summary>\nETCH_ALL_CLEAR\n```",
        ] {
            assert!(read(message).clear, "{message}");
        }
        for message in
            ["", "I cannot say ETCH_ALL_CLEAR", "```\nETCH_ALL_CLEAR\n```", "ETCH_ALL_CLEAR\nETCH_ISSUES_FOUND"]
        {
            assert!(!read(message).clear, "{message}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_reply_that_is_not_clear_always_has_a_finding(message in "(ETCH_ALL_CLEAR|<etch_summary>|</etch_summary>|a.py:1|[-— é\n])*") {
            let reply = read(&message);
            prop_assert_eq!(reply.clear, reply.findings.is_empty());
            prop_assert!(!reply.summary.is_empty());
        }
    }
}
