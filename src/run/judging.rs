//! Puts the judge and the lab together: the judge says what to run, and the lab runs it in the run's checkout.

use anyhow::{Result, bail};

use super::Run;
use super::variables;
use crate::agent::signal::Repro;
use crate::checkout::{Author, Checkout, PrivateCopy};
use crate::lab::edits::Edits;
use crate::lab::{self, Lab, Protected, Subject, Tester};
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Proof, Verdict};
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::text;
use crate::proof::{self, Bug, Check, Claim, Claimant, Judgement, Reproduction, Rules, Suite};

/// What a flow brings before the judge. The rest of the claim comes from the run.
#[derive(Clone)]
pub struct JudgeRequest {
    pub claimant: Claimant,
    pub since: Since,
    pub check: Option<CommandLine>,
    /// What the change is said to fix: one bug, or a sweep's findings.
    pub bugs: Vec<Bug>,
    /// The agent's `TEST CHANGE:` line.
    pub test_change: Option<String>,
}

/// Where the change under judgement begins.
#[derive(Clone, Copy)]
pub enum Since {
    Start,
    /// The beginning of a sweep's phase.
    Mark,
}

impl Since {
    fn start_in(self, trees: &Trees) -> &Snapshot {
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

/// What is needed to run the project's commands, borrowed from the run all at once.
pub struct PartsOfLab<'a> {
    pub tester: Tester<'a>,
    pub checkout: Option<&'a Checkout>,
    pub copy: Option<&'a PrivateCopy>,
}

pub struct JudgeResult {
    /// With several bugs, its proof is the weakest of theirs.
    pub verdict: Verdict,
    /// If the claim is accepted, one for each of the hearing's bugs.
    pub proofs: Vec<Proof>,
}

/// What the agent's `REPRO:` line amounts to.
pub fn reproduction_of(repro: Repro) -> Reproduction {
    match repro {
        Repro::Command(line) => Reproduction::Command(CommandLine::Shell(line)),
        Repro::Impossible(reason) => Reproduction::Impossible(reason),
        Repro::Missing => Reproduction::Missing,
    }
}

impl Run<'_> {
    /// For running the project's commands on the tree as it is.
    pub fn tester(&mut self) -> Tester<'_> {
        self.parts_of_lab().tester
    }

    /// Sorts what has changed into the fix and its tests. `None` without snapshots.
    pub fn change_since(&self, since: Since) -> Result<Option<Subject>> {
        let (Some(_), Some(trees)) = (self.changes.checkout(), &self.state().trees) else { return Ok(None) };
        let base = since.start_in(trees);
        Ok(Some(Subject { start_tree: base.tree.clone(), edits: self.edits_between(base, &trees.head)? }))
    }

    pub fn edits_between(&self, base: &Snapshot, head: &Snapshot) -> Result<Edits> {
        let checkout = &self.changes.checkout;
        Edits::sort(&checkout.snapshots().changes(base, head)?, self.protected()?, checkout, &self.dir)
    }

    pub fn protected(&self) -> Result<Protected> {
        let settings = &self.header.settings;
        let suites = self.suites();
        let commands: Vec<_> = settings.check.iter().chain(&suites).collect();
        Protected::new(&settings.protect, self.changes.root(), &self.dir, &commands)
    }

    /// Samples the check without `change`, or on the tree as it is if there is none yet.
    pub async fn measure_check(&mut self, check: &CommandLine, change: Option<&Subject>) -> Result<()> {
        let baseline = self.lab().baseline_at_start(change, check).await?;
        if let Some(message) = lab::start_problem(check, &baseline.trial) {
            bail!(Halt(Ending::BadInput { message }));
        }
        self.emit(Event::Baseline(baseline));
        Ok(())
    }

    /// The tree that is delivered must be the one that was judged, so a change to its files is judged once more.
    pub async fn judge(&mut self, request: JudgeRequest) -> Result<JudgeResult> {
        let mut judgement = self.hear(&request, Baselines::AsMeasured).await?;
        if let Some(files) = self.files_changed_since(&judgement, request.since)? {
            self.warn(format!("The change is judged once more, because these changed while it was tested: {files}"));
            judgement = self.hear(&request, Baselines::Stale).await?;
            if let Some(files) = self.files_changed_since(&judgement, request.since)? {
                let reason =
                    format!("{files} changed again while the fix was tested, so what is there now is untested");
                judgement.withdraw_proof(&reason, Rules::of(&self.header.settings));
            }
        }

        if let Some(output) = judgement.check_output {
            self.emit(Event::Checked(output));
        }
        for warning in judgement.warnings {
            self.warn(warning);
        }
        self.emit(Event::Judged(judgement.verdict.clone()));
        Ok(JudgeResult { verdict: judgement.verdict, proofs: judgement.proofs })
    }

    /// A list of the change's files that are no longer as they were judged. `None` if that cannot matter.
    fn files_changed_since(&mut self, judgement: &Judgement, since: Since) -> Result<Option<String>> {
        if !judgement.has_evidence() {
            return Ok(None);
        }
        let Some(trees) = &self.state().trees else { return Ok(None) };
        let start = since.start_in(trees).clone();
        let files = self.changes.take_in_edits_to_change(&start, &mut self.recorder)?;
        Ok(if files.is_empty() { None } else { Some(text::list(&files, 10)) })
    }

    async fn hear(&mut self, request: &JudgeRequest, baselines: Baselines) -> Result<Judgement> {
        let state = self.state();
        let baseline = state.flow.baseline().cloned();
        let mut check = None;
        if let (Some(command), Some(baseline)) = (&request.check, &baseline) {
            // Where no agent took a turn, the check was measured a moment ago.
            let baseline_is_fresh = baselines == Baselines::AsMeasured && matches!(request.claimant, Claimant::Absent);
            check = Some(Check { command, baseline, baseline_is_fresh });
        }
        let reproductions: Vec<_> = request.bugs.iter().filter_map(|bug| bug.reproduction.command()).collect();
        let commands: Vec<_> = request.check.iter().chain(reproductions.iter().copied()).collect();
        let suites = self.suites();
        let change = self.change_since(request.since)?;
        let change = change.as_ref();
        let outline = change.map(|change| change.edits.outline(&commands, &suites));
        let mut suite_baselines = Vec::new();
        for suite in &suites {
            let known = change.and_then(|change| state.suite_baseline(&suite.to_string(), &change.start_tree));
            suite_baselines.push(known.cloned());
        }
        let with_baselines = suites.iter().zip(&suite_baselines);
        let claim = Claim {
            claimant: request.claimant,
            change: outline.as_ref(),
            check,
            bugs: &request.bugs,
            suites: with_baselines.map(|(command, baseline)| Suite { command, baseline: baseline.as_ref() }).collect(),
            test_change: request.test_change.as_deref(),
            rules: Rules::of(&self.header.settings),
        };

        if let (Some(copy), Some(checkout), Some(trees)) = (&self.copy, self.changes.checkout(), &self.state().trees) {
            let changes = checkout.snapshots().changes(request.since.start_in(trees), &trees.head)?;
            copy.files.outdate_builds_of(changes.into_iter().map(|change| change.path));
        }
        if !reproductions.is_empty() {
            self.changes.expect_changes_by(Author::Reproduction);
        }
        self.in_lab(async |lab| lab.investigate(change, |trials| proof::next_step(&claim, trials)).await).await
    }

    /// Does work that may swap files, and takes note of what the user saves meanwhile.
    pub async fn in_lab<T>(&mut self, work: impl AsyncFnOnce(&mut Lab) -> T) -> T {
        let mut lab = self.lab();
        let outcome = work(&mut lab).await;
        if lab.saved_during_swap() {
            self.changes.expect_changes_by(Author::User);
        }
        outcome
    }

    /// A suite that is spelt like the check is the same command, however the check was given.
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

    fn lab(&mut self) -> Lab<'_> {
        let PartsOfLab { tester, checkout, .. } = self.parts_of_lab();
        Lab::new(tester, checkout)
    }

    pub fn parts_of_lab(&mut self) -> PartsOfLab<'_> {
        // The project's commands may write to the tree.
        self.changes.expect_changes_by(Author::Command);
        self.test_memory.tree_is(self.recorder.state.trees.as_ref().map(|trees| &trees.head));
        let tester = Tester {
            dir: &self.dir,
            root: self.changes.root(),
            entrance: &self.entrance,
            server_lock: Some(self.session.project.home.server_lock_file()),
            settings: &self.header.settings,
            sandbox: self.sandbox.as_ref(),
            variables: variables::for_commands(&self.header),
            stop: &self.stop,
            sink: &mut self.recorder,
            memory: &mut self.test_memory,
        };
        PartsOfLab { tester, checkout: self.changes.checkout(), copy: self.copy.as_ref().map(|copy| &copy.files) }
    }
}
