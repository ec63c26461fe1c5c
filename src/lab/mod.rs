//! The lab runs commands on versions of the project. All testing goes through it. It measures results, and leaves the
//! decisions to the judge.
//!
//! A [`Lab`] owns a checkout, in the user's folder or in a private copy, and remembers what has been built there. It
//! does not depend on agents, sessions or journals, and a run can have several labs.

mod built;
mod conditions;
mod copy;
mod detect;
pub mod edits;
mod environment;
mod experiments;
mod failure_lines;
mod memory;
mod paths;
mod programs;
mod provoking;
mod replay;
pub mod runners;
mod server;
mod setup_problem;
mod test_command;
mod tester;
mod untested;
mod versions;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

pub use conditions::{parse_condition, variations_of};
pub use copy::{CopySpec, CopyStart, LabCopy, adds_path_of, checkout_left_at, dir_in_copy, remove_copy};
pub use detect::{DetectedSuites, detect_suites, detect_suites_with};
pub use edits::protected::Protected;
pub use environment::may_translate_errors;
pub use experiments::ChangeUnderTest;
pub use failure_lines::FailureLines;
pub use programs::{find_program, missing_program, never_started, start_problem};
pub use provoking::SearchLimits;
pub use setup_problem::setup_problem;
pub use test_command::TestCommand;
pub use tester::LabConfig;
pub use versions::Version;

use self::tester::Tester;
use crate::checkout::Checkout;
use crate::model::event::Sink;
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::model::trial::Trial;
use crate::process::{Captured, Command, PathMapping};
use crate::snapshots::{Change, TreePath};
use crate::store::copies::CopyFolder;
use crate::store::own_files::own_files;

pub struct Lab {
    checkout: Checkout,
    /// The private copy that the lab works in, or `None` if it works in the user's folder.
    copy: Option<LabCopy>,
    tester: Tester,
    /// Whether the user or another program saved a file during a swap.
    saved_during_swap: bool,
    /// Suites whose baseline left build output without the fix. The next judgement runs them with it.
    built_without_fix: Vec<CommandLine>,
    /// Files that are older than this may be the user's. In a private copy none is.
    work_began: SystemTime,
}

impl Lab {
    /// A lab in an existing checkout. `dir` is the folder in which commands start.
    pub fn in_place(checkout: Checkout, dir: &Path, config: LabConfig) -> Result<Self> {
        let tester = Tester::new(checkout.root(), dir, PathMapping::default(), config)?;
        Ok(Self::new(checkout, None, tester))
    }

    /// A lab in a new private copy of `spec.original`. The copy lasts until [`Lab::close`] is called.
    pub fn in_copy(site: CopyFolder, spec: &CopySpec, config: LabConfig) -> Result<Self> {
        let (checkout, copy) = LabCopy::make(site, spec, &config)?;
        let dir = dir_in_copy(copy.place(), spec.original.root(), spec.dir);
        let tester = Tester::new(checkout.root(), &dir, copy.path_mapping().clone(), config)?;
        Ok(Self::new(checkout, Some(copy), tester))
    }

    fn new(checkout: Checkout, copy: Option<LabCopy>, tester: Tester) -> Self {
        let work_began = if copy.is_some() { SystemTime::UNIX_EPOCH } else { SystemTime::now() };
        Self { checkout, copy, tester, saved_during_swap: false, built_without_fix: Vec::new(), work_began }
    }

    /// Runs a command on a version of the project.
    pub async fn run(&mut self, command: TestCommand<'_>, version: Version<'_>, sink: &mut dyn Sink) -> Result<Trial> {
        self.on_version(version, sink, async |tester, sink| tester.run(command.clone(), sink).await).await
    }

