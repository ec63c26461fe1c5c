//! In a follow-up, makes sure that what proved the fix before still does.
//!
//! The other rules compare with the start of the run. There the fix's own tests did not exist, so those rules would not
//! notice if a follow-up weakened them, or if a new check took the place of the one that showed the bug.

use super::claim::EarlierProof;
use super::context::{JudgeContext, RuleResult, refuse};
use super::retest::{runs_to_repeat, shows_fix};
use crate::model::evidence::{EditedProof, Refusal};
use crate::model::experiment::{Experiment, MAX_PICKED_TESTS, Repeats, VersionKind};
use crate::model::sample::REPEAT_TIME;
use crate::model::trial::Role;

/// Refuses the claim if an earlier proof fails. Returns the follow-up's edits to tests if a proof needs them to pass.
pub fn evaluate(context: &JudgeContext) -> RuleResult<Option<EditedProof>> {
    let claim = context.claim;
    if claim.rules.doubts.allow_test_edits {
        return Ok(None);
    }
    for earlier in &claim.earlier_proofs {
        let trial = context.trial(&experiment_for(context, earlier))?;
        if !shows_fix(&earlier.result, trial) {
            let refusal = Refusal::EarlierProofFails { command: earlier.result.command.clone(), score: trial.score() };
            return refuse(refusal, trial);
        }
    }
    let files = &context.change.tests_changed_by_follow_up;
    if files.is_empty() {
        return Ok(None);
    }
    for earlier in &claim.earlier_proofs {
        let trial = context.trial(&experiment_for(context, earlier).on(VersionKind::AcceptedTests))?;
        if !shows_fix(&earlier.result, trial) {
            return Ok(Some(EditedProof { files: files.clone(), explanation: claim.test_change.clone() }));
        }
    }
    Ok(None)
}

fn experiment_for(context: &JudgeContext, earlier: &EarlierProof) -> Experiment {
    let EarlierProof { command, result } = earlier;
    let mut experiment =
        Experiment::once(Role::Reproduction, command, VersionKind::WithFix).under(result.condition.as_deref());
    let runs = runs_to_repeat(result);
    if runs > 1 {
        experiment.repeats = Repeats::UntilFailure { runs, time_limit: REPEAT_TIME };
    }
    // Only the tests that showed the bug count, since a suite may have old failures.
    if context.claim.suites.iter().any(|suite| suite.command == *command)
        && result.tests_fixed.len() <= MAX_PICKED_TESTS
    {
        experiment.options.picked_tests.clone_from(&result.tests_fixed);
    }
    experiment
}
