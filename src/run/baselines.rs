//! Measures the check and the suites without the fix.
//!
//! This happens before the fixer's turn. Afterwards the fix may have changed a database or a build that the tests
//! reuse, and a test that it broke would then seem to have been failing all along.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::Run;
use super::judging::Since;
use crate::lab::{self, ChangeUnderTest, TestCommand};
use crate::model::event::{Event, Sink};
use crate::model::header::Task;
use crate::model::ids::TreeId;
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::model::trial::{Role, Trial};
use crate::proof::{loads_no_test, never_ran, selects_no_test};

impl Run<'_> {
    /// Measures the check's baseline: without `change` if there is one, and otherwise on the current files.
    pub async fn measure_check(&mut self, check: &CommandLine, change: Option<&ChangeUnderTest>) -> Result<()> {
        let baseline = self.in_lab(async |lab, sink| lab.measure_baseline(check, None, change, sink).await).await?;
        if lab::never_started(check, &baseline.trial) {
            bail!(Halt(Ending::BadInput { message: lab::start_problem(Role::Check, &baseline.trial) }));
        }
        // With a description, the missing test may be one that the agent is to write.
        let is_whole_report = matches!(&self.header.task, Task::Fix { bug, .. } if bug.is_empty());
        if is_whole_report && self.state().turns.is_empty() && selects_no_test(&baseline.trial) {
            let message = format!(
                "the check `{check}` finds no test to run; correct it, or describe the bug if that is what is wrong"
            );
            bail!(Halt(Ending::BadInput { message }));
        }
        self.refuse_failed_setup(&baseline.trial)?;
        self.emit(Event::Baseline(baseline));
        Ok(())
    }

    /// Measures the suites on the current files, unless a fix has been begun there. The judge then measures any
    /// baseline that is missing.
    pub async fn measure_suites_before_turn(&mut self, since: Since) -> Result<()> {
        self.changes().snapshot_if_needed()?;
        let is_untouched = match self.trees() {
            Some(trees) => since.start_in(trees).tree == trees.head.tree,
            None => since == Since::Mark || self.state().turns.is_empty(),
        };
        if is_untouched { self.measure_suites(since, None).await } else { Ok(()) }
    }

    /// Measures each suite that has no baseline: without `change` if there is one, and otherwise on the current files.
    pub async fn measure_suites(&mut self, since: Since, change: Option<&ChangeUnderTest>) -> Result<()> {
        let tree = self.start_tree(since);
        // Without snapshots, nothing shows that a sweep's files are still those of its last baseline.
        let may_reuse = tree.is_some() || since == Since::Start;
        let has_baseline =
            |suite: &CommandLine| self.state().suite_baseline(&suite.to_string(), tree.as_ref()).is_some();
        if self.suites().iter().all(|suite| may_reuse && has_baseline(suite)) {
            return Ok(());
        }
        let mut measured = Vec::new();
        for suite in self.suites() {
            let trial = self.measure_suite(&suite, tree.clone(), change).await?;
            self.refuse_failed_setup(&trial)?;
            self.refuse_missing_suite(&suite, &trial, change).await?;
            measured.push((suite, trial));
        }
        // With several suites, there is no telling which of them a named command would stand for.
        if let [(guessed, trial)] = &measured[..]
            && loads_no_test(trial)
            && let Some(named) = self.replace_suite(guessed, &tree, change).await?
        {
            measured = vec![named];
        }
        // Files that the suites have written are part of the starting tree from now on.
        self.changes().snapshot_if_needed()?;
        // An earlier turn may have changed a database, even if it has left the files as they were.
        let after_the_fix = since == Since::Start && !self.state().turns.is_empty();
        for (suite, trial) in measured {
            let (tree, command) = (self.start_tree(since), Some(suite.to_string()));
            self.emit(Event::SuiteBaseline { tree, command, trial, after_the_fix });
        }
        Ok(())
    }

    /// Ends the run before its first turn if the build, the reset or the server fails for a reason that no fix could
    /// remove.
    fn refuse_failed_setup(&self, baseline: &Trial) -> Result<()> {
        if !self.header.task.has_agent() || !self.state().turns.is_empty() {
            return Ok(());
        }
        match lab::setup_problem(baseline, self.checkout().root()) {
            Some(message) => bail!(Halt(Ending::BadInput { message })),
            None => Ok(()),
        }
    }

    fn start_tree(&self, since: Since) -> Option<TreeId> {
        Some(since.start_in(self.trees()?).tree.clone())
    }

    async fn measure_suite(
        &mut self,
        suite: &CommandLine,
        tree: Option<TreeId>,
        change: Option<&ChangeUnderTest>,
    ) -> Result<Trial> {
        if self.header.settings.check.as_ref() == Some(suite)
            && let Some(baseline) = self.state().flow.plain_baseline()
        {
            return Ok(baseline.trial.clone());
        }
        let cell = match tree {
            Some(tree) if change.is_none() => self.session.suite_baselines.cell_for(tree, suite),
            _ => Arc::default(),
        };
        let measuring = self.in_lab(async |lab, sink| lab.measure_suite(suite, change, sink).await);
        Ok(cell.get_or_try_init(|| measuring).await?.clone())
    }

    /// Ends the run if the user named this suite, and it cannot be found. `baseline` was measured without `change`.
    async fn refuse_missing_suite(
        &mut self,
        suite: &CommandLine,
        baseline: &Trial,
        change: Option<&ChangeUnderTest>,
    ) -> Result<()> {
        let settings = &self.header.settings;
        // A check may fail for want of a program, and that can be the bug.
        if settings.suite.is_none() || settings.check.as_ref() == Some(suite) || !never_ran(baseline) {
            return Ok(());
        }
        let comes_with_change = change.is_some() && !never_ran(&self.test(TestCommand::hidden(suite)).await?);
        ensure!(comes_with_change, Halt(Ending::BadInput { message: lab::start_problem(Role::Suite, baseline) }));
        Ok(())
    }

    /// Replaces a detected suite that loads no test with the first that the project names and that does load some.
    async fn replace_suite(
        &mut self,
        guessed: &CommandLine,
        tree: &Option<TreeId>,
        change: Option<&ChangeUnderTest>,
    ) -> Result<Option<(CommandLine, Trial)>> {
        if self.header.settings.suite.is_some() {
            return Ok(None);
        }
        for named in self.header.named_suites.clone() {
            let suite = CommandLine::Shell(named.clone());
            let trial = self.measure_suite(&suite, tree.clone(), change).await?;
            if !loads_no_test(&trial) {
                self.note(format!("{guessed} loads no test, so the suite is the one that the project names: {named}"));
                self.header.suite = Some(named.clone());
                self.emit(Event::SuiteReplaced { guessed: guessed.to_string(), named });
                return Ok(Some((suite, trial)));
            }
        }
        Ok(None)
    }
}
