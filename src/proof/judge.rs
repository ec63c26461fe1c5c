//! The judge: asks for the evidence on a claim, cheapest first, and stops at the first thing that refutes it.

use super::acceptance::accept_unless_in_doubt;
use super::claim::{Claim, Claimant, Rules};
use super::conclusion::{self, ProofAttempt, UnrefutedClaim};
use super::context::{EarlyExit, JudgeContext, RuleResult, refuse};
use super::suite::{self, SuiteRuns};
use super::{bug_proof, earlier_proofs, leftovers};
use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::{Evidence, Proof, Refusal, Verdict};
use crate::model::experiment::{Experiment, JudgeStep, RunPurpose, TestableClaim, Trials, VersionKind};
use crate::model::text;
use crate::model::trial::CheckOutput;

pub struct Judgement {
    pub verdict: Verdict,
    /// The proof for each of the claim's bugs. Empty if the claim was refuted.
    pub proofs: Vec<Proof>,
    /// The check's result with the fix, if the check was run.
    pub check_output: Option<CheckOutput>,
}

impl Judgement {
    /// The evidence with which the run could end on this judgement, with the change accepted.
    pub fn evidence(&self) -> Option<&Evidence> {
        match &self.verdict {
            Verdict::Accepted(evidence) | Verdict::Refused { fallback: Some(evidence), .. } => Some(evidence),
            _ => None,
        }
    }

    /// Downgrades the proof to `unverified`. This is needed if the files have changed since they were judged.
    pub fn withdraw_proof(&mut self, reason: &str, claimant: Claimant, rules: Rules) {
        let proof = Proof::Unverified { reason: reason.into() };
        self.proofs.fill(proof.clone());
        self.revise(claimant, rules, |evidence| evidence.proof = proof);
    }

    /// Changes the evidence, if the judgement has any, and decides again whether the claim is accepted.
    pub fn revise(&mut self, claimant: Claimant, rules: Rules, change: impl FnOnce(&mut Evidence)) {
        match &mut self.verdict {
            Verdict::Accepted(evidence) => {
                change(evidence);
                self.verdict = accept_unless_in_doubt(evidence.clone(), claimant, rules);
            }
            Verdict::Refused { fallback: Some(evidence), .. } => change(evidence),
            _ => {}
        }
    }
}

impl TestableClaim for Claim {
    type Judgement = Judgement;

    fn next_step(&self, trials: &Trials) -> JudgeStep<Judgement> {
        next_step(self, trials)
    }
}

/// Returns the next experiment to run, or the judgement if the trials so far are enough.
fn next_step(claim: &Claim, trials: &Trials) -> JudgeStep<Judgement> {
    let unknown_change = ChangeSummary::default();
    let change = claim.change.as_ref().unwrap_or(&unknown_change);
    let mut context = JudgeContext { claim, change, trials, check_output: None };
    let mut proofs = Vec::new();
    let verdict = match evaluate(&mut context) {
        Ok(unrefuted) => {
            proofs = unrefuted.proof_attempts.iter().map(ProofAttempt::to_proof).collect();
            let protected_edits = describe_protected_edits(claim, change);
            let verdict = conclusion::conclude(unrefuted, protected_edits, claim.claimant, claim.rules);
            leftovers::ask_to_remove(verdict, claim, change)
        }
        Err(EarlyExit::Decided(verdict)) => *verdict,
        Err(EarlyExit::Needs(experiment)) => return JudgeStep::Run(experiment),
    };
    // Whatever the verdict, the user's folder must not be left with build output that lacks the fix.
    if let Some(stale) = trials.stale_build() {
        let rebuild = Experiment::once(stale.role, &stale.command, VersionKind::WithFix);
        return JudgeStep::Run(Box::new(rebuild.with_purpose(RunPurpose::Rebuild)));
    }
    JudgeStep::Done(Judgement { verdict, proofs, check_output: context.check_output })
}