    /// Runs several commands on a version of the project, swapping that version in only once.
    pub async fn run_each(
        &mut self,
        commands: &[TestCommand<'_>],
        version: Version<'_>,
        sink: &mut dyn Sink,
    ) -> Result<Vec<Trial>> {
        let run_all = async |tester: &mut Tester, sink: &mut dyn Sink| {
            let mut trials = Vec::new();
            for command in commands {
                trials.push(tester.run(command.clone(), sink).await?);
            }
            Ok(trials)
        };
        self.on_version(version, sink, run_all).await
    }

    /// Runs a command in a private copy, and returns whether it read any of `files`. `None` if that cannot be told: the
    /// file system does not record reads, or the build, the reset or the server may read the files for the command.
    pub async fn reads_any_of(&self, files: &[TreePath], line: &CommandLine) -> Result<Option<bool>> {
        let (Some(copy), None) = (&self.copy, self.tester.config.settings.setup_commands().next()) else {
            return Ok(None);
        };
        let (ran, was_read) = copy.files.noticing_reads(files, self.tester.run_unobserved(line)).await;
        self.checkout.refresh_git();
        ran.map(|()| was_read)
    }

    /// Runs one of the project's git hooks. A hook may run the fix's code, so it is confined as a test is.
    pub async fn run_hook(&self, hook: Command, input: Option<String>) -> Result<Captured> {
        self.tester.run_hook(hook, input).await
    }

    /// Whether `change` writes the path of the lab's copy into a file.
    pub fn adds_path_of_copy(&self, change: &Change) -> Result<bool> {
        let Some(place) = self.copy.as_ref().map(LabCopy::place) else { return Ok(false) };
        adds_path_of(place, change, self.checkout.snapshots())
    }

    /// Tells the lab which snapshot its folder holds, so that a build of the same snapshot can be reused.
    ///
    /// `None` means that anything may have changed.
    pub fn set_current_snapshot(&mut self, snapshot: Option<&Snapshot>) {
        self.tester.memory.set_snapshot(snapshot);
    }

    /// Whether the last build was of another version than the one in the folder.
    pub fn has_stale_build(&self) -> bool {
        self.tester.memory.has_stale_build()
    }

    /// Whether a file has been saved during a swap since the last call. The saved edit has been kept.
    pub fn take_saved_during_swap(&mut self) -> bool {
        std::mem::take(&mut self.saved_during_swap)
    }

    /// Sets an environment variable for every later command.
    pub fn set_variable(&mut self, name: &'static str, value: String) {
        let variables = &mut self.tester.config.variables;
        variables.retain(|(known, _)| *known != name);
        variables.push((name, value));
    }

    pub fn checkout(&self) -> &Checkout {
        &self.checkout
    }

    /// Mutable access to the checkout, for taking snapshots. A caller that changes files must then call
    /// [`Lab::set_current_snapshot`].
    pub fn checkout_mut(&mut self) -> &mut Checkout {
        &mut self.checkout
    }

    /// The folder on disk in which commands start: the checkout's root, or a folder below it.
    pub fn dir(&self) -> &Path {
        &self.tester.dir
    }

    /// How commands enter the lab's folder, and which paths they see there.
    pub fn path_mapping(&self) -> &PathMapping {
        &self.tester.path_mapping
    }

    pub fn copy(&self) -> Option<&LabCopy> {
        self.copy.as_ref()
    }

    /// The folders of packages, such as `node_modules`, that have been changed in the lab's copy.
    ///
    /// Changes made by the project's own build and tests do not count, because they would happen in the original too.
    pub fn changed_packages(&self) -> Result<Vec<PathBuf>> {
        match &self.copy {
            Some(copy) => copy.files.changed_installs(&self.checkout, &self.tester.project_command_times),
            None => Ok(Vec::new()),
        }
    }

    /// The files and folders that snapshots of this lab must leave out.
    pub fn paths_outside_snapshots(&self) -> Vec<PathBuf> {
        let mut paths = own_files(&self.tester.config.settings, self.dir());
        if let Some(copy) = &self.copy {
            paths.extend_from_slice(&copy.files.overlaid);
        }
        paths
    }

    /// Removes the lab's private copy, if it has one. If that fails, the next command tries again and reports it.
    pub fn close(self) {
        let Self { checkout, copy, tester, .. } = self;
        // The tester keeps the copy's mount alive, and a mounted folder cannot be removed.
        drop(tester);
        if let Some(copy) = copy {
            let _ = copy.remove(checkout.snapshots());
        }
    }
}
