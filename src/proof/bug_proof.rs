//! Tries to prove that each bug is present without the fix and gone with it.
//!
//! The user's check takes priority over the claimant's reproduction, but only if the check shows the bug.

use super::claim::{Bug, Check, Reproduction};
use super::conclusion::ProofAttempt;
use super::context::{JudgeContext, RuleResult};
use super::{changed_tests, missing_names};
use crate::model::evidence::{BeforeAndAfter, Proof};
use crate::model::experiment::{Experiment, PassCriteria, VersionKind};
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;

const CHECK_PASSES_ANYWAY: &str = "the check also passes without the change, so something else has fixed it, such as \
    an installed package, a built file or a running server (--build and --serve keep builds and servers up to date)";

/// Refuses the claim unless each reproduction that is needed passes with the fix.
pub fn require_reproductions(context: &mut JudgeContext) -> RuleResult<()> {
    if context.claim.failing_check().is_some() {
        return Ok(());
    }
    for command in context.claim.bugs.iter().filter_map(|bug| bug.reproduction.command()) {
        context.require(&context.required_reproduction(command))?;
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
    let with_fix = context.required_check(check);
    if must_fail_again(context, check) {
        let without_change = context.trial(&until_it_fails(with_fix.on(VersionKind::Start)))?;
        if without_change.passed() {
            return Ok(match evaluate_claimants_reproduction(context, bug)? {
                proof @ ProofAttempt::Proof(Proof::Reproduced(_)) => proof,
                _ => ProofAttempt::weak(CHECK_PASSES_ANYWAY),
            });
        }
        context.require_again(&with_fix)?;
    }
    let after = context.trial(&with_fix)?;
    Ok(ProofAttempt::Proof(Proof::Verified(before_and_after(&with_fix, before, after))))
}

/// Whether the check must be run again without the fix. The environment can change between the baseline and the claim,
/// and the check's own first run can change it too, for example by building.
fn must_fail_again(context: &JudgeContext, check: &Check) -> bool {
    let has_just_failed_steadily =
        check.baseline_is_fresh && check.baseline.runs > 1 && check.baseline.failures == check.baseline.runs;
    context.has_snapshots() && !has_just_failed_steadily
}

/// Makes the experiment stop at its first failure. A flaky bug gets as many runs to fail as the fix needs to pass.
fn until_it_fails(experiment: Experiment) -> Experiment {
    Experiment { criteria: PassCriteria::NoFailure, ..experiment }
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
    let with_fix = context.required_reproduction(command);
    context.require(&with_fix)?;
    if !context.has_snapshots() {
        return Ok(ProofAttempt::unverified(
            "the reproduction cannot be run without the fix because there are no snapshots",
        ));
    }
    let before = context.trial(&until_it_fails(with_fix.on(VersionKind::WithoutFix)))?;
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
    if let Some(name) = missing_names::sole_missing_name(command, before, after, &effect, &bug.report) {
        return Ok(ProofAttempt::weak(missing_names::reason("the reproduction fails", &name)));
    }
    context.require_again(&with_fix)?;
    Ok(ProofAttempt::Proof(Proof::Reproduced(before_and_after(&with_fix, before, after))))
}

fn before_and_after(with_fix: &Experiment, before: &Trial, after: &Trial) -> BeforeAndAfter {
    BeforeAndAfter {
        command: with_fix.command.to_string(),
        before: before.score(),
        after: after.score(),
        passes: with_fix.runs,
        tests_fixed: before.failing(),
    }
}
