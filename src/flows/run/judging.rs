//! Puts the judge and the lab together: the judge says what to run, and the lab runs it in the run's checkout.

use anyhow::{Result, bail};

use super::Run;
use crate::agent::RUN_VARIABLE;
use crate::agent::signal::Repro;
use crate::checkout::Author;
use crate::lab::edits::{Commands, Edits};
use crate::lab::{self, Lab, Protected, Subject, Tester};
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Proof, Verdict};
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::proof::{self, Bug, Check, Claim, Claimant, Reproduction, Rules};

/// What a flow brings before the judge. The rest of the claim comes from the run.
pub struct Hearing {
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

pub struct Ruling {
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
        self.lab().tester
    }

    /// Sorts what has changed into the fix and its tests. `None` without snapshots.
    pub fn change_since(&self, since: Since) -> Result<Option<Subject>> {
        let (Some(checkout), Some(trees)) = (self.changes.checkout(), &self.state().trees) else { return Ok(None) };
        let base = match since {
            Since::Start => &trees.base,
            Since::Mark => trees.mark.as_ref().unwrap_or(&trees.base),
        };
        let settings = &self.header.settings;
        let suite = self.suite();
        let commands: Vec<_> = settings.check.iter().chain(&suite).collect();
        let protected = Protected::new(&settings.protect, checkout.root(), &self.dir, &commands)?;
        let changes = checkout.snapshots().changes(base, &trees.head)?;
        let edits = Edits::sort(&changes, &protected, checkout.snapshots(), &self.dir)?;
        Ok(Some(Subject { start_tree: base.tree.clone(), edits }))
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

    pub async fn judge(&mut self, hearing: Hearing) -> Result<Ruling> {
        let state = self.state();
        let suite = self.suite();
        let baseline = state.flow.baseline().cloned();
        let mut check = None;
        if let (Some(command), Some(baseline)) = (&hearing.check, &baseline) {
            check = Some(Check { command, baseline, baseline_is_stale: state.flow.baseline_is_stale() });
        }
        let reproduction = hearing.bugs[0].reproduction.command();
        let commands = Commands { check: hearing.check.as_ref(), reproduction, suite: suite.as_ref() };
        let change = self.change_since(hearing.since)?;
        let change = change.as_ref();
        let outline = change.map(|change| change.edits.outline(commands));
        let suite_baseline = change.and_then(|change| state.suite_baseline_on(&change.start_tree)).cloned();
        let claim = Claim {
            claimant: hearing.claimant,
            change: outline.as_ref(),
            check,
            reproduction: &hearing.bugs[0].reproduction,
            suite: suite.as_ref(),
            suite_baseline: suite_baseline.as_ref(),
            rules: Rules::of(&self.header.settings),
        };

        if reproduction.is_some() {
            self.changes.expect_changes_by(Author::Reproduction);
        }
        let mut lab = self.lab();
        let judgement = lab.investigate(change, |trials| proof::next_step(&claim, trials)).await;
        if lab.saved_during_swap() {
            self.changes.expect_changes_by(Author::User);
        }
        let judgement = judgement?;

        if let Some(output) = judgement.check_output {
            self.emit(Event::Checked(output));
        }
        for warning in judgement.warnings {
            self.warn(warning);
        }
        self.emit(Event::Judged(judgement.verdict.clone()));
        let mut proofs = Vec::new();
        if let Verdict::Accepted(evidence) = &judgement.verdict {
            proofs.push(evidence.proof.clone());
            proofs.resize(hearing.bugs.len(), Proof::Unverified { reason: "its reproduction was not run".into() });
        }
        Ok(Ruling { verdict: judgement.verdict, proofs })
    }

    fn suite(&self) -> Option<CommandLine> {
        self.header.suites().into_iter().next().map(CommandLine::Shell)
    }

    fn lab(&mut self) -> Lab<'_> {
        // The project's commands may write to the tree.
        self.changes.expect_changes_by(Author::Command);
        let tester = Tester {
            dir: &self.dir,
            root: self.changes.root(),
            settings: &self.header.settings,
            sandbox: self.sandbox.as_ref(),
            variables: vec![(RUN_VARIABLE, self.header.id.clone())],
            stop: &self.stop,
            sink: &mut self.recorder,
        };
        Lab::new(tester, self.changes.checkout())
    }
}
