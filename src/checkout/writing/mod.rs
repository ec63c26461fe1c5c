//! Replaces files in a checkout. Swaps, undo, parking and all other writes go through this module.
//!
//! A write is a list of [`WriteStep`]s, each from a file's expected version to its wanted version. The list is recorded
//! before any file is touched, so that the next command can finish a write that a crash interrupted. A file that
//! matches neither version has been saved by the user or another program, and is merged instead of overwritten.

mod copies;
mod files;
mod obstacles;
mod record;
mod step;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use copies::Copies;
pub use record::{WritePurpose, WriteRecord};
pub use step::{FileOnDisk, WriteStep};

use super::Checkout;
use crate::model::event::Event;
use crate::model::ids::RunId;
use crate::model::text;
use crate::snapshots::{Entry, Sides, TreePath, spelling_key};

/// How many times a step is tried if its file keeps being saved just before it is replaced.
const MAX_WRITE_ROUNDS: usize = 10;

/// A step, and the state of its file when the step was planned.
pub struct PlannedStep {
    pub step: WriteStep,
    pub found: FileOnDisk,
}

/// What happened during a write, apart from its planned steps.
#[derive(Default)]
pub struct WriteOutcome {
    /// Files that the user or another program saved during the write.
    pub saved: Vec<ConcurrentSave>,
    /// Files that were moved away because they were where a folder had to go, or in a folder that a file had to
    /// replace.
    pub displaced: Vec<TreePath>,
    /// The folder with copies of the replaced versions, if there are any.
    pub copies: Option<PathBuf>,
}

/// A file that the user or another program saved during a write.
pub struct ConcurrentSave {
    pub step: WriteStep,
    pub as_saved: Option<Entry>,
    /// Whether the saved edits replaced lines that the step was going to write.
    pub overrides: bool,
}

impl WriteOutcome {
    pub fn saved_paths(&self) -> Vec<&TreePath> {
        self.saved.iter().map(|saved| saved.step.path()).collect()
    }

    /// The notes to show the user about this write.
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
    /// Makes a permanent write, and keeps a copy of each file that it replaces.
    ///
    /// The caller must then journal `event`, and call [`Self::close_write`]. After a crash, the next command does both.
    pub(super) fn write(&self, plan: Vec<PlannedStep>, run: &RunId, event: Event) -> Result<WriteOutcome> {
        let mut copies = self.new_copies();
        for PlannedStep { step, found } in &plan {
            if let Some(entry) = &found.entry
                && found.entry != step.change.wanted
            {
                copies.keep_file(step.path(), entry).context("nothing was changed")?;
            }
        }
        let steps = plan.iter().map(|planned| planned.step.clone()).collect();
        let record =
            WriteRecord { steps, purpose: WritePurpose::Permanent { run: run.clone(), event: Box::new(event) } };
        self.save_record(&record).context("cannot record the change, so no files were changed")?;

        let mut written = WriteOutcome::default();
        let finish = || {
            let skipped = self.put_in_place(plan, &mut copies, &mut written)?;
            self.finish_steps(skipped, &mut copies, &mut written)
        };
        finish().context(record.purpose.failure_message())?;
        Ok(WriteOutcome { copies: copies.into_folder(), ..written })
    }

    /// Finishes the write that is recorded, if there is one. It stays recorded until [`Self::close_write`].
    pub fn finish_write(&self) -> Result<Option<(WritePurpose, WriteOutcome)>> {
        let Some(WriteRecord { steps, purpose }) = self.load_record()? else { return Ok(None) };
        let mut copies = self.new_copies();
        let mut written = WriteOutcome::default();
        self.remove_temporary_files(&steps);
        self.finish_steps(steps, &mut copies, &mut written).context(purpose.failure_message())?;
        Ok(Some((purpose, WriteOutcome { copies: copies.into_folder(), ..written })))
    }

