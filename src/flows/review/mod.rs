//! `--review`: a second opinion on a claim that the judge has accepted. An objection counts only if the reviewer proves
//! it with a failing command.
//!
//! `opinion.rs` runs one review, and `objections.rs` tests later claims against earlier objections.

mod objections;
mod opinion;
mod prompt;
mod reviewer;

use std::time::Duration;

use anyhow::Result;

pub use self::reviewer::discard_leftover_edits;

use self::objections::ObjectionStatus;
use crate::lab::TestCommand;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Evidence, Proof, SuiteReport, Verdict};
use crate::model::review::{Dispute, ReviewReport, ReviewResult, UntestedHunks};
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::text;
use crate::model::trial::ExpectedResult;
use crate::proof::accept_unless_in_doubt;
use crate::run::{JudgeRequest, Run, Since};
use crate::snapshots::Change;

const MAX_REVIEWS: usize = 2;
/// The time limit for testing a claim with each of its hunks removed in turn. A shorter `--check-timeout` overrides it.
const HUNKS_TIME_LIMIT: Duration = Duration::from_secs(120);

/// Reviews the `request` that the judge has just accepted with `evidence`. Journals and returns the new verdict.
pub async fn review(run: &mut Run<'_>, request: JudgeRequest, evidence: Evidence) -> Result<Verdict> {
    let JudgeRequest { claimant, rules, .. } = request;
    let judged = match run.trees() {
        Some(trees) => run.checkout().snapshots().changes(&trees.base, &trees.head)?,
        None => Vec::new(),
    };
    let tests = expected_results(run, &evidence);
    let dispute = match objections::run_again(run).await? {
        ObjectionStatus::Met => None,
        ObjectionStatus::Disputed(dispute) => Some(dispute),
        ObjectionStatus::Unmet(refusal) => return Ok(record_verdict(run, *refusal)),
    };
    let hunks = find_untested_hunks(run, &evidence, &tests).await?;
    let gets_a_review = dispute.is_none() && has_reviews_left(run.state());
    if gets_a_review && let Some(refusal) = opinion::ask(run, &hunks).await? {
        return Ok(record_verdict(run, refusal));
    }

    let mut evidence = evidence;
    if let Some(cause) = reason_to_judge_again(run, &judged, tests.first()).await? {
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

/// Returns the reason to judge the claim again, if the review may have changed what was judged. `first_test` is the
/// first of the commands that succeeded when the claim was judged.
async fn reason_to_judge_again(
    run: &mut Run<'_>,
    judged: &[Change],
    first_test: Option<&ExpectedResult>,
) -> Result<Option<String>> {
    // No snapshot shows what a reviewer has done to installed packages or a database, but a test may.
    if let Some(first_test) = first_test
        && run.stop.time_left() != Some(Duration::ZERO)
        && run.test(TestCommand::hidden(&first_test.command)).await?.score().is_worse_than(first_test.score)
    {
        return Ok(Some(format!("this command does worse after the review than before it: {}", first_test.command)));
    }
    let edited: Vec<_> = run.checkout().edits_since(judged)?.into_iter().map(|edit| edit.path).collect();
    Ok((!edited.is_empty()).then(|| format!("these files changed during the review: {}", text::list(&edited, 10))))
}

fn record_verdict(run: &mut Run<'_>, verdict: Verdict) -> Verdict {
    run.emit(Event::Judged(verdict.clone()));
    verdict
}

/// Whether another review is allowed. Failed reviews are not counted, so that a `resume` can always try again.
fn has_reviews_left(state: &State) -> bool {
    state.reviews.past.iter().filter(|review| review.opinion.failure().is_none()).count() < MAX_REVIEWS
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
        if tests.iter().all(|test| test.command.to_string() != command.to_string()) {
            tests.push(ExpectedResult { command, score });
        }
    };
    if let Some(check) = &run.header.settings.check {
        if let Proof::Verified(before_and_after) = &evidence.proof {
            add(check.clone(), before_and_after.after);
        } else if let Some(output) = run.state().turns.last().and_then(|turn| turn.check.as_ref()) {
            add(check.clone(), output.score);
        }
    }
    if let Proof::Reproduced(before_and_after) = &evidence.proof {
        add(CommandLine::Shell(before_and_after.command.clone()), before_and_after.after);
    }
    for suite in evidence.suites() {
        if let SuiteReport::Held { command, score, .. } = suite {
            add(CommandLine::Shell(command.clone()), *score);
        }
    }
    tests
}

async fn find_untested_hunks(
    run: &mut Run<'_>,
    evidence: &Evidence,
    tests: &[ExpectedResult],
) -> Result<UntestedHunks> {
    let Some(change) = run.change_since(Since::Start)? else {
        return Ok(UntestedHunks::default());
    };
    let commands: Vec<_> = tests.iter().map(|test| &test.command).collect();
    let hunks = change.edits.hunks(&commands, run.checkout().snapshots())?;
    // If the fix has only one hunk, the proof has already run the tests without it.
    if hunks.len() == 1 && evidence.proof.before_and_after().is_some() {
        return Ok(UntestedHunks::default());
    }
    let time_limit = HUNKS_TIME_LIMIT.min(run.header.settings.check_timeout.0);
    run.in_lab(async |lab, sink| lab.find_untested(&hunks, tests, time_limit, sink).await).await
}
