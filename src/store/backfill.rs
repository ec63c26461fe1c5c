//! Fills in fields that events in older journals lack, by reading the message that was stored with the event.
//!
//! The phrases matched here come from stored journals, so they must not change when daveloop's messages do.

use crate::model::event::Event;
use crate::model::evidence::{Doubt, DoubtKind, Evidence, Proof, SuiteReport, Unprovable, Verdict};
use crate::model::outcome::{Ending, LimitKind};
use crate::model::review::{Opinion, ReviewResult};
use crate::model::state::State;

pub fn backfill(event: &mut Event) {
    match event {
        Event::Ended(Ending::Limit { reason, limit: limit @ LimitKind::Unrecorded }) if reason.contains("cost cap") => {
            *limit = LimitKind::Cost;
        }
        Event::Ended(Ending::Unprovable(Unprovable { reason, doubts, .. })) if doubts.is_empty() => {
            let problem = reason.trim_start_matches("proof is required, and ");
            let text = format!("The suite could hide a regression: {problem}.");
            doubts.push(Doubt { kind: DoubtKind::SuiteUnknown, text });
        }
        Event::Ended(Ending::Resolved { evidence }) => backfill_suite(evidence),
        Event::Judged(Verdict::Accepted(evidence) | Verdict::Refused { fallback: Some(evidence), .. }) => {
            backfill_suite(evidence);
        }
        _ => {}
    }
}

/// Fills in the doubts that an older journal records only in the run's warnings and reviews.
#[derive(Default)]
pub struct DoubtBackfill {
    warnings_since_start: Vec<String>,
}

impl DoubtBackfill {
    /// Call this for each event in order, with the run's state before that event.
    pub fn apply(&mut self, event: &mut Event, state: &State) {
        match event {
            Event::Started { .. } => self.warnings_since_start.clear(),
            Event::Warning { text } => self.warnings_since_start.push(text.clone()),
            Event::Ended(Ending::Resolved { evidence }) => {
                backfill_from_warnings(evidence, &self.warnings_since_start);
                backfill_suites_that_ignore_copy(evidence, state);
                backfill_untried_objection(evidence, state);
            }
            _ => {}
        }
    }
}

fn backfill_from_warnings(evidence: &mut Evidence, warnings: &[String]) {
    for warning in warnings {
        if let Some(numbers) = between(warning, "The winner's fix fails the tests of attempt ", ", so it may mend") {
            evidence.fails_tests_of = numbers.split(", ").filter_map(|number| number.parse().ok()).collect();
        }
        if let Some(folders) = between(warning, "Packages were installed or edited in the copy's ", ", and that is") {
            evidence.changed_packages = folders.split(", ").map(String::from).collect();
        }
    }
}

/// This warning was given only before the first turn, so it holds until the suite is tested again.
fn backfill_suites_that_ignore_copy(evidence: &mut Evidence, state: &State) {
    for warning in &state.warnings {
        if let Some(suite) = between(warning, "The suite `", "` passes without the copy's source, so it may miss")
            && !state.ignores_copy.contains_key(suite)
        {
            let unknown = SuiteReport::unknown(format!("`{suite}` passes without the private copy's source"), "");
            let earlier = evidence.suite.replace(unknown);
            evidence.other_suites.extend(earlier);
            evidence.other_suites.retain(|report| !is_plain_pass_of(report, suite));
        }
    }
}

fn backfill_untried_objection(evidence: &mut Evidence, state: &State) {
    let last_opinion = state.reviews.past.last().map(|review| &review.opinion);
    if let Some(review) = &mut evidence.review
        && review.result == Some(ReviewResult::Approved)
        && let Some(opinion @ Opinion::Unfounded { reason, disproved: false, .. }) = last_opinion
        && reason != "its command passes"
    {
        review.result = None;
        review.failure = opinion.failure();
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.strip_prefix(start)?.split_once(end)?.0)
}

