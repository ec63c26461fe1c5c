//! The tests that a change adds or edits, as its reproduction: one at least must fail without the rest of the change,
//! and pass with it. They are run by the check or a suite, since nothing says how to run them alone.

use std::collections::BTreeSet;

use super::claim::{Bug, Claimant};
use super::conclusion::ProofAttempt;
use super::inquiry::{Answer, Inquiry, refuse};
use super::missing_names;
use super::suite::{self, Runs};
use crate::model::evidence::{BeforeAndAfter, Proof, Refusal};
use crate::model::experiment::{Experiment, Occasion, Tree};
use crate::model::trial::{Role, Trial};

/// A command that may run the change's tests.
struct Runner<'a> {
    with_fix: Experiment,
    baseline: Option<&'a Trial>,
}

pub fn weigh(inquiry: &mut Inquiry, bug: &Bug) -> Answer<ProofAttempt> {
    if inquiry.change.test_files.is_empty() {
        return Ok(weak(inquiry, "the change does not add or edit any test", "add one, or name a command with --check"));
    }
    if !inquiry.change.changes_source {
        return Ok(ProofAttempt::weak("the change touches only tests, so there is no fix to prove"));
    }
    let mut proof_attempt =
        weak(inquiry, "there is no suite to run the change's tests", "name one with --suite or --repro");
    for runner in runners(inquiry) {
        proof_attempt = weigh_runner(inquiry, runner, bug)?;
        if let ProofAttempt::Proof(_) = proof_attempt {
            break;
        }
    }
    Ok(proof_attempt)
}

/// The `remedy` is in terms of flags, so it is no use to an agent.
fn weak(inquiry: &Inquiry, reason: &str, remedy: &str) -> ProofAttempt {
    match inquiry.claim.claimant {
        Claimant::Agent(_) => ProofAttempt::weak(reason),
        Claimant::Absent => ProofAttempt::weak(format!("{reason}; {remedy}")),
    }
}

fn runners<'a>(inquiry: &Inquiry<'a>) -> Vec<Runner<'a>> {
    let mut runners = Vec::new();
    if let Some(check) = &inquiry.claim.check {
        runners.push(Runner { with_fix: inquiry.required_pass(check), baseline: Some(&check.baseline.trial) });
    }
    for suite in &inquiry.claim.suites {
        runners.push(Runner { with_fix: suite::with_fix(&suite.command), baseline: suite.baseline.as_ref() });
    }
    runners
}

fn weigh_runner(inquiry: &Inquiry, runner: Runner, bug: &Bug) -> Answer<ProofAttempt> {
    let Runner { with_fix, baseline } = runner;
    let command = &with_fix.command;
    let runs = Runs { inquiry, command, baseline };
    let after = inquiry.trial(&with_fix)?;
    if let Some(problem) = suite::why_stalled(after) {
        return Ok(ProofAttempt::weak(format!("{command} {problem}, so the change's tests did not run")));
    }
    if suite::says_nothing(after) {
        return Ok(weak(
            inquiry,
            &format!("{command} reports no tests with the change: {}", after.score()),
            "try --repro",
        ));
    }

    let before = inquiry.trial(&Experiment::once(Role::Reproduction, command, Tree::WithoutFix))?;
    if before.passed() {
        return Ok(ProofAttempt::weak("the change's tests also pass without the fix"));
    }
    let effect = inquiry.change.effect_on(command);
    let mut tests_fixed = fixed_tests(before, after);
    if after.results.is_some() {
        keep_own_tests(&mut tests_fixed, runs)?;
        if tests_fixed.is_empty() {
            return Ok(ProofAttempt::weak(why_no_test_shows_the_bug(before, after)));
        }
    } else if before.could_not_start() || effect.changed_recipe.is_some() || !runs.at_start()?.passed() {
        // An exit status shows the bug only if nothing but the change's tests can have made it fail.
        return Ok(weak(inquiry, &format!("{command} cannot be read test by test"), "run the new test with --repro"));
    }
    if let Some(name) = missing_names::all_that_it_lacks(command, before, after, &effect, &bug.report) {
        return Ok(ProofAttempt::weak(missing_names::reason("the change's tests fail", &name)));
    }

    let passes = inquiry.claim.rules.runs.unwrap_or(1).max(with_fix.runs);
    let once = Experiment::once(with_fix.role, command, Tree::WithFix);
    for repeat in with_fix.runs..passes {
        require_still_fixed(&tests_fixed, before, inquiry.trial(&once.at(Occasion::Repeat(repeat)))?)?;
    }
    require_still_fixed(&tests_fixed, before, inquiry.trial(&once.at(Occasion::Final))?)?;
    let contrast = BeforeAndAfter {
        command: command.to_string(),
        before: before.score(),
        after: after.score(),
        passes,
        tests_fixed,
    };
    Ok(ProofAttempt::Proof(Proof::Reproduced(contrast)))
}

/// Leaves the tests that the change adds or edits. Their ids mostly tell, which saves a run of the suite at the start.
fn keep_own_tests(tests: &mut Vec<String>, runs: Runs) -> Answer<()> {
    let change = runs.inquiry.change;
    if tests.iter().any(|test| change.has_test(test)) {
        tests.retain(|test| change.has_test(test));
    } else if !tests.is_empty() {
        let old_failures = BTreeSet::from_iter(runs.at_start()?.failing());
        tests.retain(|test| !old_failures.contains(test));
    }
    Ok(())
}

/// Tests that fail `before`, and run and pass `after`.
fn fixed_tests(before: &Trial, after: &Trial) -> Vec<String> {
    let (Some(before), Some(after)) = (&before.results, &after.results) else { return Vec::new() };
    let unfixed: BTreeSet<_> = before.unfixed(after).into_iter().map(|loss| loss.test).collect();
    let mut fixed = before.failing();
    fixed.retain(|test| !unfixed.contains(test));
    fixed
}

fn why_no_test_shows_the_bug(before: &Trial, after: &Trial) -> &'static str {
    let unloaded_files = |trial: &Trial| trial.results.as_ref().map_or(0, |results| results.unloaded.len());
    if before.failed_outside_tests() || unloaded_files(before) > unloaded_files(after) {
        "the change's tests do not build or load without the fix, which does not show a bug"
    } else {
        "none of the change's tests fails without the fix and passes with it"
    }
}

/// With no `tests`, the proof was the exit status.
fn require_still_fixed(tests: &[String], before: &Trial, again: &Trial) -> Answer<()> {
    let role = Role::Reproduction;
    if tests.is_empty() && !again.passed() {
        return refuse(Refusal::Fails { role, score: again.score(), passes: 1 }, again);
    }
    let still_fixed = BTreeSet::from_iter(fixed_tests(before, again));
    let relapsed: Vec<_> = tests.iter().filter(|test| !still_fixed.contains(*test)).cloned().collect();
    if !relapsed.is_empty() {
        return refuse(Refusal::tests_fail(role, relapsed), again);
    }
    Ok(())
}
