//! Puts the judge and the lab together: the judge says what to run, and the lab runs it in the run's checkout.

use anyhow::Result;

use super::Run;
use super::retest::Expectations;
use crate::agent::signal::Repro;
use crate::checkout::Author;
use crate::lab::edits::Edits;
use crate::lab::{self, ChangeUnderTest, Lab, Protected, TestCommand, Version};
use crate::model::change_summary::ChangeSummary;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Proof, Verdict};
use crate::model::settings::CommandLine;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::text;
use crate::model::trial::{Baseline, Trial};
use crate::proof::{Bug, Check, Claim, Claimant, Judgement, Reproduction, Rules, Suite};

/// The part of a claim that a flow supplies. The rest comes from the run.
#[derive(Clone)]
pub struct JudgeRequest {
    pub claimant: Claimant,
    pub since: Since,
    pub check: Option<CommandLine>,
    /// What the change is said to fix: one bug, or a sweep's findings.
    pub bugs: Vec<Bug>,
    /// The agent's `TEST CHANGE:` line.
    pub test_change: Option<String>,
    pub rules: Rules,
}

/// Where the change under judgement begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Since {
    Start,
    /// The beginning of a sweep's phase.
    Mark,
}

impl Since {
    pub(super) fn start_in(self, trees: &Trees) -> &Snapshot {
        match self {
            Self::Start => &trees.base,
            Self::Mark => trees.mark.as_ref().unwrap_or(&trees.base),
        }
    }
}

/// Whether the files have changed, other than by a turn, since the check was measured without the fix.
#[derive(Clone, Copy, PartialEq)]
enum Baselines {
    AsMeasured,
    Stale,
}

pub struct JudgeResult {
    /// The verdict on the whole claim. With several bugs, it has the weakest of their proofs.
    pub verdict: Verdict,
    /// If the claim is accepted, one proof for each bug in the request.
    pub proofs: Vec<Proof>,
}

/// Converts the agent's `REPRO:` line to the reproduction that the judge takes.
pub fn reproduction_of(repro: Repro) -> Reproduction {
    match repro {
        Repro::Command(line) => Reproduction::Command(CommandLine::Shell(line)),
        Repro::Impossible(reason) => Reproduction::Impossible(reason),
        Repro::Missing => Reproduction::Missing,
    }
}

