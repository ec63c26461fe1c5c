//! The doubts about an accepted fix. They are decided here, and nowhere else.
//!
//! A fix without doubts ends green. With any, it ends yellow, its pull request is a draft, it ranks lower among
//! attempts, and `--require-proof` does not accept it.

use serde::{Deserialize, Serialize};

use super::{Evidence, Proof, SuiteReport};
use crate::model::review::{ReviewReport, ReviewResult};
use crate::model::settings::Settings;
use crate::model::text;

const MAX_LISTED: usize = 10;

/// An item of the JSON field `doubts`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// Whole sentences, which say what is in doubt and what the user can do about it.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DoubtKind {
    /// No test fails without the fix and passes with it.
    Unproved,
    /// Old tests pass only as the change has edited them.
    TestsEdited,
    /// A suite could hide a regression, cannot start, or does not test the private copy.
    SuiteUnknown,
    /// A review was due and did not happen, or gave an objection that could not be tried.
    ReviewFailed,
    /// The command of a reviewer's objection still fails.
    Disputed,
    /// The winning attempt's fix fails a test of any attempt, or was never run against it.
    FailsOtherTests,
    /// The commit or the branch differs from what was judged, and has not been shown to work.
    DeliveryUntested,
    /// The proof may rest on packages that were changed in a private copy, and are not delivered.
    EnvironmentChanged,
}

/// The settings that decide whether something counts as a doubt.
#[derive(Clone, Copy)]
pub struct DoubtRules {
    pub allow_test_edits: bool,
    pub review_is_due: bool,
}

impl DoubtRules {
    pub fn of(settings: &Settings) -> Self {
        Self { allow_test_edits: settings.allow_test_edits, review_is_due: settings.review }
    }
}

impl Doubt {
    pub fn about_delivery(reason: &str) -> Self {
        let text = format!("What is committed differs from what was judged, and is not proved: {reason}.");
        Self { kind: DoubtKind::DeliveryUntested, text }
    }

    /// The text as the end of a longer sentence: in lower case, and without its last full stop.
    pub fn as_clause(&self) -> String {
        let mut letters = self.text.trim_end_matches('.').chars();
        letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
    }
}

impl Evidence {
    /// Every doubt about the fix, in the order of [`DoubtKind`].
    pub fn doubts(&self, rules: DoubtRules) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        let mut add = |kind, text: String| doubts.push(Doubt { kind, text });

        if let Proof::Unverified { reason } = &self.proof {
            add(DoubtKind::Unproved, format!("The fix is not proved: {reason}. Check it yourself."));
        }
        let edited = self.edited_test_files();
        if !edited.is_empty() && !rules.allow_test_edits {
            let files = text::list(&edited, MAX_LISTED);
            add(
                DoubtKind::TestsEdited,
                format!("Old tests pass only because they were changed or removed, in {files}."),
            );
        }
        for suite in self.suites() {
            if let SuiteReport::NotMeasured { reason, could_hide_regression: true, remedy } = suite {
                let text = format!("The suite could hide a regression: {reason}. {remedy}");
                add(DoubtKind::SuiteUnknown, text.trim_end().into());
            }
        }
        if rules.review_is_due
            && let Some((kind, text)) = doubt_about_review(self.review.as_deref())
        {
            add(kind, text);
        }
        if !self.fails_tests_of.is_empty() {
            let others = text::list(&self.fails_tests_of, MAX_LISTED);
            add(
                DoubtKind::FailsOtherTests,
                format!("The fix fails the tests of attempt {others}, so it may fix only part of the bug."),
            );
        }
        if !self.untested_against.is_empty() {
            let others = text::list(&self.untested_against, MAX_LISTED);
            add(
                DoubtKind::FailsOtherTests,
                format!(
                    "The tests of attempt {others} could not be run on the fix, so it may fix only part of the bug."
                ),
            );
        }
        if !self.changed_packages.is_empty() {
            let folders = text::list(&self.changed_packages, MAX_LISTED);
            add(
                DoubtKind::EnvironmentChanged,
                format!(
                    "Packages or other git-ignored files in {folders} changed during the run, and those changes are \
                     not delivered with the fix. It may not work without them."
                ),
            );
        }
        doubts
    }
}

/// The doubt that the review leaves, if any. `review` is `None` if the run ended before the review could start.
fn doubt_about_review(review: Option<&ReviewReport>) -> Option<(DoubtKind, String)> {
    let failed = |reason: &str| {
        let text = format!("The fix has not passed a review: {}.", reason.trim_end_matches('.'));
        Some((DoubtKind::ReviewFailed, text))
    };
    let Some(review) = review else { return failed("the run reached a limit before the review") };
    if let Some(dispute) = &review.dispute {
        let command = &dispute.objection.command;
        let text = format!(
            "The reviewer's command `{command}` still fails, and the agent says that the reviewer is wrong. Decide who \
             is right."
        );
        return Some((DoubtKind::Disputed, text));
    }
    match review.result {
        Some(ReviewResult::Approved) => None,
        _ => failed(review.failure.as_deref().unwrap_or("the review failed")),
    }
}

#[cfg(test)]
mod tests {
    use super::DoubtKind::*;
    use super::*;
    use crate::model::evidence::BeforeAndAfter;
    use crate::model::review::{Dispute, Objection};
    use crate::model::trial::{Exit, Score};

