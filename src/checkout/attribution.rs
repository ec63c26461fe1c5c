//! Keeps the run's changes apart from everyone else's.

use std::time::SystemTime;

use anyhow::Result;

use super::Checkout;
use super::permissions::Permissions;
use crate::model::place::Place;
use crate::model::snapshot::{Snapshot, Trees};
use crate::snapshots::{Change, OnConflict, Rebased, TreePath};

/// Who changed the tree since the last snapshot.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Run,
    /// The run, whose processes were all gone by this time. A file that was saved later is the user's.
    RunUntil(SystemTime),
    /// A check or a suite. What it does to lines that the run has changed stays with that change.
    Command,
    /// Commands, among them one that the agent wrote. So the run answers for any work that they discard.
    Reproduction,
    User,
}

impl Author {
    /// Whether the changes that are not the run's are the user's, rather than a command's.
    fn includes_user(self) -> bool {
        matches!(self, Self::User | Self::RunUntil(_))
    }
}

pub struct Advance {
    pub trees: Trees,
    /// `Some` if the user has changed the tree: the files in which that took over a change of the run's.
    pub taken_over_by_user: Option<Vec<String>>,
    /// Changes to lines of the run's that came while a command ran, and that a person may have typed.
    pub edited_during_command: Vec<Change>,
    /// The branch that was checked out during a turn.
    pub switched_to: Option<String>,
}

impl Advance {
    /// To trees in which nobody else has had a part.
    pub fn to(trees: Trees) -> Self {
        Self { trees, taken_over_by_user: None, edited_during_command: Vec::new(), switched_to: None }
    }
}

impl Checkout {
    /// Takes a snapshot, and moves `trees` on to it.
    pub fn advance_to_now(&mut self, trees: &Trees, author: Author) -> Result<Advance> {
        let now = self.snapshot_after(Some(&trees.head))?;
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

    /// Moves `trees` on to the snapshot `now`.
    pub fn advance(&self, trees: &Trees, now: Snapshot, author: Author) -> Result<Advance> {
        let by_others = self.changes_by_others(&trees.head, &now, author)?;
        let Rebased { snapshot: mut base, conflicts: mut collisions } =
            self.carry_over(&by_others, &trees.base, &trees.head, author)?;
        let user_edited = author.includes_user() && base != trees.base;
        let leaves_no_doubt = author.includes_user() || self.place == Place::PrivateCopy;
        let edited_during_command = if leaves_no_doubt { Vec::new() } else { self.with_new_text(&collisions)? };

        self.carry_permissions_over(&mut base, &trees.head, &now, author)?;
        let mut mark = None;
        if let Some(old_mark) = &trees.mark {
            let mut carried = self.carry_over(&by_others, old_mark, &trees.head, author)?;
            self.carry_permissions_over(&mut carried.snapshot, &trees.head, &now, author)?;
            mark = Some(carried.snapshot);
            // In a sweep, only the changes of the current phase are still at stake.
            collisions = carried.conflicts;
        }
        let mut advance = Advance { edited_during_command, ..Advance::to(Trees { base, mark, head: now }) };
        if user_edited {
            advance.taken_over_by_user = Some(collisions.iter().map(|change| change.path.to_string()).collect());
        }
        Ok(advance)
    }

    /// Those of `changes` that do more than a formatter would. Taking the others back loses nothing that was typed.
    fn with_new_text(&self, changes: &[Change]) -> Result<Vec<Change>> {
        let mut found = Vec::new();
        for change in changes {
            let Some(after) = &change.to else { continue };
            let before = self.snapshots.read_or_empty(&change.from)?;
            if without_layout(&before) != without_layout(&self.snapshots.read(after)?) {
                found.push(change.clone());
            }
        }
        Ok(found)
    }

    /// Gives `earlier` the permissions that someone other than the run has set between `head` and `now`.
    fn carry_permissions_over(
        &self,
        earlier: &mut Snapshot,
        head: &Snapshot,
        now: &Snapshot,
        author: Author,
    ) -> Result<()> {
        if author == Author::Run || head.permissions == now.permissions {
            return Ok(());
        }
        let of = |snapshot| Permissions::of(snapshot, &self.snapshots);
        let (Some(before), Some(after), Some(mut carried)) = (of(head)?, of(now)?, of(earlier)?) else { return Ok(()) };
        for path in before.differences(&after) {
            let is_by_others = match author {
                Author::RunUntil(end) => self.was_saved_after(path, end),
                _ => true,
            };
            if is_by_others {
                carried.take_from(&after, path);
            }
        }
        earlier.permissions = Some(carried.store(&self.snapshots)?);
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
                changes.retain(|change| !lost.contains(&change.path.to_string()) && !overwrites_keys(change));
            }
            _ => {}
        }
        Ok(changes)
    }

    fn was_saved_after(&self, path: &TreePath, time: SystemTime) -> bool {
        let saved = path.under(&self.root).symlink_metadata().and_then(|file| file.modified());
        saved.is_ok_and(|saved| saved > time)
    }

    /// Makes in `base` the changes that someone else made to `head`.
    ///
    /// Lines that the user has changed too become the user's, since `undo` must never take them. Lines that a command
    /// has changed too stay the run's.
    fn carry_over(&self, changes: &[Change], base: &Snapshot, head: &Snapshot, author: Author) -> Result<Rebased> {
        let on_conflict = if author.includes_user() { OnConflict::MakeTheChange } else { OnConflict::KeepTheTarget };
        self.snapshots.rebase(changes, head, base, on_conflict)
    }
}

/// `text` without the spaces and punctuation that formatters add and remove.
fn without_layout(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && !b",;'\"()".contains(byte)).collect()
}

fn overwrites_keys(change: &Change) -> bool {
    change.ignored && change.from.is_some() && change.path.is_dotenv()
}
