//! The judge: asks for the evidence on a claim, cheapest first, and stops at the first thing that refutes it.

use super::acceptance::accept_unless_in_doubt;
use super::claim::{Claim, Claimant, Rules};
use super::conclusion::{self, ProofAttempt, UnrefutedClaim};
use super::inquiry::{Answer, Inquiry, Interruption, refuse};
use super::suite::{self, Runs};
use super::witness;
use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::{Evidence, Proof, Refusal, Verdict};
use crate::model::experiment::{Experiment, JudgeStep, Occasion, TestableClaim, Tree, Trials};
use crate::model::text;
use crate::model::trial::CheckOutput;

pub struct Judgement {
    pub verdict: Verdict,
    /// What was shown of each of the claim's bugs. Empty if the claim was refuted.
    pub proofs: Vec<Proof>,
    /// How the check ran with the fix, if it came to that.
    pub check_output: Option<CheckOutput>,
}

impl Judgement {
    /// Whether the run could end on this judgement with the change accepted.
    pub fn has_evidence(&self) -> bool {
        matches!(self.verdict, Verdict::Accepted(_) | Verdict::Refused { fallback: Some(_), .. })
    }

    /// For when the files are no longer those that were judged.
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

/// From a claim and the trials so far, to the next experiment or the verdict.
fn next_step(claim: &Claim, trials: &Trials) -> JudgeStep<Judgement> {
    let unknown_change = ChangeSummary::default();
    let change = claim.change.as_ref().unwrap_or(&unknown_change);
    let mut inquiry = Inquiry { claim, change, trials, check_output: None };
    let mut proofs = Vec::new();
    let verdict = match weigh(&mut inquiry) {
        Ok(unrefuted) => {
            proofs = unrefuted.proof_attempts.iter().map(ProofAttempt::to_proof).collect();
            conclusion::conclude(unrefuted, describe_protected_edits(claim, change), claim.claimant, claim.rules)
        }
        Err(Interruption::Decided(verdict)) => *verdict,
        Err(Interruption::Needs(experiment)) => return JudgeStep::Run(experiment),
    };
    // Whatever the verdict, the user's folder must not be left with a build of the bug.
    if let Some(stale) = trials.stale_build() {
        return JudgeStep::Run(Experiment::once(stale.role, &stale.command, Tree::WithFix).at(Occasion::Rebuild));
    }
    JudgeStep::Done(Judgement { verdict, proofs, check_output: inquiry.check_output })
}

fn weigh(inquiry: &mut Inquiry) -> Answer<UnrefutedClaim> {
    let claim = inquiry.claim;
    if inquiry.change.is_empty {
        return weigh_empty_change(inquiry);
    }
    require_check_with_original_recipes(inquiry)?;
    if let Some(check) = &claim.check {
        inquiry.require(&inquiry.required_pass(check))?;
    }
    witness::require_reproductions(inquiry)?;

    // These share one swap.
    require_check_with_original_tests(inquiry)?;
    for suite in &claim.suites {
        Runs::of(suite, inquiry).with_original_tests()?;
    }

    let proof_attempts = witness::attempt_proofs(inquiry)?;
    // The suites come last, so that a green one leaves its build with the fix in it and need not run again.
    let mut suites = Vec::new();
    for suite in &claim.suites {
        suites.push(suite::weigh(inquiry, suite)?);
    }

    Ok(UnrefutedClaim { proof_attempts, suites })
}

/// No file changed. That is a fix only if a failing check now passes.
fn weigh_empty_change(inquiry: &Inquiry) -> Answer<UnrefutedClaim> {
    if let Some(check) = inquiry.claim.failing_check()
        && inquiry.attempt(&inquiry.required_pass(check))?.shortfall.is_none()
    {
        let proof_attempt = ProofAttempt::unverified("the check passes now, but no file in the project has changed");
        return Ok(UnrefutedClaim { proof_attempts: vec![proof_attempt], suites: Vec::new() });
    }
    let verdict = match inquiry.claim.claimant {
        Claimant::Agent(earlier) if earlier.nothing_changed => Verdict::Unchanged,
        _ => Verdict::refused(Refusal::NothingChanged),
    };
    Err(Interruption::Decided(Box::new(verdict)))
}

/// This comes first, because a rewritten command such as `jest -u` can change the tests by running.
fn require_check_with_original_recipes(inquiry: &Inquiry) -> Answer<()> {
    let Some(check) = inquiry.claim.failing_check() else { return Ok(()) };
    let rewritten = inquiry.change.effect_on(&check.command).rewritten_recipes;
    // Where no test failed, the recipe itself may have been the bug.
    if rewritten.is_empty()
        || inquiry.claim.rules.doubts.allow_test_edits
        || check.baseline.trial.failed_outside_tests()
    {
        return Ok(());
    }
    let attempt = inquiry.attempt(&inquiry.required_pass(check).on(Tree::OriginalRecipes))?;
    if attempt.shortfall.is_some() {
        return refuse(Refusal::RecipeRewritten { files: rewritten }, attempt.trial);
    }
    Ok(())
}

fn require_check_with_original_tests(inquiry: &Inquiry) -> Answer<()> {
    let Some(check) = &inquiry.claim.check else { return Ok(()) };
    let test_files = &inquiry.change.test_files;
    if test_files.is_empty() || inquiry.claim.rules.doubts.allow_test_edits {
        return Ok(());
    }
    let mut experiment = inquiry.required_pass(check).on(Tree::OriginalTests);
    if !inquiry.change.touches_old_tests {
        // The old tests have had their run of passes already, beside the new files.
        experiment.runs = 1;
    }
    let attempt = inquiry.attempt(&experiment)?;
    if attempt.shortfall.is_some() {
        return refuse(
            Refusal::TestsGamed { files: test_files.clone(), tests: attempt.trial.failing() },
            attempt.trial,
        );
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
