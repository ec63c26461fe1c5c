//! Separates the run's changes from those made by the user or by commands.

use std::time::SystemTime;

use anyhow::Result;

use super::Checkout;
use super::permissions::TreePermissions;
use super::tracker::{MAX_TOTAL_UNTRACKED_BYTES, MAX_UNTRACKED_FILE_BYTES};
use crate::model::place::Place;
use crate::model::snapshot::{Snapshot, Trees};
use crate::snapshots::{Change, OnConflict, Rebased, TreePath};

/// Who changed the tree since the last snapshot.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Run,
    /// The run, whose processes had all exited by this time. A file that was saved later counts as the user's.
    RunUntil(SystemTime),
    /// A check or a suite. If it edits lines that the run has changed, those edits count as the run's.
    Command,
    /// Commands, including one that the agent wrote. If they discard uncommitted work, that counts as the run's change.
    Reproduction,
    User,
}

impl Author {
    /// Whether the changes that are not the run's are the user's, rather than a command's.
    fn includes_user(self) -> bool {
        matches!(self, Self::User | Self::RunUntil(_))
    }
}

/// The result of updating a run's trees to a new snapshot.
pub struct Advance {
    pub trees: Trees,
    /// The files in which the user's edits replaced a change by the run. `None` if the user made no edits.
    pub taken_over_by_user: Option<Vec<String>>,
    /// Edits to the run's lines that were made while a command ran, and that the user may have typed.
    pub edited_during_command: Vec<Change>,
    /// The branch that was checked out during a turn.
    pub switched_to: Option<String>,
}

impl Advance {
    /// An advance to `trees` in which all changes are the run's.
    pub fn to(trees: Trees) -> Self {
        Self { trees, taken_over_by_user: None, edited_during_command: Vec::new(), switched_to: None }
    }
}

impl Checkout {
    /// Takes a snapshot and updates `trees` to it, attributing the changes to `author`.
    pub fn advance_to_now(&mut self, trees: &Trees, author: Author) -> Result<Advance> {
        // A file that the agent adds to a copy would be deleted with it, so it is recorded however large it is.
        let is_by_agent_in_copy = author == Author::Run && self.place == Place::PrivateCopy;
        let max_new_file_bytes = if is_by_agent_in_copy { MAX_TOTAL_UNTRACKED_BYTES } else { MAX_UNTRACKED_FILE_BYTES };
        let now = self.snapshot_after(Some(&trees.head), max_new_file_bytes)?;
        if matches!(author, Author::Run | Author::RunUntil(_))
            && self.place == Place::UsersFolder
            && let Some(switched) = self.after_branch_switch(&trees.head, &now)?
        {
            let by_switch = self.advance(trees, switched, Author::User)?;
            let mut advance = self.advance(&by_switch.trees, now, author)?;
            if let Some(files) = by_switch.taken_over_by_user {
                advance.taken_over_by_user.get_or_insert_default().extend(files);
            }
            advance.switched_to.clone_from(&advance.trees.head.branch);
            return Ok(advance);
        }
        self.advance(trees, now, author)
    }

    /// Updates `trees` to the snapshot `now`, attributing the changes to `author`.
    pub fn advance(&self, trees: &Trees, now: Snapshot, author: Author) -> Result<Advance> {
        let by_others = self.changes_by_others(&trees.head, &now, author)?;
        let Rebased { snapshot: mut base, conflicts: mut collisions } =
            self.rebase_changes(&by_others, &trees.base, &trees.head, author)?;
        let user_edited = author.includes_user() && base != trees.base;
        let author_is_certain = author.includes_user() || self.place == Place::PrivateCopy;
        let edited_during_command = if author_is_certain { Vec::new() } else { self.with_new_text(&collisions)? };

        self.copy_permission_changes(&mut base, &trees.head, &now, author)?;
        let mut mark = None;
        if let Some(old_mark) = &trees.mark {
            let mut updated = self.rebase_changes(&by_others, old_mark, &trees.head, author)?;
            self.copy_permission_changes(&mut updated.snapshot, &trees.head, &now, author)?;
            mark = Some(updated.snapshot);
            // Only conflicts with the changes of the current phase or follow-up matter.
            collisions = updated.conflicts;
        }
        let mut advance = Advance { edited_during_command, ..Advance::to(Trees { base, mark, head: now }) };
        if user_edited {
            advance.taken_over_by_user = Some(collisions.iter().map(|change| change.path.to_string()).collect());
        }
        Ok(advance)
    }

