//! Tests that the tests see a run's private copy, before any money is spent on it.

use std::time::Duration;

use anyhow::{Result, bail};

use super::Run;
use super::judging::PartsOfLab;
use crate::lab::Tester;
use crate::model::event::Sink;
use crate::model::header::Header;
use crate::model::isolation::CopyForm;
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;
use crate::proof::sight::{Sight, can_show_sight, patience_without_source, sight_of_check, sight_of_suite};
use crate::snapshots::TreePath;

/// A command to run without the source.
struct Probe<'a> {
    command: &'a CommandLine,
    patience: Duration,
}

impl Run<'_> {
    /// Runs the check and the suites with the source taken away. A check must have been measured already.
    ///
    /// Does nothing in the user's own folder, once the run has had a turn, or in an attempt, whose whole run
    /// has done it.
    pub async fn ensure_tests_see_the_copy(&mut self, check: Option<&CommandLine>) -> Result<()> {
        let Some(form) = self.state().copy.as_ref().map(|place| place.form) else { return Ok(()) };
        if self.state().iterations() > 0 || self.header.attempt.is_some() {
            return Ok(());
        }
        let with_source = self.state().flow.baseline().map(|baseline| baseline.trial.clone());
        let telling_check = check.zip(with_source.filter(can_show_sight));
        let mut suites = self.suites();
        suites.retain(|suite| Some(suite) != check);
        let mut probes: Vec<_> = suites.iter().map(|command| Probe { command, patience: Duration::MAX }).collect();
        if let Some((command, with_source)) = &telling_check {
            probes.push(Probe { command, patience: patience_without_source(with_source) });
        }
        let trials = self.run_without_source(&probes).await?;

        if let (Some((check, with_source)), Some(without_source)) = (&telling_check, trials.last())
            && sight_of_check(with_source, without_source) == Sight::Blind
        {
            bail!(refusal(&format!("the check `{check}` ends the same way and says the same"), form, &self.header));
        }
        let sights: Vec<_> = trials.iter().take(suites.len()).map(sight_of_suite).collect();
        // A fix can still be proved if some other command sees it.
        let is_all_there_is = check.is_none() && !sights.contains(&Sight::Sees);
        for (suite, sight) in suites.iter().zip(sights) {
            if sight == Sight::Blind && is_all_there_is {
                bail!(refusal(&format!("the suite `{suite}` still passes"), form, &self.header));
            } else if sight == Sight::Blind {
                self.warn(format!(
                    "The suite `{suite}` passes without the copy's source, so it may miss a regression."
                ));
            }
        }
        Ok(())
    }

    /// Empty if there is no source to take away.
    async fn run_without_source(&mut self, probes: &[Probe<'_>]) -> Result<Vec<Trial>> {
        let source = if probes.is_empty() { Vec::new() } else { self.source_files()? };
        if source.is_empty() {
            return Ok(Vec::new());
        }
        self.note("Testing that the tests see the copy: its source is taken away for a moment.".into());
        let PartsOfLab { mut tester, copy: Some(copy), .. } = self.parts_of_lab() else { return Ok(Vec::new()) };
        let trials = copy.without(&source, run_each(&mut tester, probes)).await?;
        if let Some(checkout) = self.changes.checkout() {
            checkout.refresh_git();
        }
        trials
    }

    fn source_files(&self) -> Result<Vec<TreePath>> {
        let (Some(checkout), Some(trees)) = (self.changes.checkout(), &self.state().trees) else {
            return Ok(Vec::new());
        };
        let protected = self.protected()?;
        // Taking these away shows nothing, and a project of nothing else has no source.
        let is_gits = |path: &TreePath| path.name().starts_with(b".git");
        let files = checkout.snapshots().files(&trees.head.tree)?.into_keys();
        Ok(files.filter(|path| protected.is_source(&path.text()) && !is_gits(path)).collect())
    }
}

async fn run_each(tester: &mut Tester<'_>, probes: &[Probe<'_>]) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for probe in probes {
        trials.push(tester.run_aside(probe.command, probe.patience).await?);
    }
    Ok(trials)
}

fn refusal(finding: &str, form: CopyForm, run: &Header) -> Halt {
    let install = match form {
        CopyForm::Mount => "an install of the project that is not editable",
        CopyForm::Plain => "an install that points at the original",
    };
    let way_out = if run.has_attempts() { "without --attempts" } else { "with --no-isolate" };
    let message = format!(
        "the tests do not see the private copy: with its source taken away, {finding}. They may run in a container, or \
         test a server that was started elsewhere (use --serve), a file that was built earlier (use --build), or \
         {install}. Mend that, or work in place {way_out}"
    );
    Halt(Ending::BadInput { message })
}
