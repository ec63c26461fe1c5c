//! Keeps the run's changes apart from everyone else's.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::Result;

use super::{Change, Checkout};
use crate::model::snapshot::{Snapshot, Trees};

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

pub struct Advance {
    pub trees: Trees,
    /// `Some` if the user has changed the tree: the files in which that took over a change of the run's.
    pub taken_over_by_user: Option<Vec<String>>,
}

impl Checkout {
    /// Takes a snapshot, and moves `trees` on to it.
    pub fn advance_to_now(&mut self, trees: &Trees, author: Author) -> Result<Advance> {
        let now = self.snapshot()?;
        self.advance(trees, now, author)
    }

    /// Moves `trees` on to the snapshot `now`.
    pub fn advance(&self, trees: &Trees, now: Snapshot, author: Author) -> Result<Advance> {
        let theirs = self.not_the_runs(&trees.head, &now, author)?;
        let by_user = matches!(author, Author::User | Author::RunUntil(_));
        let carry = |base: &Snapshot| self.carry_over(base, &trees.head, &theirs, by_user);
        let ((base, taken_over_by_user), marked) = (carry(&trees.base)?, trees.mark.as_ref().map(carry).transpose()?);
        let (mark, taken_over_by_user) =
            marked.map_or((None, taken_over_by_user), |(mark, taken_over_by_user)| (Some(mark), taken_over_by_user));
        Ok(Advance {
            taken_over_by_user: (by_user && base != trees.base).then_some(taken_over_by_user),
            trees: Trees { base, mark, head: now },
        })
    }

    fn not_the_runs(&self, head: &Snapshot, now: &Snapshot, author: Author) -> Result<Vec<Change>> {
        let mut changes = if author == Author::Run { Vec::new() } else { self.changes(head, now)? };
        match author {
            Author::RunUntil(end) => changes.retain(|change| {
                let saved = change.path.under(&self.root).symlink_metadata().and_then(|file| file.modified());
                saved.is_ok_and(|saved| saved > end)
            }),
            Author::Reproduction if !changes.is_empty() => {
                let lost = self.discarded(&changes, self.head_commit().as_deref())?;
                let overwrites_keys =
                    |change: &Change| change.ignored && change.from.is_some() && change.path.is_dotenv();
                changes.retain(|change| !lost.contains(&change.path.to_string()) && !overwrites_keys(change));
            }
            _ => {}
        }
        Ok(changes)
    }

    /// Makes in `base` the changes that someone else made to `head`. Also returns the files where both changed the
    /// same lines. Those become the user's, since `undo` must never take them; from a command they stay the run's.
    fn carry_over(
        &self,
        base: &Snapshot,
        head: &Snapshot,
        theirs: &[Change],
        by_user: bool,
    ) -> Result<(Snapshot, Vec<String>)> {
        let ours = if theirs.is_empty() { Vec::new() } else { self.changes(base, head)? };
        let originals: BTreeMap<_, _> = ours.into_iter().map(|change| (change.path, change.from)).collect();
        let (mut visible, mut ignored, mut taken_over_by_user) = (Vec::new(), Vec::new(), Vec::new());
        for change in theirs {
            let (entry, collided) = match originals.get(&change.path) {
                Some(original) if by_user => self.weave([&change.from, &change.to, original])?,
                Some(original) => self.weave([&change.from, original, &change.to])?,
                None => (change.to.clone(), false),
            };
            taken_over_by_user.extend((collided && !change.ignored).then(|| change.path.to_string()));
            if change.ignored { &mut ignored } else { &mut visible }.push((change.path.clone(), entry));
        }
        let (tree, ignored) = (self.edit_tree(&base.tree, &visible)?, self.edit_tree(&base.ignored, &ignored)?);
        Ok((Snapshot { tree, ignored }, taken_over_by_user))
    }
}
