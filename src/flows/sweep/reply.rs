//! Reads a phase's last message, in etch-loop's plain format.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::agent::signal::{Repro, repro, repro_at};
use crate::model::agent_message::{self, labelled};
use crate::model::sweep::{Finding, FindingState};
use crate::model::text::{self, LineKind, code_blocks, own_lines};

const MAX_FINDINGS: usize = 200;
const ALL_CLEAR: &str = "ETCH_ALL_CLEAR";
const ISSUES_FOUND: &str = "ETCH_ISSUES_FOUND";
const SUMMARY_OPEN_TAG: &str = "<etch_summary>";
const SUMMARY_CLOSE_TAG: &str = "</etch_summary>";
/// Phrases that a fixer uses to say that it left something unfixed.
const UNFINISHED_PHRASES: [&str; 6] =
    ["could not fix", "couldn't fix", "did not fix", "didn't fix", "unable to fix", "not fixed"];

/// Matches a severity such as `[HIGH]`, which is dropped, or a Markdown link, which is replaced by its `text`.
static SEVERITY_OR_LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[[A-Za-z]+\] |\[(?<text>[^\]]+)\]\([^) ]*\)").expect("a valid pattern"));

/// Matches `- src/a.py:12 — claim`, and the variations that models write.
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

pub struct PhaseReply {
    /// Whether the reply explicitly gives the all-clear. Reporting no findings is not enough.
    pub clear: bool,
    pub summary: String,
    /// The reported findings. Empty only if `clear` is set.
    pub findings: Vec<Finding>,
    pub fixed: Vec<ReportedFix>,
    /// The findings that the fixer says are not bugs. Each one's `claim` holds the fixer's reason.
    pub dismissed: Vec<Finding>,
    /// Whether the fixer says that it left something unfixed.
    pub partial: bool,
    /// The last reproduction anywhere in the reply.
    pub reproduction: Repro,
    pub test_change: Option<String>,
}

/// A finding that the fixer says it has fixed.
pub struct ReportedFix {
    pub finding: Finding,
    /// The first reproduction below the `FIXED` line. Several findings can share one.
    pub reproduction: Repro,
}

impl PhaseReply {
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
            test_change: agent_message::test_change(message),
        }
    }

    /// Restores the secrets in the reproduction commands. They are masked in the message, but a command must run
    /// exactly as the agent wrote it.
    pub fn with_exact_commands(mut self, unmasked: impl Fn(&str) -> String) -> Self {
        for reproduction in self.fixed.iter_mut().map(|fixed| &mut fixed.reproduction).chain([&mut self.reproduction]) {
            if let Repro::Command(line) = reproduction {
                *line = unmasked(line);
            }
        }
        self
    }
}

/// Removes the code fence around the reply's closing lines. The prompts show those lines in a code block, and models
/// copy the fence.
fn without_closing_fence(message: &str) -> String {
    let mut lines: Vec<_> = message.lines().collect();
    let has_summary = |lines: &[&str]| lines.iter().any(|line| line.contains(SUMMARY_OPEN_TAG));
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

/// Whether the last verdict that is on a line of its own is the all-clear.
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
    let (_, rest) = message.rsplit_once(SUMMARY_OPEN_TAG)?;
    let (summary, _) = rest.split_once(SUMMARY_CLOSE_TAG)?;
    if summary.trim().is_empty() { None } else { Some(summary) }
}

fn admits_unfinished_work(message: &str) -> bool {
    let message = message.to_lowercase();
    UNFINISHED_PHRASES.iter().any(|phrase| message.contains(phrase))
}

