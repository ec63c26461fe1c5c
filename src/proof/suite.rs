//! Whether the project's other tests hold with the fix.

use super::claim::{Claim, Claimant};
use super::inquiry::{Answer, Inquiry, demand_on, refuse};
use super::regression;
use crate::model::evidence::{Exit, Refusal, Role, SuiteReport, Trial};
use crate::model::experiment::{Experiment, Occasion, Tree};
use crate::model::results::Tally;
use crate::model::settings::CommandLine;

/// The suite's run with the fix. `None` if there is no suite, or if the check is the same command and stands for it.
pub fn experiment<'a>(claim: &Claim<'a>) -> Option<Experiment<'a>> {
    let suite = claim.suite?;
    if claim.check.is_some_and(|check| check.command.to_string() == suite.to_string()) {
        return None;
    }
    Some(Experiment::once(Role::Suite, suite, Tree::WithFix))
}

pub fn with_fix<'a, 't>(inquiry: &Inquiry<'a, 't>) -> Answer<'a, Option<&'t Trial>> {
    match experiment(inquiry.claim) {
        Some(suite) => Ok(Some(inquiry.trial(suite)?)),
        None => Ok(None),
    }
}

/// `None` if there is no call for this run, or if it measured nothing.
pub fn with_original_tests<'a, 't>(inquiry: &Inquiry<'a, 't>) -> Answer<'a, Option<&'t Trial>> {
    let Some(suite) = experiment(inquiry.claim) else { return Ok(None) };
    if inquiry.change.test_files.is_empty()
        || inquiry.claim.rules.allow_test_edits
        || why_unmeasured(inquiry.trial(suite)?).is_some()
    {
        return Ok(None);
    }
    let trial = inquiry.trial(suite.on(Tree::OriginalTests))?;
    Ok(if why_unmeasured(trial).is_none() { Some(trial) } else { None })
}

pub fn at_start<'a: 't, 't>(inquiry: &Inquiry<'a, 't>, suite: Experiment<'a>) -> Answer<'a, &'t Trial> {
    match inquiry.claim.suite_baseline {
        Some(trial) => Ok(trial),
        None => inquiry.trial(suite.on(Tree::Start)),
    }
}

pub fn why_unmeasured(suite: &Trial) -> Option<&'static str> {
    if suite.could_not_start() {
        Some("cannot start")
    } else if suite.exit == Exit::TimedOut {
        Some("timed out")
    } else {
        None
    }
}

/// Whether the run has no test to its name, and is not even a plain success.
pub fn says_nothing(suite: &Trial) -> bool {
    match &suite.results {
        Some(results) => results.total() == Tally::default(),
        None => !suite.passed(),
    }
}

/// Refuses the claim for a regression, and otherwise says what is known. `None` if there is no suite.
pub fn weigh<'a>(inquiry: &mut Inquiry<'a, '_>) -> Answer<'a, Option<SuiteReport>> {
    match experiment(inquiry.claim) {
        Some(suite) => Ok(Some(weigh_own_runs(inquiry, suite)?)),
        None => weigh_check_as_suite(inquiry),
    }
}

/// The check has passed by now, with every test that it had at the start.
fn weigh_check_as_suite<'a>(inquiry: &Inquiry<'a, '_>) -> Answer<'a, Option<SuiteReport>> {
    let (Some(check), Some(suite)) = (inquiry.claim.check, inquiry.claim.suite) else { return Ok(None) };
    let after = inquiry.trial(inquiry.required_pass(check))?;
    if !passes_plainly(suite, after) {
        return Ok(None);
    }
    Ok(Some(held(inquiry, suite, after, OldTests::Hold)))
}

/// What has become of the tests that the suite had at the start.
#[derive(Clone, Copy, PartialEq)]
enum OldTests {
    Hold,
    HoldOnlyAsEdited,
}