impl Run<'_> {
    /// Runs a command in the run's lab, on the current files.
    pub async fn test(&mut self, command: TestCommand<'_>) -> Result<Trial> {
        self.in_lab(async |lab, sink| lab.run(command, Version::Current, sink).await).await
    }

    /// Runs `work` in the run's lab, and records that its commands or the user may have changed files meanwhile.
    pub async fn in_lab<T>(&mut self, work: impl AsyncFnOnce(&mut Lab, &mut dyn Sink) -> T) -> T {
        self.tracker.expect_changes_by(Author::Command);
        self.lab.set_current_snapshot(self.recorder.state.trees.as_ref().map(|trees| &trees.head));
        let outcome = work(&mut self.lab, &mut self.recorder).await;
        if self.lab.take_saved_during_swap() {
            self.tracker.expect_changes_by(Author::User);
        }
        outcome
    }

    /// Makes the lab build again before its next command, because something else may have built another version.
    pub fn forget_build(&mut self) {
        self.lab.set_current_snapshot(None);
    }

    /// Splits the changes into the fix and its tests. `None` if the run has no snapshots.
    pub fn change_since(&self, since: Since) -> Result<Option<ChangeUnderTest>> {
        match self.trees() {
            Some(trees) => Ok(Some(self.change_between(since.start_in(trees), &trees.head)?)),
            None => Ok(None),
        }
    }

    /// The run's changes, which a measurement without the fix must swap out. `None` if no file has changed yet.
    pub fn change_to_swap_out(&self) -> Result<Option<ChangeUnderTest>> {
        if self.state().files.is_empty() { Ok(None) } else { self.change_since(Since::Start) }
    }

    pub fn change_between(&self, base: &Snapshot, head: &Snapshot) -> Result<ChangeUnderTest> {
        let changes = self.checkout().snapshots().changes(base, head)?;
        let additions = changes.iter().filter(|change| change.from.is_none() && !change.ignored);
        let mut files_naming_copy = Vec::new();
        for change in &changes {
            if self.lab.adds_path_of_copy(change)? {
                files_naming_copy.push(change.path.to_string());
            }
        }
        Ok(ChangeUnderTest {
            new_files: additions.map(|change| change.path.to_string()).collect(),
            files_naming_copy,
            to_accepted_tests: Vec::new(),
            start_tree: base.tree.clone(),
            edits: Edits::classify(&changes, [base, head], self.protected()?, self.checkout(), self.dir())?,
            paths: changes.into_iter().map(|change| change.path).collect(),
        })
    }

    pub fn protected(&self) -> Result<Protected> {
        Protected::of_run(&self.header, self.checkout().root(), self.dir())
    }

    /// Judges a claim and journals the verdict.
    ///
    /// The delivered tree must be the one that was judged, so the claim is judged a second time if its files change
    /// during testing.
    pub async fn judge(&mut self, request: JudgeRequest) -> Result<JudgeResult> {
        let JudgeRequest { claimant, rules, .. } = request;
        let mut judgement = self.judge_once(&request, Baselines::AsMeasured).await?;
        if let Some(files) = self.files_changed_since(&judgement, request.since)? {
            self.note(format!(
                "The change is judged again, because these files changed while it was being tested: {files}"
            ));
            judgement = self.judge_once(&request, Baselines::Stale).await?;
            if let Some(files) = self.files_changed_since(&judgement, request.since)? {
                let reason =
                    format!("{files} changed again while the fix was being tested, so the current version is untested");
                judgement.withdraw_proof(&reason, claimant, rules);
            }
        }
        if let Some(evidence) = judgement.evidence() {
            let mut changed_packages = self.changed_packages()?;
            let undelivered = self.carry_needed_files(&Expectations::new(&judgement.proofs, evidence.suites())).await?;
            if changed_packages.is_empty() {
                changed_packages = undelivered;
            }
            judgement.revise(claimant, rules, |evidence| evidence.changed_packages = changed_packages);
        }

        if let Some(output) = judgement.check_output {
            self.emit(Event::Checked(output));
        }
        self.emit(Event::Judged(judgement.verdict.clone()));
        Ok(JudgeResult { verdict: judgement.verdict, proofs: judgement.proofs })
    }

    /// Lists the change's files that have been edited since they were judged. `None` if there are none, or if the
    /// judgement has no evidence that an edit could invalidate.
    fn files_changed_since(&mut self, judgement: &Judgement, since: Since) -> Result<Option<String>> {
        if judgement.evidence().is_none() {
            return Ok(None);
        }
        let Some(trees) = &self.state().trees else { return Ok(None) };
        let start = since.start_in(trees).clone();
        let files = self.changes().adopt_edits_to_change(&start)?;
        Ok(if files.is_empty() { None } else { Some(text::list(&files, 10)) })
    }

    async fn judge_once(&mut self, request: &JudgeRequest, baselines: Baselines) -> Result<Judgement> {
        let state = self.state();
        // Without an agent, no turn has run since the baseline was measured.
        let baseline_is_fresh = baselines == Baselines::AsMeasured && matches!(request.claimant, Claimant::Absent);
        let check_with = |baseline: Option<&Baseline>, condition| {
            Some(Check { command: request.check.clone()?, baseline: baseline?.clone(), baseline_is_fresh, condition })
        };
        let condition = state.flow.condition().cloned();
        let check = check_with(state.flow.baseline(), condition.clone());
        let plain_check = if condition.is_some() { check_with(state.flow.plain_baseline(), None) } else { None };
        let reproductions: Vec<_> = request.bugs.iter().filter_map(|bug| bug.reproduction.command()).collect();
        let commands: Vec<_> = request.check.iter().chain(reproductions.iter().copied()).collect();
        let suite_commands = self.suites();
        let earlier_proofs = self.earlier_proofs();
        let to_accepted_tests = self.changes_to_accepted_tests(&earlier_proofs)?;
        let change = self.change_since(request.since)?.map(|change| ChangeUnderTest { to_accepted_tests, ..change });
        let change = change.as_ref();
        let mut suites = Vec::new();
        for command in &suite_commands {
            let line = command.to_string();
            let baseline = state.suite_baseline(&line, change.map(|change| &change.start_tree)).cloned();
            let before_the_fix = state.suite_baselines.get(&line).and_then(|known| match baseline {
                Some(_) => known.before_the_fix.clone(),
                None => Some(known.earliest().clone()),
            });
            let ignores_copy = state.ignores_copy.get(&line) == Some(&true);
            suites.push(Suite { command: command.clone(), baseline, before_the_fix, ignores_copy });
        }
        let files_with_logging = self.files_with_logging()?;
        let claim = Claim {
            claimant: request.claimant,
            change: change
                .map(|change| ChangeSummary { files_with_logging, ..change.summary(&commands, &suite_commands) }),
            variations: condition.as_ref().map(lab::variations_of).unwrap_or_default(),
            reproduction_condition: if check.is_none() { condition } else { None },
            check,
            plain_check,
            bugs: request.bugs.clone(),
            suites,
            earlier_proofs,
            test_change: request.test_change.clone(),
            may_have_translated_errors: lab::may_translate_errors(),
            rules: request.rules,
        };

        if !reproductions.is_empty() {
            self.tracker.expect_changes_by(Author::Reproduction);
        }
        self.in_lab(async |lab, sink| lab.judge(&claim, change, sink).await).await
    }

    /// The run's suite commands. A suite with the same text as the check is returned in the check's form (shell line or
    /// argument list), so that the two compare equal.
    pub fn suites(&self) -> Vec<CommandLine> {
        let mut suites = Vec::new();
        for line in self.header.suites() {
            suites.push(match &self.header.settings.check {
                Some(check) if check.to_string() == line => check.clone(),
                _ => CommandLine::Shell(line),
            });
        }
        suites
    }
}
