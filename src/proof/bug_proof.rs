//! Tries to prove that each bug is present without the fix and gone with it.
//!
//! The user's check takes priority over the claimant's reproduction, but only if the check shows the bug.

use std::rc::Rc;

use super::claim::{Bug, Check, Reproduction};
use super::conclusion::ProofAttempt;
use super::context::{JudgeContext, RuleResult, criteria_for, refuse};
use super::{changed_tests, missing_names};
use crate::model::evidence::{BeforeAndAfter, Proof};
use crate::model::experiment::{Experiment, Measurement, PassCriteria, Repeats, RunPurpose, VersionKind};
use crate::model::sample::{REPEAT_TIME, RunSample};
use crate::model::settings::CommandLine;
use crate::model::trial::{Role, Trial};

const CHECK_PASSES_ANYWAY: &str = "the check also passes without the change, so something else has fixed it, such as \
    an installed package, a built file, a database or a running server (--build, --reset and --serve keep those in step \
    with the files)";

/// Refuses the claim unless each reproduction that is needed passes with the fix.
pub fn require_reproductions(context: &mut JudgeContext) -> RuleResult<()> {
    if context.claim.failing_check().is_some() {
        return Ok(());
    }
    for command in context.claim.bugs.iter().filter_map(|bug| bug.reproduction.command()) {
        context.require(&reproduction_with_fix(command))?;
    }
    Ok(())
}

/// Tries to prove each bug. Call this only after the check has passed with the fix.
pub fn attempt_proofs(context: &mut JudgeContext) -> RuleResult<Vec<ProofAttempt>> {
    let mut proof_attempts = Vec::new();
    for bug in &context.claim.bugs {
        proof_attempts.push(match context.claim.failing_check() {
            Some(check) => evaluate_failing_check(context, check, bug)?,
            None => evaluate_claimants_reproduction(context, bug)?,
        });
    }
    Ok(proof_attempts)
}

/// The check failed at the start and passes now. That is proof, unless something other than the fix explains it.
fn evaluate_failing_check(context: &mut JudgeContext, check: &Check, bug: &Bug) -> RuleResult<ProofAttempt> {
    let before = &check.baseline.trial;
    if let Some(recipe) = context.change.effect_on(&check.command).changed_recipe
        && before.failed_outside_tests()
    {
        let claimant = context.claim.claimant.noun();
        return Ok(ProofAttempt::unverified(format!(
            "the {claimant} changed {recipe}, which defines what the check runs"
        )));
    }
    if let Some(rarity) = context.why_too_rare(check.baseline.sample()) {
        return fall_back_on_reproduction(context, bug, format!("the check {rarity}"));
    }
    let with_fix = context.required_check(check);
    if must_fail_again(context, check) {
        // A flaky bug gets as many runs to fail as the fix needs to pass.
        if context.trial(&on_version_without_fix(&with_fix, VersionKind::Start))?.passed() {
            return fall_back_on_reproduction(context, bug, CHECK_PASSES_ANYWAY.into());
        }
        context.require_again(&with_fix, Repeats::ONCE)?;
    }
    require_variations(context, &with_fix, before)?;
    let Measurement { trial: after, sample, .. } = context.measurement(&with_fix)?;
    Ok(ProofAttempt::Proof(Proof::Verified(before_and_after(&with_fix, before, after, sample.passes()))))
}

/// Refuses the claim if the bug, which showed in `before`, shows under another condition of the same kind.
fn require_variations(context: &JudgeContext, with_fix: &Experiment, before: &Trial) -> RuleResult<()> {
    let variations = context.claim.variations.clone();
    if variations.is_empty() {
        return Ok(());
    }
    // Other tests may well have other bugs under those conditions. Edited tests may have new names, though.
    let criteria = match &before.results {
        Some(results) if !before.failing().is_empty() && !context.claim.rules.doubts.allow_test_edits => {
            PassCriteria::OnlyTheseTests(Rc::new(results.of_tests(&before.failing())))
        }
        _ => PassCriteria::NoFailure,
    };
    let repeats = Repeats::UntilFailure { runs: variations.len() as u32, time_limit: REPEAT_TIME };
    let experiment = Experiment { purpose: RunPurpose::Variations, repeats, criteria, variations, ..with_fix.clone() };
    let checked = context.checked_trial(&experiment.under(None))?;
    match checked.refusal {
        Some(refusal) => refuse(refusal, checked.trial),
        None => Ok(()),
    }
}

