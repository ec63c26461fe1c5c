//! Chooses the winner, by running each attempt's tests on the other attempts' fixes in the parent run's copy.
//!
//! A fix that special-cases its own test is unlikely to pass a test that another attempt wrote.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::agent::signal::{self, Repro};
use crate::lab::edits::Edits;
use crate::lab::{TestCommand, Version};
use crate::model::event::Sink;
use crate::model::evidence::{Evidence, Proof};
use crate::model::experiment::VersionKind;
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::CommandLine;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::State;
use crate::model::trial::{Role, Score};
use crate::proof::ranking::{self, AttemptFix};
use crate::run::{Run, labs};
use crate::snapshots::{Change, Sides, Snapshots};
use crate::store::scratch;

pub struct WinningAttempt<'a> {
    pub attempt: &'a State,
    pub reason: String,
    /// The numbers of the attempts whose tests the winner fails.
    pub fails_tests_of: Vec<u32>,
}

/// An attempt whose fix was accepted, with its changes split into the fix and the tests.
struct AcceptedAttempt<'a> {
    attempt: &'a State,
    /// The changes from the starting tree to the tree with only the fix.
    fix: Vec<Change>,
    /// The changes from the starting tree to the tree with only the tests.
    tests: Vec<Change>,
    /// The commands that run the attempt's own tests. Empty if it added none.
    commands: Vec<CommandLine>,
    candidate: AttemptFix,
}

/// Chooses the best accepted fix, or returns `None` if there is none. Unproved fixes compete only if no fix is proved.
pub async fn choose_winner<'a>(run: &mut Run<'_>, attempts: &'a [State]) -> Result<Option<WinningAttempt<'a>>> {
    let snapshots = run.checkout().snapshots().clone();
    let any_is_proved = attempts.iter().any(|attempt| attempt.ending.as_ref().is_some_and(Ending::is_proved));
    let mut accepted = Vec::new();
    for attempt in attempts {
        if let Some(ending) = &attempt.ending
            && let Some(evidence) = ending.evidence()
            && ending.is_proved() == any_is_proved
        {
            accepted.push(AcceptedAttempt::of(attempt, evidence, run, &snapshots)?);
        }
    }
    if accepted.len() > 1
        && let Err(error) = cross_test(run, &mut accepted, &snapshots).await
    {
        if let Some(Halt(Ending::Interrupted)) = error.downcast_ref() {
            return Err(error);
        }
        run.warn(format!("Some fixes could not be tested with the other attempts' tests: {error:#}"));
    }

    let candidates: Vec<_> = accepted.into_iter().map(|entry| entry.candidate).collect();
    let Some(winner) = ranking::choose(&candidates, if any_is_proved { "proved" } else { "accepted" }) else {
        return Ok(None);
    };
    let AttemptFix { number, fails_tests_of, .. } = winner.candidate;
    let attempt = attempts.iter().find(|attempt| attempt.header.attempt == Some(*number));
    Ok(attempt.map(|attempt| WinningAttempt { attempt, reason: winner.reason, fails_tests_of: fails_tests_of.clone() }))
}

impl<'a> AcceptedAttempt<'a> {
    fn of(attempt: &'a State, evidence: &Evidence, run: &Run<'_>, snapshots: &Snapshots) -> Result<Self> {
        let Trees { base, head, .. } = attempt.trees.as_ref().context("an attempt has no snapshots")?;
        let edits = run.change_between(base, head)?.edits;
        let commands = own_commands(attempt, evidence, &edits, run);
        let no_command = CommandLine::Argv(Vec::new());
        let snapshot_of = |tree| -> Result<Snapshot> {
            snapshots.with_changes(head, &edits.changes_to(tree, commands.first().unwrap_or(&no_command)))
        };
        let only_tests = snapshot_of(VersionKind::WithoutFix)?;
        let source_lines = snapshots.stat(&only_tests, head)?.iter().map(|file| file.added + file.removed).sum();
        Ok(Self {
            attempt,
            fix: snapshots.changes(base, &snapshot_of(VersionKind::OriginalTests)?)?,
            tests: snapshots.changes(base, &Snapshot { ignored: base.ignored.clone(), ..only_tests })?,
            candidate: AttemptFix {
                number: attempt.header.attempt_number(),
                fails_tests_of: Vec::new(),
                doubts: attempt.doubts().len(),
                source_lines,
            },
            commands,
        })
    }
}

