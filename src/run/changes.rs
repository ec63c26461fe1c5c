//! Tracks who changed what in a run's checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::recorder::Recorder;
use super::records::own_files;
use crate::checkout::{Advance, Author, Checkout};
use crate::model::event::{Event, Sink};
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::State;
use crate::model::text;
use crate::snapshots::{Change, git_is_installed};

/// How many paths of uncommitted work are journalled.
const MOST_UNCOMMITTED: usize = 200;

pub struct ChangeTracker {
    pub checkout: Checkout,
    tracking: Tracking,
    /// The trees of a frozen run, for as long as a reviewer's edits are tracked instead.
    frozen_trees: Option<Trees>,
    /// Folders of a mounted copy whose ignore rules daveloop cannot see, since only what is written there is on disk.
    overlaid: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Tracking {
    /// The run has no snapshots, or none yet.
    Off,
    /// The run makes no changes of its own, so its trees stay as they were given.
    Frozen,
    /// Nobody has had a chance to change the checkout since the last snapshot.
    UpToDate,
    /// This author may have changed the checkout since the last snapshot.
    Behind(Author),
}

/// The tree when the current phase began, and the tree now.
#[derive(Clone)]
pub struct SinceMark {
    pub before: Snapshot,
    pub after: Snapshot,
}

impl SinceMark {
    pub fn of(state: &State) -> Option<Self> {
        let trees = state.trees.clone()?;
        Some(Self { before: trees.mark?, after: trees.head })
    }
}

impl ChangeTracker {
    pub fn new(checkout: Checkout, overlaid: Vec<PathBuf>) -> Self {
        Self { checkout, tracking: Tracking::Off, frozen_trees: None, overlaid }
    }

    /// For the repair of a run that has died. What has changed since its last snapshot is the user's.
    pub fn after_crash(checkout: Checkout) -> Self {
        Self { tracking: Tracking::Behind(Author::User), ..Self::new(checkout, Vec::new()) }
    }

    /// `None` without snapshots.
    pub fn checkout(&self) -> Option<&Checkout> {
        if self.tracking == Tracking::Off { None } else { Some(&self.checkout) }
    }

    pub fn root(&self) -> &Path {
        self.checkout.root()
    }

    pub fn head_commit(&self) -> Option<String> {
        self.checkout.head_commit()
    }

    /// Takes the first snapshot. On a resume, whatever has changed since the last one is the user's.
    ///
    /// `without_snapshots` tells the user what they lose if there can be none.
    pub fn start(&mut self, dir: &Path, without_snapshots: &str, recorder: &mut Recorder) -> Result<()> {
        let settings = recorder.state.settings();
        if settings.no_git || !git_is_installed() {
            let cause = if settings.no_git { "--no-git" } else { "git is not installed" };
            recorder.warn(format!("No snapshots ({cause}): {without_snapshots}."));
            return Ok(());
        }
        let own_files = [own_files(settings, dir), self.overlaid.clone()].concat();
        let conflicts = self.unpark(recorder)?;
        let earlier = recorder.state.trees.as_ref();
        let now = self.checkout.first_snapshot(&own_files, earlier.map(|trees| &trees.head))?;
        let mut advance = match earlier {
            Some(trees) => self.checkout.advance(trees, now, Author::User)?,
            None => Advance::to(Trees { base: now.clone(), mark: None, head: now }),
        };
        if let Some(files) = &mut advance.taken_over_by_user {
            // Parked edits that no longer apply were dropped, which the user has been told. They did not take them over.
            files.retain(|file| !conflicts.contains(file));
        }
        self.tracking = Tracking::UpToDate;
        if !self.checkout.unguarded().is_empty() && !self.checkout.is_private() {
            let names = text::list(self.checkout.unguarded(), 10);
            recorder.note(format!("Ignored by git and not in snapshots, so `undo` cannot bring them back: {names}"));
        }
        self.record(advance, recorder)
    }

