//! The judge: asks for the evidence on a claim, cheapest first, and stops at the first thing that refutes it.

use super::claim::{Claim, Claimant};
use super::conclusion::{self, Showing, Standing};
use super::inquiry::{Answer, Inquiry, Interruption, refuse};
use super::witness::Witness;
use super::{changed_tests, suite};
use crate::model::evidence::{CheckOutput, Refusal, Verdict};
use crate::model::experiment::{Experiment, Occasion, Step, Tree, Trials};
use crate::model::outline::Outline;
use crate::model::text;

pub struct Judgement {
    pub verdict: Verdict,
    pub warnings: Vec<String>,
    /// How the check ran with the fix, if it came to that.
    pub check_output: Option<CheckOutput>,
}

/// From a claim and the trials so far, to the next experiment or the verdict.
pub fn next_step<'a>(claim: &'a Claim<'a>, trials: &Trials<'a>) -> Step<'a, Judgement> {
    let unknown_change = Outline::default();
    let change = claim.change.unwrap_or(&unknown_change);
    let mut inquiry = Inquiry { claim, change, trials, warnings: Vec::new(), check_output: None };
    let verdict = match weigh(&mut inquiry) {
        Ok(standing) => conclusion::conclude(standing, claim.claimant, claim.rules),
        Err(Interruption::Decided(verdict)) => *verdict,
        Err(Interruption::Needs(experiment)) => return Step::Run(experiment),
    };
    Step::Done(Judgement { verdict, warnings: inquiry.warnings, check_output: inquiry.check_output })
}

fn weigh<'a>(inquiry: &mut Inquiry<'a, '_>) -> Answer<'a, Standing> {
    let witness = Witness::of(inquiry.claim);
    if inquiry.change.is_empty {
        return weigh_empty_change(inquiry, &witness);
    }
    require_check_with_original_recipes(inquiry, &witness)?;

    // Everything on the tree with the fix comes before whatever needs a swap.
    if let Some(check) = inquiry.claim.check {
        inquiry.require(inquiry.required_pass(check))?;
    }
    if let Witness::Reproduction(reproduction) = witness {
        inquiry.require(reproduction)?;
    }
    suite::with_fix(inquiry)?;

    require_check_with_original_tests(inquiry)?;
    suite::with_original_tests(inquiry)?;
    let showing = witness.testify(inquiry)?;
    let suite = suite::weigh(inquiry)?;
    run_once_more(inquiry, &witness, &showing)?;

    let standing = Standing { showing, suite };
    // A refusal for edited tests names the files itself.
    if !standing.will_be_asked_about_edits(inquiry.claim.claimant, inquiry.claim.rules) {
        warn_of_lost_lines(inquiry);
    }
    Ok(standing)
}

/// No file changed. That is a fix only if a failing check now passes.
fn weigh_empty_change<'a>(inquiry: &Inquiry<'a, '_>, witness: &Witness<'a>) -> Answer<'a, Standing> {
    if let Witness::FailingCheck(check) = *witness
        && inquiry.attempt(inquiry.required_pass(check))?.shortfall.is_none()
    {
        let showing = Showing::unverified("the check passes now, but no file of the project changed");
        return Ok(Standing { showing, suite: None });
    }
    let verdict = match inquiry.claim.claimant {
        Claimant::Agent(precedent) if precedent.nothing_changed => Verdict::Unchanged,
        _ => Verdict::refused(Refusal::NothingChanged),
    };
    Err(Interruption::Decided(Box::new(verdict)))
}

/// This comes first, because a rewritten command such as `jest -u` can change the tests by running.
fn require_check_with_original_recipes<'a>(inquiry: &Inquiry<'a, '_>, witness: &Witness<'a>) -> Answer<'a, ()> {
    let Witness::FailingCheck(check) = *witness else { return Ok(()) };
    let rewritten = &inquiry.change.check_recipes.rewritten;
    // Where no test failed, the recipe itself may have been the bug.
    if rewritten.is_empty() || inquiry.claim.rules.allow_test_edits || check.baseline.trial.failed_outside_tests() {
        return Ok(());
    }
    let attempt = inquiry.attempt(inquiry.required_pass(check).on(Tree::OriginalRecipes))?;
    if attempt.shortfall.is_some() {
        return refuse(Refusal::RecipeRewritten { files: rewritten.clone() }, attempt.trial);
    }
    Ok(())
}

fn require_check_with_original_tests<'a>(inquiry: &Inquiry<'a, '_>) -> Answer<'a, ()> {
    let Some(check) = inquiry.claim.check else { return Ok(()) };
    let test_files = &inquiry.change.test_files;
    if test_files.is_empty() || inquiry.claim.rules.allow_test_edits {
        return Ok(());
    }
    let attempt = inquiry.attempt(inquiry.required_pass(check).on(Tree::OriginalTests))?;
    if attempt.shortfall.is_some() {
        return refuse(Refusal::TestsGamed { files: test_files.clone() }, attempt.trial);
    }
    Ok(())
}

/// What a command builds in an ignored folder was last built without the fix, unless it runs again now.
fn run_once_more<'a>(inquiry: &mut Inquiry<'a, '_>, witness: &Witness<'a>, showing: &Showing) -> Answer<'a, ()> {
    if let Witness::ChangedTests = witness {
        changed_tests::run_once_more(inquiry, showing)?;
    }
    let (experiment, ran_without_fix) = match (witness, inquiry.claim.check) {
        (Witness::Reproduction(reproduction), _) => (*reproduction, true),
        (_, Some(check)) => (inquiry.required_pass(check), check.baseline_is_stale),
        (_, None) => return Ok(()),
    };
    if inquiry.trials.saved_during_swap {
        // The saved file was merged with the fix, so the earlier passes were of another tree.
        inquiry.require(experiment.at(Occasion::Final))?;
    } else if ran_without_fix && inquiry.has_snapshots() {
        inquiry.trial(Experiment::once(experiment.role, experiment.command, Tree::WithFix).at(Occasion::Final))?;
    }
    Ok(())
}

fn warn_of_lost_lines(inquiry: &mut Inquiry) {
    let claimant = inquiry.claim.claimant.noun();
    for lost in &inquiry.change.lost_lines {
        let quoted: Vec<_> = lost.lines.iter().map(|line| format!("`{line}`")).collect();
        inquiry.warnings.push(format!(
            "The {claimant} changed or removed lines of {}, which is protected: {}",
            lost.file,
            text::list(&quoted, 5)
        ));
    }
}
