//! The verdict on a claim that nothing has refuted. What is left to settle is what to do about doubts.

use super::acceptance::{accept_unless_in_doubt, refusal_for_edited_tests};
use super::claim::{Claimant, Rules};
use crate::model::evidence::{DoubtKind, Evidence, Proof, Refusal, SuiteReport, Verdict};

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

    pub fn to_proof(&self) -> Proof {
        match self {
            Self::Proof(proof) => proof.clone(),
            Self::Weak { reason } => Proof::Unverified { reason: reason.clone() },
        }
    }
}

/// A claim that nothing has refuted.
#[derive(Clone, Debug)]
pub struct Standing {
    /// One for each bug.
    pub showings: Vec<Showing>,
    pub suites: Vec<SuiteReport>,
}

impl Standing {
    fn why_weak(&self) -> Option<String> {
        self.showings.iter().find_map(|showing| match showing {
            Showing::Weak { reason } => Some(reason.clone()),
            Showing::Proof(_) => None,
        })
    }

    /// With several bugs, the proof is the weakest of theirs.
    fn into_evidence(self) -> Evidence {
        let weakest = self.showings.iter().map(Showing::to_proof).max_by_key(Proof::level);
        Evidence::new(weakest.unwrap_or(Proof::Unverified { reason: "no bug was named".into() }), self.suites)
    }
}

/// `warnings` are kept with the evidence, so they are shown only if the claim is accepted in the end.
pub fn conclude(standing: Standing, warnings: Vec<String>, claimant: Claimant, rules: Rules) -> Verdict {
    let why_weak = standing.why_weak();
    let evidence = Evidence { warnings, ..standing.into_evidence() };
    let verdict = accept_unless_in_doubt(evidence.clone(), claimant, rules);
    // An agent is asked once about what it can improve. Whoever made the change that `verify` judges cannot be asked.
    let Claimant::Agent(precedent) = claimant else { return verdict };
    if let Verdict::Unprovable(_) = verdict {
        return verdict;
    }
    let has_edited_tests = evidence.doubts(rules.doubts).iter().any(|doubt| doubt.kind == DoubtKind::TestsEdited);
    let is_explained = evidence.suites().any(|suite| matches!(suite, SuiteReport::Held { explanation: Some(_), .. }));
    if has_edited_tests && (rules.require_proof || !(is_explained || precedent.suite_edited)) {
        return Verdict::refused(refusal_for_edited_tests(&evidence));
    }
    if let Some(reason) = why_weak
        && rules.ask_for_better_reproduction
        && !precedent.weak_reproduction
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
    use crate::model::evidence::{Contrast, ProofLevel, SuiteResult};
    use crate::model::settings::Settings;
    use crate::model::trial::{Exit, Score};
    use crate::proof::Precedent;

    const SCORE: Score = Score::of_exit(Exit::Code(0));

    fn any_showing() -> impl Strategy<Value = Showing> {
        let contrast = Contrast { command: "x".into(), before: SCORE, after: SCORE, passes: 1, tests_fixed: vec![] };
        let verified = Showing::Proof(Proof::Verified(contrast));
        prop::sample::select(vec![verified, Showing::unverified("x"), Showing::weak("x")])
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
        fn doubt_never_passes_for_proof(
            showings in prop::collection::vec(any_showing(), 1..3),
            suites in prop::collection::vec(any_suite(), 0..3),
            require_proof: bool,
            weak_reproduction: bool,
            suite_edited: bool,
        ) {
            let is_shown = showings.iter().all(|showing| matches!(showing, Showing::Proof(Proof::Verified(_))));
            let worst_suite = suites.iter().filter_map(SuiteReport::result).max();
            let is_sound = is_shown && worst_suite <= Some(SuiteResult::Held);
            let claimant = Claimant::Agent(Precedent { weak_reproduction, suite_edited, nothing_changed: false });
            match conclude(Standing { showings, suites }, Vec::new(), claimant, Rules { require_proof, ..Rules::of(&Settings::default()) }) {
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
