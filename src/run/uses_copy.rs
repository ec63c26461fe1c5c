//! Checks that the tests use a run's private copy, before any money is spent on the run.

use anyhow::{Result, bail};

use super::Run;
use crate::lab::{TestCommand, Version};
use crate::model::event::{Event, Sink};
use crate::model::header::Header;
use crate::model::isolation::CopyForm;
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;
use crate::proof::uses_copy::{
    UsesCopy, can_show_use_of_copy, check_uses_copy, suite_uses_copy, timeout_without_source,
};
use crate::snapshots::TreePath;

impl Run<'_> {
    /// Runs the check and the suites with the source removed, unless the journal already has their results. The check's
    /// baseline must be measured first.
    ///
    /// If the tests ignore the copy, the run ends, but only before its first turn. Does nothing in the user's own
    /// folder.
    pub async fn ensure_tests_use_copy(&mut self, check: Option<&CommandLine>) -> Result<()> {
        let state = self.state();
        let Some(form) = state.copy.as_ref().map(|place| place.form) else { return Ok(()) };
        let is_untested = |command: &CommandLine| !state.ignores_copy.contains_key(&command.to_string());
        let is_before_first_turn = state.iterations() == 0;
        let with_source = state.flow.baseline().map(|baseline| baseline.trial.clone()).filter(can_show_use_of_copy);
        let check_to_test = check.filter(|check| is_before_first_turn && is_untested(check)).zip(with_source);
        let mut suites = self.suites();
        suites.retain(|suite| is_untested(suite) && check_to_test.as_ref().is_none_or(|(check, _)| suite != *check));

        let mut commands: Vec<_> = suites.iter().map(TestCommand::hidden).collect();
        if let Some((check, with_source)) = &check_to_test {
            commands.push(TestCommand::hidden_within(timeout_without_source(with_source), check));
        }
        let trials = self.run_without_source(&commands).await?;

        if let (Some((check, with_source)), Some(without_source)) = (&check_to_test, trials.last()) {
            if check_uses_copy(with_source, without_source) == UsesCopy::No {
                bail!(copy_unused_error(
                    &format!("the check `{check}` gave the same result and output"),
                    form,
                    &self.header
                ));
            }
            self.emit(Event::CopyTested { command: check.to_string(), ignores_copy: false });
        }
        let answers: Vec<_> = trials.iter().take(suites.len()).map(suite_uses_copy).collect();
        // A fix can still be proved if any other command uses the copy.
        let nothing_uses_copy = check.is_none() && !answers.contains(&UsesCopy::Yes);
        if let Some(ignoring) = answers.iter().position(|uses_copy| *uses_copy == UsesCopy::No)
            && nothing_uses_copy
            && is_before_first_turn
        {
            bail!(copy_unused_error(&format!("the suite `{}` still passed", suites[ignoring]), form, &self.header));
        }
        for (suite, uses_copy) in suites.iter().zip(answers) {
            self.emit(Event::CopyTested { command: suite.to_string(), ignores_copy: uses_copy == UsesCopy::No });
        }
        Ok(())
    }

    /// Runs `commands` with the source files removed. Returns no trials if there is no source to remove.
    async fn run_without_source(&mut self, commands: &[TestCommand<'_>]) -> Result<Vec<Trial>> {
        let source = if commands.is_empty() { Vec::new() } else { self.source_files()? };
        if source.is_empty() {
            return Ok(Vec::new());
        }
        self.note(
            "Checking that the tests use the private copy, by running them with its source files removed.".into(),
        );
        self.in_lab(async |lab, sink| lab.run_each(commands, Version::WithoutFiles(&source), sink).await).await
    }

    fn source_files(&self) -> Result<Vec<TreePath>> {
        let Some(trees) = self.trees() else { return Ok(Vec::new()) };
        let protected = self.protected()?;
        // Files such as .gitignore are not source: removing them does not affect the tests.
        let is_git_file = |path: &TreePath| path.name().starts_with(b".git");
        let files = self.checkout().snapshots().files(&trees.head.tree)?.into_keys();
        Ok(files.filter(|path| protected.is_source(&path.text()) && !is_git_file(path)).collect())
    }
}

fn copy_unused_error(finding: &str, form: CopyForm, run: &Header) -> Halt {
    let install = match form {
        CopyForm::Mount => "a non-editable install of the project",
        CopyForm::Plain => "an install that points at the original folder",
    };
    let alternative = if run.has_attempts() { "without --attempts" } else { "with --no-isolate" };
    let message = format!(
        "the tests do not seem to use the private copy: {finding} with the source files removed. They may run in a \
         container, or test a server that was started elsewhere (use --serve), a file that was built earlier (use \
         --build), or {install}. Make them use the copy, or run in your own folder {alternative}"
    );
    Halt(Ending::BadInput { message })
}
