//! The private copy in which a bisection tries commits. Even an isolated run makes one, so that no build of an old
//! commit is left where its agent works.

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
    /// Whether the user's uncommitted work is more than the tests that are carried back.
    pub had_uncommitted_source: bool,
    lab: Lab,
    today: Snapshot,
    carried: CarriedFiles,
    stop: Stop,
}

/// Says which of today's files are carried back to old commits.
struct CarriedFiles {
    tests: Protected,
    check: CommandLine,
    /// Untracked files. They go along only if the check cannot do without them.
    untracked: HashSet<TreePath>,
    takes_untracked: bool,
}

impl CarriedFiles {
    /// `change` leads from a commit to today. A script that the check names goes along if the commit lacks it.
    fn has(&self, change: &Change) -> bool {
        let path = change.path.text();
        let is_named = |word: &String| Path::new(&*path).ends_with(word.trim_start_matches("./"));
        self.tests.covers(&path)
            || (change.from.is_none() && self.check.words().iter().any(is_named))
            || (self.takes_untracked && self.untracked.contains(&change.path))
    }
}

impl HistoryCopy {
    pub fn make(run: &Run<'_>, head: &CommitId, stop: Stop) -> Result<Self> {
        let project = &run.session.project;
        let check = run.header.settings.check.clone().context("there is no check")?;
        let mut carried =
            CarriedFiles { tests: run.protected()?, check, untracked: HashSet::new(), takes_untracked: false };
        let today = run.state().trees.as_ref().context("there are no snapshots")?.head.clone();

        let mut lab = labs::extra_copy(project, run.state(), "bisect", stop.clone())?;
        let mut work = lab.checkout_mut().drop_uncommitted_work(head, &today)?;
        work.retain(|change| !carried.has(change));
        carried.untracked = work.iter().filter(|change| change.from.is_none()).map(|new| new.path.clone()).collect();
        Ok(Self { had_uncommitted_source: !work.is_empty(), lab, today, carried, stop })
    }

    /// From now on, today's untracked files are at every commit. Returns false if there are none.
    pub fn take_untracked_files_along(&mut self) -> bool {
        self.carried.takes_untracked = true;
        !self.carried.untracked.is_empty()
    }

    pub async fn try_commit(&mut self, commit: &CommitId, run: &Run<'_>) -> Result<CommitStatus> {
        self.stop.check()?;
        let baseline = run.state().flow.baseline().context("the check has not been measured")?;
        self.lab.move_to_commit(commit, &self.today, |change| self.carried.has(change))?;
        if !self.lab.dir().is_dir() {
            return Ok(CommitStatus::Skipped);
        }
        for _ in 0..passes_to_be_good(baseline, run) {
            let check = TestCommand::hidden(&self.carried.check);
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

/// A flaky bug gets as many runs to show itself at each commit as a fix will have to pass.
fn passes_to_be_good(baseline: &Baseline, run: &Run<'_>) -> u32 {
    let fails_steadily = baseline.failures == baseline.runs && run.header.settings.runs.is_none();
    if fails_steadily { 1 } else { baseline.passes_needed }
}
