//! Where the reviewer and its commands work: in a private copy, so that nothing they do has to be taken back.

use std::path::Path;

use anyhow::Result;

use crate::checkout::Author;
use crate::lab::{Lab, TestCommand, Version};
use crate::model::event::Sink;
use crate::model::trial::{ExpectedResult, Trial};
use crate::run::{CopyOrReason, Run};

pub enum ReviewWorkplace {
    OwnCopy(Box<Lab>),
    /// No copy could be had, so the reviewer shares the run's files. What it changes there stays.
    RunsFolder,
}

impl ReviewWorkplace {
    /// Makes a copy of the fix. `test` passed when the claim was judged, and shows whether commands work in the copy.
    pub async fn open(run: &mut Run<'_>, test: Option<&ExpectedResult>) -> Result<Self> {
        run.changes().snapshot_if_needed()?;
        match working_copy(run, test).await? {
            Ok(lab) => Ok(Self::OwnCopy(Box::new(lab))),
            Err(reason) => {
                run.note(format!("The review works on the same files as the fix, because {reason}."));
                Ok(Self::RunsFolder)
            }
        }
    }

    pub fn copy(&self) -> Option<&Lab> {
        match self {
            Self::OwnCopy(lab) => Some(lab),
            Self::RunsFolder => None,
        }
    }

    /// The folder on disk in which the reviewer and its commands start.
    pub fn dir<'a>(&'a self, run: &'a Run<'_>) -> &'a Path {
        self.copy().map_or(run.dir(), Lab::dir)
    }

    /// Runs a command that the reviewer wrote.
    pub async fn run(&mut self, run: &mut Run<'_>, command: TestCommand<'_>, version: Version<'_>) -> Result<Trial> {
        match self {
            Self::OwnCopy(lab) => lab.run(command, version, &mut run.recorder).await,
            Self::RunsFolder => {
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