fn is_plain_pass_of(report: &SuiteReport, suite: &str) -> bool {
    matches!(report, SuiteReport::Held { command, edited, .. } if command == suite && edited.is_empty())
}

/// Fills in the suite report. Otherwise an edited suite would be reported as held, and an unreadable one as absent.
fn backfill_suite(evidence: &mut Evidence) {
    match (&mut evidence.suite, &evidence.proof) {
        (Some(SuiteReport::Held { edited, .. }), Proof::Unverified { reason }) if edited.is_empty() => {
            if let Some(files) = reason.strip_prefix("the suite holds only with its tests changed or removed, in ") {
                *edited = files.split(", ").map(String::from).collect();
            }
        }
        (Some(SuiteReport::NotMeasured { reason, could_hide_regression, .. }), _) => {
            let had_no_result = ["cannot start", "timed out", "without snapshots", "without the fix"]
                .iter()
                .any(|phrase| reason.contains(phrase));
            let found_no_tests =
                reason.contains("with or without the fix: exit 0") || reason.ends_with("has no tests to run");
            *could_hide_regression |= had_no_result && !found_no_tests;
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::evidence::SuiteResult;

    fn ending_of(stored: Value) -> Ending {
        let mut event = serde_json::from_value(stored).unwrap();
        backfill(&mut event);
        let Event::Ended(ending) = event else { panic!("not an ending") };
        ending
    }

    #[test]
    fn a_stored_cost_limit_is_recognised_by_its_reason() {
        for (reason, wanted) in [
            ("the cost cap of $1.00 was reached; --max-cost sets a higher one", LimitKind::Cost),
            ("the time limit (--max-time) was reached", LimitKind::Unrecorded),
        ] {
            let ending = ending_of(json!({"event": "ended", "ending": "limit", "reason": reason}));
            assert_eq!(ending, Ending::Limit { reason: reason.into(), limit: wanted });
        }
    }

    #[test]
    fn a_stored_unprovable_ending_without_doubts_gets_an_unknown_suite_doubt() {
        let stored = json!({"event": "ended", "ending": "unprovable", "reason": "proof is required, and t timed out"});
        let Ending::Unprovable(Unprovable { doubts, .. }) = ending_of(stored) else { panic!("not blocked") };
        let text = "The suite could hide a regression: t timed out.".into();
        assert_eq!(doubts, [Doubt { kind: DoubtKind::SuiteUnknown, text }]);
    }

    #[test]
    fn a_stored_suite_report_keeps_its_original_result() {
        let held = json!({"state": "held", "command": "t", "score": {"exit": {"code": 0}}, "failing_before": []});
        let not_measured = |reason: &str| json!({"state": "not_measured", "reason": reason});
        let edited = "the suite holds only with its tests changed or removed, in tests/a.py";
        for (why_unverified, suite, wanted) in [
            ("no REPRO", held.clone(), Some(SuiteResult::Held)),
            (edited, held, Some(SuiteResult::Edited)),
            ("no REPRO", not_measured("t timed out"), Some(SuiteResult::Unknown)),
            (
                "no REPRO",
                not_measured("t reports no tests, with or without the fix: exit 1"),
                Some(SuiteResult::Unknown),
            ),
            ("no REPRO", not_measured("t reports no tests, with or without the fix: exit 0 (no tests ran)"), None),
            ("no REPRO", not_measured("t -k 'timed out' has no tests to run"), None),
            ("no REPRO", not_measured("t cannot start"), Some(SuiteResult::Unknown)),
        ] {
            let evidence = json!({"proof": {"level": "unverified", "reason": why_unverified}, "suite": suite});
            let stored = json!({"event": "ended", "ending": "resolved", "evidence": evidence});
            let Ending::Resolved { evidence } = ending_of(stored) else { panic!("not resolved") };
            assert_eq!(evidence.suite_result(), wanted, "{suite}");
        }
    }
}