    /// Brings each file to its wanted version, from whatever state it is in. Safe to repeat.
    fn finish_steps(&self, mut steps: Vec<WriteStep>, copies: &mut Copies, written: &mut WriteOutcome) -> Result<()> {
        for _ in 0..MAX_WRITE_ROUNDS {
            if steps.is_empty() {
                return Ok(());
            }
            let found = self.read_from_disk(steps.iter().map(WriteStep::path))?;
            let mut plan: Vec<_> =
                steps.into_iter().zip(found).map(|(step, found)| PlannedStep { step, found }).collect();
            for saved in 0..plan.len() {
                let PlannedStep { step, found } = &plan[saved];
                if found.entry == step.change.expected || found.entry == step.change.wanted {
                    continue;
                }
                match position_of_new_name(step, &plan) {
                    Some(renamed) => {
                        // The edits belong to the file under its new name.
                        let new_name = &plan[renamed].step;
                        let edit = new_name.between(step.change.expected.clone(), new_name.change.wanted.clone());
                        let merged = self.merge_with_save(edit, found, copies, written)?;
                        plan[saved].step = step.between(found.entry.clone(), None);
                        plan[renamed].step = merged.between(None, merged.change.wanted.clone());
                    }
                    None => plan[saved].step = self.merge_with_save(step.clone(), found, copies, written)?,
                }
            }
            steps = self.put_in_place(plan, copies, written)?;
        }
        match steps.first() {
            Some(step) => bail!("another program keeps writing to {}; stop that program", step.path()),
            None => Ok(()),
        }
    }

    /// Merges a step with edits that were saved to its file in the meantime. Returns the step to apply instead.
    fn merge_with_save(
        &self,
        step: WriteStep,
        found: &FileOnDisk,
        copies: &mut Copies,
        written: &mut WriteOutcome,
    ) -> Result<WriteStep> {
        let as_saved = &found.entry;
        let sides = Sides { base: &step.change.expected, ours: as_saved, theirs: &step.change.wanted };
        let mut result = as_saved.clone();
        let mut overrides = true;
        // An editor that never noticed a swap saves the real file with its edits, and that needs no merge.
        if !self.snapshots.builds_on_theirs(sides)? {
            let merged = self.snapshots.merge3(sides)?;
            result = merged.result;
            overrides = merged.conflicted;
        }
        if let Some(entry) = as_saved
            && result != *as_saved
        {
            copies.keep_version(step.path(), entry)?;
        }
        if let Some(entry) = &step.change.wanted
            && overrides
        {
            copies.keep_version(step.path(), entry)?;
        }
        let instead = step.between(as_saved.clone(), result);
        written.saved.push(ConcurrentSave { step, as_saved: as_saved.clone(), overrides });
        Ok(instead)
    }

    /// Applies the steps, moving aside any file that blocks them. Returns those whose file was saved in the meantime.
    fn put_in_place(
        &self,
        mut plan: Vec<PlannedStep>,
        copies: &mut Copies,
        written: &mut WriteOutcome,
    ) -> Result<Vec<WriteStep>> {
        for obstacle in self.obstacle_removals(&plan)? {
            if let Some(entry) = &obstacle.found.entry {
                copies.keep_file(obstacle.step.path(), entry)?;
            }
            written.displaced.push(obstacle.step.path().clone());
            plan.push(obstacle);
        }
        self.replace_files(plan)
    }
}

/// If `step` removes a file that `plan` renames in case, the position of the step that creates the new name.
fn position_of_new_name(step: &WriteStep, plan: &[PlannedStep]) -> Option<usize> {
    if step.change.wanted.is_some() {
        return None;
    }
    let key = spelling_key(step.path().as_bytes());
    plan.iter().position(|PlannedStep { step: other, found }| {
        let is_created = other.change.expected.is_none() && other.change.wanted.is_some() && found.entry.is_none();
        is_created && spelling_key(other.path().as_bytes()) == key
    })
}