/// Parses the findings in a message. If it has none that names a file, the whole message becomes one finding, so the
/// result is never empty.
fn findings(message: &str, summary: &str, dir: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut lines = message.lines().peekable();
    while findings.len() < MAX_FINDINGS
        && let Some(line) = lines.next()
    {
        let Some(mut finding) = finding_with_file(line, dir) else { continue };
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

/// Whether a line could be the claim of the finding above it: it is neither another finding nor an etch marker.
fn could_be_claim(line: &str, dir: &Path) -> bool {
    finding_at_line(line, dir).is_none() && !line.contains("ETCH_") && !line.contains("<etch_")
}

fn whole_message_as_finding(message: &str, summary: &str) -> Finding {
    let prose = message.lines().filter(|line| !line.contains(ISSUES_FOUND) && !line.contains(SUMMARY_OPEN_TAG));
    let words: Vec<_> = prose.flat_map(str::split_whitespace).collect();
    if words.is_empty() { finding_without_file(summary) } else { finding_without_file(&words.join(" ")) }
}

fn fixes(message: &str, dir: &Path) -> Vec<ReportedFix> {
    let lines = text::markdown_lines(message);
    let mut fixes = Vec::new();
    let mut below = Repro::Missing;
    for (index, line) in lines.iter().enumerate().rev() {
        if let Some(reproduction) = repro_at(&lines[index..]) {
            below = reproduction;
        } else if line.kind == LineKind::Own
            && fixes.len() < MAX_FINDINGS
            && let Some(finding) = labelled_finding(line.text, "FIXED", dir)
        {
            fixes.push(ReportedFix { finding, reproduction: below.clone() });
        }
    }
    fixes.reverse();
    fixes
}

/// The finding on a line such as `FIXED: a.py:3 — claim`.
fn labelled_finding(line: &str, label: &str, dir: &Path) -> Option<Finding> {
    let line = line.replace('`', "");
    let rest = labelled(&line, label)?;
    // Add a bullet, because the label already shows that the line is a finding and not an ordinary sentence.
    Some(finding_with_file(&format!("- {rest}"), dir).unwrap_or_else(|| finding_without_file(rest)))
}

fn as_claim(words: &str) -> String {
    text::headline(words, 2000)
}

fn finding_without_file(claim: &str) -> Finding {
    Finding { file: None, line: None, claim: as_claim(claim), state: FindingState::Open, attempted: false, returns: 0 }
}

/// The finding on a line that names a file.
fn finding_with_file(line: &str, dir: &Path) -> Option<Finding> {
    finding_at_line(line, dir).or_else(|| finding_in_file(line, dir))
}

/// A finding with a file and a line number.
fn finding_at_line(line: &str, dir: &Path) -> Option<Finding> {
    let line = SEVERITY_OR_LINK.replace(line, "$text");
    let parts = FINDING_AT_LINE.captures(&line)?;
    let file = &parts["file"];
    let is_listed = parts.name("mark").is_some();
    let has_dash = !parts["dash"].is_empty();
    let is_finding = if file.contains(' ') { is_listed && has_dash } else { is_listed || file.contains(['.', '/']) };
    if !is_finding {
        // The line is an ordinary sentence that mentions a location.
        return None;
    }
    Some(Finding {
        file: Some(relative(file, dir)),
        line: parts["line"].parse().ok(),
        ..finding_without_file(&parts["claim"])
    })
}

/// Parses `- src/a.py — claim`, which has no line number. The file must exist, because nothing else distinguishes this
/// from any other list item.
fn finding_in_file(line: &str, dir: &Path) -> Option<Finding> {
    let (file, claim) = line.trim_start().strip_prefix("- ")?.split_once(' ')?;
    let file = file.trim_matches(['*', '`', ':']);
    if !dir.join(file).is_file() {
        return None;
    }
    let claim = claim.trim_start_matches(['—', '–', '-', ' ']);
    Some(Finding { file: Some(relative(file, dir)), ..finding_without_file(claim) })
}

fn relative(file: &str, dir: &Path) -> String {
    let path = Path::new(file);
    path.strip_prefix(dir).unwrap_or(path).to_string_lossy().trim_start_matches("./").into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(message: &str) -> PhaseReply {
        PhaseReply::read(message, Path::new("/app"))
    }

    #[test]
    fn findings_are_read_in_any_formatting() {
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
    fn the_all_clear_token_counts_only_on_its_own_line() {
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
