//! Checks that the tests use a run's private copy, before any money is spent on the run.

use std::time::Duration;

use anyhow::{Result, bail};

use super::Run;
use crate::lab::{Lab, TestCommand, Version};
use crate::model::event::{Event, Sink};
use crate::model::failures::same_failure;
use crate::model::header::Header;
use crate::model::isolation::CopyForm;
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::model::text;
use crate::model::trial::Trial;
use crate::proof::uses_copy::{
    UsesCopy, can_show_use_of_copy, failures_that_need_no_source, gives_same_result, suite_uses_copy,
    timeout_without_source,
};
use crate::snapshots::TreePath;

const MANIFEST_ENDINGS: [&str; 4] = [".toml", ".cfg", ".ini", "package.json"];
const MAX_QUOTED_WIDTH: usize = 160;

impl Run<'_> {
    /// Runs the check and the suites with the source removed, unless the journal already has their results. Their
    /// baselines must be measured first.
    ///
    /// If the tests ignore the copy, the run ends, but only before its first turn. Does nothing in the user's own
    /// folder.
    pub async fn ensure_tests_use_copy(&mut self, check: Option<&CommandLine>) -> Result<()> {
        let state = self.state();
        let Some(form) = state.copy.as_ref().map(|place| place.form) else { return Ok(()) };
        let is_untested = |command: &CommandLine| !state.ignores_copy.contains_key(&command.to_string());
        let is_before_first_turn = state.iterations() == 0;
        let with_source =
            state.flow.plain_baseline().map(|baseline| baseline.trial.clone()).filter(can_show_use_of_copy);
        let check_to_test = check.filter(|check| is_before_first_turn && is_untested(check)).zip(with_source);
        let mut suites = self.suites();
        suites.retain(|suite| is_untested(suite) && check_to_test.as_ref().is_none_or(|(check, _)| suite != *check));

        let mut commands: Vec<_> = suites.iter().map(|suite| TestCommand::hidden(suite).in_fixed_order()).collect();
        if let Some((check, with_source)) = &check_to_test {
            commands.push(TestCommand::hidden_within(timeout_without_source(with_source), check));
        }
        let trials = self.run_without_source(&commands).await?;

        if let (Some((check, with_source)), Some(without_source)) = (&check_to_test, trials.last()) {
            if let Some(finding) = self.finding_of_same_output(check, with_source, without_source).await? {
                bail!(copy_unused_error(&finding, form, &self.header));
            }
            self.emit(Event::CopyTested { command: check.to_string(), ignores_copy: false });
        }
        let answers: Vec<_> =
            suites.iter().zip(&trials).map(|(suite, trial)| suite_uses_copy(self.baseline_of(suite), trial)).collect();
        // A fix can still be proved if any other command uses the copy.
        let nothing_uses_copy = check.is_none() && !answers.contains(&UsesCopy::Yes);
        if let Some(ignoring) = answers.iter().position(|uses_copy| *uses_copy == UsesCopy::No)
            && nothing_uses_copy
            && is_before_first_turn
        {
            bail!(copy_unused_error(&finding_of_passes(&suites[ignoring]), form, &self.header));
        }
        for (suite, uses_copy) in suites.iter().zip(answers) {
            self.emit(Event::CopyTested { command: suite.to_string(), ignores_copy: uses_copy == UsesCopy::No });
        }
        Ok(())
    }

    /// Says why one of `commands` seems not to use the copy, if any does. Each of them should pass with the source.
    pub async fn why_tests_ignore_copy(&mut self, commands: &[CommandLine]) -> Result<Option<String>> {
        let time_limit = |line| self.baseline_of(line).map_or(Duration::MAX, timeout_without_source);
        let tests: Vec<_> =
            commands.iter().map(|line| TestCommand::hidden_within(time_limit(line), line).in_fixed_order()).collect();
        for (command, without_source) in commands.iter().zip(self.run_without_source(&tests).await?) {
            let with_source = self.baseline_of(command).cloned();
            if suite_uses_copy(with_source.as_ref(), &without_source) == UsesCopy::No {
                return Ok(Some(finding_of_passes(command)));
            }
            let old_failures = with_source.as_ref().map(|trial| failures_that_need_no_source(trial, &without_source));
            if let Some(tests) = old_failures.filter(|tests| !tests.is_empty()) {
                return Ok(Some(format!(
                    "these tests fail there without loading its source: {}",
                    text::list(&tests, 5)
                )));
            }
            // A reproduction has no baseline.
            let with_source = match with_source {
                Some(trial) => trial,
                None => self.test(TestCommand::hidden(command)).await?,
            };
            if let Some(finding) = self.finding_of_same_output(command, &with_source, &without_source).await? {
                return Ok(Some(finding));
            }
        }
        Ok(None)
    }

    /// Says so if a suite's old failures may be caused by the copy, as when a database's socket is missing there. They
    /// would hide regressions. `original` is the user's folder, in which those tests are run on the files as they are.
    pub async fn why_old_failures_differ(&mut self, original: &mut Lab) -> Result<Option<String>> {
        for suite in self.suites() {
            let Some(baseline) = self.baseline_of(&suite) else { continue };
            let (failures, mut failing) = (baseline.failures(), baseline.failing());
            if failures.is_empty() {
                continue;
            }
            // The tests of a file that does not load have no names to be picked by, so then the whole suite runs.
            if failures.len() != failing.len() {
                failing.clear();
            }
            let command = TestCommand::hidden(&suite).in_fixed_order().picking(&failing);
            let in_copy = self.test(command.clone()).await?;
            if in_copy.passed() {
                continue;
            }
            let mut in_original = original.run(command, Version::Current, &mut self.recorder).await?;
            in_original.output = self.lab.path_mapping().rewrite_paths(&in_original.output);
            if !same_failure(&in_copy.check_output(), &in_original.check_output()) {
                return Ok(Some(format!("the old failures of `{suite}` are not the same there as in your folder")));
            }
        }
        Ok(None)
    }

    /// The result of a suite or of the check without the fix.
    fn baseline_of(&self, command: &CommandLine) -> Option<&Trial> {
        let state = self.state();
        match state.flow.plain_baseline() {
            Some(baseline) if self.header.settings.check.as_ref() == Some(command) => Some(&baseline.trial),
            _ => Some(&state.suite_baselines.get(&command.to_string())?.trial),
        }
    }

    /// Says so if a command gives the same output without the source, and does not even read the source. The output
    /// alone is no evidence, because a command may print only "FAIL" whatever has gone wrong.
    async fn finding_of_same_output(
        &mut self,
        command: &CommandLine,
        with_source: &Trial,
        without_source: &Trial,
    ) -> Result<Option<String>> {
        if !gives_same_result(with_source, without_source) {
            return Ok(None);
        }
        let mut source = self.source_files()?;
        // A test runner reads the project's manifest whichever code it tests.
        source.retain(|path| !MANIFEST_ENDINGS.iter().any(|ending| path.text().ends_with(ending)));
        let reads_source = self.in_lab(async |lab, _| lab.reads_any_of(&source, command).await).await?;
        let last_line = text::headline(with_source.output.lines().last().unwrap_or_default(), MAX_QUOTED_WIDTH);
        Ok((reads_source == Some(false)).then(|| {
            format!("`{command}` reads none of the source files, and gives the same output without them ({last_line})")
        }))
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
        // Without settings such as `.envrc`, a tool that refuses to work in the copy would seem to depend on it.
        let is_tool_setting = |path: &TreePath| path.name().starts_with(b".") || path.name() == b"mise.toml";
        let files = self.checkout().snapshots().files(&trees.head.tree)?.into_keys();
        Ok(files.filter(|path| protected.is_source(&path.text()) && !is_tool_setting(path)).collect())
    }
}

fn finding_of_passes(command: &CommandLine) -> String {
    format!("`{command}` still passed its tests with the source files removed")
}

fn copy_unused_error(finding: &str, form: CopyForm, run: &Header) -> Halt {
    let install = match form {
        CopyForm::Mount => "a non-editable install of the project",
        CopyForm::Plain => "an install that points at the original folder",
    };
    let alternative = if run.has_attempts() { "without --attempts" } else { "with --no-isolate" };
    let message = format!(
        "the tests do not seem to use the private copy: {finding}. They may run in a container, or test a server that \
         was started elsewhere (use --serve), a file that was built earlier (use --build), or {install}. Or a tool \
         such as direnv or mise may not trust the copy. Make them use the copy, or run in your own folder {alternative}"
    );
    Halt(Ending::BadInput { message })
}
