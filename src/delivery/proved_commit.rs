//! Makes a commit of a run's changes, after the project's hooks have seen it and its exact tree has been tested.

use anyhow::{Result, bail, ensure};

use super::commit_message::CommitSpec;
use super::commit_test::CommitTest;
use super::hooks::{COMMIT_HOOKS, HookRunner};
use crate::checkout::FileGroup;
use crate::lab::CopyStart;
use crate::model::event::{Event, Sink};
use crate::model::ids::{CommitId, TreeId};
use crate::model::outcome::Halt;
use crate::model::place::Place;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::State;
use crate::model::text;
use crate::process::Stop;
use crate::run::project::Project;
use crate::run::retest::{Retest, RetestTrees};
use crate::snapshots::{Change, CommitMessage, Hooks, OnConflict, Rebased};

/// Where a commit is to go.
pub struct CommitTarget<'a> {
    /// `None` in a repository that has no commit yet.
    pub parent: Option<&'a CommitId>,
    pub earlier_versions: EarlierVersions<'a>,
    /// The name of the branch, which hooks may look at. `None` on a detached HEAD.
    pub branch: Option<&'a str>,
    /// Whether the commit goes on the branch that is checked out in the user's folder. The caller then runs
    /// `post-commit` there.
    pub is_checked_out: bool,
}

/// What the parent has of the same changes in an earlier form, such as the fix before a follow-up, or logging.
///
/// The commit replaces that form with the current one, and is tested against the parent without it.
#[derive(Clone, Copy)]
pub enum EarlierVersions<'a> {
    /// The parent may have some of these, which the user or an earlier part of the run has committed.
    AnyOf(&'a [Trees]),
    /// The parent is this commit with only the run's own commits on top.
    AllSince(&'a CommitId),
}

impl EarlierVersions<'_> {
    pub const NONE: Self = Self::AnyOf(&[]);

    fn may_exist(self) -> bool {
        !matches!(self, Self::AnyOf([]))
    }
}

