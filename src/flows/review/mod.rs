//! A second opinion on a claim that the judge has accepted. An objection counts only if the reviewer proves it with a
//! failing command.
//!
//! `opinion.rs` runs one review, and `objections.rs` runs an objection's command. Both work where `workplace.rs` says.

mod objections;
mod opinion;
mod prompt;
mod workplace;

use std::time::Duration;

use anyhow::Result;

pub use self::objections::readable_copy;

use self::objections::ObjectionStatus;
use self::workplace::ReviewWorkplace;
use crate::lab::TestCommand;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Evidence, Proof, SuiteReport, Verdict};
use crate::model::experiment::ExpectedResult;
use crate::model::ids::TreeId;
use crate::model::review::{Dispute, ReviewReport, ReviewResult, UntestedHunks};
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::text;
use crate::proof::accept_unless_in_doubt;
use crate::run::{JudgeRequest, Run, Since};
use crate::snapshots::TreePath;

const MAX_REVIEWS: usize = 2;
/// The time limit for testing a claim with each of its hunks removed in turn. A shorter `--check-timeout` overrides it.
const HUNKS_TIME_LIMIT: Duration = Duration::from_secs(30);

/// Reviews the `request` that the judge has just accepted with `evidence`. Journals and returns the new verdict.
pub async fn review(run: &mut Run<'_>, request: JudgeRequest, evidence: Evidence) -> Result<Verdict> {
    let JudgeRequest { claimant, rules, .. } = request;
    let judged = match run.trees() {
        Some(trees) => run.checkout().snapshots().changes(&trees.base, &trees.head)?,
        None => Vec::new(),
    };
    let tests = expected_results(run, &evidence);
    let dispute = match objections::run_again(run, tests.first()).await? {
        ObjectionStatus::Met => None,
        ObjectionStatus::Disputed(dispute) => Some(dispute),
        ObjectionStatus::Unmet(refusal) => return Ok(record_verdict(run, *refusal)),
    };
    let hunks = find_untested_hunks(run, &tests).await?;
    let mut cause = None;
    if dispute.is_none() && has_reviews_left(run.state()) {
        // A whole suite takes too long to run for what is only a precaution.
        let quick_test = tests.first().filter(|test| !run.suites().contains(&test.command));
        let prompt = prompt::for_reviewer(run, &evidence, &hunks)?;
        let workplace = ReviewWorkplace::open(run, quick_test).await?;
        let test_to_run_afterwards = if workplace.copy().is_some() { quick_test } else { tests.first() };
        let before_review = run.trees().map(|trees| trees.head.tree.clone());
        if let Some(refusal) = opinion::ask(run, workplace, &prompt, tests.first()).await? {
            return Ok(record_verdict(run, refusal));
        }
        cause = change_during_review(run, before_review, test_to_run_afterwards).await?;
    }
    let edited: Vec<_> = run.checkout().edits_since(&judged)?.into_iter().map(|edit| edit.path).collect();

    let mut evidence = evidence;
    if let Some(cause) = cause.or_else(|| files_that_changed(&edited)) {
        run.note(format!("The change is judged again, because {cause}"));
        run.changes().adopt_edits()?;
        match run.judge(request).await?.verdict {
            Verdict::Accepted(renewed) => evidence = renewed,
            other => return Ok(other),
        }
    }
    evidence.review = Some(Box::new(report(run.state(), dispute, hunks)));
    Ok(record_verdict(run, accept_unless_in_doubt(evidence, claimant, rules.after_review())))
}

/// Says what has changed since the review began on the tree `before`, if anything has. `test` passed before the review.
async fn change_during_review(
    run: &mut Run<'_>,
    before: Option<TreeId>,
    test: Option<&ExpectedResult>,
) -> Result<Option<String>> {
    if let (Some(before), Some(trees)) = (before, run.trees()) {
        let changes = run.checkout().snapshots().tree_changes(&before, &trees.head.tree)?;
        if let Some(cause) = files_that_changed(&changes.into_iter().map(|change| change.path).collect::<Vec<_>>()) {
            return Ok(Some(cause));
        }
    }
    // No snapshot shows what a reviewer has done to installed packages or a database, but a test may.
    let Some(test) = test else { return Ok(None) };
    if run.stop.time_left() == Some(Duration::ZERO) {
        return Ok(None);
    }
    let score = run.test(TestCommand::hidden(&test.command).in_fixed_order()).await?.score();
    let cause = format!("this command does worse after the review than before it: {}", test.command);
    Ok(score.is_worse_than(test.score).then_some(cause))
}

