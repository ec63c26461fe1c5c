//! `sweep`: repeats the scan, fix and break phases until no finding is open, then tests any fixes in the run phase.
//! Each phase has its own conversation.

mod claims;
mod findings;
mod plan;
mod prompt;
mod reply;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

pub use prompt::{built_in_role, preview, roles};

use self::claims::FindingClaim;
use self::plan::SweepStep;
use self::reply::PhaseReply;
use crate::agent::Access;
use crate::checkout::Author;
use crate::delivery::commit_if_asked;
use crate::delivery::commit_message::{self, CommitSpec};
use crate::lab::{Lab, Protected};
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Proof, Verdict};
use crate::model::header::{SweepTask, Task};
use crate::model::outcome::{Ending, Halt};
use crate::model::place::Place;
use crate::model::sweep::{Finding, FindingState, Phase, PhaseReport, PhaseStatus};
use crate::model::text;
use crate::model::turn::{Turn, TurnReply};
use crate::proof::{Bug, Claimant, EarlierRefusals, Rules};
use crate::run::retest::Expectations;
use crate::run::{JudgeRequest, JudgeResult, Run, Since, SinceMark, TurnSetup, reproduction_of};
use crate::snapshots::Change;

const WITHOUT_SNAPSHOTS: &str = "fixes cannot be committed, undone or rolled back, the breaker gets no diff, \
    edits by the scanner or the breaker are not detected, and the runner's tests are not removed";

pub async fn sweep(run: &mut Run<'_>) -> Result<Ending> {
    run.begin()?;
    run.start_snapshots(WITHOUT_SNAPSHOTS)?;
    run.changes().record_uncommitted_work();
    run.ensure_tests_use_copy(None).await?;
    loop {
        let sweep = run.state().flow.sweep().context("this run is not a sweep")?;
        match plan::next(run.state(), sweep) {
            SweepStep::Phase { round, phase } => run_phase(run, round, phase, sweep.findings.clone()).await?,
            SweepStep::End(ending) => return Ok(ending),
        }
    }
}

async fn run_phase(run: &mut Run<'_>, round: u32, phase: Phase, mut findings: Vec<Finding>) -> Result<()> {
    let mut report = PhaseReport {
        round,
        phase,
        status: PhaseStatus::Failed,
        summary: String::new(),
        reported: Vec::new(),
        diff: None,
    };
    let PhaseTurn { reply, dir_as_seen } = take_turn(run, round, phase).await?;
    let read_reply = |message: &str, run: &Run<'_>| {
        PhaseReply::read(message, &dir_as_seen).with_exact_commands(|line| run.unmasked(line))
    };
    match reply {
        TurnReply::Reply(message) if phase == Phase::Fix => {
            let reply = read_reply(&message, run);
            accept_or_roll_back_fix(run, &reply, &mut report, &mut findings).await?;
        }
        TurnReply::Reply(message) => {
            let reply = read_reply(&message, run);
            report.status = if reply.clear { PhaseStatus::Clear } else { PhaseStatus::Issues };
            report.reported = reply.findings.iter().map(ToString::to_string).collect();
            findings::merge_reported(&mut findings, reply.findings, phase);
            report.summary = reply.summary;
        }
        TurnReply::NoReply { reason } => {
            if phase == Phase::Fix {
                roll_back(run)?;
            }
            report.summary = reason;
        }
    }
    run.emit(Event::PhaseEnded { report, findings });
    Ok(())
}

/// The reply of a phase's turn, and the folder that its paths start from.
struct PhaseTurn {
    reply: TurnReply,
    dir_as_seen: PathBuf,
}

async fn take_turn(run: &mut Run<'_>, round: u32, phase: Phase) -> Result<PhaseTurn> {
    run.changes().mark()?;
    let mut dir_as_seen = run.dir_as_seen();
    let needs_copy = phase.reads_only() && run.header.place == Place::UsersFolder && run.trees().is_some();
    match if needs_copy { run.temporary_copy("scan")?.ok() } else { None } {
        Some(mut copy) => {
            dir_as_seen = copy.path_mapping().path_for_commands(copy.dir());
            let outcome = read_in_copy(run, &mut copy, round, phase).await;
            copy.close();
            outcome?;
        }
        None => take_turn_in_own_lab(run, round, phase).await?,
    }
    let reply = TurnReply::from_end(run.state().turns.last().map(|turn| &turn.end), run.header.settings.timeout);
    Ok(PhaseTurn { reply, dir_as_seen })
}

/// Runs a read-only turn in a copy. Whatever the agent writes goes with the copy, and what the user edits stays theirs.
async fn read_in_copy(run: &mut Run<'_>, copy: &mut Lab, round: u32, phase: Phase) -> Result<()> {
    let setup =
        TurnSetup { phase: Some(phase), editor: Author::User, ..TurnSetup::once(copy.dir().into(), Access::ReadOnly) };
    let before = copy.checkout_mut().snapshot()?;
    let turn_result = run.turn_in(copy, round, &setup, |state, _| prompt::for_phase(state, phase)).await;
    let after = copy.checkout_mut().snapshot()?;
    let edits = copy.checkout().snapshots().changes(&before, &after)?;
    if let Some(folder) = copy.checkout().keep_results_of(&edits)? {
        let files = Change::list_paths(&edits);
        run.warn(format!(
            "The {phase} may only read, so its changes to {files} were dropped. Copies are in {}.",
            folder.display()
        ));
    }
    turn_result
}

