//! The tests that a change adds or edits, as its reproduction: one at least must fail without the rest of the change,
//! and pass with it. They are run by the check or the suite, since nothing says how to run them alone.

use std::collections::BTreeSet;
use std::path::Path;

use super::conclusion::Showing;
use super::inquiry::{Answer, Inquiry, refuse};
use super::{regression, suite};
use crate::model::evidence::{Contrast, Proof, Refusal, Role, Trial};
use crate::model::experiment::{Experiment, Occasion, Tree};
use crate::model::results::{Fate, Loss};

pub fn weigh<'a>(inquiry: &Inquiry<'a, '_>) -> Answer<'a, Showing> {
    if inquiry.change.test_files.is_empty() {
        return Ok(Showing::weak("the change adds or edits no test; add one, or name a command with --check"));
    }
    if !inquiry.change.changes_source {
        return Ok(Showing::weak("the change is only to tests, so there is no fix to prove"));
    }
    let mut showing = Showing::weak("there is no suite to run the change's tests; name one with --suite or --repro");
    for with_fix in runners(inquiry) {
        showing = weigh_runner(inquiry, with_fix)?;
        if let Showing::Proof(_) = showing {
            break;
        }
    }
    Ok(showing)
}

/// Runs again whatever ran without the fix. Tests that were the proof must pass once more.
pub fn run_once_more<'a>(inquiry: &Inquiry<'a, '_>, showing: &Showing) -> Answer<'a, ()> {
    for with_fix in runners(inquiry) {
        let Some(before) = inquiry.trials.get(&without_fix(with_fix)) else { continue };
        let last = inquiry.trial(with_fix.at(Occasion::Final))?;
        if let Showing::Proof(Proof::Reproduced(contrast)) = showing
            && contrast.command == with_fix.command.to_string()
        {
            require_still_fixed(&contrast.tests_fixed, &before.trial, last)?;
        }
    }
    Ok(())
}

/// The commands that may run the change's tests, as they are run with the fix.
fn runners<'a>(inquiry: &Inquiry<'a, '_>) -> Vec<Experiment<'a>> {
    let mut runners = Vec::new();
    if let Some(check) = inquiry.claim.check {
        runners.push(inquiry.required_pass(check));
    }
    runners.extend(suite::experiment(inquiry.claim));
    runners
}

fn without_fix(with_fix: Experiment) -> Experiment {
    Experiment::once(Role::Reproduction, with_fix.command, Tree::WithoutFix)
}

fn weigh_runner<'a>(inquiry: &Inquiry<'a, '_>, with_fix: Experiment<'a>) -> Answer<'a, Showing> {
    let command = with_fix.command;
    let after = inquiry.trial(with_fix)?;
    if let Some(problem) = suite::why_unmeasured(after) {
        return Ok(Showing::weak(format!("{command} {problem}, so the change's tests did not run")));
    }
    if suite::says_nothing(after) {
        let score = after.score();
        return Ok(Showing::weak(format!("{command} reports no tests with the change: {score}; try --repro")));
    }
    let (at_start, recipes) = match inquiry.claim.check {
        Some(check) if with_fix.role == Role::Check => (&check.baseline.trial, &inquiry.change.check_recipes),
        _ => (suite::at_start(inquiry, with_fix)?, &inquiry.change.suite_recipes),
    };
    if !at_start.failed_outside_tests()
        && let Some(refusal) = regression::failing_additions(&[at_start], after)
    {
        return refuse(refusal, after);
    }

    let before = inquiry.trial(without_fix(with_fix))?;
    if before.passed() {
        return Ok(Showing::weak("the change's tests also pass without the rest of it"));
    }
    let mut tests_fixed = fixed_tests(before, after);
    if after.results.is_some() {
        let old_failures = BTreeSet::from_iter(at_start.failing());
        tests_fixed.retain(|test| !old_failures.contains(test) || is_in_an_edited_file(test, inquiry));
        if tests_fixed.is_empty() {
            return Ok(Showing::weak(why_no_test_shows_the_bug(before, after)));
        }
    } else if !at_start.passed() || before.could_not_start() || recipes.changed.is_some() {
        // An exit status shows the bug only if nothing but the change's tests can have made it fail.
        return Ok(Showing::weak(format!("{command} cannot be read test by test; run the new test with --repro")));
    }

    let passes = inquiry.claim.rules.runs.unwrap_or(1).max(with_fix.runs);
    for repeat in with_fix.runs..passes {
        let again = Experiment::once(with_fix.role, command, Tree::WithFix).at(Occasion::Repeat(repeat));
        require_still_fixed(&tests_fixed, before, inquiry.trial(again)?)?;
    }
    let contrast =
        Contrast { command: command.to_string(), before: before.score(), after: after.score(), passes, tests_fixed };
    Ok(Showing::Proof(Proof::Reproduced(contrast)))
}

/// Tests that fail `before`, and run and pass `after`.
fn fixed_tests(before: &Trial, after: &Trial) -> Vec<String> {
    let (Some(before), Some(after)) = (&before.results, &after.results) else { return Vec::new() };
    let unfixed: BTreeSet<_> = before.unfixed(after).into_iter().map(|loss| loss.test).collect();
    let mut fixed = before.failing();
    fixed.retain(|test| !unfixed.contains(test));
    fixed
}

/// Runners spell paths in their own ways, but all that name a test's file keep its stem.
fn is_in_an_edited_file(test: &str, inquiry: &Inquiry) -> bool {
    let mut stems = inquiry.change.edited_test_files.iter().filter_map(|file| Path::new(file).file_stem()?.to_str());
    stems.any(|stem| test.contains(stem))
}

fn why_no_test_shows_the_bug(before: &Trial, after: &Trial) -> &'static str {
    let unloaded_files = |trial: &Trial| trial.results.as_ref().map_or(0, |results| results.unloaded.len());
    if before.failed_outside_tests() || unloaded_files(before) > unloaded_files(after) {
        "without the rest of the change its tests do not build or load, which does not show a bug"
    } else {
        "none of the change's tests fails without the rest of it and passes with it"
    }
}

/// With no `tests`, the proof was the exit status.
fn require_still_fixed<'a>(tests: &[String], before: &Trial, again: &Trial) -> Answer<'a, ()> {
    let role = Role::Reproduction;
    if tests.is_empty() && !again.passed() {
        return refuse(Refusal::Fails { role, score: again.score(), passes: 1 }, again);
    }
    let still_fixed = BTreeSet::from_iter(fixed_tests(before, again));
    let relapsed = tests.iter().filter(|test| !still_fixed.contains(*test));
    let losses: Vec<_> = relapsed.map(|test| Loss { test: test.clone(), fate: Fate::Fails }).collect();
    if !losses.is_empty() {
        return refuse(Refusal::TestsLost { role, losses }, again);
    }
    Ok(())
}