/// Tries the claimant's reproduction, because the check proves nothing for this `reason`.
fn fall_back_on_reproduction(context: &mut JudgeContext, bug: &Bug, reason: String) -> RuleResult<ProofAttempt> {
    Ok(match evaluate_claimants_reproduction(context, bug)? {
        proof @ ProofAttempt::Proof(Proof::Reproduced(_)) => proof,
        _ => ProofAttempt::weak(reason),
    })
}

/// Whether the check must be run again without the fix. The environment can change between the baseline and the claim,
/// and the check's own first run can change it too, for example by building.
fn must_fail_again(context: &JudgeContext, check: &Check) -> bool {
    let has_just_failed_steadily =
        check.baseline_is_fresh && check.baseline.runs > 1 && check.baseline.failures == check.baseline.runs;
    context.has_snapshots() && !has_just_failed_steadily
}

/// Moves an experiment to a version without the fix. There, only a real failure counts, and not a lack of tests.
fn on_version_without_fix(with_fix: &Experiment, version: VersionKind) -> Experiment {
    Experiment { criteria: PassCriteria::NoFailure, ..with_fix.on(version) }
}

fn reproduction_with_fix(command: &CommandLine) -> Experiment {
    Experiment {
        criteria: criteria_for(command),
        ..Experiment::once(Role::Reproduction, command, VersionKind::WithFix)
    }
}

fn evaluate_claimants_reproduction(context: &mut JudgeContext, bug: &Bug) -> RuleResult<ProofAttempt> {
    // With several bugs, there is no way to tell which test belongs to which bug.
    let has_own_tests = context.claim.bugs.len() == 1 && !context.change.test_files.is_empty();
    match &bug.reproduction {
        Reproduction::Command(command) => evaluate_reproduction_command(context, command, bug),
        Reproduction::ChangedTests => changed_tests::evaluate(context, bug),
        Reproduction::Missing if has_own_tests => Ok(match changed_tests::evaluate(context, bug)? {
            ProofAttempt::Weak { reason } => ProofAttempt::weak(format!("the claim has no REPRO line, and {reason}")),
            proof => proof,
        }),
        Reproduction::Missing => Ok(ProofAttempt::weak("the claim has no REPRO line")),
        Reproduction::Impossible(reason) => {
            Ok(ProofAttempt::unverified(format!("the agent had no reproduction: {reason}")))
        }
    }
}

fn evaluate_reproduction_command(
    context: &mut JudgeContext,
    command: &CommandLine,
    bug: &Bug,
) -> RuleResult<ProofAttempt> {
    context.require(&reproduction_with_fix(command))?;
    let with_fix = reproduction_with_fix(command).under(context.claim.reproduction_condition.as_ref());
    context.require(&with_fix)?;
    if !context.has_snapshots() {
        return Ok(ProofAttempt::unverified(
            "the reproduction cannot be run without the fix because there are no snapshots",
        ));
    }
    let without_fix = on_version_without_fix(&with_fix, VersionKind::WithoutFix);
    let repeats = context.runs_without_fix(RunSample::default());
    let Measurement { trial: before, sample, .. } = context.measurement(&without_fix.repeated(repeats))?;
    let after = context.trial(&with_fix)?;
    let effect = context.change.effect_on(command);
    if before.passed() {
        return Ok(ProofAttempt::weak("the reproduction also passes without the fix"));
    }
    if before.could_not_start() {
        return Ok(ProofAttempt::weak("the reproduction cannot start without the fix"));
    }
    if let Some(recipe) = &effect.changed_recipe
        && before.failed_outside_tests()
    {
        return Ok(ProofAttempt::weak(format!("the reproduction depends on the change to {recipe}")));
    }
    if let Some(name) = missing_names::find(context, &without_fix, after, bug)? {
        return Ok(ProofAttempt::weak(missing_names::reason("the reproduction fails", &name)));
    }
    if let Some(rarity) = context.why_too_rare(*sample) {
        return Ok(ProofAttempt::weak(format!("the reproduction {rarity}")));
    }
    require_variations(context, &with_fix, before)?;
    let passes = context.require_again(&with_fix, context.runs_with_fix(*sample))?;
    Ok(ProofAttempt::Proof(Proof::Reproduced(before_and_after(&with_fix, before, after, passes))))
}

fn before_and_after(experiment: &Experiment, before: &Trial, after: &Trial, passes: u32) -> BeforeAndAfter {
    BeforeAndAfter {
        command: experiment.command.to_string(),
        before: before.score(),
        after: after.score(),
        passes,
        tests_fixed: before.failing(),
        condition: experiment.options.condition.clone().map(Box::new),
    }
}
