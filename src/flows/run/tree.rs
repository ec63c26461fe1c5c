//! The run's dealings with the working tree: snapshots, taking changes back, and commits.

use anyhow::Result;

use super::Run;
use crate::checkout::{Advance, Author, Change, Checkout, Undo};
use crate::model::event::{Event, Sink};
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::Placement;
use crate::model::text;
use crate::process::Stop;
use crate::snapshots::git_is_installed;

impl Run<'_> {
    /// Takes the first snapshot. On a resume, whatever has changed since the last one is the user's.
    pub fn guard_tree(&mut self, without: &str) -> Result<()> {
        if self.header.settings.no_git || !git_is_installed() {
            let cause = if self.header.settings.no_git { "--no-git" } else { "git is not installed" };
            self.warn(format!("No snapshots ({cause}): {without}."));
            return Ok(());
        }
        let (mut checkout, mut conflicts) = (self.session.project.checkout(), Vec::new());
        if let Some(trees) = self.state().trees.as_ref().filter(|_| self.state().placement == Placement::Parked) {
            conflicts = checkout.redo(&trees.base, &trees.head)?;
            self.emit(Event::Unparked);
            if !conflicts.is_empty() {
                let (files, copies) = (text::list(&conflicts, 10), self.replaced_dir());
                self.warn(format!(
                    "Parked edits to {files} no longer apply. The agent's versions are in {}.",
                    copies.display()
                ));
            }
        }
        let report = self.header.settings.junit.as_ref().map(|path| self.header.dir.join(path));
        let own = ["/dev/stdout", "/dev/stderr"].iter().filter_map(|stream| std::fs::canonicalize(stream).ok());
        let earlier = self.state().trees.as_ref().map(|trees| &trees.head);
        let now = checkout.first_snapshot(&own.chain(report).collect::<Vec<_>>(), earlier)?;
        let mut advance = match &self.state().trees {
            Some(trees) => checkout.advance(trees, now, Author::User)?,
            None => Advance { trees: Trees { base: now.clone(), mark: None, head: now }, taken_over_by_user: None },
        };
        // Those were dropped, not taken over.
        advance.taken_over_by_user.iter_mut().for_each(|files| files.retain(|file| !conflicts.contains(file)));
        self.checkout = Some(checkout);
        self.record(advance)
    }

    /// Takes a snapshot, and puts what has changed down to `author`.
    pub(super) fn snapshot(&mut self, author: Author) -> Result<()> {
        let (Some(checkout), Some(trees)) = (&mut self.checkout, &self.recorder.state.trees) else { return Ok(()) };
        let advance = checkout.advance_to_now(trees, author)?;
        self.unrecorded = None;
        self.record(advance)
    }

    /// Keeps what commands or the user have changed out of what the run does next.
    pub fn catch_up(&mut self) -> Result<()> {
        self.unrecorded.map_or(Ok(()), |author| self.snapshot(author))
    }

    fn record(&mut self, advance: Advance) -> Result<()> {
        let Some(checkout) = &mut self.checkout else { return Ok(()) };
        let left_out = checkout.take_left_out();
        self.recorder.advance(checkout, advance)?;
        if !left_out.is_empty() {
            self.warn(format!(
                "Not in snapshots, being untracked and over 10 MiB, unreadable, or an ignored file that was moved: {}",
                text::list(&left_out, 10)
            ));
        }
        self.recorder.check()
    }

    pub fn replaced_dir(&self) -> std::path::PathBuf {
        self.session.project.home.replaced_dir(&self.header.id)
    }

    pub fn checkout(&self) -> Option<&Checkout> {
        self.checkout.as_ref()
    }

    /// Notes the tree as it is now, unless a phase that was cut short has done so.
    pub fn mark(&mut self) -> Result<()> {
        self.catch_up()?;
        let unmarked = self.state().trees.clone().filter(|trees| trees.mark.is_none());
        let marked = unmarked.map(|trees| Trees { mark: Some(trees.head.clone()), ..trees });
        marked.map_or(Ok(()), |trees| self.record(Advance { trees, taken_over_by_user: None }))
    }

    /// The marked tree, and the tree as it is now.
    pub fn since_mark(&self) -> Option<(Snapshot, Snapshot)> {
        self.state().trees.clone().and_then(|trees| Some((trees.mark?, trees.head)))
    }

    /// Takes back those changes since the mark that are `unwanted`, and returns their paths.
    pub fn revert_to_mark(&mut self, unwanted: impl Fn(&Change) -> bool) -> Result<Vec<String>> {
        self.catch_up()?;
        let (Some(checkout), Some((mark, head))) = (&self.checkout, self.since_mark()) else { return Ok(Vec::new()) };
        let changes: Vec<_> = checkout.changes(&mark, &head)?.into_iter().filter(unwanted).collect();
        if !changes.is_empty() {
            checkout.undo(&changes, true, &self.replaced_dir())?;
            self.snapshot(Author::Run)?;
        }
        Ok(changes.iter().map(|change| change.path.to_string()).collect())
    }

    /// Takes back all changes since the mark, after a turn that could only read. They may have been the user's.
    pub fn revert_readers_changes(&mut self, reader: &str) -> Result<()> {
        let reverted = self.revert_to_mark(|_| true)?;
        if !reverted.is_empty() {
            let (files, copies) = (text::list(&reverted, 10), self.replaced_dir());
            self.warn(format!(
                "The {reader} may only read, so changes to {files} were taken back. Copies are in {}.",
                copies.display()
            ));
        }
        Ok(())
    }

    /// Takes the run's changes out of the tree, so that the next bug starts clean. `resume` puts them back.
    pub fn park(&mut self) -> Result<()> {
        self.catch_up()?;
        let (Some(checkout), Some(trees)) = (&self.checkout, &self.state().trees) else { return Ok(()) };
        let changes = checkout.changes(&trees.base, &trees.head)?;
        match checkout.undo(&changes, false, &self.replaced_dir())? {
            Undo::Done { .. } => self.emit(Event::Parked),
            Undo::Refused(files) => {
                self.warn(format!("Not parked, because these changed meanwhile: {}", text::list(&files, 10)))
            }
        }
        Ok(())
    }

    /// Commits the changes from `from` to `to`. A refusal is a warning: the changes are still in the tree.
    pub async fn commit(&mut self, from: &Snapshot, to: &Snapshot, subject: &str, body: &str) {
        let Some(checkout) = &self.checkout else { return };
        if !self.state().taken_over_by_user.is_empty() {
            let files = text::list(&self.state().taken_over_by_user, 10);
            return self.warn(format!("Nothing was committed, because the fix overlaps your edits to {files}."));
        }
        let subject = text::headline(&self.recorder.secrets.mask(subject), 72);
        let message = format!("{subject}\n\n{}\n", text::clean(&self.recorder.secrets.mask(body)));
        match checkout.commit(from, to, &message, &Stop::only_if_urgent()).await {
            Ok(Some(commit)) => self.emit(Event::Committed { commit, subject }),
            Ok(None) => {}
            Err(error) => self.warn(format!("Nothing was committed, and the changes are in the tree: {error:#}")),
        }
        // Hooks may have reformatted files.
        self.unrecorded.get_or_insert(Author::Command);
    }
}