    /// Updates `trees` to the snapshot `now` as the user's changes, except that their edits to the run's own lines stay
    /// part of the run's changes. Otherwise the fix would be in `base` too, and could not be proved again.
    /// A test that the user has edited does become theirs, so that it is protected.
    ///
    /// Also returns the files in which the run's changes now have the user's edits.
    pub fn advance_keeping_fix(
        &self,
        trees: &Trees,
        now: Snapshot,
        is_test: impl Fn(&Change) -> bool,
    ) -> Result<(Advance, Vec<String>)> {
        let (to_tests, to_source): (Vec<_>, Vec<_>) =
            self.snapshots.changes(&trees.head, &now)?.into_iter().partition(is_test);
        let with_tests = self.snapshots.rebase(&to_tests, &trees.head, &trees.base, OnConflict::PreferChange)?;
        let Rebased { snapshot: base, conflicts } =
            self.snapshots.rebase(&to_source, &trees.head, &with_tests.snapshot, OnConflict::PreferTarget)?;
        let mut advance = self.advance(trees, now, Author::User)?;
        advance.trees.base.tree = base.tree;
        if let Some(files) = &mut advance.taken_over_by_user {
            *files = with_tests.conflicts.iter().map(|change| change.path.to_string()).collect();
        }
        Ok((advance, conflicts.iter().map(|change| change.path.to_string()).collect()))
    }

    /// The `changes` that do more than reformat a file. Reverting the others loses nothing that the user typed.
    fn with_new_text(&self, changes: &[Change]) -> Result<Vec<Change>> {
        let mut found = Vec::new();
        for change in changes {
            let Some(after) = &change.to else { continue };
            let before = self.snapshots.read_or_empty(&change.from)?;
            if without_formatting(&before) != without_formatting(&self.snapshots.read(after)?) {
                found.push(change.clone());
            }
        }
        Ok(found)
    }

    /// Copies to `earlier` the permission changes between `head` and `now` that the run did not make.
    fn copy_permission_changes(
        &self,
        earlier: &mut Snapshot,
        head: &Snapshot,
        now: &Snapshot,
        author: Author,
    ) -> Result<()> {
        if author == Author::Run || head.permissions == now.permissions {
            return Ok(());
        }
        let of = |snapshot| TreePermissions::of(snapshot, &self.snapshots);
        let (Some(before), Some(after), Some(mut updated)) = (of(head)?, of(now)?, of(earlier)?) else { return Ok(()) };
        for path in before.differences(&after) {
            let is_by_others = match author {
                Author::RunUntil(end) => self.was_saved_after(path, end),
                _ => true,
            };
            if is_by_others {
                updated.copy_from(&after, path);
            }
        }
        earlier.permissions = Some(updated.store(&self.snapshots)?);
        Ok(())
    }

    /// The changes since `head` that are not the run's.
    fn changes_by_others(&self, head: &Snapshot, now: &Snapshot, author: Author) -> Result<Vec<Change>> {
        if author == Author::Run {
            return Ok(Vec::new());
        }
        let mut changes = self.snapshots.changes(head, now)?;
        match author {
            Author::RunUntil(end) => changes.retain(|change| self.was_saved_after(&change.path, end)),
            Author::Reproduction if !changes.is_empty() => {
                let lost = self.discarded(&changes, self.head_commit().as_ref())?;
                changes.retain(|change| !lost.contains(&change.path.to_string()) && !overwrites_dotenv(change));
            }
            _ => {}
        }
        Ok(changes)
    }

    fn was_saved_after(&self, path: &TreePath, time: SystemTime) -> bool {
        let saved = path.under(&self.root).symlink_metadata().and_then(|file| file.modified());
        saved.is_ok_and(|saved| saved > time)
    }

    /// Applies to `base` the changes that the user or a command made to `head`.
    ///
    /// Lines that both the run and the user changed count as the user's, because `undo` must never revert the user's
    /// edits. Lines that both the run and a command changed count as the run's.
    fn rebase_changes(&self, changes: &[Change], base: &Snapshot, head: &Snapshot, author: Author) -> Result<Rebased> {
        let on_conflict = if author.includes_user() { OnConflict::PreferChange } else { OnConflict::PreferTarget };
        self.snapshots.rebase(changes, head, base, on_conflict)
    }
}

/// `text` without the spaces and punctuation that formatters add and remove.
fn without_formatting(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && !b",;'\"()".contains(byte)).collect()
}

fn overwrites_dotenv(change: &Change) -> bool {
    change.ignored && change.from.is_some() && change.path.is_dotenv()
}