/// Keeps the fixer's changes. Other phases' changes are reverted, except for the runner's tests under `--keep-tests`.
async fn take_turn_in_own_lab(run: &mut Run<'_>, round: u32, phase: Phase) -> Result<()> {
    let access = if phase.reads_only() { Access::ReadOnly } else { Access::Edit };
    let setup = TurnSetup { phase: Some(phase), ..TurnSetup::once(run.dir().into(), access) };
    if phase == Phase::Fix {
        run.measure_suites_before_turn(Since::Mark).await?;
    }
    let turn_result = run.turn(round, &setup, |state, _| prompt::for_phase(state, phase)).await;
    // Revert before checking the result, so that this also happens when the turn ends the run.
    match phase {
        Phase::Scan | Phase::Break => run.changes().revert_after_read_only_turn(&phase.to_string())?,
        Phase::Run => revert_runner_changes(run)?,
        Phase::Fix => {}
    }
    turn_result
}

/// Reverts the runner's changes. With `--keep-tests`, keeps new files and changes to tests.
fn revert_runner_changes(run: &mut Run<'_>) -> Result<()> {
    let keep_tests = matches!(run.header.task, Task::Sweep(SweepTask { keep_tests: true, .. }));
    let tests = Protected::new(&[], run.checkout().root(), run.dir(), &[])?;
    let is_test = |change: &Change| change.from.is_none() || tests.covers(&change.path.text());
    let reverted = run.changes().revert_to_mark(|change| !(keep_tests && is_test(change)))?;
    if let Some(reverted) = reverted {
        run.note(format!("Reverted the runner's changes to {}.{}", reverted.files(), reverted.backup_note));
    }
    Ok(())
}

fn roll_back(run: &mut Run<'_>) -> Result<()> {
    if let Some(reverted) = run.changes().revert_to_mark(|_| true)? {
        run.note(format!("Rolled back {}.{}", reverted.files(), reverted.backup_note));
    }
    Ok(())
}

/// Judges the fixer's changes, and commits them or rolls them back.
async fn accept_or_roll_back_fix(
    run: &mut Run<'_>,
    reply: &PhaseReply,
    report: &mut PhaseReport,
    findings: &mut [Finding],
) -> Result<()> {
    let trees = SinceMark::of(run.state());
    findings::record_fixer_turn(findings, &reply.dismissed);
    report.summary.clone_from(&reply.summary);
    let changed_nothing = match &trees {
        Some(trees) => trees.before.tree == trees.after.tree,
        // Without snapshots, assume that nothing changed only if the fixer dismissed every finding.
        None => !findings.iter().any(Finding::is_open),
    };
    if changed_nothing {
        report.status = PhaseStatus::NoChange;
        return Ok(());
    }

    let mut changed = Vec::new();
    if let Some(SinceMark { before, after }) = &trees {
        changed = run.checkout().snapshots().stat(before, after)?;
    }
    let claims = claims::claims(findings, reply, &changed);
    let JudgeResult { verdict, proofs } = judge(run, reply, &claims, findings).await?;
    if let Verdict::Unprovable(unprovable) = verdict {
        bail!(Halt(Ending::Unprovable(unprovable)));
    }
    // Read the trees again: the project's commands may have formatted the fix or regenerated files while it was judged.
    run.changes().snapshot_if_needed()?;
    let trees = SinceMark::of(run.state());
    let Verdict::Accepted(evidence) = &verdict else {
        roll_back(run)?;
        report.status = if trees.is_some() { PhaseStatus::RolledBack } else { PhaseStatus::Failed };
        if let Verdict::Refused { refusal, .. } = verdict {
            report.summary = refusal.to_string();
        }
        return Ok(());
    };
    let expected = Expectations::new(&proofs, evidence.suites());
    if let Some(SinceMark { before, after }) = &trees {
        let patch = run.checkout().snapshots().readable_patch(before, after)?;
        report.diff = Some(text::excerpt(&run.recorder.secrets.mask(&patch), prompt::MAX_DIFF_BYTES).into_owned());
    }
    report.status = PhaseStatus::Fixed;
    for (claim, proof) in claims.iter().zip(proofs) {
        if let Some(index) = claim.finding {
            findings[index].state = state_after(proof);
            report.reported.push(findings[index].to_string());
        }
    }

    if let Some(SinceMark { before, after }) = &trees
        && run.header.delivery().makes_commit()
    {
        let body: Vec<_> = report.reported.iter().map(|finding| format!("- {finding}")).collect();
        let message = commit_message::new(&reply.summary, &body.join("\n"), &run.recorder);
        commit_if_asked(run, &CommitSpec { from: before, to: after, message, expected, continues: true }).await;
    }
    Ok(())
}

fn state_after(proof: Proof) -> FindingState {
    match proof {
        Proof::Verified(before_and_after) | Proof::Reproduced(before_and_after) => {
            FindingState::Reproduced { command: before_and_after.command }
        }
        Proof::Unverified { .. } => FindingState::Unverified,
    }
}

async fn judge(
    run: &mut Run<'_>,
    reply: &PhaseReply,
    claims: &[FindingClaim],
    findings: &[Finding],
) -> Result<JudgeResult> {
    let mut bugs = Vec::new();
    for claim in claims {
        let report = claim.finding.map(|index| findings[index].to_string()).unwrap_or_default();
        bugs.push(Bug { report, reproduction: reproduction_of(claim.reproduction.clone()) });
    }
    // Each fix is a separate claim, so only a refusal of the previous fix counts as an earlier refusal.
    let previous_fix = run.state().turns.iter().rev().filter(|turn| turn.phase == Some(Phase::Fix)).nth(1);
    let request = JudgeRequest {
        claimant: Claimant::Agent(EarlierRefusals::of(previous_fix.and_then(Turn::refusal))),
        since: Since::Mark,
        check: None,
        bugs,
        test_change: reply.test_change.clone(),
        // Asking for a better claim would cost a whole round.
        rules: Rules { ask_for_better_claim: false, ..Rules::of(&run.header.settings) },
    };
    run.judge(request).await
}
