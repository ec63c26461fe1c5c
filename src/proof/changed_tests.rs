//! Uses the tests that a change adds or edits as its reproduction. At least one must fail without the fix and pass with
//! it. The check or a suite runs them, because daveloop does not know how to run them alone.

use std::collections::BTreeSet;

use super::claim::{Bug, Claimant};
use super::conclusion::ProofAttempt;
use super::context::{JudgeContext, RuleResult, refuse};
use super::missing_names;
use super::suite::{self, SuiteRuns};
use crate::model::evidence::{BeforeAndAfter, Proof, Refusal};
use crate::model::experiment::{Experiment, RunPurpose, VersionKind};
use crate::model::text;
use crate::model::trial::{Role, Trial};

/// A command that may run the change's tests.
struct TestingCommand<'a> {
    with_fix: Experiment,
    baseline: Option<&'a Trial>,
}

pub fn evaluate(context: &mut JudgeContext, bug: &Bug) -> RuleResult<ProofAttempt> {
    let attempt = evaluate_tests(context, bug)?;
    // A user who gave a check expects it to be the proof, so they are told first why it is not.
    match (attempt, &context.claim.check, context.claim.claimant) {
        (ProofAttempt::Weak { reason }, Some(check), Claimant::Absent) if !check.baseline.failed() => {
            let runs = text::count(check.baseline.runs, "run");
            Ok(ProofAttempt::weak(format!("the check never failed in {runs} without the change, and {reason}")))
        }
        (attempt, ..) => Ok(attempt),
    }
}

fn evaluate_tests(context: &mut JudgeContext, bug: &Bug) -> RuleResult<ProofAttempt> {
    if context.change.test_files.is_empty() {
        let remedy = match context.claim.check {
            Some(_) => "add one, or change the check so that it shows the bug",
            None => "add one, or name a command with --check",
        };
        return Ok(weak(context, "the change does not add or edit any test", remedy));
    }
    if !context.change.changes_source {
        return Ok(ProofAttempt::weak("the change touches only tests, so there is no fix to prove"));
    }
    let mut proof_attempt =
        weak(context, "there is no suite to run the change's tests", "name one with --suite or --repro");
    for testing_command in testing_commands(context) {
        proof_attempt = evaluate_command(context, testing_command, bug)?;
        if let ProofAttempt::Proof(_) = proof_attempt {
            break;
        }
    }
    Ok(proof_attempt)
}

/// Creates a weak result. `remedy` names command-line flags, so it is left out when the claimant is an agent.
fn weak(context: &JudgeContext, reason: &str, remedy: &str) -> ProofAttempt {
    match context.claim.claimant {
        Claimant::Agent(_) => ProofAttempt::weak(reason),
        Claimant::Absent => ProofAttempt::weak(format!("{reason}; {remedy}")),
    }
}

fn testing_commands<'a>(context: &JudgeContext<'a>) -> Vec<TestingCommand<'a>> {
    let mut testing_commands = Vec::new();
    if let Some(check) = &context.claim.check {
        testing_commands
            .push(TestingCommand { with_fix: context.required_check(check), baseline: Some(&check.baseline.trial) });
    }
    for suite in &context.claim.suites {
        testing_commands
            .push(TestingCommand { with_fix: suite::with_fix(&suite.command), baseline: suite.baseline.as_ref() });
    }
    testing_commands
}

fn evaluate_command(context: &JudgeContext, testing_command: TestingCommand, bug: &Bug) -> RuleResult<ProofAttempt> {
    let TestingCommand { with_fix, baseline } = testing_command;
    let command = &with_fix.command;
    let runs = SuiteRuns { context, command, baseline };
    let after = context.trial(&with_fix)?;
    if let Some(problem) = suite::why_unfinished(after) {
        return Ok(ProofAttempt::weak(format!("{command} {problem}, so the change's tests did not run")));
    }
    if suite::reports_no_tests(after) {
        return Ok(weak(
            context,
            &format!("{command} reports no tests with the change: {}", after.score()),
            "try --repro",
        ));
    }

    let before = context.trial(&Experiment::once(Role::Reproduction, command, VersionKind::WithoutFix))?;
    if before.passed() {
        return Ok(ProofAttempt::weak("the change's tests also pass without the fix"));
    }
    let effect = context.change.effect_on(command);
    let mut tests_fixed = fixed_tests(before, after);
    if after.results.is_some() {
        keep_own_tests(&mut tests_fixed, runs)?;
        if tests_fixed.is_empty() {
            return Ok(ProofAttempt::weak(why_no_test_shows_the_bug(before, after)));
        }
    } else if before.could_not_start() || effect.changed_recipe.is_some() || !runs.at_start()?.passed() {
        // An exit status shows the bug only if nothing but the change's tests can have made it fail.
        return Ok(weak(context, &format!("{command} cannot be read test by test"), "run the new test with --repro"));
    }
    if let Some(name) = missing_names::sole_missing_name(command, before, after, &effect, &bug.report) {
        return Ok(ProofAttempt::weak(missing_names::reason("the change's tests fail", &name)));
    }

    let passes = context.claim.rules.runs.unwrap_or(1).max(with_fix.runs);
    let once = Experiment::once(with_fix.role, command, VersionKind::WithFix);
    for repeat in with_fix.runs..passes {
        require_still_fixed(&tests_fixed, before, context.trial(&once.with_purpose(RunPurpose::Repeat(repeat)))?)?;
    }
    require_still_fixed(&tests_fixed, before, context.trial(&once.with_purpose(RunPurpose::Final))?)?;
    let before_and_after = BeforeAndAfter {
        command: command.to_string(),
        before: before.score(),
        after: after.score(),
        passes,
        tests_fixed,
    };
    Ok(ProofAttempt::Proof(Proof::Reproduced(before_and_after)))
}

/// Keeps only the tests that the change adds or edits. Their ids usually show this, which saves a baseline run.
fn keep_own_tests(tests: &mut Vec<String>, runs: SuiteRuns) -> RuleResult<()> {
    let change = runs.context.change;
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

/// Refuses the claim unless the fixed `tests` pass in `again` too. If `tests` is empty, the exit status decides.
fn require_still_fixed(tests: &[String], before: &Trial, again: &Trial) -> RuleResult<()> {
    let role = Role::Reproduction;
    if tests.is_empty() && !again.passed() {
        return refuse(Refusal::Fails { role, score: again.score(), passes: 1 }, again);
    }
    let still_fixed = BTreeSet::from_iter(fixed_tests(before, again));
    let failing_again: Vec<_> = tests.iter().filter(|test| !still_fixed.contains(*test)).cloned().collect();
    if !failing_again.is_empty() {
        return refuse(Refusal::tests_fail(role, failing_again), again);
    }
    Ok(())
}
