//! How findings change state as the phases report on them.

use std::collections::HashSet;
use std::path::Path;

use super::reply::Reply;
use crate::model::snapshot::FileChange;
use crate::model::sweep::{Finding, FindingState, Phase};

/// Takes in what a reviewer reported. A scan is shown every open finding, so it also dismisses those that it leaves out.
pub fn report(findings: &mut Vec<Finding>, reported: Vec<Finding>, phase: Phase) {
    let (known_before, mut confirmed) = (findings.len(), HashSet::new());
    // A reply that names no place at all says nothing about any particular finding.
    let definite = reported.is_empty() || reported.iter().any(|finding| finding.file.is_some());
    for new in reported {
        match (0..known_before).find(|at| !confirmed.contains(at) && is_same(&findings[*at], &new)) {
            Some(at) => {
                confirmed.insert(at);
                let is_back = findings[at].attempted || !findings[at].is_open();
                findings[at] = Finding { returns: findings[at].returns + u32::from(is_back), ..new };
            }
            None => findings.push(new),
        }
    }
    for (at, finding) in findings[..known_before].iter_mut().enumerate() {
        if phase == Phase::Scan && definite && finding.is_open() && !confirmed.contains(&at) {
            finding.state = FindingState::Dismissed { reason: "a rescan did not confirm it".into() };
        }
    }
}

/// Lines move as code is fixed, and no two conversations choose the same words.
fn is_same(old: &Finding, new: &Finding) -> bool {
    let words = |finding: &Finding| -> HashSet<String> {
        finding
            .claim
            .to_lowercase()
            .split(|char: char| !char.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(Into::into)
            .collect()
    };
    let (ours, theirs) = (words(old), words(new));
    let overlap = ours.intersection(&theirs).count() as f64 / ours.union(&theirs).count().max(1) as f64;
    let needed = match (old.line == new.line, old.is_open() && old.line.is_some()) {
        (true, true) => 0.0,
        (true, false) => 0.34,
        (false, _) => 0.7,
    };
    old.file == new.file && overlap >= needed
}

/// A fixer has had the open findings, and has dismissed these.
pub fn attempted(findings: &mut [Finding], dismissed: &[Finding]) {
    for finding in findings.iter_mut().filter(|finding| finding.is_open()) {
        finding.attempted = true;
        if let Some(dismissal) = dismissed.iter().find(|it| is_same_place(it, finding)) {
            finding.state = FindingState::Dismissed { reason: dismissal.claim.clone() };
        }
    }
}

/// One may give the path in full, and the other only its end.
fn is_same_place(first: &Finding, second: &Finding) -> bool {
    let files = first.file.as_ref().zip(second.file.as_ref());
    let same_file = |(a, b): (&String, &String)| Path::new(a).ends_with(b) || Path::new(b).ends_with(a);
    first.line == second.line && files.map_or(first.file == second.file, same_file)
}

/// A fix was accepted. It closes the findings that the fixer named, or failing that those in the files it changed.
/// The rest stay open for the next scan. Returns the closed ones.
pub fn fixed(findings: &mut [Finding], state: &FindingState, reply: &Reply, changed: &[FileChange]) -> Vec<String> {
    let is_named = |finding: &Finding| reply.fixed.iter().any(|it| is_same_place(it, finding));
    let is_changed = |finding: &Finding| {
        let in_file = |file: &String| changed.iter().any(|change| Path::new(&change.path).ends_with(file));
        changed.is_empty() || finding.file.as_ref().is_none_or(in_file)
    };
    let by_name = reply.partial || findings.iter().any(|finding| finding.is_open() && is_named(finding));
    let closed = findings.iter_mut().filter(|it| it.is_open() && if by_name { is_named(it) } else { is_changed(it) });
    closed
        .map(|finding| {
            finding.state = state.clone();
            finding.to_string()
        })
        .collect()
}
