//! Reads a phase's last message, in etch-loop's plain format.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::agent::signal::{Repro, fence, own_lines, repro};
use crate::model::account::labelled;
use crate::model::sweep::{Finding, FindingState};
use crate::model::text;

const MOST_FINDINGS: usize = 200;

pub struct Reply {
    /// Only an explicit all-clear is one.
    pub clear: bool,
    pub summary: String,
    /// Never empty unless `clear`.
    pub findings: Vec<Finding>,
    /// From a fixer. The claim of a dismissed one is the reason.
    pub fixed: Vec<Finding>,
    pub dismissed: Vec<Finding>,
    /// The fixer says that it left something undone.
    pub partial: bool,
    pub reproduction: Repro,
}

impl Reply {
    pub fn read(message: &str, dir: &Path) -> Self {
        let message = &without_closing_fence(&text::clean(message));
        let tokens = own_lines(message)
            .map(|line| labelled(line, "Verdict").unwrap_or(line).trim_matches([' ', '\t', '*', '`', '#']));
        let clear = tokens.filter(|token| ["ETCH_ALL_CLEAR", "ETCH_ISSUES_FOUND"].contains(token)).last()
            == Some("ETCH_ALL_CLEAR");
        let tagged = message.rsplit_once("<etch_summary>").and_then(|(_, rest)| rest.split_once("</etch_summary>"));
        let said = tagged.map(|(summary, _)| summary).filter(|summary| !summary.trim().is_empty()).unwrap_or(message);
        let summary = Some(text::headline(said.trim_start().trim_start_matches("- "), 200))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "no summary given".into());

        let lines: Vec<_> = message.lines().filter(|_| !clear).collect();
        let finding = |(at, line): (usize, &&str)| {
            let found = placed(line, dir)?;
            let below = || {
                lines
                    .get(at + 1)
                    .filter(|next| located(next, dir).is_none() && !next.contains("ETCH_") && !next.contains("<etch_"))
            };
            let claim =
                if found.claim.is_empty() { unplaced(below()?.trim_matches([' ', '-'])).claim } else { found.claim };
            (!claim.is_empty()).then_some(Finding { claim, ..found })
        };
        let mut findings: Vec<_> = lines.iter().enumerate().filter_map(finding).take(MOST_FINDINGS).collect();
        if !clear && findings.is_empty() {
            let words =
                message.lines().filter(|line| !line.contains("ETCH_ISSUES_FOUND") && !line.contains("<etch_summary>"));
            let words = words.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
            findings.push(unplaced(if words.is_empty() { &summary } else { &words }));
        }
        let with_label = |label| {
            let lines = own_lines(message)
                .filter_map(|line| labelled(&line.replace('`', ""), label).map(|rest| format!("- {rest}")));
            lines.map(|item| placed(&item, dir).unwrap_or_else(|| unplaced(&item[2..]))).collect()
        };
        let admissions = ["could not fix", "couldn't fix", "did not fix", "didn't fix", "unable to fix", "not fixed"];
        let lower = message.to_lowercase();
        let partial = admissions.iter().any(|words| lower.contains(words));
        let (fixed, dismissed) = (with_label("FIXED"), with_label("DISMISSED"));
        Self { clear, findings, fixed, dismissed, partial, reproduction: repro(message), summary }
    }
}

/// The prompts show the closing lines in a code block, and models copy that.
fn without_closing_fence(message: &str) -> String {
    let mut lines: Vec<_> = message.lines().collect();
    let fences: Vec<_> = (0..lines.len()).filter(|at| fence(lines[*at].trim()).is_some()).collect();
    let has_summary = |lines: &[&str]| lines.iter().any(|line| line.contains("<etch_summary>"));
    if let [.., open, close] = fences[..]
        && has_summary(&lines[open..close])
        && !has_summary(&lines[close..])
    {
        (lines[open], lines[close]) = ("", "");
    }
    lines.join("\n")
}

fn unplaced(claim: &str) -> Finding {
    Finding {
        file: None,
        line: None,
        claim: text::headline(claim, 2000),
        state: FindingState::Open,
        attempted: false,
        returns: 0,
    }
}

fn placed(line: &str, dir: &Path) -> Option<Finding> {
    located(line, dir).or_else(|| in_file(line, dir))
}

/// `- src/a.py:12 — claim`, and the ways in which models vary that.
fn located(line: &str, dir: &Path) -> Option<Finding> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        // A severity such as `[HIGH]`, or a link's brackets and target.
        let dressing = r"\[[A-Za-z]+\] |\[(?<text>[^\]]+)\]\([^) ]*\)";
        let pattern = r"^\s*(?<mark>[-*•+]\s|\d+[.)]\s)?[\s*`]*(?:In |At )?[*`]*(?<file>(?:[A-Z]:)?[^:*`]+?)[*`]*(?::L?|,? \(?lines? )(?<line>\d+)(?:[-–:,]\d+)*[)*`]*\s*(?<dash>[—–:-]*)[\s*]*(?<claim>.*)";
        [dressing, pattern].map(|source| Regex::new(source).expect("a valid pattern"))
    });
    let line = PATTERNS[0].replace(line, "$text");
    let found = PATTERNS[1].captures(&line)?;
    let (file, listed) = (&found["file"], found.name("mark").is_some());
    // Anything else is a sentence that happens to mention a place.
    let plausible =
        if file.contains(' ') { listed && !found["dash"].is_empty() } else { listed || file.contains(['.', '/']) };
    plausible.then(|| Finding {
        file: Some(relative(file, dir)),
        line: found["line"].parse().ok(),
        ..unplaced(&found["claim"])
    })
}

/// `- src/a.py — claim`, without a line.
fn in_file(line: &str, dir: &Path) -> Option<Finding> {
    let (file, claim) = line.trim_start().strip_prefix("- ")?.split_once(' ')?;
    let file = file.trim_matches(['*', '`', ':']);
    let claim = claim.trim_start_matches(['—', '–', '-', ' ']);
    dir.join(file).is_file().then(|| Finding { file: Some(relative(file, dir)), ..unplaced(claim) })
}

fn relative(file: &str, dir: &Path) -> String {
    Path::new(file).strip_prefix(dir).unwrap_or(Path::new(file)).to_string_lossy().trim_start_matches("./").into()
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