    const SCORE: Score = Score::of_exit(Exit::Code(0));
    const DEFAULTS: DoubtRules = DoubtRules { allow_test_edits: false, review_is_due: false };
    const EDITS_ALLOWED: DoubtRules = DoubtRules { allow_test_edits: true, ..DEFAULTS };
    const REVIEW_DUE: DoubtRules = DoubtRules { review_is_due: true, ..DEFAULTS };

    fn proved(suites: &[SuiteReport]) -> Evidence {
        let before_and_after = BeforeAndAfter {
            command: "check".into(),
            before: SCORE,
            after: SCORE,
            passes: 1,
            tests_fixed: vec![],
            condition: None,
        };
        Evidence::new(Proof::Verified(before_and_after), suites.into())
    }

    fn unproved(suites: &[SuiteReport]) -> Evidence {
        Evidence { proof: Proof::Unverified { reason: "it needs the device".into() }, ..proved(suites) }
    }

    fn held(edited: &[&str]) -> SuiteReport {
        SuiteReport::Held {
            command: "suite".into(),
            score: SCORE,
            failing_before: vec!["old failure".into()],
            edited: edited.iter().map(|file| file.to_string()).collect(),
            edited_tests: vec![],
            explanation: Some("the old test was wrong".into()),
        }
    }

    fn unknown() -> SuiteReport {
        SuiteReport::unknown("suite cannot start".into(), "Install it.")
    }

    fn reviewed(review: ReviewReport) -> Evidence {
        Evidence { review: Some(Box::new(review)), ..proved(&[]) }
    }

    fn approved() -> Evidence {
        reviewed(ReviewReport { result: Some(ReviewResult::Approved), ..ReviewReport::default() })
    }

    fn review_failed() -> Evidence {
        reviewed(ReviewReport { failure: Some("it crashed".into()), ..ReviewReport::default() })
    }

    fn disputed() -> Evidence {
        let objection = Objection { text: "wrong".into(), command: "sh other.sh".into(), score: SCORE, files: vec![] };
        let dispute = Some(Dispute { objection, reason: "out of scope".into() });
        reviewed(ReviewReport { result: Some(ReviewResult::Disputed), dispute, ..ReviewReport::default() })
    }

    fn failing_other_tests() -> Evidence {
        Evidence { fails_tests_of: vec![2, 3], ..proved(&[]) }
    }

    fn with_changed_packages() -> Evidence {
        Evidence { changed_packages: vec![".venv".into()], ..proved(&[]) }
    }

    #[test]
    fn each_kind_of_doubt_arises_when_it_should_and_only_then() {
        let no_tests = SuiteReport::absent("suite has no tests to run".into());
        for (case, evidence, rules, wanted) in [
            ("a suite that holds", proved(&[held(&[])]), DEFAULTS, vec![]),
            ("a suite that is off or absent", proved(&[]), DEFAULTS, vec![]),
            ("a suite without tests", proved(&[no_tests]), DEFAULTS, vec![]),
            ("no proof", unproved(&[held(&[])]), DEFAULTS, vec![Unproved]),
            ("edited tests, even if explained", proved(&[held(&["a.py"])]), DEFAULTS, vec![TestsEdited]),
            ("edited tests in two suites", proved(&[held(&["a.py"]), held(&["b.py"])]), DEFAULTS, vec![TestsEdited]),
            ("edited tests that were allowed", proved(&[held(&["a.py"])]), EDITS_ALLOWED, vec![]),
            ("an unknown suite", proved(&[unknown()]), EDITS_ALLOWED, vec![SuiteUnknown]),
            ("an unknown suite beside one that holds", proved(&[held(&[]), unknown()]), DEFAULTS, vec![SuiteUnknown]),
            ("an approval", approved(), REVIEW_DUE, vec![]),
            ("a review that never started", proved(&[]), REVIEW_DUE, vec![ReviewFailed]),
            ("a review that failed", review_failed(), REVIEW_DUE, vec![ReviewFailed]),
            ("a stored failure without a reason", reviewed(ReviewReport::default()), REVIEW_DUE, vec![ReviewFailed]),
            ("a disputed objection", disputed(), REVIEW_DUE, vec![Disputed]),
            ("another attempt's test fails", failing_other_tests(), DEFAULTS, vec![FailsOtherTests]),
            (
                "another attempt's test was not run",
                Evidence { untested_against: vec![2], ..proved(&[]) },
                DEFAULTS,
                vec![FailsOtherTests],
            ),
            ("changed packages", with_changed_packages(), DEFAULTS, vec![EnvironmentChanged]),
            (
                "several at once",
                unproved(&[unknown(), held(&["a.py"])]),
                REVIEW_DUE,
                vec![Unproved, TestsEdited, SuiteUnknown, ReviewFailed],
            ),
        ] {
            let kinds: Vec<_> = evidence.doubts(rules).iter().map(|doubt| doubt.kind).collect();
            assert_eq!(kinds, wanted, "{case}");
        }
    }

    #[test]
    fn a_doubt_names_its_cause() {
        for (evidence, rules, wanted) in [
            (unproved(&[]), DEFAULTS, "it needs the device"),
            (proved(&[held(&["a.py"])]), DEFAULTS, "in a.py"),
            (proved(&[unknown()]), DEFAULTS, "suite cannot start. Install it."),
            (review_failed(), REVIEW_DUE, "it crashed"),
            (disputed(), REVIEW_DUE, "`sh other.sh`"),
            (failing_other_tests(), DEFAULTS, "attempt 2, 3"),
            (with_changed_packages(), DEFAULTS, ".venv"),
        ] {
            let text = &evidence.doubts(rules)[0].text;
            assert!(text.contains(wanted), "{text}");
        }
    }
}
