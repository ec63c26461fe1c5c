//! The one way in which files of a checkout are replaced: a swap, undo, parking and all the rest.
//!
//! A write is a list of [`Step`]s, each from the version that a file is expected to have to the one that is wanted. The
//! list is recorded before any file is touched, so the next command can finish what a crash has cut short. A file that
//! is neither as expected nor as wanted has been saved by somebody, and is merged instead of being overwritten.

mod copies;
mod files;
mod obstacles;
mod record;
mod step;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use copies::Copies;
pub use record::{Purpose, Record};
pub use step::{Found, Step};

use super::Checkout;
use crate::model::event::Event;
use crate::model::ids::RunId;
use crate::model::text;
use crate::snapshots::{Entry, Sides, TreePath};

/// How often a file is looked at again because it was saved in the instant before it was to be replaced.
const MOST_ROUNDS: usize = 10;

/// A step, and the file as it was when the step was decided on.
pub struct Planned {
    pub step: Step,
    pub found: Found,
}

/// What a write has met with, beyond its steps.
#[derive(Default)]
pub struct Written {
    /// Files that somebody saved while the write was under way.
    pub saved: Vec<Saved>,
    /// Files that stood where a folder had to go, or lay in a folder that a file had to replace.
    pub displaced: Vec<TreePath>,
    /// The folder with the versions that have left the tree, if any have.
    pub copies: Option<PathBuf>,
}

pub struct Saved {
    pub step: Step,
    pub as_saved: Option<Entry>,
    /// What was saved took the place of lines that the step was to write.
    pub overrides: bool,
}

impl Written {
    pub fn saved_paths(&self) -> Vec<&TreePath> {
        self.saved.iter().map(|saved| saved.step.path()).collect()
    }

    /// What the user should be told of it.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        let copies = match &self.copies {
            Some(folder) => format!(". The other versions are in {}", folder.display()),
            None => String::new(),
        };
        if !self.saved.is_empty() {
            remarks.push(format!(
                "These files were saved while daveloop was writing, and the edits were kept: {}{copies}",
                text::list(&self.saved_paths(), 10)
            ));
        }
        if !self.displaced.is_empty() {
            remarks.push(format!("These files were moved out of the way: {}{copies}", text::list(&self.displaced, 10)));
        }
        remarks
    }
}

impl Checkout {
    /// Makes a write that is to last, and keeps a copy of each file that it replaces.
    ///
    /// The caller must then journal `event`, and call [`Self::close_write`]. After a crash, the next command does both.
    pub(super) fn write(&self, plan: Vec<Planned>, run: &RunId, event: Event) -> Result<Written> {
        let mut copies = self.new_copies();
        for Planned { step, found } in &plan {
            if let Some(entry) = &found.entry
                && found.entry != *step.wanted()
            {
                copies.keep_file(step.path(), entry).context("nothing was changed")?;
            }
        }
        let steps = plan.iter().map(|planned| planned.step.clone()).collect();
        let record = Record { steps, purpose: Purpose::Lasting { run: run.clone(), event: Box::new(event) } };
        self.save_record(&record).context("cannot record the change, so no files were changed")?;

        let mut written = Written::default();
        let finish = || {
            let passed_over = self.put_in_place(plan, &mut copies, &mut written)?;
            self.finish_steps(passed_over, &mut copies, &mut written)
        };
        finish().context(record.purpose.what_is_left())?;
        Ok(Written { copies: copies.into_folder(), ..written })
    }

    /// Finishes the write that is recorded, if there is one. It stays recorded until [`Self::close_write`].
    pub fn finish_write(&self) -> Result<Option<(Purpose, Written)>> {
        let Some(Record { steps, purpose }) = self.load_record()? else { return Ok(None) };
        let mut copies = self.new_copies();
        let mut written = Written::default();
        self.remove_temporary_files(&steps);
        self.finish_steps(steps, &mut copies, &mut written).context(purpose.what_is_left())?;
        Ok(Some((purpose, Written { copies: copies.into_folder(), ..written })))
    }

    /// Brings each file to its wanted version, from whatever state it is in. Safe to repeat.
    fn finish_steps(&self, mut steps: Vec<Step>, copies: &mut Copies, written: &mut Written) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            if steps.is_empty() {
                return Ok(());
            }
            let found = self.look_at(steps.iter().map(Step::path))?;
            let mut plan = Vec::new();
            for (mut step, found) in steps.into_iter().zip(found) {
                if found.entry != *step.expected() && found.entry != *step.wanted() {
                    step = self.make_room_for_save(step, &found, copies, written)?;
                }
                plan.push(Planned { step, found });
            }
            steps = self.put_in_place(plan, copies, written)?;
        }
        match steps.first() {
            Some(step) => bail!("another program keeps writing to {}; stop that program", step.path()),
            None => Ok(()),
        }
    }

    /// The step to take instead, now that somebody has saved its file.
    fn make_room_for_save(
        &self,
        step: Step,
        found: &Found,
        copies: &mut Copies,
        written: &mut Written,
    ) -> Result<Step> {
        let as_saved = &found.entry;
        let sides = Sides { base: step.expected(), ours: as_saved, theirs: step.wanted() };
        let mut result = as_saved.clone();
        let mut overrides = true;
        // An editor that never noticed a swap saves the real file with its edits, and that needs no merge.
        if !self.snapshots.builds_on_theirs(sides)? {
            let merged = self.snapshots.merge3(sides)?;
            result = merged.result;
            overrides = merged.collided;
        }
        if let Some(entry) = as_saved
            && result != *as_saved
        {
            copies.keep_version(step.path(), entry)?;
        }
        if let Some(entry) = step.wanted()
            && overrides
        {
            copies.keep_version(step.path(), entry)?;
        }
        let instead = step.between(as_saved.clone(), result);
        written.saved.push(Saved { step, as_saved: as_saved.clone(), overrides });
        Ok(instead)
    }

    /// Takes the steps, moving aside whatever is in their way. Returns those whose file was saved in the meantime.
    fn put_in_place(&self, mut plan: Vec<Planned>, copies: &mut Copies, written: &mut Written) -> Result<Vec<Step>> {
        for obstacle in self.clearing_the_way(&plan)? {
            if let Some(entry) = &obstacle.found.entry {
                copies.keep_file(obstacle.step.path(), entry)?;
            }
            written.displaced.push(obstacle.step.path().clone());
            plan.push(obstacle);
        }
        self.replace_files(plan)
    }
}