fn files_that_changed(paths: &[TreePath]) -> Option<String> {
    (!paths.is_empty()).then(|| format!("these files changed during the review: {}", text::list(paths, 10)))
}

fn record_verdict(run: &mut Run<'_>, verdict: Verdict) -> Verdict {
    run.emit(Event::Judged(verdict.clone()));
    verdict
}

/// Whether another review is allowed. A follow-up has reviews of its own. Failed reviews are not counted, so that a
/// `resume` can always try again.
fn has_reviews_left(state: &State) -> bool {
    let before_follow_up = state.follow_up.as_ref().map_or(0, |follow_up| follow_up.before.reviews.past.len());
    let reviews = state.reviews.past.iter().skip(before_follow_up);
    reviews.filter(|review| review.opinion.failure().is_none()).count() < MAX_REVIEWS
}

/// Builds the review report for a claim that has met every objection, apart from a disputed one.
fn report(state: &State, dispute: Option<Dispute>, hunks: UntestedHunks) -> ReviewReport {
    if dispute.is_some() {
        return ReviewReport { result: Some(ReviewResult::Disputed), failure: None, dispute, hunks };
    }
    let failure = state.reviews.past.last().and_then(|review| review.opinion.failure());
    let result = if failure.is_none() { Some(ReviewResult::Approved) } else { None };
    ReviewReport { result, failure, dispute: None, hunks }
}

/// The commands that succeeded with the fix when it was judged. The suites come last, because they are the slowest.
fn expected_results(run: &Run<'_>, evidence: &Evidence) -> Vec<ExpectedResult> {
    let mut tests: Vec<ExpectedResult> = Vec::new();
    let mut add = |command: CommandLine, score| {
        let line = command.to_string();
        if tests.iter().all(|test| test.command.to_string() != line) {
            let proof = evidence.proof.before_and_after().filter(|proof| proof.command == line);
            tests.push(ExpectedResult {
                command,
                score,
                condition: proof.and_then(|proof| proof.condition.as_deref().cloned()),
            });
        }
    };
    if let Some(check) = &run.header.settings.check {
        if let Proof::Verified(before_and_after) = &evidence.proof {
            add(check.clone(), before_and_after.after);
        } else if let Some(output) = run.state().turns.last().and_then(|turn| turn.check.as_ref()) {
            add(check.clone(), output.score);
        } else if let Some(baseline) = run.state().flow.baseline().filter(|baseline| !baseline.failed()) {
            add(check.clone(), baseline.trial.score());
        }
    }
    // A suite that is the reproduction comes below, with the score of all its tests.
    if let Proof::Reproduced(before_and_after) = &evidence.proof
        && !run.header.suites().contains(&before_and_after.command)
    {
        add(CommandLine::Shell(before_and_after.command.clone()), before_and_after.after);
    }
    for suite in evidence.suites() {
        if let SuiteReport::Held { command, score, .. } = suite {
            add(CommandLine::Shell(command.clone()), *score);
        }
    }
    tests
}

async fn find_untested_hunks(run: &mut Run<'_>, tests: &[ExpectedResult]) -> Result<UntestedHunks> {
    let Some(change) = run.change_since(Since::Start)? else {
        return Ok(UntestedHunks::default());
    };
    let commands: Vec<_> = tests.iter().map(|test| &test.command).collect();
    let hunks = change.edits.hunks(&commands, run.checkout().snapshots())?;
    // Without its only hunk there is no fix, and the proof has tried that already.
    if hunks.len() == 1 {
        return Ok(UntestedHunks::default());
    }
    let time_limit = HUNKS_TIME_LIMIT.min(run.header.settings.check_timeout.0);
    run.in_lab(async |lab, sink| lab.find_untested(&hunks, tests, time_limit, sink).await).await
}
