//! Applies `--require-proof`: decides whether an unrefuted fix is accepted despite its doubts.

use super::claim::{Claimant, Rules};
use crate::model::evidence::{Doubt, DoubtKind, Evidence, Proof, Refusal, SuiteReport, Unprovable, Verdict};

/// Accepts the fix, unless proof is required and the fix has doubts.
///
/// Every acceptance goes through here. Call it again whenever the evidence changes.
pub fn accept_unless_in_doubt(evidence: Evidence, claimant: Claimant, rules: Rules) -> Verdict {
    let mut doubts = evidence.doubts(rules.doubts);
    if doubts.is_empty() || !rules.require_proof {
        return Verdict::Accepted(evidence);
    }
    // Another turn would be wasted on a doubt that the agent cannot remove, so such a doubt counts first.
    doubts.sort_by_key(|doubt| agent_can_remove(doubt.kind));
    let doubt = &doubts[0];
    if matches!(claimant, Claimant::Agent(_)) && !agent_can_remove(doubt.kind) {
        return Verdict::Unprovable(Unprovable {
            reason: format!("proof is required, and {}", doubt.as_clause()),
            doubts,
            evidence: Some(Box::new(evidence)),
        });
    }
    Verdict::refused(refusal_for(doubt, &evidence))
}

fn agent_can_remove(kind: DoubtKind) -> bool {
    match kind {
        DoubtKind::Unproved | DoubtKind::TestsEdited | DoubtKind::Disputed => true,
        DoubtKind::SuiteUnknown
        | DoubtKind::ReviewFailed
        | DoubtKind::FailsOtherTests
        | DoubtKind::DeliveryUntested
        | DoubtKind::EnvironmentChanged => false,
    }
}

fn refusal_for(doubt: &Doubt, evidence: &Evidence) -> Refusal {
    let dispute = evidence.review.as_ref().and_then(|review| review.dispute.as_ref());
    match (doubt.kind, &evidence.proof, dispute) {
        (DoubtKind::Unproved, Proof::Unverified { reason }, _) => Refusal::ProofRequired { reason: reason.clone() },
        (DoubtKind::Disputed, _, Some(dispute)) => Refusal::Objection(Box::new(dispute.objection.clone())),
        (DoubtKind::TestsEdited, ..) => refusal_for_edited_tests(evidence),
        _ => Refusal::ProofRequired { reason: doubt.as_clause() },
    }
}

pub(super) fn refusal_for_edited_tests(evidence: &Evidence) -> Refusal {
    let mut tests = Vec::new();
    for suite in evidence.suites() {
        if let SuiteReport::Held { edited_tests, .. } = suite {
            tests.extend_from_slice(edited_tests);
        }
    }
    Refusal::SuiteEdited { files: evidence.edited_test_files(), tests }
}
