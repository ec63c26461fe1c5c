//! Makes a commit of a run's changes, after the project's hooks have seen it and its exact tree has been tested.
//!
//! The fix was judged together with the user's uncommitted work and with ignored files, and a commit has neither.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::commit_message::CommitSpec;
use super::hooks::{COMMIT_HOOKS, HookRunner};
use crate::checkout::FileGroup;
use crate::lab::{CopyStart, Protected};
use crate::model::event::{Event, Sink};
use crate::model::ids::{CommitId, TreeId};
use crate::model::place::Place;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::model::text;
use crate::process::Stop;
use crate::run::changed_since_first_turn;
use crate::run::project::Project;
use crate::run::retest::{Retest, RetestResult, RetestTrees};
use crate::snapshots::{Change, CommitMessage, Hooks, OnConflict};

/// Where a commit is to go.
pub struct CommitTarget<'a> {
    /// `None` in a repository that has no commit yet.
    pub parent: Option<&'a CommitId>,
    /// The name of the branch, which hooks may look at. `None` on a detached HEAD.
    pub branch: Option<&'a str>,
    /// Whether the commit goes on the branch that is checked out in the user's folder. The caller then runs
    /// `post-commit` there.
    pub is_checked_out: bool,
}

/// A commit that no branch has yet.
pub struct ProvedCommit {
    pub id: CommitId,
    /// What the project's hooks have changed in the fix.
    pub changes_by_hooks: Vec<Change>,
    why_untested: Option<String>,
}

impl ProvedCommit {
    /// Journals the doubt about the commit, if there is one. Call this once the commit is on its branch.
    pub fn record_doubt(&self, sink: &mut impl Sink) {
        if let Some(reason) = self.why_untested.clone() {
            sink.emit(Event::DeliveryUntested { reason });
        }
    }
}

/// One commit that is to be made, and what is needed to make it.
pub struct CommitMaker<'a> {
    pub project: &'a Project,
    pub run: &'a State,
    pub spec: &'a CommitSpec<'a>,
    pub target: CommitTarget<'a>,
    pub stop: Stop,
}