fn evaluate(context: &mut JudgeContext) -> RuleResult<UnrefutedClaim> {
    let claim = context.claim;
    if !context.change.files_with_logging.is_empty() {
        let refusal = Refusal::LoggingLeft { files: context.change.files_with_logging.clone() };
        return Err(EarlyExit::Decided(Box::new(Verdict::refused(refusal))));
    }
    if context.change.is_empty {
        return evaluate_empty_change(context);
    }
    if !context.change.files_naming_copy.is_empty() {
        let refusal = Refusal::NamesCopy { files: context.change.files_naming_copy.clone() };
        return Err(EarlyExit::Decided(Box::new(Verdict::refused(refusal))));
    }
    require_check_with_original_recipes(context)?;
    for check in claim.checks() {
        context.require(&context.required_check(check))?;
    }
    bug_proof::require_reproductions(context)?;
    let edited_proof = earlier_proofs::evaluate(context)?;

    for suite in claim.suites.iter().filter(|suite| suite.baseline.is_none()) {
        SuiteRuns::of(suite, context).at_start()?;
    }
    // These all run with the original tests, so keeping them together needs only one swap.
    require_check_with_original_tests(context)?;
    for suite in &claim.suites {
        SuiteRuns::of(suite, context).with_original_tests()?;
    }

    let proof_attempts = bug_proof::attempt_proofs(context)?;
    // The suites come last, so that a green one leaves its build with the fix in it and need not run again.
    let mut suites = Vec::new();
    for suite in &claim.suites {
        suites.push(suite::evaluate(context, suite)?);
    }

    Ok(UnrefutedClaim { proof_attempts, suites, edited_proof })
}

/// Evaluates a claim that changes no file. It counts as a fix only if a check that failed now passes.
fn evaluate_empty_change(context: &JudgeContext) -> RuleResult<UnrefutedClaim> {
    if let Some(check) = context.claim.failing_check()
        && context.checked_trial(&context.required_check(check))?.refusal.is_none()
    {
        let proof_attempt = ProofAttempt::unverified("the check passes now, but no file in the project has changed");
        return Ok(UnrefutedClaim { proof_attempts: vec![proof_attempt], suites: Vec::new(), edited_proof: None });
    }
    let verdict = match context.claim.claimant {
        Claimant::Agent(earlier) if earlier.nothing_changed => Verdict::Unchanged,
        _ => Verdict::refused(Refusal::NothingChanged),
    };
    Err(EarlyExit::Decided(Box::new(verdict)))
}

/// Refuses the claim unless the check passes with the original test commands.
///
/// This rule runs first, because a rewritten command such as `jest -u` can modify the tests when it runs.
fn require_check_with_original_recipes(context: &JudgeContext) -> RuleResult<()> {
    let Some(check) = context.claim.failing_check() else { return Ok(()) };
    let rewritten = context.change.effect_on(&check.command).rewritten_recipes;
    // Where no test failed, the recipe itself may have been the bug.
    if rewritten.is_empty()
        || context.claim.rules.doubts.allow_test_edits
        || check.baseline.trial.failed_outside_tests()
    {
        return Ok(());
    }
    let checked = context.checked_trial(&context.required_check(check).on(VersionKind::OriginalRecipes))?;
    if checked.refusal.is_some() {
        return refuse(Refusal::RecipeRewritten { files: rewritten }, checked.trial);
    }
    Ok(())
}

fn require_check_with_original_tests(context: &JudgeContext) -> RuleResult<()> {
    let test_files = &context.change.test_files;
    if test_files.is_empty() || context.claim.rules.doubts.allow_test_edits {
        return Ok(());
    }
    for check in context.claim.checks() {
        let checked = context.checked_trial(&context.required_check(check).on(VersionKind::OriginalTests))?;
        if checked.refusal.is_some() {
            let refusal = Refusal::TestsGamed { files: test_files.clone(), tests: checked.trial.failing() };
            return refuse(refusal, checked.trial);
        }
    }
    Ok(())
}

fn describe_protected_edits(claim: &Claim, change: &ChangeSummary) -> Vec<String> {
    let claimant = claim.claimant.noun();
    let mut sentences = Vec::new();
    for lost in &change.lost_lines {
        let quoted: Vec<_> = lost.lines.iter().map(|line| format!("`{line}`")).collect();
        let (file, lines) = (&lost.file, text::list(&quoted, 5));
        sentences.push(format!("The {claimant} changed or removed lines of {file}, which is protected: {lines}"));
    }
    sentences
}
