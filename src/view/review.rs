//! Describes the results of a run's reviews.

use super::facts::Facts;
use crate::model::evidence::Evidence;
use crate::model::review::{Dispute, Objection, Opinion, PastReview, UntestedHunks};
use crate::model::state::State;
use crate::model::text;

/// The most hunks or files that one line names.
const MAX_NAMED: usize = 20;
const MAX_SUMMARY_WIDTH: usize = 300;

/// Adds the review of an accepted fix. Problems with the review are reported as doubts instead.
pub fn add_review(facts: &mut Facts, evidence: &Evidence, state: &State) {
    let Some(last) = state.reviews.past.last() else { return };
    let Some(report) = &evidence.review else {
        if let Opinion::Objected(objection) = &last.opinion {
            facts.essential("Objection", format!("not tried again, since the review is off: {}", summarize(objection)));
        }
        return;
    };
    if let Some(Dispute { objection, reason }) = &report.dispute {
        add_reviewer_comment(facts, &objection.text);
        facts.text("Agent says", reason);
    } else {
        add_last_review(facts, last);
        for objection in state.reviews.objections() {
            let words = format!("{} ({} passes now)", summarize(objection), objection.command);
            facts.detail("Objection met", words.trim_start());
        }
    }
    add_hunks(facts, &report.hunks);
}

fn add_last_review(facts: &mut Facts, review: &PastReview) {
    let reviewer = &review.reviewer;
    match &review.opinion {
        Opinion::Approved => facts.text("Review", format!("approved by {reviewer}")),
        Opinion::Objected(_) => {
            facts.text("Review", format!("no objection by {reviewer} remains, but the last fix was not reviewed"));
        }
        Opinion::Unfounded { text, reason, disproved: true } => {
            let summary = text::headline(text, MAX_SUMMARY_WIDTH);
            facts.text(
                "Review",
                format!("an objection by {reviewer} does not count, since {reason}. It said: {summary}"),
            );
        }
        Opinion::Unfounded { text, .. } => add_reviewer_comment(facts, text),
        Opinion::Failed { .. } => {}
    }
}

fn add_reviewer_comment(facts: &mut Facts, text: &str) {
    if !text.is_empty() {
        facts.text("Reviewer says", text);
    }
}

pub fn add_objection(facts: &mut Facts, objection: &Objection) {
    add_reviewer_comment(facts, &objection.text);
    facts.code("Shown by", &objection.command);
    if !objection.files.is_empty() {
        let files = text::list(&objection.files, MAX_NAMED);
        facts.text("It needs", format!("the reviewer's {files}; copies are in .daveloop/scratch/reviewer/"));
    }
}

fn summarize(objection: &Objection) -> String {
    text::headline(&objection.text.replace('\n', " "), MAX_SUMMARY_WIDTH)
}

fn add_hunks(facts: &mut Facts, hunks: &UntestedHunks) {
    if !hunks.found.is_empty() {
        let places = text::list(&hunks.found, MAX_NAMED);
        facts.detail("Untested", format!("no test needs the changed lines at {places}"));
    }
    if hunks.not_tried > 0 {
        let count = text::count(hunks.not_tried, "hunk");
        facts.detail("Untested", format!("there was no time to check whether any test needs {count} of the fix"));
    }
}

/// Describes an opinion in one sentence, for the live view, the log and the run's timeline.
pub fn sentence(opinion: &Opinion) -> String {
    match opinion {
        Opinion::Approved => "The reviewer approves.".into(),
        Opinion::Objected(objection) => format!("The reviewer objects: {}", summarize(objection)),
        Opinion::Unfounded { reason, disproved: true, .. } => {
            format!("The reviewer's objection does not count, since {reason}.")
        }
        Opinion::Unfounded { reason, .. } => format!("The reviewer's objection could not be tried, since {reason}."),
        Opinion::Failed { reason } => format!("The review failed: {reason}"),
    }
}
