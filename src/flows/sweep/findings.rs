//! How findings change state as the phases report on them.

use std::collections::HashSet;
use std::path::Path;

use crate::model::sweep::{Finding, FindingState, Phase};

// How much of their wording two claims about one file must share to be the same finding.
const OVERLAP_ON_SAME_LINE: f64 = 0.34;
const OVERLAP_ON_OTHER_LINE: f64 = 0.7;

/// Takes in what a reviewer reported. A scan is shown every open finding, so it also dismisses those that it leaves out.
pub fn report(findings: &mut Vec<Finding>, reported: Vec<Finding>, phase: Phase) {
    // A reply that names no place at all says nothing about any particular finding.
    let is_definite = reported.is_empty() || reported.iter().any(|finding| finding.file.is_some());
    let mut unconfirmed: Vec<&mut Finding> = findings.iter_mut().collect();
    let mut unheard_of = Vec::new();
    for new in reported {
        match unconfirmed.iter().position(|known| is_same(known, &new)) {
            Some(index) => confirm(unconfirmed.remove(index), new),
            None => unheard_of.push(new),
        }
    }
    if phase == Phase::Scan && is_definite {
        for finding in unconfirmed.into_iter().filter(|finding| finding.is_open()) {
            finding.state = FindingState::Dismissed { reason: "a rescan did not confirm it".into() };
        }
    }
    findings.extend(unheard_of);
}

/// Puts the new report of a finding in the place of the old one.
fn confirm(known: &mut Finding, new: Finding) {
    let has_returned = known.attempted || !known.is_open();
    let returns = if has_returned { known.returns + 1 } else { known.returns };
    *known = Finding { returns, ..new };
}

/// Lines move as code is fixed, and no two conversations choose the same words.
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

/// From 0 to 1, the share of all their words that both claims have.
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

/// A fixer has had the open findings, and has dismissed these.
pub fn attempted(findings: &mut [Finding], dismissed: &[Finding]) {
    for finding in findings.iter_mut().filter(|finding| finding.is_open()) {
        finding.attempted = true;
        if let Some(dismissal) = dismissed.iter().find(|dismissal| is_same_place(dismissal, finding)) {
            finding.state = FindingState::Dismissed { reason: dismissal.claim.clone() };
        }
    }
}

/// One may give the path in full, and the other only its end.
pub fn is_same_place(first: &Finding, second: &Finding) -> bool {
    let is_same_file = match (&first.file, &second.file) {
        (Some(first), Some(second)) => Path::new(first).ends_with(second) || Path::new(second).ends_with(first),
        (None, None) => true,
        _ => false,
    };
    is_same_file && first.line == second.line
}
