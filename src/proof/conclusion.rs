//! The verdict on a claim that nothing has refuted. What is left to settle is what to do about doubts.

use super::claim::{Claimant, Precedent, Rules};
use crate::model::evidence::{Evidence, Proof, Refusal, SuiteReport, Verdict};

/// What the witness showed.
#[derive(Clone, Debug)]
pub enum Showing {
    /// All that can be had, which may be `unverified`.
    Proof(Proof),
    /// The reproduction is missing or shows nothing, and a better one could be asked for.
    Weak { reason: String },
}

impl Showing {
    pub fn unverified(reason: impl Into<String>) -> Self {
        Self::Proof(Proof::Unverified { reason: reason.into() })
    }

    pub fn weak(reason: impl Into<String>) -> Self {
        Self::Weak { reason: reason.into() }
    }

    fn into_proof(self) -> Proof {
        match self {
            Self::Proof(proof) => proof,
            Self::Weak { reason } => Proof::Unverified { reason },
        }
    }
}

/// A claim that nothing has refuted.
#[derive(Clone, Debug)]
pub struct Standing {
    pub showing: Showing,
    pub suite: Option<SuiteReport>,
}

impl Standing {
    pub fn will_be_asked_about_edits(&self, claimant: Claimant, rules: Rules) -> bool {
        let may_be_asked = matches!(claimant, Claimant::Agent(precedent) if !precedent.suite_edited);
        may_be_asked && self.doubt_about_edits(rules).is_some()
    }

    /// Old tests hold only as they were edited, and the user has not allowed that.
    fn doubt_about_edits(&self, rules: Rules) -> Option<Refusal> {
        match &self.suite {
            Some(SuiteReport::Held { edited, .. }) if !edited.is_empty() && !rules.allow_test_edits => {
                Some(Refusal::SuiteEdited { files: edited.clone() })
            }
            _ => None,
        }
    }
}

pub fn conclude(standing: Standing, claimant: Claimant, rules: Rules) -> Verdict {
    match claimant {
        Claimant::Agent(precedent) => conclude_for_agent(standing, precedent, rules),
        Claimant::Absent => conclude_at_once(standing, rules),
    }
}

/// Each doubt refuses the claim once. If it remains after that, the claim stands as `unverified`.
fn conclude_for_agent(standing: Standing, precedent: Precedent, rules: Rules) -> Verdict {
    let proof = match standing.doubt_about_edits(rules) {
        Some(doubt) if !precedent.suite_edited => return Verdict::refused(doubt),
        Some(doubt) => Proof::Unverified { reason: doubt.to_string() },
        None => standing.showing.clone().into_proof(),
    };
    let evidence = Evidence::new(proof, Vec::from_iter(standing.suite));
    if let Showing::Weak { reason } = standing.showing
        && !precedent.weak_reproduction
    {
        let fallback = if rules.require_proof { None } else { Some(evidence) };
        return Verdict::Refused { refusal: Refusal::WeakReproduction { reason }, output: String::new(), fallback };
    }
    accept_if_good_enough(evidence, rules)
}

/// Doubts about the suite are reported beside the proof, and refuse the claim only under `--require-proof`.
fn conclude_at_once(standing: Standing, rules: Rules) -> Verdict {
    if rules.require_proof {
        if let Some(doubt) = standing.doubt_about_edits(rules) {
            return Verdict::refused(doubt);
        }
        if let Some(SuiteReport::NotMeasured { reason, ran: true }) = &standing.suite {
            let reason = format!("the suite was not measured: {reason}");
            return Verdict::refused(Refusal::ProofRequired { reason });
        }
    }
    accept_if_good_enough(Evidence::new(standing.showing.into_proof(), Vec::from_iter(standing.suite)), rules)
}

fn accept_if_good_enough(evidence: Evidence, rules: Rules) -> Verdict {
    match evidence.proof {
        Proof::Unverified { reason } if rules.require_proof => Verdict::refused(Refusal::ProofRequired { reason }),
        _ => Verdict::Accepted(evidence),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::evidence::{Contrast, Exit, ProofLevel, Score};

    const SCORE: Score = Score { exit: Exit::Code(0), tests: None };

    fn any_showing() -> impl Strategy<Value = Showing> {
        let contrast = Contrast { command: "x".into(), before: SCORE, after: SCORE, passes: 1, tests_fixed: vec![] };
        let verified = Showing::Proof(Proof::Verified(contrast));
        prop::sample::select(vec![verified, Showing::unverified("x"), Showing::weak("x")])
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn doubt_never_passes_for_proof(
            showing in any_showing(),
            tests_were_edited: bool,
            require_proof: bool,
            weak_reproduction: bool,
            suite_edited: bool,
        ) {
            let is_sound = matches!(showing, Showing::Proof(Proof::Verified(_))) && !tests_were_edited;
            let edited = if tests_were_edited { vec!["test.py".into()] } else { vec![] };
            let suite = Some(SuiteReport::Held { command: "x".into(), score: SCORE, failing_before: vec![], edited });
            let claimant = Claimant::Agent(Precedent { weak_reproduction, suite_edited, nothing_changed: false });
            match conclude(Standing { showing, suite }, claimant, Rules { require_proof, ..Rules::default() }) {
                Verdict::Accepted(evidence) | Verdict::Refused { fallback: Some(evidence), .. } => {
                    prop_assert_eq!(evidence.proof.level() == ProofLevel::Verified, is_sound);
                    prop_assert!(is_sound || !require_proof);
                }
                _ => prop_assert!(!is_sound && (require_proof || !weak_reproduction || !suite_edited)),
            }
        }
    }
}
