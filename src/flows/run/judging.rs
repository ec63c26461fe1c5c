//! Puts the judge and the lab together: the judge says what to run, and the lab runs it in the run's checkout.

use anyhow::{Result, bail};

use super::Run;
use crate::agent::RUN_VARIABLE;
use crate::agent::signal::Repro;
use crate::checkout::Author;
use crate::lab::edits::{Commands, Edits};
use crate::lab::{self, Lab, Protected, Subject, Tester};
use crate::model::event::{Event, Sink};
use crate::model::evidence::Verdict;
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::proof::{self, Check, Claim, Claimant, Reproduction, Rules};

/// What a flow brings before the judge. The rest of the claim comes from the run.
pub struct Hearing {
    pub claimant: Claimant,
    /// From [`Run::change_since`].
    pub change: Option<Subject>,
    pub check: Option<CommandLine>,
    pub reproduction: Reproduction,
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

    /// Sorts what has changed since `base` into the fix and its tests. `None` without snapshots.
    pub fn change_since(&self, base: Option<&Snapshot>) -> Result<Option<Subject>> {
        let (Some(checkout), Some(base), Some(trees)) = (self.changes.checkout(), base, &self.state().trees) else {
            return Ok(None);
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

    pub async fn judge(&mut self, hearing: Hearing) -> Result<Verdict> {
        let state = self.state();
        let suite = self.suite();
        let baseline = state.flow.baseline().cloned();
        let mut check = None;
        if let (Some(command), Some(baseline)) = (&hearing.check, &baseline) {
            check = Some(Check { command, baseline, baseline_is_stale: state.flow.baseline_is_stale() });
        }
        let reproduction = hearing.reproduction.command();
        let commands = Commands { check: hearing.check.as_ref(), reproduction, suite: suite.as_ref() };
        let change = hearing.change.as_ref();
        let outline = change.map(|change| change.edits.outline(commands));
        let suite_baseline = change.and_then(|change| state.suite_baseline_on(&change.start_tree)).cloned();
        let claim = Claim {
            claimant: hearing.claimant,
            change: outline.as_ref(),
            check,
            reproduction: &hearing.reproduction,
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
        Ok(judgement.verdict)
    }

    fn suite(&self) -> Option<CommandLine> {
        self.header.suite.clone().map(CommandLine::Shell)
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
