//! Which findings a fixer's change would close, and the reproduction that speaks for each.

use std::path::Path;

use super::findings::is_same_place;
use super::reply::{Fixed, Reply};
use crate::agent::signal::Repro;
use crate::model::snapshot::FileChange;
use crate::model::sweep::Finding;

const SHARED: &str = "several findings share one command, which can reproduce only one of them";

#[derive(Debug, PartialEq)]
pub struct Claimed {
    /// An index into the sweep's findings. `None` for a reproduction that speaks for no finding, and must pass anyway.
    pub finding: Option<usize>,
    pub reproduction: Repro,
}

/// The findings that the fixer named, or failing that those in the files it changed. The rest stay open for the next
/// scan. Never empty.
pub fn claims(findings: &[Finding], reply: &Reply, changed: &[FileChange]) -> Vec<Claimed> {
    let only_named =
        reply.partial || findings.iter().any(|finding| finding.is_open() && named(finding, reply).is_some());
    let mut claims = Vec::new();
    for (index, finding) in findings.iter().enumerate().filter(|(_, finding)| finding.is_open()) {
        let reproduction = match named(finding, reply) {
            Some(fixed) if fixed.reproduction != Repro::Missing => &fixed.reproduction,
            Some(_) if reply.fixed.iter().any(|fixed| fixed.reproduction != Repro::Missing) => &Repro::Missing,
            Some(_) => &reply.reproduction,
            None if !only_named && may_be_reached(finding, changed) => &reply.reproduction,
            None => continue,
        };
        claims.push(Claimed { finding: Some(index), reproduction: reproduction.clone() });
    }
    if claims.is_empty() {
        return vec![Claimed { finding: None, reproduction: reply.reproduction.clone() }];
    }
    for index in 0..claims.len() {
        leave_command_to_one(index, &mut claims, findings, changed);
    }
    claims
}

/// A command that several findings share has shown one bug. It is known which only if one alone is in a changed file.
fn leave_command_to_one(index: usize, claims: &mut Vec<Claimed>, findings: &[Finding], changed: &[FileChange]) {
    let command = claims[index].reproduction.clone();
    let sharers: Vec<_> = (0..claims.len()).filter(|other| claims[*other].reproduction == command).collect();
    if !matches!(command, Repro::Command(_)) || sharers.len() == 1 {
        return;
    }
    let mut reached = sharers.clone();
    reached.retain(|sharer| claims[*sharer].finding.is_some_and(|finding| may_be_reached(&findings[finding], changed)));
    for sharer in sharers {
        if reached != [sharer] {
            claims[sharer].reproduction = Repro::Impossible(SHARED.into());
        }
    }
    if reached.len() != 1 {
        claims.push(Claimed { finding: None, reproduction: command });
    }
}

fn named<'a>(finding: &Finding, reply: &'a Reply) -> Option<&'a Fixed> {
    reply.fixed.iter().find(|fixed| is_same_place(&fixed.finding, finding))
}

/// Only a finding that has a file, beside a change that is known and is elsewhere, is out of the fix's reach.
fn may_be_reached(finding: &Finding, changed: &[FileChange]) -> bool {
    let Some(file) = &finding.file else { return true };
    changed.is_empty() || changed.iter().any(|change| Path::new(&change.path).ends_with(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reproduction_speaks_for_one_finding() {
        let read = |message| Reply::read(message, Path::new("/app"));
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
            for Claimed { finding, reproduction } in claims(&findings, &read(message), &changed) {
                let command = if let Repro::Command(command) = reproduction { command } else { "none".into() };
                got.push(format!("{} {command}", finding.map_or("-".into(), |index| index.to_string())));
            }
            assert_eq!(got.join(", "), wanted, "{message}");
        }
    }
}
