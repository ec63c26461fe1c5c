//! How findings change state as the phases report on them.

use std::collections::HashSet;
use std::path::Path;

use crate::model::sweep::{Finding, FindingState, Phase};

// The share of words that two claims about one file must have in common to count as the same finding.
const OVERLAP_ON_SAME_LINE: f64 = 0.34;
const OVERLAP_ON_OTHER_LINE: f64 = 0.7;

/// Merges the findings that a phase reported into `findings`. The scanner is shown every open finding, so a scan also
/// dismisses the open findings that it does not report.
pub fn merge_reported(findings: &mut Vec<Finding>, reported: Vec<Finding>, phase: Phase) {
    // Findings without any file name say nothing about the known findings, so they must not dismiss any.
    let is_specific = reported.is_empty() || reported.iter().any(|finding| finding.file.is_some());
    let mut unconfirmed: Vec<&mut Finding> = findings.iter_mut().collect();
    let mut new_findings = Vec::new();
    for new in reported {
        match unconfirmed.iter().position(|known| is_same(known, &new)) {
            Some(index) => confirm(unconfirmed.remove(index), new),
            None => new_findings.push(new),
        }
    }
    if phase == Phase::Scan && is_specific {
        for finding in unconfirmed.into_iter().filter(|finding| finding.is_open()) {
            finding.state = FindingState::Dismissed { reason: "a rescan did not confirm it".into() };
        }
    }
    findings.extend(new_findings);
}

/// Replaces a known finding with its new report, and counts a return if a fixer had seen it or it was closed.
fn confirm(known: &mut Finding, new: Finding) {
    let has_returned = known.attempted || !known.is_open();
    let returns = if has_returned { known.returns + 1 } else { known.returns };
    *known = Finding { returns, ..new };
}

/// Whether two reports describe the same finding. The match is approximate, because lines move as code is fixed and
/// each conversation uses different words.
fn is_same(old: &Finding, new: &Finding) -> bool {
    if old.file != new.file {
        return false;
    }
    if old.line != new.line {
        return overlap(&old.claim, &new.claim) >= OVERLAP_ON_OTHER_LINE;
    }
    let place_is_enough = old.is_open() && old.line.is_some();
    place_is_enough || overlap(&old.claim, &new.claim) >= OVERLAP_ON_SAME_LINE
}

/// The fraction of the two claims' distinct words that appear in both, from 0 to 1.
fn overlap(first: &str, second: &str) -> f64 {
    let first = words(first);
    let second = words(second);
    let shared = first.intersection(&second).count();
    let all = first.union(&second).count();
    shared as f64 / all.max(1) as f64
}

fn words(claim: &str) -> HashSet<String> {
    let claim = claim.to_lowercase();
    claim.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Marks every open finding as seen by a fixer, and dismisses those that match `dismissed`.
pub fn record_fixer_turn(findings: &mut [Finding], dismissed: &[Finding]) {
    for finding in findings.iter_mut().filter(|finding| finding.is_open()) {
        finding.attempted = true;
        if let Some(dismissal) = dismissed.iter().find(|dismissal| is_same_place(dismissal, finding)) {
            finding.state = FindingState::Dismissed { reason: dismissal.claim.clone() };
        }
    }
}

/// Whether two findings have the same file and line. One path may be a suffix of the other.
pub fn is_same_place(first: &Finding, second: &Finding) -> bool {
    let is_same_file = match (&first.file, &second.file) {
        (Some(first), Some(second)) => Path::new(first).ends_with(second) || Path::new(second).ends_with(first),
        (None, None) => true,
        _ => false,
    };
    is_same_file && first.line == second.line
}
