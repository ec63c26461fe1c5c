//! Where a run's changes are, and whether they have reached the user in the way that was asked for.

use super::{Placement, State};
use crate::model::github::{Publication, PullRequest};
use crate::model::isolation::Branch;
use crate::model::outcome::Ending;
use crate::model::place::Delivery;
use crate::model::snapshot::Trees;

impl State {
    /// The snapshots before and after the version of the run's changes that is in the user's folder, if there is one.
    pub fn own_changes_in_tree(&self) -> Option<&Trees> {
        if self.placement == Placement::InTree { self.own_changes() } else { self.applied.as_ref() }
    }

    /// The snapshots before and after the run's changes. `None` if the task makes no changes, or there are no
    /// snapshots.
    pub fn own_changes(&self) -> Option<&Trees> {
        if self.header.task.makes_changes() { self.trees.as_ref() } else { None }
    }

    /// Whether the run has changes from a private copy that have not been applied or put on a branch.
    pub fn has_waiting_changes(&self) -> bool {
        self.placement == Placement::Waiting && !self.files.is_empty()
    }

    /// The pull request, if it has all of the run's changes.
    pub fn pull_request(&self) -> Option<&PullRequest> {
        match &self.publication {
            Some(Publication::Opened(opened)) => Some(opened),
            Some(Publication::Failed { .. }) | None => None,
        }
    }

    /// The pull request, even if it lacks the run's latest changes.
    pub fn any_pull_request(&self) -> Option<&PullRequest> {
        self.pull_request().or(self.earlier_pull_request.as_ref())
    }

    /// Whether the run has a fix for which a pull request is to be opened, or to be brought up to date.
    pub fn needs_pull_request(&self) -> bool {
        let has_fix = self.ending.as_ref().and_then(Ending::evidence).is_some() && !self.files.is_empty();
        let is_wanted = self.header.delivery() == Delivery::PullRequest || self.earlier_pull_request.is_some();
        is_wanted && has_fix && self.pull_request().is_none()
    }

    /// The run's branch, if it has all of the run's changes. A sweep's branch lacks a fix that could not be committed.
    pub fn complete_branch(&self) -> Option<&Branch> {
        let head = &self.trees.as_ref()?.head;
        self.branch.as_ref().filter(|branch| branch.tree == head.tree && self.delivery_failure.is_none())
    }

    /// Whether the fix has not been delivered in the way that the user asked for.
    pub fn lacks_delivery(&self) -> bool {
        self.delivery_failure.is_some() || self.needs_pull_request()
    }

    /// A clause that says why the pull request was not opened or updated. `None` if it was, or if none is due.
    pub fn pull_request_failure(&self) -> Option<String> {
        let reason = match &self.publication {
            Some(Publication::Failed { reason }) => reason,
            _ if self.needs_pull_request() && self.delivery_failure.is_none() => "daveloop has not reached that step",
            _ => return None,
        };
        Some(match &self.earlier_pull_request {
            Some(earlier) => format!("the pull request {} was not updated: {reason}", earlier.url),
            None => format!("no pull request was opened: {reason}"),
        })
    }

    /// Every version of the run's changes that a later command may need.
    pub fn trees_in_use(&self) -> impl Iterator<Item = &Trees> {
        let before_follow_up = self.follow_up.as_ref().and_then(|follow_up| follow_up.before.trees.as_ref());
        let current = [self.trees.as_ref(), self.latest_trees(), self.applied.as_ref(), before_follow_up];
        current.into_iter().flatten().chain(&self.handed_over)
    }
}
