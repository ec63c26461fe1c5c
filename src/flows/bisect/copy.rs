//! The private copy in which a bisection tries commits. Even an isolated run makes one, so that no build of an old
//! commit is left where its agent works.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::checkout::Checkout;
use crate::lab::{Memory, Protected, Tester};
use crate::model::bisection::CommitStatus;
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::model::trial::{Baseline, Role};
use crate::process::Stop;
use crate::proof::bisection::status_of;
use crate::run::Run;
use crate::run::own_copy::{self, OwnCopy};
use crate::run::variables;
use crate::run::workplace::Workplace;
use crate::snapshots::{Change, TreePath};
use crate::store::{Liveness, files};

pub struct HistoryCopy {
    /// Whether the user's uncommitted work is more than the tests that are carried back.
    pub had_uncommitted_source: bool,
    checkout: Checkout,
    dir: PathBuf,
    copy: OwnCopy,
    today: Snapshot,
    carried: CarriedFiles,
    memory: Memory,
    stop: Stop,
    /// Keeps other commands from clearing the copy away.
    _liveness: Liveness,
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
        let is_named = |word: &&str| Path::new(&*path).ends_with(word.trim_start_matches("./"));
        self.tests.covers(&path)
            || (change.from.is_none() && self.check.words().iter().any(is_named))
            || (self.takes_untracked && self.untracked.contains(&change.path))
    }
}

impl HistoryCopy {
    pub fn make(run: &Run<'_>, head: &str, stop: Stop) -> Result<Self> {
        let project = &run.session.project;
        let check = run.header.settings.check.clone().context("there is no check")?;
        let mut carried =
            CarriedFiles { tests: run.protected()?, check, untracked: HashSet::new(), takes_untracked: false };
        let today = run.state().trees.as_ref().context("there are no snapshots")?.head.clone();

        let mut part = run.state().clone();
        part.header.id = run.header.id_of_part("bisect");
        let records = project.home.run_dir(&part.header.id);
        files::create_private_dir(&records)?;
        let liveness = Liveness::claim(&records)?;
        let Workplace { mut checkout, dir, copy } = own_copy::lay_out(project, &part, &stop)?;
        let copy = copy.context("no copy was made")?;
        let mut work = checkout.drop_uncommitted_work(head, &today)?;
        work.retain(|change| !carried.has(change));
        carried.untracked = work.iter().filter(|change| change.from.is_none()).map(|new| new.path.clone()).collect();
        Ok(Self {
            had_uncommitted_source: !work.is_empty(),
            checkout,
            dir,
            copy,
            today,
            carried,
            memory: Memory::default(),
            stop,
            _liveness: liveness,
        })
    }

    /// From now on, today's untracked files are at every commit. Returns false if there are none.
    pub fn take_untracked_files_along(&mut self) -> bool {
        self.carried.takes_untracked = true;
        !self.carried.untracked.is_empty()
    }

    pub async fn try_commit(&mut self, commit: &str, run: &Run<'_>) -> Result<CommitStatus> {
        self.stop.check()?;
        let baseline = run.state().flow.baseline().context("the check has not been measured")?;
        self.checkout.visit(commit, &self.today, |change| self.carried.has(change))?;
        if !self.dir.is_dir() {
            return Ok(CommitStatus::Skipped);
        }
        self.memory.tree_is(None);
        let mut tester = Tester {
            dir: &self.dir,
            root: self.checkout.root(),
            entrance: &self.copy.files.entrance,
            server_lock: Some(run.session.project.home.server_lock_file()),
            settings: &run.header.settings,
            sandbox: run.sandbox.as_ref(),
            variables: variables::for_commands(&run.header),
            stop: &self.stop,
            sink: &mut Vec::new(),
            memory: &mut self.memory,
        };
        for _ in 0..passes_to_be_good(baseline, run) {
            let status = status_of(&tester.run(Role::Check, &self.carried.check).await?, &baseline.trial);
            if status != CommitStatus::Good {
                return Ok(status);
            }
        }
        Ok(CommitStatus::Good)
    }

    pub fn remove(self) {
        // The next command removes whatever is left, or says why it cannot.
        let _ = self.copy.remove(self.checkout.snapshots());
    }
}

/// A flaky bug gets as many runs to show itself at each commit as a fix will have to pass.
fn passes_to_be_good(baseline: &Baseline, run: &Run<'_>) -> u32 {
    let fails_steadily = baseline.failures == baseline.runs && run.header.settings.runs.is_none();
    if fails_steadily { 1 } else { baseline.passes_needed }
}