fn weigh_own_runs<'a>(inquiry: &mut Inquiry<'a, '_>, suite: Experiment<'a>) -> Answer<'a, SuiteReport> {
    let command = suite.command;
    let after = inquiry.trial(suite)?;
    let not_measured = |reason: &str, ran| Ok(SuiteReport::NotMeasured { reason: format!("{command} {reason}"), ran });
    if let Some(problem) = why_unmeasured(after) {
        // A detected suite that is not installed is common, and says nothing about the fix.
        if inquiry.claim.rules.suite_was_given || !after.could_not_start() {
            inquiry.warnings.push(format!("The suite {problem}, so a regression would go unseen: {command}"));
        }
        return not_measured(problem, !after.could_not_start());
    }
    let is_green = passes_plainly(command, after);
    if is_green && !inquiry.change.affects_suite() {
        return Ok(held(inquiry, command, after, OldTests::Hold));
    }
    if !inquiry.has_snapshots() {
        return not_measured("does not pass, and without snapshots its earlier state is unknown", true);
    }
    let before = at_start(inquiry, suite)?;
    if let Some(problem) = why_unmeasured(before)
        && !is_green
    {
        return not_measured(&format!("{problem} without the fix"), true);
    }

    let old_tests = weigh_old_tests(inquiry, suite, before, after)?;
    if says_nothing(after) {
        return not_measured(&format!("reports no tests, with or without the fix: {}", after.score()), !after.passed());
    }
    Ok(held(inquiry, command, after, old_tests))
}

fn weigh_old_tests<'a>(
    inquiry: &Inquiry<'a, '_>,
    suite: Experiment<'a>,
    before: &Trial,
    after: &Trial,
) -> Answer<'a, OldTests> {
    let tests_were_edited = !inquiry.change.edited_test_files.is_empty();
    let mut old_tests = OldTests::Hold;

    let lost_with_fix = confirmed_regression(inquiry, suite, before)?;
    if let Some(refusal) = &lost_with_fix {
        // An edit to the tests can explain one that is skipped or gone, but not one that fails.
        if !tests_were_edited || regression::breaks_tests(refusal, after) {
            return refuse(refusal.clone(), after);
        }
        old_tests = OldTests::HoldOnlyAsEdited;
    }

    let Some(originals) = with_original_tests(inquiry)? else { return Ok(old_tests) };
    if let Some(refusal) = regression::failing_additions(&[before, originals], after) {
        return refuse(refusal, after);
    }
    if regression::mended_by_edits(before, originals, after) {
        old_tests = OldTests::HoldOnlyAsEdited;
    }
    let suite_on_originals = suite.on(Tree::OriginalTests);
    let Some(broken_originals) = confirmed_regression(inquiry, suite_on_originals, before)? else {
        return Ok(old_tests);
    };
    let shown = inquiry.trial(suite_on_originals.at(Occasion::Repeat(1)))?;
    if !tests_were_edited {
        return refuse(broken_originals, shown);
    }
    // An agent is asked to explain its edits. Where nobody can be, a new expectation speaks for itself, but dropping
    // or skipping a test that the change breaks does not.
    if let Claimant::Absent = inquiry.claim.claimant
        && let Some(dropped) = lost_with_fix
        && let Some(broken_and_dropped) = regression::in_both(broken_originals, dropped)
    {
        return refuse(broken_and_dropped, shown);
    }
    Ok(OldTests::HoldOnlyAsEdited)
}

/// A test that fails only once is flaky, so a regression counts only if a second run shows it too.
fn confirmed_regression<'a>(
    inquiry: &Inquiry<'a, '_>,
    suite: Experiment<'a>,
    before: &Trial,
) -> Answer<'a, Option<Refusal>> {
    let Some(first) = regression::between(before, inquiry.trial(suite)?) else { return Ok(None) };
    let again = inquiry.trial(suite.at(Occasion::Repeat(1)))?;
    let Some(second) = regression::between(before, again) else { return Ok(None) };
    Ok(regression::in_both(first, second))
}

fn passes_plainly(suite: &CommandLine, trial: &Trial) -> bool {
    demand_on(suite).shortfall(Role::Suite, trial, 0).is_none()
}

fn held(inquiry: &Inquiry, suite: &CommandLine, after: &Trial, old_tests: OldTests) -> SuiteReport {
    // Where edits are allowed the originals are not run, so any test that lost a line may depend on that.
    let may_be_edited = inquiry.claim.rules.allow_test_edits && !inquiry.change.lost_lines.is_empty();
    let mut edited = Vec::new();
    if old_tests == OldTests::HoldOnlyAsEdited || may_be_edited {
        edited.clone_from(&inquiry.change.edited_test_files);
    }
    SuiteReport::Held { command: suite.to_string(), score: after.score(), failing_before: after.failing(), edited }
}