    /// The paths of the user's uncommitted work. In a resumed run, those that the run has changed are left out.
    pub fn note_uncommitted_work(&self, recorder: &mut Recorder) -> Vec<String> {
        // The list is only a courtesy, since snapshots guard that work. So a git that cannot give it stops nothing.
        let mut paths = self.checkout().and_then(|checkout| checkout.uncommitted().ok()).unwrap_or_default();
        paths.retain(|path| !recorder.state.files.iter().any(|file| file.path == *path));
        if recorder.state.turns.is_empty() && !paths.is_empty() {
            recorder.emit(Event::Uncommitted { files: paths.iter().take(MOST_UNCOMMITTED).cloned().collect() });
        }
        paths
    }

    /// For a run that judges a change which was there before it. The checkout must hold `trees.head`.
    pub fn freeze(&mut self, trees: Trees, recorder: &mut Recorder) -> Result<()> {
        self.tracking = Tracking::Frozen;
        self.record(Advance::to(trees), recorder)
    }

    /// Says who is about to be able to change the checkout. The next snapshot puts any change down to them.
    pub fn expect_changes_by(&mut self, author: Author) {
        let suspect = match self.tracking {
            Tracking::Off | Tracking::Frozen => return,
            Tracking::UpToDate => author,
            // A check or a suite takes over from nobody. An agent's command does not take over from the user either.
            Tracking::Behind(earlier) if author == Author::Command => earlier,
            Tracking::Behind(Author::User) if author == Author::Reproduction => Author::User,
            Tracking::Behind(_) => author,
        };
        self.tracking = Tracking::Behind(suspect);
    }

    /// Takes a snapshot, if anybody may have changed the checkout since the last one.
    pub fn catch_up(&mut self, recorder: &mut Recorder) -> Result<()> {
        let (Tracking::Behind(author), Some(trees)) = (self.tracking, &recorder.state.trees) else { return Ok(()) };
        let advance = self.checkout.advance_to_now(trees, author)?;
        self.record(advance, recorder)?;
        self.tracking = Tracking::UpToDate;
        Ok(())
    }

    /// Finds the files of the change since `start` that are no longer as in the last snapshot, and makes what is on
    /// disk the tree to be judged. Returns their paths.
    pub fn take_in_edits_to_change(&mut self, start: &Snapshot, recorder: &mut Recorder) -> Result<Vec<String>> {
        let (Some(checkout), Some(trees)) = (self.checkout(), &recorder.state.trees) else { return Ok(Vec::new()) };
        let edits = checkout.edits_since(&checkout.snapshots().changes(start, &trees.head)?)?;
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        if self.tracking == Tracking::Frozen {
            let mut trees = trees.clone();
            trees.head.tree = checkout.snapshots().edit_tree(&trees.head.tree, &edits)?;
            self.freeze(trees, recorder)?;
        } else {
            self.catch_up(recorder)?;
        }
        Ok(edits.iter().map(|edit| edit.path.to_string()).collect())
    }

    /// The run's changes as of the last snapshot.
    pub fn own_changes(&self, state: &State) -> Result<Vec<Change>> {
        let (Some(checkout), Some(trees)) = (self.checkout(), &state.trees) else { return Ok(Vec::new()) };
        checkout.snapshots().changes(&trees.base, &trees.head)
    }

    /// The paths of those `changes` whose files are no longer as they left them.
    pub fn edited_since(&self, changes: &[Change]) -> Result<Vec<String>> {
        Ok(self.checkout.edits_since(changes)?.iter().map(|edit| edit.path.to_string()).collect())
    }

    /// Makes what is on disk the tree to be judged.
    pub fn take_in_edits(&mut self, recorder: &mut Recorder) -> Result<()> {
        if let Some(trees) = recorder.state.trees.clone() {
            self.take_in_edits_to_change(&trees.base, recorder)?;
        }
        Ok(())
    }

    /// Notes the tree that a reviewer finds. Even a frozen run is tracked until that reviewer's edits are taken back.
    pub fn watch_reviewer(&mut self, recorder: &mut Recorder) -> Result<()> {
        if self.tracking == Tracking::Frozen {
            self.frozen_trees.clone_from(&recorder.state.trees);
            self.tracking = Tracking::Behind(Author::Command);
        }
        self.mark(recorder)
    }