/// The commands that run an attempt's own tests. If a reproduction proved the attempt, that is the only one. Otherwise
/// they are any reproduction that it offered, and the commands that run the tests that it changed.
fn own_commands(attempt: &State, evidence: &Evidence, edits: &Edits, run: &Run<'_>) -> Vec<CommandLine> {
    if let Proof::Reproduced(before_and_after) = &evidence.proof {
        return vec![in_this_copy(&before_and_after.command, attempt, run)];
    }
    let mut commands = Vec::new();
    if let Repro::Command(line) = signal::repro(attempt.last_message()) {
        commands.push(in_this_copy(&line, attempt, run));
    }
    if edits.changes_tests() {
        let suites = run.suites();
        commands.extend(if suites.is_empty() { Vec::from_iter(run.header.settings.check.clone()) } else { suites });
    }
    commands
}

/// Rewrites a command to run in the parent run's copy. It may name the attempt's plain copy, which has been deleted.
fn in_this_copy(line: &str, attempt: &State, run: &Run<'_>) -> CommandLine {
    let (Some(gone), Some(here)) = (&attempt.copy, &run.state().copy) else { return CommandLine::Shell(line.into()) };
    CommandLine::Shell(line.replace(&*gone.path.to_string_lossy(), &here.path.to_string_lossy()))
}

async fn cross_test(run: &mut Run<'_>, accepted: &mut [AcceptedAttempt<'_>], snapshots: &Snapshots) -> Result<()> {
    for owner in 0..accepted.len() {
        if accepted[owner].commands.is_empty() {
            continue;
        }
        // Some tests may have been failing already, so each fix is compared with the fix of the tests' owner.
        let with_own_fix = scores(run, &accepted[owner], &accepted[owner], snapshots).await?;
        let number = accepted[owner].candidate.number;
        if with_own_fix.iter().all(|score| !score.passed() && score.tests.is_none_or(|tests| tests.passed == 0)) {
            run.warn(format!(
                "The tests of attempt {number} fail here even with its own fix, so they are not used to choose the \
                 winner."
            ));
            continue;
        }
        for other in (0..accepted.len()).filter(|other| *other != owner) {
            let with_other_fix = scores(run, &accepted[owner], &accepted[other], snapshots).await?;
            if with_other_fix.iter().zip(&with_own_fix).any(|(score, own)| score.is_worse_than(*own)) {
                accepted[other].candidate.fails_tests_of.push(number);
            }
        }
    }
    Ok(())
}

/// Runs the tests of `tester`, with its scratch files, on the fix of `fixer`.
async fn scores(
    run: &mut Run<'_>,
    tester: &AcceptedAttempt<'_>,
    fixer: &AcceptedAttempt<'_>,
    snapshots: &Snapshots,
) -> Result<Vec<Score>> {
    let kept = labs::kept_scratch_files(&run.session.project, &tester.attempt.header);
    scratch::replace(&kept, &scratch::folder_in(run.dir()));
    let base = &run.trees().context("attempts need snapshots")?.base;
    let snapshot = snapshots.with_changes(base, &combine(&fixer.fix, &tester.tests, snapshots)?)?;
    let description = format!(
        "with the fix of attempt {} and the tests of attempt {}",
        fixer.candidate.number, tester.candidate.number
    );
    let version = Version::Snapshot { snapshot: &snapshot, description: &description };
    let commands: Vec<_> = tester.commands.iter().map(|line| TestCommand::shown(Role::Reproduction, line)).collect();
    let trials = run.in_lab(async |lab, sink| lab.run_each(&commands, version, sink).await).await?;
    Ok(trials.iter().map(|trial| trial.score()).collect())
}

/// Merges a fix with tests. One file can hold both, as in Rust, and the tests win any conflict.
fn combine(fix: &[Change], tests: &[Change], snapshots: &Snapshots) -> Result<Vec<Change>> {
    let mut combined: BTreeMap<_, _> = fix.iter().map(|change| (change.path.clone(), change.clone())).collect();
    for change in tests {
        let with_fix = combined.get(&change.path).map_or(&change.from, |fix| &fix.to);
        let to = snapshots.merge3(Sides { base: &change.from, ours: &change.to, theirs: with_fix })?.result;
        combined.insert(change.path.clone(), Change { to, ..change.clone() });
    }
    Ok(combined.into_values().collect())
}
