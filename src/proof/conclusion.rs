//! The verdict on a claim that nothing has refuted. What is left to settle is what to do about doubts.

use std::collections::BTreeSet;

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
    /// The refusal with which an agent is asked about its edits to old tests, if it is to be.
    pub fn question_about_edits(&self, claimant: Claimant, rules: Rules) -> Option<Refusal> {
        let Claimant::Agent(precedent) = claimant else { return None };
        let is_explained =
            self.suites.iter().any(|suite| matches!(suite, SuiteReport::Held { explanation: Some(_), .. }));
        let may_stand = !rules.require_proof && (is_explained || precedent.suite_edited);
        if may_stand { None } else { self.doubt_about_edits(rules) }
    }

    /// Old tests hold only as they were edited, and the user has not allowed that.
    fn doubt_about_edits(&self, rules: Rules) -> Option<Refusal> {
        let mut files = BTreeSet::new();
        let mut tests = Vec::new();
        for suite in &self.suites {
            if let SuiteReport::Held { edited, edited_tests, .. } = suite {
                files.extend(edited.iter().cloned());
                tests.extend_from_slice(edited_tests);
            }
        }
        if files.is_empty() || rules.allow_test_edits {
            return None;
        }
        Some(Refusal::SuiteEdited { files: files.into_iter().collect(), tests })
    }

    fn why_a_suite_is_unknown(&self) -> Option<&str> {
        self.suites.iter().find_map(|suite| match suite {
            SuiteReport::NotMeasured { reason, ran: true } => Some(reason.as_str()),
            _ => None,
        })
    }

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

pub fn conclude(standing: Standing, claimant: Claimant, rules: Rules) -> Verdict {
    match claimant {
        Claimant::Agent(precedent) => conclude_for_agent(standing, precedent, rules),
        Claimant::Absent => conclude_at_once(standing, rules),
    }
}

/// Each doubt refuses the claim once. If it remains after that, the claim stands, and the ending tells of it.
fn conclude_for_agent(standing: Standing, precedent: Precedent, rules: Rules) -> Verdict {
    if rules.require_proof
        && let Some(reason) = standing.why_a_suite_is_unknown()
    {
        return Verdict::Unprovable { reason: format!("proof is required, and {reason}") };
    }
    if let Some(doubt) = standing.question_about_edits(Claimant::Agent(precedent), rules) {
        return Verdict::refused(doubt);
    }
    let why_weak = standing.why_weak();
    let evidence = standing.into_evidence();
    if let Some(reason) = why_weak
        && rules.ask_for_better_reproduction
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
        if let Some(reason) = standing.why_a_suite_is_unknown() {
            let reason = format!("the suite was not measured: {reason}");
            return Verdict::refused(Refusal::ProofRequired { reason });
        }
    }
    accept_if_good_enough(standing.into_evidence(), rules)
}

pub fn accept_if_good_enough(evidence: Evidence, rules: Rules) -> Verdict {
    match evidence.proof {
        Proof::Unverified { reason } if rules.require_proof => Verdict::refused(Refusal::ProofRequired { reason }),
        _ => Verdict::Accepted(evidence),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::evidence::{Contrast, ProofLevel, SuiteResult};
    use crate::model::settings::Settings;
    use crate::model::trial::{Exit, Score};

    const SCORE: Score = Score { exit: Exit::Code(0), tests: None };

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
        let not_measured = |ran| SuiteReport::NotMeasured { reason: "x".into(), ran };
        prop::sample::select(vec![held(vec![]), held(vec!["test.py".into()]), not_measured(true), not_measured(false)])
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
            match conclude(Standing { showings, suites }, claimant, Rules { require_proof, ..Rules::of(&Settings::default()) }) {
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
