//! Reaches the verdict on a claim that no trial has refuted, by deciding what to do about its doubts.

use super::acceptance::{accept_unless_in_doubt, refusal_for_edited_tests};
use super::claim::{Claimant, Rules};
use crate::model::evidence::{DoubtKind, EditedProof, Evidence, Proof, Refusal, SuiteReport, Verdict};

/// The result of trying to prove that one bug is fixed.
#[derive(Clone, Debug)]
pub enum ProofAttempt {
    /// The best proof available, which may be `unverified`.
    Proof(Proof),
    /// The reproduction is missing or shows nothing, and a better one could be asked for.
    Weak { reason: String },
}

impl ProofAttempt {
    pub fn unverified(reason: impl Into<String>) -> Self {
        Self::Proof(Proof::Unverified { reason: reason.into() })
    }

    pub fn weak(reason: impl Into<String>) -> Self {
        Self::Weak { reason: reason.into() }
    }

    pub fn to_proof(&self) -> Proof {
        match self {
            Self::Proof(proof) => proof.clone(),
            Self::Weak { reason } => Proof::Unverified { reason: reason.clone() },
        }
    }
}

/// A claim that nothing has refuted.
#[derive(Clone, Debug)]
pub struct UnrefutedClaim {
    /// One result for each bug of the claim.
    pub proof_attempts: Vec<ProofAttempt>,
    pub suites: Vec<SuiteReport>,
    pub edited_proof: Option<EditedProof>,
}

impl UnrefutedClaim {
    fn why_weak(&self) -> Option<String> {
        self.proof_attempts.iter().find_map(|proof_attempt| match proof_attempt {
            ProofAttempt::Weak { reason } => Some(reason.clone()),
            ProofAttempt::Proof(_) => None,
        })
    }

    /// Builds the evidence. With several bugs, the weakest proof counts.
    fn into_evidence(self) -> Evidence {
        let weakest = self.proof_attempts.iter().map(ProofAttempt::to_proof).max_by_key(Proof::level);
        let proof = weakest.unwrap_or(Proof::Unverified { reason: "no bug was named".into() });
        Evidence { edited_proof: self.edited_proof.map(Box::new), ..Evidence::new(proof, self.suites) }
    }
}

pub fn conclude(unrefuted: UnrefutedClaim, protected_edits: Vec<String>, claimant: Claimant, rules: Rules) -> Verdict {
    let why_weak = unrefuted.why_weak();
    let evidence = Evidence { protected_edits, ..unrefuted.into_evidence() };
    let verdict = accept_unless_in_doubt(evidence.clone(), claimant, rules);
    // An agent is asked once to improve its claim. The author of a change that `verify` judges cannot be asked.
    let Claimant::Agent(earlier) = claimant else { return verdict };
    if let Verdict::Unprovable(_) = verdict {
        return verdict;
    }
    let has_edited_tests = evidence.doubts(rules.doubts).iter().any(|doubt| doubt.kind == DoubtKind::TestsEdited);
    let is_explained = evidence.suites().any(|suite| matches!(suite, SuiteReport::Held { explanation: Some(_), .. }))
        || evidence.edited_proof.as_ref().is_some_and(|edited| edited.explanation.is_some());
    if has_edited_tests && (rules.require_proof || !(is_explained || earlier.suite_edited)) {
        return Verdict::refused(refusal_for_edited_tests(&evidence));
    }
    if let Some(reason) = why_weak
        && rules.ask_for_better_claim
        && !earlier.weak_reproduction
    {
        let fallback = if rules.require_proof { None } else { Some(evidence) };
        return Verdict::Refused { refusal: Refusal::WeakReproduction { reason }, output: String::new(), fallback };
    }
    verdict
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::evidence::{BeforeAndAfter, ProofLevel, SuiteResult};
    use crate::model::settings::Settings;
    use crate::model::trial::{Exit, Score};
    use crate::proof::EarlierRefusals;

    const SCORE: Score = Score::of_exit(Exit::Code(0));

    fn any_proof_attempt() -> impl Strategy<Value = ProofAttempt> {
        let before_and_after = BeforeAndAfter {
            command: "x".into(),
            before: SCORE,
            after: SCORE,
            passes: 1,
            tests_fixed: vec![],
            condition: None,
        };
        let verified = ProofAttempt::Proof(Proof::Verified(before_and_after));
        prop::sample::select(vec![verified, ProofAttempt::unverified("x"), ProofAttempt::weak("x")])
    }

    fn any_suite() -> impl Strategy<Value = SuiteReport> {
        let held = |edited| SuiteReport::Held {
            command: "x".into(),
            score: SCORE,
            failing_before: vec![],
            edited,
            edited_tests: vec![],
            explanation: None,
        };
        let (unknown, absent) = (SuiteReport::unknown("x".into(), ""), SuiteReport::absent("x".into()));
        prop::sample::select(vec![held(vec![]), held(vec!["test.py".into()]), unknown, absent])
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_doubtful_fix_is_never_reported_as_proved(
            proof_attempts in prop::collection::vec(any_proof_attempt(), 1..3),
            suites in prop::collection::vec(any_suite(), 0..3),
            require_proof: bool,
            weak_reproduction: bool,
            suite_edited: bool,
        ) {
            let is_shown = proof_attempts.iter().all(|proof_attempt| matches!(proof_attempt, ProofAttempt::Proof(Proof::Verified(_))));
            let worst_suite = suites.iter().filter_map(SuiteReport::result).max();
            let is_sound = is_shown && worst_suite <= Some(SuiteResult::Held);
            let claimant = Claimant::Agent(EarlierRefusals { weak_reproduction, suite_edited, ..EarlierRefusals::default() });
            match conclude(UnrefutedClaim { proof_attempts, suites, edited_proof: None }, Vec::new(), claimant, Rules { require_proof, ..Rules::of(&Settings::default()) }) {
                Verdict::Accepted(evidence) | Verdict::Refused { fallback: Some(evidence), .. } => {
                    prop_assert_eq!(evidence.proof.level() == ProofLevel::Verified, is_shown);
                    prop_assert_eq!(evidence.suite_result(), worst_suite);
                    prop_assert!(is_sound || !require_proof);
                }
                _ => prop_assert!(!is_sound && (require_proof || !suite_edited)),
            }
        }
    }
}
