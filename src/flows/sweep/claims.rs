//! Determines which findings a fixer's change claims to fix, and the reproduction for each.

use std::path::Path;

use super::findings::is_same_place;
use super::reply::{PhaseReply, ReportedFix};
use crate::agent::signal::Repro;
use crate::model::snapshot::FileChange;
use crate::model::sweep::Finding;

const SHARED_COMMAND_REASON: &str = "several findings share one command, which can reproduce only one of them";

#[derive(Debug, PartialEq)]
pub struct FindingClaim {
    /// An index into the sweep's findings. `None` for a reproduction that belongs to no finding but must still pass.
    pub finding: Option<usize>,
    pub reproduction: Repro,
}

/// Returns a claim for each finding that the fixer named or, if it named none, for each finding in the files it
/// changed. Other findings stay open for the next scan. The result is never empty.
pub fn claims(findings: &[Finding], reply: &PhaseReply, changed: &[FileChange]) -> Vec<FindingClaim> {
    let only_named =
        reply.partial || findings.iter().any(|finding| finding.is_open() && matching_fix(finding, reply).is_some());
    let mut claims = Vec::new();
    for (index, finding) in findings.iter().enumerate().filter(|(_, finding)| finding.is_open()) {
        let reproduction = match matching_fix(finding, reply) {
            Some(fixed) if fixed.reproduction != Repro::Missing => &fixed.reproduction,
            Some(_) if reply.fixed.iter().any(|fixed| fixed.reproduction != Repro::Missing) => &Repro::Missing,
            Some(_) => &reply.reproduction,
            None if !only_named && may_be_affected(finding, changed) => &reply.reproduction,
            None => continue,
        };
        claims.push(FindingClaim { finding: Some(index), reproduction: reproduction.clone() });
    }
    if claims.is_empty() {
        return vec![FindingClaim { finding: None, reproduction: reply.reproduction.clone() }];
    }
    for index in 0..claims.len() {
        resolve_shared_command(index, &mut claims, findings, changed);
    }
    claims
}

/// Handles a command that several findings share, because one command proves only one bug. If exactly one of the
/// findings may be affected by the change, that finding keeps the command. Otherwise none does, and the command becomes
/// a claim without a finding.
fn resolve_shared_command(index: usize, claims: &mut Vec<FindingClaim>, findings: &[Finding], changed: &[FileChange]) {
    let command = claims[index].reproduction.clone();
    let sharers: Vec<_> = (0..claims.len()).filter(|other| claims[*other].reproduction == command).collect();
    if !matches!(command, Repro::Command(_)) || sharers.len() == 1 {
        return;
    }
    let mut affected = sharers.clone();
    affected
        .retain(|sharer| claims[*sharer].finding.is_some_and(|finding| may_be_affected(&findings[finding], changed)));
    for sharer in sharers {
        if affected != [sharer] {
            claims[sharer].reproduction = Repro::Impossible(SHARED_COMMAND_REASON.into());
        }
    }
    if affected.len() != 1 {
        claims.push(FindingClaim { finding: None, reproduction: command });
    }
}

fn matching_fix<'a>(finding: &Finding, reply: &'a PhaseReply) -> Option<&'a ReportedFix> {
    reply.fixed.iter().find(|fixed| is_same_place(&fixed.finding, finding))
}

/// Whether the change may affect the finding. False only if the finding names a file, the changed files are known, and
/// that file is not among them.
fn may_be_affected(finding: &Finding, changed: &[FileChange]) -> bool {
    let Some(file) = &finding.file else { return true };
    changed.is_empty() || changed.iter().any(|change| Path::new(&change.path).ends_with(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reproduction_counts_for_only_one_finding() {
        let read = |message| PhaseReply::read(message, Path::new("/app"));
        let findings = read("- a.py:1 — subtracts\n- b.py:1 — divides by zero").findings;
        for (message, files, wanted) in [
            ("FIXED: a.py:1\nREPRO: x\nFIXED: b.py:1\nREPRO: y", "a.py", "0 x, 1 y"),
            ("FIXED: a.py:1\nREPRO: x\nFIXED: b.py:1", "a.py b.py", "0 x, 1 none"),
            ("FIXED: a.py:1\nFIXED: b.py:1\nREPRO: x", "a.py", "0 x, 1 none"),
            ("FIXED: a.py:1\nFIXED: b.py:1\nREPRO: x", "a.py b.py", "0 none, 1 none, - x"),
            ("REPRO: x\nFIXED: b.py:1", "a.py", "1 x"),
            ("REPRO: x", "b.py", "1 x"),
            ("REPRO: x", "c.py", "- x"),
        ] {
            let changed: Vec<_> =
                files.split(' ').map(|path| FileChange { path: path.into(), added: 1, removed: 1 }).collect();
            let mut got = Vec::new();
            for FindingClaim { finding, reproduction } in claims(&findings, &read(message), &changed) {
                let command = if let Repro::Command(command) = reproduction { command } else { "none".into() };
                got.push(format!("{} {command}", finding.map_or("-".into(), |index| index.to_string())));
            }
            assert_eq!(got.join(", "), wanted, "{message}");
        }
    }
}
