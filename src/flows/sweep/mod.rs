//! The sweep: scan, fix, break, and at a clean end test, each in a conversation of its own.

mod findings;
mod plan;
mod prompt;
mod reply;

use anyhow::Result;

pub use prompt::{FOLDER, built_in_role, preview, roles};

use self::plan::Step;
use self::reply::Reply;
use super::run::{Briefing, Run};
use crate::agent::Access;
use crate::lab::Protected;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Proof, Verdict};
use crate::model::outcome::Ending;
use crate::model::settings::{SweepTask, Task};
use crate::model::state::State;
use crate::model::sweep::{Finding, FindingState, Phase, PhaseReport, PhaseStatus};
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::proof::Precedent;
use crate::store::files;

const WITHOUT_SNAPSHOTS: &str = "no commits, undo or rollback, no diff for the breaker, no check that reviewers left the files \
    alone, and the runner's tests stay";
const LONGEST_DIFF: usize = 96 << 10;

pub async fn sweep(run: &mut Run<'_>) -> Result<Ending> {
    run.begin()?;
    run.guard_tree(WITHOUT_SNAPSHOTS)?;
    loop {
        let (round, phase) = match plan::next(run.state()) {
            Step::Phase(round, phase) => (round, phase),
            Step::End(ending) => return Ok(ending),
        };
        let mut report = PhaseReport {
            round,
            phase,
            status: PhaseStatus::Failed,
            summary: String::new(),
            reported: Vec::new(),
            diff: None,
        };
        let mut findings = run.state().flow.sweep().map(|sweep| sweep.findings.clone()).unwrap_or_default();
        match take_turn(run, round, phase).await? {
            Ok(reply) if phase == Phase::Fix => settle_fix(run, &reply, &mut report, &mut findings).await?,
            Ok(reply) => {
                report.status = if reply.clear { PhaseStatus::Clear } else { PhaseStatus::Issues };
                report.reported = reply.findings.iter().map(ToString::to_string).collect();
                findings::report(&mut findings, reply.findings, phase);
                report.summary = reply.summary;
            }
            Err(problem) => {
                if phase == Phase::Fix {
                    roll_back(run)?;
                }
                report.summary = problem;
            }
        }
        run.emit(Event::PhaseEnded { report, findings });
    }
}

/// The reply, or why there is none. Only a fixer's changes are still in the tree afterwards.
async fn take_turn(run: &mut Run<'_>, round: u32, phase: Phase) -> Result<Result<Reply, String>> {
    let access = if phase.reads_only() { Access::ReadOnly } else { Access::Edit };
    let briefing = Briefing { phase: Some(phase), ..Briefing::once(run.header.dir.clone(), access) };
    run.mark()?;
    let taken = run.turn(round, &briefing, |state, _| prompt::for_phase(state, phase)).await;
    match phase {
        Phase::Scan | Phase::Break => run.revert_readers_changes(&phase.to_string())?,
        Phase::Run => tidy_up(run)?,
        Phase::Fix => {}
    }
    taken?;
    Ok(match run.state().turns.last().map(|turn| &turn.end) {
        Some(TurnEnd::Replied { message, .. }) => Ok(Reply::read(message, &run.header.dir)),
        Some(TurnEnd::Crashed { message }) => Err(message.clone()),
        _ => Err(format!("timed out after {}", run.header.settings.timeout)),
    })
}

fn tidy_up(run: &mut Run<'_>) -> Result<()> {
    let keep_tests = matches!(run.header.task, Task::Sweep(SweepTask { keep_tests: true, .. }));
    let tests = Protected::new(&[], &run.session.project.root, &run.header.dir, &[])?;
    let reverted =
        run.revert_to_mark(|change| !(keep_tests && (change.from.is_none() || tests.covers(&change.path.text()))))?;
    if !reverted.is_empty() {
        run.note(format!("Took back what the runner wrote: {}", text::list(&reverted, 10)));
    }
    Ok(())
}

fn roll_back(run: &mut Run<'_>) -> Result<()> {
    let (files, copies) = (run.revert_to_mark(|_| true)?, run.replaced_dir());
    if !files.is_empty() {
        run.note(format!("Rolled back {}. Copies are in {}.", text::list(&files, 10), copies.display()));
    }
    Ok(())
}

/// Judges the fixer's changes, and commits them or rolls them back.
async fn settle_fix(
    run: &mut Run<'_>,
    reply: &Reply,
    report: &mut PhaseReport,
    findings: &mut [Finding],
) -> Result<()> {
    let trees = run.since_mark();
    findings::attempted(findings, &reply.dismissed);
    report.summary.clone_from(&reply.summary);
    if trees.as_ref().map_or(!findings.iter().any(Finding::is_open), |(before, after)| before.tree == after.tree) {
        report.status = PhaseStatus::NoChange;
        return Ok(());
    }
    // Each fix is a claim of its own, so only the refusal just before it counts as having been given.
    let previous = run.state().turns.iter().rev().filter(|turn| turn.phase == Some(Phase::Fix)).nth(1);
    let precedent = Precedent::of(previous.and_then(|turn| turn.refusal())).without_asking_for_reproduction();
    let evidence =
        match run.judge(trees.clone().map(|(before, _)| before), reply.reproduction.clone(), precedent).await? {
            Verdict::Accepted(evidence) => evidence,
            verdict => {
                roll_back(run)?;
                report.status = if trees.is_some() { PhaseStatus::RolledBack } else { PhaseStatus::Failed };
                if let Verdict::Refused { refusal, .. } = verdict {
                    report.summary = refusal.to_string();
                }
                return Ok(());
            }
        };
    let state = match evidence.proof {
        Proof::Verified(contrast) | Proof::Reproduced(contrast) => {
            FindingState::Reproduced { command: contrast.command }
        }
        Proof::Unverified { .. } => FindingState::Unverified,
    };
    let mut changed = Vec::new();
    if let (Some(checkout), Some((before, after))) = (run.checkout(), &trees) {
        changed = checkout.snapshots().stat(before, after)?;
        report.diff =
            Some(text::excerpt(&checkout.snapshots().readable_patch(before, after)?, LONGEST_DIFF).into_owned());
    }
    report.status = PhaseStatus::Fixed;
    report.reported = findings::fixed(findings, &state, reply, &changed);
    if let Some((before, after)) = trees.filter(|_| run.header.settings.commit) {
        let body: Vec<_> = report.reported.iter().map(|finding| format!("- {finding}")).collect();
        run.commit(&before, &after, &reply.summary, &body.join("\n")).await;
    }
    Ok(())
}

/// Where etch-loop kept its reports. The folder ignores itself, so none is ever committed.
pub fn write_report(state: &State, summary: &str) -> Result<()> {
    let (folder, id) = (state.header.dir.join(FOLDER).join("etch-reports"), &state.header.id);
    let (time, suffix) = chrono::NaiveDateTime::parse_and_remainder(id, "%Y%m%d_%H%M%S")?;
    files::write_ordinary(&folder.join(".gitignore"), "*\n")?;
    files::write_whole(&folder.join(format!("etch-report-{}{suffix}.md", time.format("%Y-%m-%d-%H-%M-%S"))), summary)
}
