//! What the reviews of a run came to, in words.

use super::facts::Facts;
use crate::model::evidence::Evidence;
use crate::model::review::{Dispute, Objection, Opinion, PastReview, UntestedHunks};
use crate::model::state::State;
use crate::model::text;

const MOST_HUNKS: usize = 20;
const WIDEST_GIST: usize = 300;

/// For a fix that was accepted in a run with `--review`.
pub fn add_review(facts: &mut Facts, evidence: &Evidence, state: &State) {
    let (Some(report), Some(last)) = (&evidence.review, state.reviews.past.last()) else {
        return facts.text("Review", "none: a limit came first");
    };
    if let Some(Dispute { objection, reason }) = &report.dispute {
        facts.text("Review", "disputed: the reviewer's command still fails. Decide who is right.");
        add_objection(facts, objection);
        facts.text("Agent says", reason);
    } else {
        facts.text("Review", standing_after(last));
        for objection in state.reviews.objections() {
            let words = format!("{} ({} passes now)", gist(objection), objection.command);
            facts.text("Objection met", words.trim_start());
        }
    }
    add_hunks(facts, &report.hunks);
}

/// For a review against which the fix stands.
fn standing_after(review: &PastReview) -> String {
    let reviewer = &review.reviewer;
    match &review.opinion {
        Opinion::Approved => format!("approved by {reviewer}"),
        Opinion::Objected(_) => format!("no objection of {reviewer} stands; the last repair has had no review"),
        Opinion::Unfounded { text, reason } => {
            let gist = text::headline(text, WIDEST_GIST);
            format!("no objection stands: one by {reviewer} does not count, since {reason}. It was: {gist}")
        }
        Opinion::Failed { .. } => "none: it failed".into(),
    }
}

pub fn add_objection(facts: &mut Facts, objection: &Objection) {
    if !objection.text.is_empty() {
        facts.text("Reviewer says", &objection.text);
    }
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
        facts.text("Untested", format!("there was no time to see whether a test needs {count} of the fix"));
    }
}

/// One sentence, for the live view, the log and the story of a run.
pub fn sentence(opinion: &Opinion) -> String {
    match opinion {
        Opinion::Approved => "The reviewer approves.".into(),
        Opinion::Objected(objection) => format!("The reviewer objects: {}", gist(objection)),
        Opinion::Unfounded { reason, .. } => format!("The reviewer's objection does not count, since {reason}."),
        Opinion::Failed { reason } => format!("The review failed: {reason}"),
    }
}
