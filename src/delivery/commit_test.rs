//! Tests the exact tree of a commit. The fix was judged together with the user's uncommitted work and with ignored
//! files, and a commit has neither.

use anyhow::{Result, bail};

use super::commit_message::CommitSpec;
use crate::checkout::FileGroup;
use crate::model::event::Sink;
use crate::model::ids::TreeId;
use crate::model::state::State;
use crate::run::changed_since_first_turn;
use crate::run::retest::{Retest, RetestResult, RetestTrees};
use crate::snapshots::Change;

pub struct CommitTest<'a> {
    pub run: &'a State,
    pub spec: &'a CommitSpec<'a>,
    /// The run's changes to files that git would not commit.
    pub ignored: &'a [FileGroup],
    pub trees: RetestTrees,
    /// Why the tests could not show whether the commit works.
    pub why_untested: Option<String>,
}

impl CommitTest<'_> {
    /// Tests the commit unless it is what was judged, and adds the files that it turns out to need.
    pub async fn run_unless_judged(&mut self, copy: &mut Retest<'_>, sink: &mut dyn Sink) -> Result<()> {
        let ignored = FileGroup::changes_of(self.ignored);
        if !ignored.is_empty() && !self.spec.expected.has_proof() {
            let files = Change::list_paths(&ignored);
            sink.warn(format!(
                "No proof shows whether the fix needs these git-ignored files, so they are not committed: {files}"
            ));
        }
        let mut differences = copy.lab.checkout().snapshots().tree_changes(&self.trees.with_fix, &self.spec.to.tree)?;
        differences.extend(ignored);
        if differences.is_empty() || self.spec.expected.is_empty() {
            return Ok(());
        }
        let files = Change::list_paths(&differences);
        sink.note(format!("Testing the commit in a fresh copy, because it differs from what was judged in {files}."));
        let new_files: Vec<_> = self.ignored.iter().filter(|group| group.is_new).cloned().collect();
        let (mut result, needed) = copy.test_with_fewest_of(&new_files, &self.trees, sink).await?;
        if let RetestResult::Fails(reason) = result {
            result = self.unless_copy_is_at_fault(copy, reason, sink).await?;
        } else {
            self.complete(copy, &needed, sink)?;
        }
        if result == RetestResult::Holds && self.spec.expected.has_proof() {
            result = self.bug_shows_on_parent(copy, sink).await?;
        }
        self.conclude(result, &format!("the commit would differ from what was judged in {files}"))
    }

    /// Tests the `tree` that the pre-commit hook has made of the commit.
    pub async fn run_after_hook(&mut self, copy: &mut Retest<'_>, tree: TreeId, sink: &mut dyn Sink) -> Result<()> {
        self.trees.with_fix = tree;
        if self.why_untested.is_some() || self.spec.expected.is_empty() {
            return Ok(());
        }
        sink.note("Testing the commit again, because the pre-commit hook has changed it.".into());
        let result = match copy.test(&self.trees, sink).await? {
            RetestResult::Fails(reason) => self.unless_copy_is_at_fault(copy, reason, sink).await?,
            other => other,
        };
        self.conclude(result, "the pre-commit hook has changed the fix")
    }

    /// Fails if the tests did. `difference` is a clause that says how the commit differs from what was judged.
    fn conclude(&mut self, result: RetestResult, difference: &str) -> Result<()> {
        match result {
            RetestResult::Holds => {}
            RetestResult::Fails(reason) => bail!("{difference}, and then {reason}"),
            RetestResult::Unknown(reason) => self.why_untested = Some(reason),
        }
        Ok(())
    }

    /// Adds to the commit the ignored files that are `needed`, and the tracked files that its commands regenerate.
    fn complete(&mut self, copy: &Retest<'_>, needed: &[FileGroup], sink: &mut dyn Sink) -> Result<()> {
        let mut additions = FileGroup::changes_of(needed);
        if !additions.is_empty() {
            sink.warn(format!(
                "The fix needs these git-ignored files, so they are committed too: {}",
                Change::list_paths(&additions)
            ));
        }
        let changed_by_run = changed_since_first_turn(self.run, copy.lab.checkout().snapshots(), &self.spec.to.tree);
        for change in &copy.rewritten {
            let is_users_test = self.trees.users_tests.iter().any(|test| test.path == change.path);
            if changed_by_run.contains(&change.path) && !is_users_test && !copy.lab.adds_path_of_copy(change)? {
                additions.push(change.clone());
            }
        }
        self.trees.with_fix = copy.with_changes(&self.trees.with_fix, &additions)?;
        Ok(())
    }

    /// Tests the other half of the proof: given the same tests, the bug must show without the fix.
    async fn bug_shows_on_parent(&self, copy: &mut Retest<'_>, sink: &mut dyn Sink) -> Result<RetestResult> {
        let RetestTrees { with_fix, without_fix, users_tests } = &self.trees;
        let tests = copy.tests_among(without_fix, &copy.with_changes(with_fix, users_tests)?)?;
        if copy.first_failing_proof(&copy.with_changes(without_fix, &tests)?, sink).await?.is_some() {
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
        reason: String,
        sink: &mut dyn Sink,
    ) -> Result<RetestResult> {
        let judged = copy.with_changes(&self.spec.to.tree, &FileGroup::changes_of(self.ignored))?;
        Ok(match copy.first_failing_proof(&judged, sink).await? {
            Some(failure) => RetestResult::Unknown(format!("{failure} in a private copy, even on the judged files")),
            None => RetestResult::Fails(reason),
        })
    }
}