    /// Returns the paths of the files that are taken back. In place, nobody can tell them from edits of the user's.
    pub fn take_back_reviewers_edits(&mut self, recorder: &mut Recorder) -> Result<Vec<String>> {
        let mut taken_back = Vec::new();
        if let Some(reverted) = self.revert_to_mark(|_| true, recorder)? {
            let words = format!("What changed during the review was taken back: {}.", reverted.files());
            if self.checkout.is_private() {
                recorder.note(words);
            } else {
                recorder.warn(words + &reverted.where_copies_are);
            }
            taken_back = reverted.paths;
        }
        if let Some(trees) = self.frozen_trees.take() {
            self.freeze(trees, recorder)?;
        } else if let Some(trees) = recorder.state.trees.clone() {
            self.record(Advance::to(Trees { mark: None, ..trees }), recorder)?;
        }
        Ok(taken_back)
    }

    /// Whether the snapshot after a turn has failed, as on a full disk.
    pub fn has_unrecorded_turn(&self) -> bool {
        self.tracking == Tracking::Behind(Author::Run)
    }

    fn record(&mut self, advance: Advance, recorder: &mut Recorder) -> Result<()> {
        let left_out = self.checkout.take_left_out();
        recorder.record_snapshot(&self.checkout, advance)?;
        recorder.warn_of_left_out(&left_out);
        recorder.check()
    }

    /// Notes the tree as it is now, unless a phase that was cut short has done so.
    pub fn mark(&mut self, recorder: &mut Recorder) -> Result<()> {
        self.catch_up(recorder)?;
        let Some(mut trees) = recorder.state.trees.clone() else { return Ok(()) };
        if trees.mark.is_some() || self.tracking == Tracking::Off {
            return Ok(());
        }
        trees.mark = Some(trees.head.clone());
        self.record(Advance::to(trees), recorder)
    }

    /// Warns of what the run has done that its diff does not show, or that `git` could not bring back.
    pub fn review_losses(&self, recorder: &mut Recorder) -> Result<()> {
        let state = &recorder.state;
        let in_checkout = if self.checkout.is_private() { state.own_changes() } else { state.own_changes_in_tree() };
        let (Some(checkout), Some(trees)) = (self.checkout(), in_checkout) else { return Ok(()) };
        let changes = checkout.snapshots().changes(&trees.base, &trees.head)?;
        let discarded = checkout.discarded(&changes, state.start_commit.as_deref())?;
        let mut edited_ignored_files = Vec::new();
        for change in &changes {
            if change.ignored && change.from.is_some() && change.to.is_some() {
                edited_ignored_files.push(&change.path);
            }
        }
        // Between a stop and its `resume`, the user may have moved HEAD.
        let head_moved = state.starts == 1 && state.commits.is_empty() && checkout.head_commit() != state.start_commit;

        if !discarded.is_empty() {
            let files = text::list(&discarded, 50);
            let outlook = if checkout.is_private() {
                "That was in the copy, and `daveloop apply` would do the same to yours"
            } else {
                "`daveloop undo` brings it back"
            };
            recorder.warn(format!("The agent discarded uncommitted work in {files}. {outlook}."));
        }
        if !edited_ignored_files.is_empty() {
            let files = text::list(&edited_ignored_files, 10);
            recorder.warn(format!("The agent changed ignored files, which no diff shows: {files}"));
        }
        if checkout.is_private() {
            return Ok(());
        }
        let mut gone = checkout.unguarded().to_vec();
        gone.retain(|path| path.under(checkout.root()).symlink_metadata().is_err());
        if !gone.is_empty() {
            let files = text::list(&gone, 10);
            recorder
                .warn(format!("Deleted or moved during the run, and in no snapshot, being ignored by git: {files}"));
        }
        if head_moved {
            recorder.warn("HEAD moved during the run. `daveloop undo` restores files, not commits.".into());
        }
        Ok(())
    }
}
