//! Tracks who changed what in a run's checkout.

use std::path::PathBuf;

use anyhow::Result;

use super::recorder::Recorder;
use crate::checkout::{Advance, Author, Checkout};
use crate::lab::Protected;
use crate::model::event::{Event, Sink};
use crate::model::place::Place;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::State;
use crate::model::text;
use crate::snapshots::{Change, git_is_installed};

/// The maximum number of uncommitted paths that are written to the journal.
pub const MAX_UNCOMMITTED_PATHS: usize = 200;

/// Remembers who may have changed a run's checkout since its last snapshot.
#[derive(Default)]
pub struct ChangeTracker {
    tracking: Tracking,
}

/// A tracker, together with the checkout that it takes snapshots of and the recorder that journals them.
pub struct Changes<'a, 'view> {
    tracker: &'a mut ChangeTracker,
    pub(super) checkout: &'a mut Checkout,
    pub(super) recorder: &'a mut Recorder<'view>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Tracking {
    /// The run takes no snapshots, or has not taken one yet.
    #[default]
    Off,
    /// The run makes no changes of its own, so its trees stay as they were given.
    Frozen,
    /// The checkout cannot have changed since the last snapshot.
    UpToDate,
    /// This author may have changed the checkout since the last snapshot.
    Behind(Author),
}

/// The snapshots from the start of the current phase (the mark) and from now.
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
    pub fn with<'a, 'view>(
        &'a mut self,
        checkout: &'a mut Checkout,
        recorder: &'a mut Recorder<'view>,
    ) -> Changes<'a, 'view> {
        Changes { tracker: self, checkout, recorder }
    }

    pub fn has_snapshots(&self) -> bool {
        self.tracking != Tracking::Off
    }

    /// Records who is about to get access to the checkout. The next snapshot attributes any change to that author.
    pub fn expect_changes_by(&mut self, author: Author) {
        let blamed = match self.tracking {
            Tracking::Off | Tracking::Frozen => return,
            Tracking::UpToDate => author,
            // Running tests does not change who is blamed for edits that are not yet recorded. Likewise, running the
            // agent's reproduction leaves the user's unrecorded edits attributed to the user.
            Tracking::Behind(earlier) if author == Author::Command => earlier,
            Tracking::Behind(Author::User) if author == Author::Reproduction => Author::User,
            Tracking::Behind(_) => author,
        };
        self.tracking = Tracking::Behind(blamed);
    }

    /// Whether a turn's changes are in no snapshot yet, for example because the disk was full when the turn ended.
    pub fn has_unrecorded_turn(&self) -> bool {
        self.tracking == Tracking::Behind(Author::Run)
    }
}

impl Changes<'_, '_> {
    /// The run's trees as of the last snapshot. `None` if the run takes no snapshots, or has not taken one yet.
    pub(super) fn trees(&self) -> Option<Trees> {
        if self.tracker.has_snapshots() { self.recorder.state.trees.clone() } else { None }
    }

    pub fn expect_changes_by(&mut self, author: Author) {
        self.tracker.expect_changes_by(author);
    }

    /// Takes the first snapshot. On a resume, changes since the last snapshot count as the user's.
    ///
    /// `tests_in_follow_up` says which files are tests, and is `None` unless the run is a follow-up.
    /// `without_snapshots` tells the user what they lose if snapshots are unavailable.
    pub(super) fn start(
        &mut self,
        left_out: &[PathBuf],
        tests_in_follow_up: Option<Protected>,
        without_snapshots: &str,
    ) -> Result<()> {
        let settings = self.recorder.state.settings();
        if settings.no_git {
            self.recorder.note(format!("No snapshots (--no-git): {without_snapshots}."));
            return Ok(());
        }
        if !git_is_installed() {
            self.recorder.warn(format!("No snapshots (git is not installed): {without_snapshots}."));
            return Ok(());
        }
        let conflicts = self.unpark()?;
        let earlier = self.recorder.state.trees.as_ref();
        let now = self.checkout.first_snapshot(left_out, earlier.map(|trees| &trees.head))?;
        let mut advance = match (earlier, tests_in_follow_up) {
            (Some(trees), Some(tests)) => {
                let is_test = |change: &Change| tests.covers(&change.path.text());
                let (advance, revised) = self.checkout.advance_keeping_fix(trees, now, is_test)?;
                self.record_revisions(revised);
                advance
            }
            (Some(trees), None) => self.checkout.advance(trees, now, Author::User)?,
            (None, _) => Advance::to(Trees { base: now.clone(), mark: None, head: now }),
        };
        if let Some(files) = &mut advance.taken_over_by_user {
            // These files differ because their parked edits conflicted and were dropped, not because the user took them
            // over. `unpark` has already warned about them.
            files.retain(|file| !conflicts.contains(file));
        }
        self.tracker.tracking = Tracking::UpToDate;
        if !self.checkout.ignored_without_backup().is_empty() && self.checkout.place() == Place::UsersFolder {
            let names = text::list(self.checkout.ignored_without_backup(), 10);
            self.recorder
                .note(format!("These git-ignored paths are not in snapshots, so `undo` cannot restore them: {names}"));
        }
        self.record(advance)
    }

    fn record_revisions(&mut self, files: Vec<String>) {
        if !files.is_empty() {
            self.recorder.note(format!(
                "You have edited the fix in {}. Your edits are tested as part of it. daveloop will not commit them, \
                 and `undo` will require --force.",
                text::list(&files, 10)
            ));
            self.recorder.emit(Event::UserRevisedFix { files });
        }
    }