impl CommitMaker<'_> {
    /// Returns `None` if the parent already has the changes. Fails if a hook or a test refuses them.
    pub async fn make(&self, message: &CommitMessage, sink: &mut dyn Sink) -> Result<Option<ProvedCommit>> {
        let overlapped = &self.run.taken_over_by_user;
        ensure!(overlapped.is_empty(), "the fix overlaps your edits to {}", text::list(overlapped, 10));
        let hooks = self.project.repository_for("a commit")?.hooks();
        let ignored = self.changes_to_ignored_files()?;
        if ignored.is_empty() && !hooks.may_have(&COMMIT_HOOKS) && self.parent_is_what_was_judged()? {
            let id = self.commit(&self.spec.from.tree, &self.spec.to.tree, message).await?;
            return Ok(id.map(|id| ProvedCommit { id, changes_by_hooks: Vec::new(), why_untested: None }));
        }
        let start = CopyStart {
            snapshot: self.spec.from,
            commit: self.target.parent,
            base: self.spec.from,
            optional: &ignored,
        };
        let mut copy = Retest::open(self.project, self.run, &self.spec.expected, start, self.stop.clone())?;
        let made = self.make_in_copy(&mut copy, &hooks, &ignored, message, sink).await;
        copy.lab.close();
        made
    }

    /// The run's changes to files that git would not commit.
    fn changes_to_ignored_files(&self) -> Result<Vec<Change>> {
        let checkout = self.project.checkout_for(&self.run.header);
        let base = self.run.trees.as_ref().map_or(self.spec.from, |trees| &trees.base);
        let mut changes = checkout.snapshots().tree_changes(&base.ignored, &self.spec.to.ignored)?;
        // A run in a private copy has put the files that its fix needs in its snapshots.
        if self.run.header.place == Place::UsersFolder {
            let groups = checkout.unrecorded_files(&checkout, self.spec.to, &self.run.turn_times)?;
            changes.extend(groups.into_iter().flat_map(|group| group.changes));
        }
        Ok(changes)
    }

    /// Whether the fix was made to exactly the parent's files. If git converts any of them, only a copy can tell.
    fn parent_is_what_was_judged(&self) -> Result<bool> {
        let Some(parent) = self.target.parent else { return Ok(false) };
        let committed = self.project.repository_for("a commit")?.work_tree().committed(parent)?.files;
        Ok(committed == self.project.checkout().snapshots().files(&self.spec.from.tree)?)
    }

    async fn make_in_copy(
        &self,
        copy: &mut Retest<'_>,
        hooks: &Hooks,
        ignored: &[Change],
        message: &CommitMessage,
        sink: &mut dyn Sink,
    ) -> Result<Option<ProvedCommit>> {
        let CommitSpec { from, to, expected, .. } = self.spec;
        let committed = copy.check_out(self.target.parent, self.target.branch)?;
        let snapshots = copy.lab.checkout().snapshots().clone();
        let fix = snapshots.tree_changes(&from.tree, &to.tree)?;
        let rebased = snapshots.rebase(
            &fix,
            &Snapshot::of_tree(from.tree.clone()),
            &Snapshot::of_tree(committed.clone()),
            OnConflict::PreferChange,
        )?;
        if let Some(conflict) = rebased.conflicts.first() {
            bail!("the change to {} overlaps your uncommitted work", conflict.path);
        }
        if rebased.snapshot.tree == committed {
            return Ok(None);
        }
        let mut users_tests = snapshots.tree_changes(&rebased.snapshot.tree, &to.tree)?;
        let differences: Vec<_> = users_tests.iter().chain(ignored).map(|change| change.path.clone()).collect();
        let protected = Protected::of_run(&self.run.header, &self.project.root, &self.run.header.dir)?;
        users_tests.retain(|change| protected.covers(&change.path.text()));
        let mut trees = RetestTrees { with_fix: rebased.snapshot.tree, without_fix: committed.clone(), users_tests };

        let mut result = RetestResult::Holds;
        if !differences.is_empty() && !expected.is_empty() {
            let left_out = text::list(&differences, 10);
            sink.note(format!(
                "Testing the commit in a fresh copy, because it lacks what is uncommitted in {left_out}."
            ));
            result = self.test_and_complete(copy, &mut trees, ignored, &protected, sink).await?;
            if let RetestResult::Fails(reason) = &result {
                bail!("without what is uncommitted in {left_out}, {reason}");
            }
        }

        if !ignored.is_empty() && !expected.has_proof() {
            let files = text::list(&Vec::from_iter(ignored.iter().map(|change| &change.path)), 10);
            sink.warn(format!(
                "No proof shows whether the fix needs these git-ignored files, so they are not committed: {files}"
            ));
        }

        copy.move_to(&trees.with_fix)?;
        let runner = HookRunner { hooks, lab: &copy.lab };
        let formatted = runner.pre_commit(self.target.parent, &committed, &trees.with_fix).await?;
        let message = runner.edit_message(message).await?;
        let changes_by_hooks = snapshots.tree_changes(&trees.with_fix, &formatted)?;
        trees.with_fix = formatted;
        if !changes_by_hooks.is_empty() && result == RetestResult::Holds {
            sink.note("Testing the commit again, because the pre-commit hook has changed it.".into());
            result = copy.test(&trees, sink).await?;
            if let RetestResult::Fails(reason) = result {
                result = self.unless_copy_is_at_fault(copy, ignored, reason, sink).await?;
            }
        }
        let why_untested = match result {
            RetestResult::Holds => None,
            RetestResult::Fails(reason) => bail!("with the changes that the pre-commit hook has made, {reason}"),
            RetestResult::Unknown(reason) => Some(reason),
        };
        if let Some(reason) = &why_untested {
            ensure!(!self.run.settings().require_proof, "proof is required, and the commit cannot be tested: {reason}");
        }

        let Some(id) = self.commit(&committed, &trees.with_fix, &message).await? else { return Ok(None) };
        if !self.target.is_checked_out && hooks.may_have(&["post-commit"]) {
            copy.check_out(Some(&id), self.target.branch)?;
            HookRunner { hooks, lab: &copy.lab }.post_commit().await;
        }
        Ok(Some(ProvedCommit { id, changes_by_hooks, why_untested }))
    }

    async fn commit(&self, from: &TreeId, to: &TreeId, message: &CommitMessage) -> Result<Option<CommitId>> {
        let checkout = self.project.checkout();
        let committer = checkout.committer().context("the project is not a git repository")?;
        let changes = checkout.snapshots().tree_changes(from, to)?;
        committer.commit_detached(self.target.parent, &changes, message, &self.stop).await
    }

    /// Tests `trees`, and adds to the fix the ignored files that it needs and the tracked files that its build rewrites.
    async fn test_and_complete(
        &self,
        copy: &mut Retest<'_>,
        trees: &mut RetestTrees,
        ignored: &[Change],
        protected: &Protected,
        sink: &mut dyn Sink,
    ) -> Result<RetestResult> {
        let mut additions = ignored.to_vec();
        additions.retain(|change| change.from.is_none() && !change.path.is_dotenv());
        let (result, needed) = copy.test_with_fewest_of(&FileGroup::by_folder(additions), trees, sink).await?;
        if let RetestResult::Fails(reason) = result {
            return self.unless_copy_is_at_fault(copy, ignored, reason, sink).await;
        }
        let snapshots = copy.lab.checkout().snapshots().clone();
        let changed_by_run = changed_since_first_turn(self.run, &snapshots, &self.spec.to.tree);
        let mut additions: Vec<_> = needed.into_iter().flat_map(|group| group.changes).collect();
        for change in &copy.rewritten {
            let is_users_test = trees.users_tests.iter().any(|test| test.path == change.path);
            if changed_by_run.contains(&change.path) && !is_users_test && !copy.lab.adds_path_of_copy(change)? {
                additions.push(change.clone());
            }
        }
        trees.with_fix = copy.with_changes(&trees.with_fix, &additions)?;
        if !additions.is_empty() {
            let paths = BTreeSet::from_iter(additions.iter().map(|change| &change.path));
            let files = text::list(&Vec::from_iter(paths), 10);
            sink.note(format!("The commit also gets these files, which the fix needs or regenerates: {files}"));
        }
        if result != RetestResult::Holds || !self.spec.expected.has_proof() {
            return Ok(result);
        }

        // A proof has two halves, so the bug must also show on the parent, given the same tests.
        let mut tests =
            snapshots.tree_changes(&trees.without_fix, &copy.with_changes(&trees.with_fix, &trees.users_tests)?)?;
        tests.retain(|change| protected.covers(&change.path.text()));
        if copy.first_failing_proof(&copy.with_changes(&trees.without_fix, &tests)?, sink).await?.is_some() {
            return Ok(RetestResult::Holds);
        }
        Ok(match copy.first_failing_proof(&copy.with_changes(&self.spec.from.tree, &tests)?, sink).await? {
            Some(_) => RetestResult::Fails("the bug does not show even without the fix".into()),
            None => {
                RetestResult::Unknown("the bug does not show in a private copy, so the tests may not use it".into())
            }
        })
    }

    /// Decides what a failure in the copy means. It says nothing about the commit if the judged files fail there too.
    async fn unless_copy_is_at_fault(
        &self,
        copy: &mut Retest<'_>,
        ignored: &[Change],
        reason: String,
        sink: &mut dyn Sink,
    ) -> Result<RetestResult> {
        let judged = copy.with_changes(&self.spec.to.tree, ignored)?;
        Ok(match copy.first_failing_proof(&judged, sink).await? {
            Some(failure) => RetestResult::Unknown(format!("{failure} in a private copy, even on the judged files")),
            None => RetestResult::Fails(reason),
        })
    }
}
