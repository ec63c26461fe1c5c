//! Uses the tests that a change adds or edits as its reproduction. At least one must fail without the fix and pass with
//! it. The check or a suite runs them, and is told to pick only those tests if its runner can.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::claim::{Bug, Claimant};
use super::conclusion::ProofAttempt;
use super::context::{JudgeContext, RuleResult};
use super::missing_names;
use super::suite::{self, SuiteRuns};
use crate::model::evidence::{BeforeAndAfter, Proof};
use crate::model::experiment::{Experiment, MAX_PICKED_TESTS, Measurement, PassCriteria, Repeats, VersionKind};
use crate::model::results::Results;
use crate::model::sample::RunSample;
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
        proof_attempt = evaluate_command(context, &testing_command, bug)?;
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

fn evaluate_command(context: &mut JudgeContext, testing: &TestingCommand, bug: &Bug) -> RuleResult<ProofAttempt> {
    let command = &testing.with_fix.command;
    let after = context.trial(&testing.with_fix)?;
    if let Some(problem) = suite::why_unfinished(after) {
        return Ok(ProofAttempt::weak(format!("{command} {problem}, so the change's tests did not run")));
    }
    if suite::reports_no_tests(after) {
        let reason = format!("{command} reports no tests with the change: {}", after.score());
        return Ok(weak(context, &reason, "try --repro"));
    }

    let whole = Experiment {
        role: Role::Reproduction,
        criteria: PassCriteria::NoFailure,
        ..testing.with_fix.repeated(Repeats::ONCE)
    };
    // New tests are the usual proof. Trying them alone saves a run of the whole suite, and gives a flaky one more runs.
    if let Some(picked) = pick(context, &whole, new_passing_tests(testing.baseline, after))? {
        let search = picked.on(VersionKind::WithoutFix).repeated(Repeats::UNTIL_FIRST_FAILURE);
        if let proof @ ProofAttempt::Proof(_) = prove(context, testing, &search, bug)? {
            return Ok(proof);
        }
    }
    prove(context, testing, &whole.on(VersionKind::WithoutFix), bug)
}

/// The tests that pass in `after`, and that the baseline lacks or has fewer cases of.
fn new_passing_tests(baseline: Option<&Trial>, after: &Trial) -> Results {
    let (Some(old), Some(new)) = (baseline.and_then(|trial| trial.results.as_ref()), &after.results) else {
        return Results::default();
    };
    let mut groups = new.groups.clone();
    groups.retain(|test, tally| tally.failed == 0 && tally.passed > old.groups.get(test).map_or(0, |old| old.all()));
    Results { groups, ..Results::default() }
}

/// Returns an experiment that runs only `tests` with the fix, if the runner can pick them and they pass on their own.
fn pick(context: &JudgeContext, whole: &Experiment, tests: Results) -> RuleResult<Option<Experiment>> {
    let can_pick = context.change.effect_on(&whole.command).can_pick_tests;
    if !can_pick || !(1..=MAX_PICKED_TESTS).contains(&tests.groups.len()) {
        return Ok(None);
    }
    let mut picked = whole.clone();
    picked.options.picked_tests = tests.groups.keys().cloned().collect();
    picked.criteria = PassCriteria::OnlyTheseTests(Rc::new(tests));
    Ok(context.checked_trial(&picked)?.refusal.is_none().then_some(picked))
}

/// Looks for tests that show the bug in `search`, an experiment without the fix, and then repeats those tests.
fn prove(
    context: &mut JudgeContext,
    testing: &TestingCommand,
    search: &Experiment,
    bug: &Bug,
) -> RuleResult<ProofAttempt> {
    let command = &search.command;
    let before = context.trial(search)?;
    let after = context.trial(&testing.with_fix)?;
    if before.passed() {
        return Ok(ProofAttempt::weak("the change's tests also pass without the fix"));
    }
    let at_start = SuiteRuns { context, command, baseline: testing.baseline }.at_start()?;
    let mut tests_fixed = fixed_tests(before, after);
    if after.results.is_some() {
        keep_own_tests(&mut tests_fixed, context, at_start);
        if tests_fixed.is_empty() {
            return Ok(ProofAttempt::weak(why_no_test_shows_the_bug(before, after)));
        }
    } else if before.could_not_start()
        || context.change.effect_on(command).changed_recipe.is_some()
        || !at_start.is_some_and(Trial::passed)
    {
        // An exit status shows the bug only if nothing but the change's tests can have made it fail.
        return Ok(weak(context, &format!("{command} cannot be read test by test"), "run the new test with --repro"));
    }
    if let Some(name) = missing_names::find(context, search, after, bug)? {
        return Ok(ProofAttempt::weak(missing_names::reason("the change's tests fail", &name)));
    }

    let (with_fix, mut without_fix) = tests_to_repeat(context, search, &tests_fixed)?;
    if context.claim.rules.runs.is_none() && without_fix.needs_more_failures() {
        let more_runs = with_fix.on(VersionKind::WithoutFix).repeated(context.runs_without_fix(without_fix));
        without_fix = context.measurement(&more_runs)?.sample;
    }
    if let Some(rarity) = context.why_too_rare(without_fix) {
        return Ok(ProofAttempt::weak(format!("the change's test {rarity}")));
    }
    let passes = context.require_again(&with_fix, context.runs_with_fix(without_fix))?;
    // Both scores are of the same selection of tests as `search`.
    let after = context.trial(&search.on(VersionKind::WithFix).repeated(Repeats::ONCE))?.score();
    let condition = search.options.condition.clone().map(Box::new);
    let before_and_after =
        BeforeAndAfter { command: command.to_string(), before: before.score(), after, passes, tests_fixed, condition };
    Ok(ProofAttempt::Proof(Proof::Reproduced(before_and_after)))
}

/// Returns the experiment that runs the `tests_fixed` with the fix, and the runs that they have had without it. `search`
/// is the experiment in which they failed.
fn tests_to_repeat(
    context: &JudgeContext,
    search: &Experiment,
    tests_fixed: &[String],
) -> RuleResult<(Experiment, RunSample)> {
    let Measurement { trial: before, sample: searched, .. } = context.measurement(search)?;
    let mut with_fix = search.on(VersionKind::WithFix).repeated(Repeats::ONCE);
    let without_fix = RunSample { failures: 1, ..*searched };
    let tests = match &before.results {
        Some(results) if !tests_fixed.is_empty() => results.of_tests(tests_fixed),
        _ => return Ok((with_fix, without_fix)),
    };
    with_fix.criteria = PassCriteria::OnlyTheseTests(Rc::new(tests.clone()));
    if search.options.picked_tests.is_empty()
        && let Some(picked) = pick(context, &with_fix, tests)?
    {
        let alone = context.measurement(&picked.on(VersionKind::WithoutFix).repeated(Repeats::UNTIL_FIRST_FAILURE))?;
        // Tests that fail only among the others have to be repeated in the whole suite.
        if alone.sample.failures > 0 {
            return Ok((picked, alone.sample));
        }
    }
    Ok((with_fix, without_fix))
}

/// Keeps only the tests that the change adds or edits. If no id shows which those are, it drops the old failures.
fn keep_own_tests(tests: &mut Vec<String>, context: &JudgeContext, at_start: Option<&Trial>) {
    if tests.iter().any(|test| context.change.has_test(test)) {
        tests.retain(|test| context.change.has_test(test));
    } else {
        let old_failures = BTreeSet::from_iter(at_start.map(Trial::failing).unwrap_or_default());
        tests.retain(|test| !old_failures.contains(test));
    }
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
