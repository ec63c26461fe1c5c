//! The reviews that a run has had, and the one that is in progress.

use crate::model::review::{Objection, Opinion, PastReview};
use crate::model::turn::TurnEnd;

/// A run's reviews. The reviewer's turns are kept apart from the fixer's, since they use up no iteration.
#[derive(Clone, Debug, Default)]
pub struct Reviews {
    pub past: Vec<PastReview>,
    pub under_way: Option<ActiveReview>,
    /// The reviewers' findings that were too small for an objection.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ActiveReview {
    pub reviewer: String,
    /// Whether the reviewer works in a private copy of its own.
    pub in_copy: bool,
    /// `None` until the reviewer's turn has ended.
    pub reply: Option<TurnEnd>,
}

impl Reviews {
    pub fn objections(&self) -> impl Iterator<Item = &Objection> {
        self.past.iter().filter_map(|review| match &review.opinion {
            Opinion::Objected(objection) => Some(objection),
            _ => None,
        })
    }
}
