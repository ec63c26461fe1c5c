//! What the reviews of a run came to, in words.

use super::facts::Facts;
use crate::model::evidence::Evidence;
use crate::model::review::{Dispute, Objection, Opinion, PastReview, UntestedHunks};
use crate::model::state::State;
use crate::model::text;

const MOST_HUNKS: usize = 20;
const WIDEST_GIST: usize = 300;

/// For a fix that was accepted. What is wrong with its review is left to its doubts.
pub fn add_review(facts: &mut Facts, evidence: &Evidence, state: &State) {
    let (Some(report), Some(last)) = (&evidence.review, state.reviews.past.last()) else { return };
    if let Some(Dispute { objection, reason }) = &report.dispute {
        add_reviewers_words(facts, &objection.text);
        facts.text("Agent says", reason);
    } else {
        add_last_review(facts, last);
        for objection in state.reviews.objections() {
            let words = format!("{} ({} passes now)", gist(objection), objection.command);
            facts.text("Objection fixed", words.trim_start());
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
            let gist = text::headline(text, WIDEST_GIST);
            facts.text("Review", format!("an objection by {reviewer} does not count, since {reason}. It said: {gist}"));
        }
        Opinion::Unfounded { text, .. } => add_reviewers_words(facts, text),
        Opinion::Failed { .. } => {}
    }
}

fn add_reviewers_words(facts: &mut Facts, text: &str) {
    if !text.is_empty() {
        facts.text("Reviewer says", text);
    }
}

pub fn add_objection(facts: &mut Facts, objection: &Objection) {
    add_reviewers_words(facts, &objection.text);
    facts.code("Shown by", &objection.command);
}

fn gist(objection: &Objection) -> String {
    text::headline(&objection.text.replace('\n', " "), WIDEST_GIST)
}

fn add_hunks(facts: &mut Facts, hunks: &UntestedHunks) {
    if !hunks.found.is_empty() {
        let places = text::list(&hunks.found, MOST_HUNKS);
        facts.text("Untested", format!("no test needs the changed lines at {places}"));
    }
    if hunks.not_tried > 0 {
        let count = text::count(hunks.not_tried, "hunk");
        facts.text("Untested", format!("there was no time to check whether any test needs {count} of the fix"));
    }
}

/// One sentence, for the live view, the log and the story of a run.
pub fn sentence(opinion: &Opinion) -> String {
    match opinion {
        Opinion::Approved => "The reviewer approves.".into(),
        Opinion::Objected(objection) => format!("The reviewer objects: {}", gist(objection)),
        Opinion::Unfounded { reason, disproved: true, .. } => {
            format!("The reviewer's objection does not count, since {reason}.")
        }
        Opinion::Unfounded { reason, .. } => format!("The reviewer's objection could not be tested, since {reason}."),
        Opinion::Failed { reason } => format!("The review failed: {reason}"),
    }
}
