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
    /// The numbers of the attempts whose tests were not run on the winner, because of a limit or an error.
    pub untested_against: Vec<u32>,
}

/// An attempt whose fix was not refuted, with its changes split into the fix and the tests.
struct Contender<'a> {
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
///
/// A fix that `--require-proof` has blocked competes with the accepted ones. Otherwise that flag would hide the tests
/// that show an accepted fix to be wrong.
///
/// If `only` is given, no other attempt can win, but their tests are still run on its fix.
pub async fn choose_winner<'a>(
    run: &mut Run<'_>,
    attempts: &'a [State],
    only: Option<&'a State>,
) -> Result<Option<WinningAttempt<'a>>> {
    let eligible = only.map_or(attempts, std::slice::from_ref);
    if !eligible.iter().any(|attempt| matches!(attempt.ending, Some(Ending::Resolved { .. }))) {
        return Ok(None);
    }
    let snapshots = run.checkout().snapshots().clone();
    let any_is_proved = eligible.iter().any(|attempt| attempt.ending.as_ref().is_some_and(Ending::is_proved));
    let mut contenders = Vec::new();
    for attempt in attempts {
        if let Some(evidence) = unrefuted_evidence(attempt)
            && evidence.proof.before_and_after().is_some() == any_is_proved
        {
            contenders.push(Contender::of(attempt, evidence, run, &snapshots)?);
        }
    }
    if contenders.len() > 1
        && let Err(error) = cross_test(run, &mut contenders, &snapshots).await
    {
        if let Some(Halt(Ending::Interrupted)) = error.downcast_ref() {
            return Err(error);
        }
        run.warn(format!("Some fixes could not be tested with the other attempts' tests: {error:#}"));
    }

    contenders.retain(|entry| eligible.iter().any(|attempt| attempt.header.id == entry.attempt.header.id));
    let candidates: Vec<_> = contenders.into_iter().map(|entry| entry.candidate).collect();
    let Some(winner) = ranking::choose(&candidates, if any_is_proved { "proved" } else { "accepted" }) else {
        return Ok(None);
    };
    let AttemptFix { number, fails_tests_of, untested_against, fails_own_tests, .. } = winner.candidate;
    let attempt = attempts.iter().find(|attempt| attempt.header.attempt == Some(*number));
    Ok(attempt.map(|attempt| WinningAttempt {
        attempt,
        reason: winner.reason,
        fails_tests_of: fails_tests_of.iter().copied().chain(fails_own_tests.then_some(*number)).collect(),
        untested_against: untested_against.clone(),
    }))
}

fn unrefuted_evidence(attempt: &State) -> Option<&Evidence> {
    match attempt.ending.as_ref()? {
        Ending::Unprovable(unprovable) => unprovable.evidence.as_deref(),
        ending => ending.evidence(),
    }
}

impl<'a> Contender<'a> {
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
                untested_against: Vec::new(),
                fails_own_tests: false,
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

async fn cross_test(run: &mut Run<'_>, contenders: &mut [Contender<'_>], snapshots: &Snapshots) -> Result<()> {
    let owners: Vec<_> = (0..contenders.len()).filter(|owner| !contenders[*owner].commands.is_empty()).collect();
    // Each pair starts as untested, so that a limit or an error cannot make it count as a pass.
    for &owner in &owners {
        let number = contenders[owner].candidate.number;
        for other in contenders.iter_mut().filter(|other| other.candidate.number != number) {
            other.candidate.untested_against.push(number);
        }
    }
    for owner in owners {
        // Some tests may have been failing already, so each fix is compared with the fix of the tests' owner.
        let with_own_fix = scores(run, &contenders[owner], &contenders[owner], snapshots).await?;
        let number = contenders[owner].candidate.number;
        if with_own_fix.iter().all(|score| !score.passed() && score.tests.is_none_or(|tests| tests.passed == 0)) {
            run.warn(format!(
                "The tests of attempt {number} fail here even with its own fix, so they are not used to choose the \
                 winner."
            ));
            contenders[owner].candidate.fails_own_tests = true;
            for other in contenders.iter_mut() {
                other.candidate.untested_against.retain(|untested| *untested != number);
            }
            continue;
        }
        for other in (0..contenders.len()).filter(|other| *other != owner) {
            let with_other_fix = scores(run, &contenders[owner], &contenders[other], snapshots).await?;
            let candidate = &mut contenders[other].candidate;
            candidate.untested_against.retain(|untested| *untested != number);
            if with_other_fix.iter().zip(&with_own_fix).any(|(score, own)| score.is_worse_than(*own)) {
                candidate.fails_tests_of.push(number);
            }
        }
    }
    Ok(())
}

/// Runs the tests of `tester`, with its scratch files, on the fix of `fixer`.
async fn scores(
    run: &mut Run<'_>,
    tester: &Contender<'_>,
    fixer: &Contender<'_>,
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
    let commands: Vec<_> =
        tester.commands.iter().map(|line| TestCommand::shown(Role::Reproduction, line).in_fixed_order()).collect();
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
