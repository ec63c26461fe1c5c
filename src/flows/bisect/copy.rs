//! The private copy in which a bisection tries commits. Even an isolated run makes a separate one, so that no build of
//! an old commit is left where its agent works.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use crate::lab::{Lab, Protected, TestCommand, Version};
use crate::model::bisection::CommitStatus;
use crate::model::ids::CommitId;
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::model::trial::Baseline;
use crate::process::Stop;
use crate::proof::bisection::status_of;
use crate::run::{Run, labs};
use crate::snapshots::{Change, TreePath};

pub struct HistoryCopy {
    /// Whether the user's uncommitted work includes anything besides the files that are copied to old commits.
    pub had_uncommitted_source: bool,
    lab: Lab,
    current: Snapshot,
    copied: CopiedFiles,
    stop: Stop,
}

/// Selects the current files that are copied to each old commit.
struct CopiedFiles {
    tests: Protected,
    check: CommandLine,
    /// Untracked files. They are copied only if the check does not pass at the good revision without them.
    untracked: HashSet<TreePath>,
    includes_untracked: bool,
}

impl CopiedFiles {
    /// Whether to copy the file of `change`, which leads from an old commit to the current files. A script that the
    /// check names is copied if the commit lacks it.
    fn includes(&self, change: &Change) -> bool {
        let path = change.path.text();
        let is_named = |word: &String| Path::new(&*path).ends_with(word.trim_start_matches("./"));
        self.tests.covers(&path)
            || (change.from.is_none() && self.check.words().iter().any(is_named))
            || (self.includes_untracked && self.untracked.contains(&change.path))
    }
}

impl HistoryCopy {
    pub fn make(run: &Run<'_>, head: &CommitId, stop: Stop) -> Result<Self> {
        let project = &run.session.project;
        let check = run.header.settings.check.clone().context("there is no check")?;
        let mut copied =
            CopiedFiles { tests: run.protected()?, check, untracked: HashSet::new(), includes_untracked: false };
        let current = run.state().trees.as_ref().context("there are no snapshots")?.head.clone();

        let mut lab = labs::extra_copy(project, run.state(), "bisect", stop.clone(), stop.clone())?;
        let mut work = lab.checkout_mut().drop_uncommitted_work(head, &current)?;
        work.retain(|change| !copied.includes(change));
        copied.untracked = work.iter().filter(|change| change.from.is_none()).map(|new| new.path.clone()).collect();
        Ok(Self { had_uncommitted_source: !work.is_empty(), lab, current, copied, stop })
    }

    /// Copies the current untracked files to every commit that is tried after this. Returns false if there are none.
    pub fn include_untracked_files(&mut self) -> bool {
        self.copied.includes_untracked = true;
        !self.copied.untracked.is_empty()
    }

    pub async fn try_commit(&mut self, commit: &CommitId, run: &Run<'_>) -> Result<CommitStatus> {
        self.stop.check()?;
        let baseline = run.state().flow.baseline().context("the check has not been measured")?;
        self.lab.move_to_commit(commit, &self.current, |change| self.copied.includes(change))?;
        if !self.lab.dir().is_dir() {
            return Ok(CommitStatus::Skipped);
        }
        for _ in 0..passes_to_be_good(baseline, run) {
            let check = TestCommand::hidden(&self.copied.check).under(run.state().flow.condition());
            let status = status_of(&self.lab.run(check, Version::Current, &mut Vec::new()).await?, &baseline.trial);
            if status != CommitStatus::Good {
                return Ok(status);
            }
        }
        Ok(CommitStatus::Good)
    }

    pub fn remove(self) {
        self.lab.close();
    }
}

/// How many times the check must pass for a commit to be good. For a flaky bug, that is as often as a fix must pass.
fn passes_to_be_good(baseline: &Baseline, run: &Run<'_>) -> u32 {
    let fails_steadily = baseline.failures == baseline.runs && run.header.settings.runs.is_none();
    if fails_steadily { 1 } else { baseline.passes_needed }
}
