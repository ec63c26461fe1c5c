//! Where the reviewer and its commands work: in a private copy, so that nothing they do has to be taken back.

use std::path::Path;

use anyhow::Result;

use crate::checkout::Author;
use crate::lab::{Lab, TestCommand, Version};
use crate::model::event::Sink;
use crate::model::experiment::ExpectedResult;
use crate::model::text;
use crate::model::trial::Trial;
use crate::run::{CopyOrReason, Run};

pub enum ReviewWorkplace {
    OwnCopy(Box<Lab>),
    /// No copy could be had, so the reviewer shares the run's files. What it changes there stays.
    SharedWithFix,
}

impl ReviewWorkplace {
    /// Makes a copy of the fix. `test` passed when the claim was judged, and shows whether commands work in the copy.
    pub async fn open(run: &mut Run<'_>, test: Option<&ExpectedResult>) -> Result<Self> {
        run.changes().snapshot_if_needed()?;
        match working_copy(run, test).await? {
            Ok(lab) => Ok(Self::OwnCopy(Box::new(lab))),
            Err(reason) => {
                run.note(format!("The review works on the same files as the fix, because {reason}."));
                Ok(Self::SharedWithFix)
            }
        }
    }

    pub fn copy(&self) -> Option<&Lab> {
        match self {
            Self::OwnCopy(lab) => Some(lab),
            Self::SharedWithFix => None,
        }
    }

    /// The folder on disk in which the reviewer and its commands start.
    pub fn dir<'a>(&'a self, run: &'a Run<'_>) -> &'a Path {
        self.copy().map_or(run.dir(), Lab::dir)
    }

    /// Deals with what the reviewer may have done to the run's files, if it had no copy.
    pub async fn after_turn(&self, run: &mut Run<'_>) -> Result<()> {
        let Self::SharedWithFix = self else { return Ok(()) };
        // The reviewer may have built a version of its own.
        run.forget_build();
        // A run that makes changes counts the reviewer's among them, so `diff` shows them and `undo` takes them back.
        if run.header.task.makes_changes() || run.state().copy.is_some() {
            return Ok(());
        }
        let Some(before) = run.trees().map(|trees| trees.head.tree.clone()) else { return Ok(()) };
        let now = run.in_lab(async |lab, _| lab.checkout_mut().snapshot()).await?;
        let reverts = run.checkout().snapshots().tree_changes(&now.tree, &before)?;
        if let Some(folder) = run.checkout().keep_results_of(&reverts)? {
            let files: Vec<_> = reverts.iter().map(|change| &change.path).collect();
            run.warn(format!(
                "These files changed while the reviewer was working in your folder, and stay as they are now: {}. If \
                 you did not edit them, your versions are in {}",
                text::list(&files, 10),
                folder.display()
            ));
        }
        Ok(())
    }

    /// Runs a command that the reviewer wrote.
    pub async fn run(&mut self, run: &mut Run<'_>, command: TestCommand<'_>, version: Version<'_>) -> Result<Trial> {
        match self {
            Self::OwnCopy(lab) => lab.run(command, version, &mut run.recorder).await,
            Self::SharedWithFix => {
                run.changes().expect_changes_by(Author::Reproduction);
                run.in_lab(async |lab, sink| lab.run(command, version, sink).await).await
            }
        }
    }

    pub fn close(self) {
        if let Self::OwnCopy(lab) = self {
            lab.close();
        }
    }
}

/// Makes a copy, unless `test` fails there for a reason of its own, as when direnv does not trust the new folder.
async fn working_copy(run: &mut Run<'_>, test: Option<&ExpectedResult>) -> Result<CopyOrReason> {
    let (mut lab, test) = match (run.temporary_copy("review")?, test) {
        (Ok(lab), Some(test)) => (lab, test),
        (untested, _) => return Ok(untested),
    };
    let command = TestCommand::hidden(&test.command).in_fixed_order();
    let trial = lab.run(command, Version::Current, &mut run.recorder).await;
    if trial.as_ref().is_ok_and(|trial| !trial.score().is_worse_than(test.score)) {
        return Ok(Ok(lab));
    }
    lab.close();
    trial.map(|_| Err(format!("this command fails in a private copy: {}", test.command)))
}