/// A commit that no branch has yet.
pub struct ProvedCommit {
    /// This is the parent's id if an earlier version of the changes is the same as the current one.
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
        ensure!(
            overlapped.is_empty(),
            "the fix overlaps your edits to {}, which only you can commit",
            text::list(overlapped, 10)
        );
        let hooks = self.project.repository_for("a commit")?.hooks();
        let ignored = self.ignored_files()?;
        let has_hooks = hooks.may_have(&COMMIT_HOOKS);
        if ignored.is_empty() && !has_hooks && self.commit_is_what_was_judged()? {
            return self.make_without_copy(message, None).await;
        }
        let optional = &FileGroup::changes_of(&ignored);
        // The copy begins where the run began, so that git sees every rename that has been committed since.
        let commit = self.run.start_commit.as_ref().or(self.target.parent);
        let start = CopyStart { snapshot: self.spec.from, commit, base: self.spec.from, optional };
        let mut copy = match Retest::open(self.project, self.run, &self.spec.expected, start, self.stop.clone()) {
            Ok(copy) => copy,
            // Hooks are never skipped, and they need the copy. So does taking out an earlier version.
            Err(error) if has_hooks || self.target.earlier_versions.may_exist() || error.is::<Halt>() => {
                return Err(error);
            }
            Err(error) => return self.make_without_copy(message, Some(format!("daveloop {error:#}"))).await,
        };
        let made = self.make_in_copy(&mut copy, &hooks, &ignored, message, sink).await;
        copy.lab.close();
        made
    }

    async fn make_without_copy(
        &self,
        message: &CommitMessage,
        why_untested: Option<String>,
    ) -> Result<Option<ProvedCommit>> {
        self.refuse_if_proof_is_lacking(why_untested.as_deref())?;
        let id = self.commit(&self.spec.from.tree, &self.spec.to.tree, message).await?;
        Ok(id.map(|id| ProvedCommit { id, changes_by_hooks: Vec::new(), why_untested }))
    }

    fn refuse_if_proof_is_lacking(&self, why_untested: Option<&str>) -> Result<()> {
        match why_untested {
            Some(reason) if self.run.settings().require_proof => {
                bail!("proof is required, and the commit cannot be tested: {reason}")
            }
            _ => Ok(()),
        }
    }

    /// The run's changes to files that git would not commit.
    fn ignored_files(&self) -> Result<Vec<FileGroup>> {
        let checkout = self.project.checkout_for(&self.run.header);
        let base = self.run.trees.as_ref().map_or(self.spec.from, |trees| &trees.base);
        let mut groups = FileGroup::by_folder(checkout.snapshots().tree_changes(&base.ignored, &self.spec.to.ignored)?);
        // A run in a private copy has put the files that its fix needs in its snapshots.
        if self.run.header.place == Place::UsersFolder {
            groups.extend(checkout.unrecorded_files(&checkout, self.spec.to, &self.run.turn_times)?);
        }
        groups.retain(|group| !group.changes.is_empty());
        Ok(groups)
    }

    /// Whether the fix was made to exactly the parent's files. If git converts any of them, only a copy can tell.
    fn commit_is_what_was_judged(&self) -> Result<bool> {
        let CommitSpec { from, to, .. } = self.spec;
        let Some(parent) = self.target.parent else { return Ok(false) };
        let committed = self.project.repository_for("a commit")?.work_tree().committed(parent)?.files;
        Ok(committed == self.project.checkout().snapshots().files(&from.tree)?
            && self.conversions(&from.tree, &to.tree)?.is_empty())
    }

    async fn make_in_copy(
        &self,
        copy: &mut Retest<'_>,
        hooks: &Hooks,
        ignored: &[FileGroup],
        message: &CommitMessage,
        sink: &mut dyn Sink,
    ) -> Result<Option<ProvedCommit>> {
        let (committed, without_fix) = self.check_out_parent(copy)?;
        let has_earlier_version = committed != without_fix;
        let Some(trees) = self.trees_to_test(copy, without_fix)? else { return Ok(None) };
        let mut test = CommitTest { run: self.run, spec: self.spec, ignored, trees, why_untested: None };
        test.run_unless_judged(copy, sink).await?;

        let before_hooks = test.trees.with_fix.clone();
        copy.move_to(&before_hooks)?;
        let runner = HookRunner::in_copy(hooks, &copy.lab, &before_hooks, &self.spec.to.tree)?;
        let tree = runner.pre_commit(self.target.parent, &committed, &before_hooks).await?;
        let message = runner.edit_message(message).await?;
        let changes_by_hooks = copy.lab.checkout().snapshots().tree_changes(&before_hooks, &tree)?;
        if !changes_by_hooks.is_empty() {
            test.run_after_hook(copy, tree.clone(), sink).await?;
        }
        self.refuse_if_proof_is_lacking(test.why_untested.as_deref())?;

        let Some(id) = self.commit(&committed, &tree, &message).await? else {
            if !has_earlier_version {
                return Ok(None);
            }
            let parent = self.target.parent.cloned();
            return Ok(parent.map(|id| ProvedCommit { id, changes_by_hooks, why_untested: test.why_untested }));
        };
        if !self.target.is_checked_out && hooks.may_have(&["post-commit"]) {
            let tree = copy.check_out(Some(&id), self.target.branch)?;
            HookRunner::in_copy(hooks, &copy.lab, &tree, &self.spec.to.tree)?.post_commit().await;
        }
        Ok(Some(ProvedCommit { id, changes_by_hooks, why_untested: test.why_untested }))
    }

    /// Puts the copy at the parent. Returns the parent's tree, and that tree without earlier versions of the changes.
    fn check_out_parent(&self, copy: &mut Retest<'_>) -> Result<(TreeId, TreeId)> {
        let CommitTarget { parent, branch, .. } = self.target;
        let versions = match self.target.earlier_versions {
            EarlierVersions::AllSince(start) => {
                let without_fix = copy.check_out(Some(start), branch)?;
                return Ok((copy.check_out(parent, branch)?, without_fix));
            }
            EarlierVersions::AnyOf(versions) => versions,
        };
        let committed = copy.check_out(parent, branch)?;
        let snapshots = copy.lab.checkout().snapshots();
        let mut without_fix = Snapshot::of_tree(committed.clone());
        // Reverting a version that the parent does not have changes nothing.
        for Trees { base, head, .. } in versions.iter().rev() {
            let revert = snapshots.tree_changes(&head.tree, &base.tree)?;
            let head = Snapshot::of_tree(head.tree.clone());
            without_fix = snapshots.rebase(&revert, &head, &without_fix, OnConflict::PreferTarget)?.snapshot;
        }
        Ok((committed, without_fix.tree))
    }

    /// Applies the fix to the parent's files, which are `committed`. Returns `None` if that changes nothing.
    fn trees_to_test(&self, copy: &Retest<'_>, committed: TreeId) -> Result<Option<RetestTrees>> {
        let CommitSpec { from, to, .. } = self.spec;
        let snapshots = copy.lab.checkout().snapshots();
        let fix = snapshots.tree_changes(&from.tree, &to.tree)?;
        let [source, target] = [&from.tree, &committed].map(|tree| Snapshot::of_tree(tree.clone()));
        let Rebased { snapshot: rebased, conflicts } =
            snapshots.rebase(&fix, &source, &target, OnConflict::PreferChange)?;
        if let Some(conflict) = conflicts.first() {
            bail!("the change to {} overlaps your uncommitted work", conflict.path);
        }
        if rebased.tree == committed {
            return Ok(None);
        }
        Ok(Some(RetestTrees {
            with_fix: copy.with_changes(&rebased.tree, &self.conversions(&committed, &rebased.tree)?)?,
            users_tests: copy.tests_among(&rebased.tree, &to.tree)?,
            without_fix: committed,
        }))
    }

    fn conversions(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let checkout = self.project.checkout();
        let (Some(committer), Some(parent)) = (checkout.committer(), self.target.parent) else { return Ok(Vec::new()) };
        committer.conversions(parent, &checkout.snapshots().tree_changes(from, to)?)
    }

    async fn commit(&self, from: &TreeId, to: &TreeId, message: &CommitMessage) -> Result<Option<CommitId>> {
        let checkout = self.project.checkout();
        let committer = checkout.require_committer()?;
        let changes = checkout.snapshots().tree_changes(from, to)?;
        committer.commit_detached(self.target.parent, &changes, message, &self.stop).await
    }
}