    /// Returns the paths of the user's uncommitted work, and journals them if the run has had no turn yet. In a resumed
    /// run, paths that the run has changed are left out.
    pub fn record_uncommitted_work(&mut self) -> Vec<String> {
        // The list is only informative, because snapshots protect that work, so a git failure is ignored.
        let mut paths =
            if self.tracker.has_snapshots() { self.checkout.uncommitted().unwrap_or_default() } else { Vec::new() };
        paths.retain(|path| !self.recorder.state.files.iter().any(|file| file.path == *path));
        if self.recorder.state.turns.is_empty() && !paths.is_empty() {
            self.recorder
                .emit(Event::Uncommitted { files: paths.iter().take(MAX_UNCOMMITTED_PATHS).cloned().collect() });
        }
        paths
    }

    /// Sets the run's trees to a change that was made outside the run, and stops tracking. The checkout must hold
    /// `trees.head`.
    pub fn freeze(&mut self, trees: Trees) -> Result<()> {
        self.tracker.tracking = Tracking::Frozen;
        self.record(Advance::to(trees))
    }

    /// Journals `trees` as the run's. The checkout must still hold `trees.head`.
    pub(super) fn replace_trees(&mut self, trees: Trees) -> Result<()> {
        self.record(Advance::to(trees))
    }

    /// Takes a snapshot if the checkout may have changed since the last one.
    pub fn snapshot_if_needed(&mut self) -> Result<()> {
        let (Tracking::Behind(author), Some(trees)) = (self.tracker.tracking, &self.recorder.state.trees) else {
            return Ok(());
        };
        let advance = self.checkout.advance_to_now(trees, author)?;
        self.record(advance)?;
        self.tracker.tracking = Tracking::UpToDate;
        Ok(())
    }

    /// Looks for edits made since the last snapshot to the files that have changed since `start`. If there are any,
    /// updates the tree to be judged to match the disk. Returns the paths of the edited files.
    pub fn adopt_edits_to_change(&mut self, start: &Snapshot) -> Result<Vec<String>> {
        let Some(mut trees) = self.trees() else { return Ok(Vec::new()) };
        let checkout = &*self.checkout;
        let edits = checkout.edits_since(&checkout.snapshots().changes(start, &trees.head)?)?;
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        if self.tracker.tracking == Tracking::Frozen {
            trees.head.tree = checkout.snapshots().edit_tree(&trees.head.tree, &edits)?;
            self.freeze(trees)?;
        } else {
            self.snapshot_if_needed()?;
        }
        Ok(edits.iter().map(|edit| edit.path.to_string()).collect())
    }

    /// Updates the tree to be judged if any of the run's changed files has been edited since the last snapshot.
    pub fn adopt_edits(&mut self) -> Result<()> {
        if let Some(trees) = self.recorder.state.trees.clone() {
            self.adopt_edits_to_change(&trees.base)?;
        }
        Ok(())
    }

    fn record(&mut self, advance: Advance) -> Result<()> {
        let left_out = self.checkout.take_left_out();
        self.recorder.record_snapshot(self.checkout, advance)?;
        self.recorder.warn_about_left_out(&left_out);
        self.recorder.check()
    }

    /// Marks the current tree as the start of a phase. If an interrupted phase left a mark, that mark is kept.
    pub fn mark(&mut self) -> Result<()> {
        self.snapshot_if_needed()?;
        let Some(mut trees) = self.recorder.state.trees.clone() else { return Ok(()) };
        if trees.mark.is_some() || self.tracker.tracking == Tracking::Off {
            return Ok(());
        }
        trees.mark = Some(trees.head.clone());
        self.record(Advance::to(trees))
    }

    /// Warns about effects of the run that its diff does not show, or that git cannot undo.
    pub fn warn_about_losses(&mut self) -> Result<()> {
        let state = &self.recorder.state;
        let checkout = &*self.checkout;
        let is_copy = checkout.place() == Place::PrivateCopy;
        let in_checkout = if is_copy { state.own_changes() } else { state.own_changes_in_tree() };
        let (true, Some(trees)) = (self.tracker.has_snapshots(), in_checkout) else { return Ok(()) };
        let changes = checkout.snapshots().changes(&trees.base, &trees.head)?;
        let discarded = checkout.discarded(&changes, state.start_commit.as_ref())?;
        let mut edited_ignored_files = Vec::new();
        for change in &changes {
            if change.ignored && change.from.is_some() && change.to.is_some() {
                edited_ignored_files.push(&change.path);
            }
        }
        // A resumed run is not checked, because the user may have moved HEAD while it was stopped.
        let head_moved = state.starts == 1 && state.commits.is_empty() && checkout.head_commit() != state.start_commit;

        if !discarded.is_empty() {
            let files = text::list(&discarded, 50);
            let advice = if is_copy {
                "This happened in the private copy, but `daveloop apply` would discard that work in your folder too"
            } else {
                "Run `daveloop undo` to restore it"
            };
            self.recorder.warn(format!("The agent discarded uncommitted work in {files}. {advice}."));
        }
        if !edited_ignored_files.is_empty() {
            let files = text::list(&edited_ignored_files, 10);
            self.recorder
                .warn(format!("The agent changed these git-ignored files, which the diff does not show: {files}"));
        }
        if is_copy {
            return Ok(());
        }
        let mut gone = checkout.ignored_without_backup().to_vec();
        gone.retain(|path| path.under(checkout.root()).symlink_metadata().is_err());
        if !gone.is_empty() {
            let files = text::list(&gone, 10);
            self.recorder.warn(format!(
                "These git-ignored files were deleted or moved during the run, and have no backup: {files}"
            ));
        }
        if head_moved {
            self.recorder.warn("HEAD moved during the run. `daveloop undo` restores files, not commits.".into());
        }
        Ok(())
    }
}
