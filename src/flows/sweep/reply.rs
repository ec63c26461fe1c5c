//! Reads a phase's last message, in etch-loop's plain format.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::agent::signal::own_lines;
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
}

impl Reply {
    pub fn read(message: &str, dir: &Path) -> Self {
        let message = &text::clean(message);
        let tokens = own_lines(message).map(|line| line.trim_matches([' ', '\t', '*', '`', '#']));
        let clear = tokens.filter(|token| ["ETCH_ALL_CLEAR", "ETCH_ISSUES_FOUND"].contains(token)).last()
            == Some("ETCH_ALL_CLEAR");
        let tagged = message.rsplit_once("<etch_summary>").and_then(|(_, rest)| rest.split_once("</etch_summary>"));
        let said = tagged.map(|(summary, _)| summary).filter(|summary| !summary.trim().is_empty()).unwrap_or(message);
        let summary = Some(text::headline(said.trim_start().trim_start_matches("- "), 200))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "no summary given".into());

        let lines = message.lines().filter(|_| !clear);
        let mut findings: Vec<_> =
            lines.filter_map(|line| located(line, dir)).filter(|it| !it.claim.is_empty()).take(MOST_FINDINGS).collect();
        if !clear && findings.is_empty() {
            let words =
                message.lines().filter(|line| !line.contains("ETCH_ISSUES_FOUND") && !line.contains("<etch_summary>"));
            let words = words.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
            findings.push(unplaced(if words.is_empty() { &summary } else { &words }));
        }
        let with_label = |label| {
            let lines = own_lines(message).filter_map(|line| labelled(line, label));
            lines.map(|rest| located(&format!("- {rest}"), dir).unwrap_or_else(|| unplaced(rest))).collect()
        };
        Self { clear, findings, fixed: with_label("FIXED"), dismissed: with_label("DISMISSED"), summary }
    }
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

/// `- src/a.py:12 — claim`, and the ways in which models vary that.
fn located(line: &str, dir: &Path) -> Option<Finding> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^\s*(?<mark>[-*•+]\s|\d+[.)]\s)?[\s*`]*(?<file>(?:[A-Z]:)?[^:*`]+?)[*`]*(?::L?|,? \(?line )(?<line>\d+)(?:[-–:,]\d+)*[)*`]*\s*(?<dash>[—–:-]*)[\s*]*(?<claim>.*)";
        Regex::new(pattern).expect("a valid pattern")
    });
    let found = PATTERN.captures(line)?;
    let (file, listed) = (&found["file"], found.name("mark").is_some());
    // Anything else is a sentence that happens to mention a place.
    let plausible =
        if file.contains(' ') { listed && !found["dash"].is_empty() } else { listed || file.contains(['.', '/']) };
    let file = Path::new(file).strip_prefix(dir).unwrap_or(Path::new(file)).to_string_lossy();
    plausible.then(|| Finding {
        file: Some(file.trim_start_matches("./").into()),
        line: found["line"].parse().ok(),
        ..unplaced(&found["claim"])
    })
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
        for line in
            ["- a.py:3 — bad", "1. **a.py:3** - bad", "`/app/a.py:3-9`: bad", "* ./a.py, line 3: bad", "a.py:3 bad"]
        {
            let found: Vec<_> =
                read(&format!("I read a.py:1 first.\n{line}")).findings.iter().map(ToString::to_string).collect();
            assert_eq!(found, ["a.py:3 — bad"], "{line}");
        }
    }

    #[test]
    fn only_a_token_of_its_own_is_an_all_clear() {
        assert!(read("Sound.\n**ETCH_ALL_CLEAR**").clear);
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
