//! Keeps the run's changes apart from everyone else's.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::Result;

use super::Checkout;
use crate::model::snapshot::{Snapshot, Trees};
use crate::snapshots::{Change, Edit, Entry, Sides, TreePath};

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
}

/// An earlier snapshot, with someone else's changes made in it.
struct CarriedOver {
    snapshot: Snapshot,
    /// The visible files in which they and the run have changed the same lines.
    collisions: Vec<String>,
}

impl Checkout {
    /// Takes a snapshot, and moves `trees` on to it.
    pub fn advance_to_now(&mut self, trees: &Trees, author: Author) -> Result<Advance> {
        let now = self.snapshot()?;
        self.advance(trees, now, author)
    }

    /// Moves `trees` on to the snapshot `now`.
    pub fn advance(&self, trees: &Trees, now: Snapshot, author: Author) -> Result<Advance> {
        let by_others = self.changes_by_others(&trees.head, &now, author)?;
        let CarriedOver { snapshot: base, mut collisions } =
            self.carry_over(&by_others, &trees.base, &trees.head, author)?;
        let mut mark = None;
        if let Some(old_mark) = &trees.mark {
            let carried = self.carry_over(&by_others, old_mark, &trees.head, author)?;
            mark = Some(carried.snapshot);
            // In a sweep, only the changes of the current phase are still at stake.
            collisions = carried.collisions;
        }
        let user_edited = author.includes_user() && base != trees.base;
        Ok(Advance { trees: Trees { base, mark, head: now }, taken_over_by_user: user_edited.then_some(collisions) })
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
                let lost = self.discarded(&changes, self.head_commit().as_deref())?;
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
    fn carry_over(&self, changes: &[Change], base: &Snapshot, head: &Snapshot, author: Author) -> Result<CarriedOver> {
        let mut collisions = Vec::new();
        if changes.is_empty() {
            return Ok(CarriedOver { snapshot: base.clone(), collisions });
        }
        let by_run = self.snapshots.changes(base, head)?;
        let originals: BTreeMap<_, _> = by_run.into_iter().map(|change| (change.path, change.from)).collect();
        let mut visible_edits = Vec::new();
        let mut ignored_edits = Vec::new();
        for change in changes {
            let mut edit = Edit { path: change.path.clone(), entry: change.to.clone() };
            if let Some(original) = originals.get(&change.path) {
                let merged = self.snapshots.merge3(sides(change, original, author))?;
                edit.entry = merged.result;
                if merged.collided && !change.ignored {
                    collisions.push(change.path.to_string());
                }
            }
            if change.ignored {
                ignored_edits.push(edit);
            } else {
                visible_edits.push(edit);
            }
        }
        let snapshot = Snapshot {
            tree: self.snapshots.edit_tree(&base.tree, &visible_edits)?,
            ignored: self.snapshots.edit_tree(&base.ignored, &ignored_edits)?,
        };
        Ok(CarriedOver { snapshot, collisions })
    }
}

/// The merge of someone's `change` with the way back to the `original`, which is the file without the run.
///
/// Lines that the user has changed too become the user's, since `undo` must never take them. Lines that a command has
/// changed too stay the run's.
fn sides<'a>(change: &'a Change, original: &'a Option<Entry>, author: Author) -> Sides<&'a Option<Entry>> {
    if author.includes_user() {
        Sides { base: &change.from, ours: &change.to, theirs: original }
    } else {
        Sides { base: &change.from, ours: original, theirs: &change.to }
    }
}

fn overwrites_keys(change: &Change) -> bool {
    change.ignored && change.from.is_some() && change.path.is_dotenv()
}
