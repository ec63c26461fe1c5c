//! A follow-up is more work on a run whose fix has been accepted. Until its own claim is accepted too, it must be
//! possible to go back to that fix.

use std::{iter, mem};

use super::State;
use crate::model::snapshot::{FileChange, Snapshot, Trees};

#[derive(Clone, Debug)]
pub struct FollowUp {
    /// The run as it was before the follow-up, with its fix accepted.
    pub before: Box<State>,
    /// The follow-up's own changes, as of its last ending.
    pub files: Vec<FileChange>,
    /// The run's changes with the follow-up's edits in them, while those edits are parked.
    parked: Option<RunChanges>,
}

/// The fields of a [`State`] that describe the run's changes.
#[derive(Clone, Debug)]
struct RunChanges {
    trees: Option<Trees>,
    files: Vec<FileChange>,
    taken_over_by_user: Vec<String>,
    may_hold_users_edits: Vec<String>,
}

impl State {
    /// Whether a follow-up's edits are parked, so that the run's changes are the fix that was accepted before it.
    pub fn has_parked_follow_up(&self) -> bool {
        self.parked_changes().is_some()
    }

    /// Whether the run's changes are an accepted fix, even if a follow-up has failed since.
    pub fn has_accepted_changes(&self) -> bool {
        self.has_succeeded() || self.has_parked_follow_up()
    }

    /// The trees in which the agent has last worked. Unlike `trees`, they include the edits of a parked follow-up.
    pub fn latest_trees(&self) -> Option<&Trees> {
        self.parked_changes().map_or(&self.trees, |parked| &parked.trees).as_ref()
    }

    /// The run as it was before each of its follow-ups, the latest first.
    pub fn before_each_follow_up(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |run| Some(&run.follow_up.as_ref()?.before)).skip(1)
    }

    /// The snapshots without and with the edits of the latest follow-up.
    pub fn follow_up_edits(&self) -> Option<(&Snapshot, &Snapshot)> {
        let trees = self.follow_up.as_ref().and(self.latest_trees())?;
        Some((trees.mark.as_ref()?, &trees.head))
    }

    /// Whether any of the running follow-up's edits have been applied or committed.
    pub fn has_delivered_follow_up(&self) -> bool {
        self.follow_up.as_ref().is_some_and(|FollowUp { before, .. }| {
            before.applied != self.applied || before.commits != self.commits || before.branch != self.branch
        })
    }

    /// The run as if a parked follow-up had never begun. This is the run whose fix is applied, committed or published.
    pub fn without_parked_follow_up(&self) -> Self {
        let Some(FollowUp { before, parked: Some(_), .. }) = &self.follow_up else { return self.clone() };
        let Self { header, flow, turns, reviews, follow_up, ending, .. } = (**before).clone();
        Self { header, flow, turns, reviews, follow_up, ending, ..self.clone() }
    }

    /// Begins a follow-up if the run is resumed with an accepted fix, or goes on with an unresolved one.
    pub(super) fn begin_follow_up(&mut self) {
        if self.has_parked_follow_up() {
            // The fix may have been delivered or undone since the follow-up was parked.
            let before = Box::new(self.without_parked_follow_up());
            self.follow_up = self.follow_up.take().map(|follow_up| FollowUp { before, ..follow_up });
        } else if self.flow.fix().is_some() && self.ending.as_ref().is_some_and(|ending| ending.evidence().is_some()) {
            self.follow_up = Some(FollowUp { before: Box::new(self.clone()), files: Vec::new(), parked: None });
            if let Some(trees) = &mut self.trees {
                trees.mark = Some(trees.head.clone());
            }
        } else if let Some(FollowUp { before, .. }) = &mut self.follow_up {
            // This follow-up has kept its edits, so that the user could apply or commit its logging.
            if before.branch != self.branch {
                before.publication = None;
            }
            before.placement = self.placement;
            before.applied.clone_from(&self.applied);
            before.commits.clone_from(&self.commits);
            before.branch.clone_from(&self.branch);
        }
    }

    /// Puts back the verdict on the claim that was accepted before the follow-up, once a later turn takes its place.
    pub(super) fn restore_verdict_before_follow_up(&mut self) {
        if let Some(FollowUp { before, .. }) = &self.follow_up
            && let (Some(then), Some(now)) = (before.turns.last(), self.turns.last_mut())
            && then.iteration == now.iteration
            && now.verdict.is_none()
        {
            now.verdict.clone_from(&then.verdict);
        }
    }

    pub(super) fn park_follow_up(&mut self) {
        let Some(mut follow_up) = self.follow_up.take() else { return };
        // Crash recovery may record a write a second time.
        if follow_up.parked.is_none() {
            follow_up.parked = Some(self.replace_changes(follow_up.before.changes()));
        }
        self.follow_up = Some(follow_up);
    }

    pub(super) fn unpark_follow_up(&mut self) {
        if let Some(parked) = self.follow_up.as_mut().and_then(|follow_up| follow_up.parked.take()) {
            self.replace_changes(parked);
        }
    }

    /// Restores what was known of the fix's delivery before a follow-up that has now ended with its edits parked.
    pub(super) fn restore_earlier_delivery(&mut self) {
        let Some(FollowUp { before, parked: Some(_), .. }) = &self.follow_up else { return };
        self.placement = before.placement;
        self.publication.clone_from(&before.publication);
        self.delivery_failure.clone_from(&before.delivery_failure);
        self.why_delivery_is_untested.clone_from(&before.why_delivery_is_untested);
    }

    fn parked_changes(&self) -> Option<&RunChanges> {
        self.follow_up.as_ref()?.parked.as_ref()
    }

    fn changes(&self) -> RunChanges {
        RunChanges {
            trees: self.trees.clone(),
            files: self.files.clone(),
            taken_over_by_user: self.taken_over_by_user.clone(),
            may_hold_users_edits: self.may_hold_users_edits.clone(),
        }
    }

    fn replace_changes(&mut self, new: RunChanges) -> RunChanges {
        RunChanges {
            trees: mem::replace(&mut self.trees, new.trees),
            files: mem::replace(&mut self.files, new.files),
            taken_over_by_user: mem::replace(&mut self.taken_over_by_user, new.taken_over_by_user),
            may_hold_users_edits: mem::replace(&mut self.may_hold_users_edits, new.may_hold_users_edits),
        }
    }
}
