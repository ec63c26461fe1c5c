//! Summaries of a run's verdicts: its accepted fixes, their doubts, and any unresolved objection.

use super::State;
use crate::model::evidence::{Doubt, DoubtRules, Evidence, Refusal, SuiteResult, Verdict};
use crate::model::flow::FlowState;
use crate::model::outcome::Ending;
use crate::model::review::{Objection, Opinion};

impl State {
    /// Whether the run has succeeded, with no doubt about any of its fixes.
    pub fn is_green(&self) -> bool {
        self.has_succeeded() && self.doubts().is_empty()
    }

    /// The doubts about the run's accepted fixes, and those for which `--require-proof` has stopped it.
    pub fn doubts(&self) -> Vec<Doubt> {
        self.doubts_with(self.ending.as_ref())
    }

    /// The run's doubts, if it had this ending.
    pub fn doubts_with(&self, ending: Option<&Ending>) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        if let Some(Ending::Unprovable(unprovable)) = ending {
            doubts.clone_from(&unprovable.doubts);
        }
        for evidence in self.fixes_with(ending) {
            add_new(&mut doubts, evidence.doubts(DoubtRules::of(self.settings())));
        }
        doubts.extend(self.why_delivery_is_untested.as_deref().map(Doubt::about_delivery));
        doubts
    }

    /// The run's own warnings, and those about its accepted fixes.
    pub fn all_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if !self.settings().allow_test_edits {
            for evidence in self.accepted_fixes() {
                add_new(&mut warnings, evidence.protected_edits.clone());
            }
        }
        warnings
    }

    /// The evidence of each fix that was accepted and still stands. Only a sweep has several.
    pub fn accepted_fixes(&self) -> Vec<&Evidence> {
        self.fixes_with(self.ending.as_ref())
    }

    fn fixes_with<'a>(&'a self, ending: Option<&'a Ending>) -> Vec<&'a Evidence> {
        if self.flow.sweep().is_none() {
            return Vec::from_iter(ending.and_then(Ending::evidence));
        }
        let mut fixes = Vec::new();
        for turn in &self.turns {
            if let Some(Verdict::Accepted(evidence)) = &turn.verdict {
                fixes.push(evidence);
            }
        }
        fixes
    }

    /// The worst suite result of all accepted fixes. It is `held` only if a suite ran for each of them.
    pub fn worst_suite_result(&self) -> Option<SuiteResult> {
        let results: Vec<_> = self.accepted_fixes().into_iter().map(Evidence::suite_result).collect();
        let worst = results.iter().max().copied().flatten();
        if worst == Some(SuiteResult::Held) && results.contains(&None) { None } else { worst }
    }

    /// The objection whose command was never seen to pass, if the run ended without an accepted fix.
    pub fn unmet_objection(&self) -> Option<&Objection> {
        // Only the last review matters, because a new one starts only once all earlier objections are resolved.
        let Opinion::Objected(latest) = &self.reviews.past.last()?.opinion else { return None };
        if self.ending.as_ref()?.succeeded() {
            return None;
        }
        for verdict in self.verdicts().into_iter().rev() {
            match verdict {
                Verdict::Refused { refusal: Refusal::Objection(objection), .. } => return Some(objection),
                Verdict::Accepted(evidence) if evidence.review.is_some() => return None,
                _ => {}
            }
        }
        Some(latest)
    }

    /// The last verdict on each claim, oldest first.
    fn verdicts(&self) -> Vec<&Verdict> {
        match &self.flow {
            FlowState::Verify(verify) => verify.verdict.iter().collect(),
            _ => self.turns.iter().filter_map(|turn| turn.verdict.as_ref()).collect(),
        }
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, items: Vec<T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
