//! The witness is whatever is to show that the bug was there without the fix, and is gone with it.

use super::changed_tests;
use super::claim::{Check, Claim, Reproduction};
use super::conclusion::Showing;
use super::inquiry::{Answer, Inquiry, demand_on};
use crate::model::evidence::{Contrast, Proof, Role, Trial};
use crate::model::experiment::{Demand, Experiment, Tree};

#[derive(Clone, Copy)]
pub enum Witness<'a> {
    FailingCheck(Check<'a>),
    /// The runs that the reproduction must pass with the fix.
    Reproduction(Experiment<'a>),
    ChangedTests,
    /// The claimant says that there can be none, and why.
    Impossible(&'a str),
    Missing,
}

impl<'a> Witness<'a> {
    /// The user's check counts for more than anything that the claimant offers, but only if it showed the bug.
    pub fn of(claim: &Claim<'a>) -> Self {
        if let Some(check) = claim.check
            && check.baseline.failed()
        {
            return Self::FailingCheck(check);
        }
        match claim.reproduction {
            Reproduction::Command(command) => Self::Reproduction(Experiment {
                runs: claim.rules.runs.unwrap_or(1),
                demand: demand_on(command),
                ..Experiment::once(Role::Reproduction, command, Tree::WithFix)
            }),
            Reproduction::ChangedTests => Self::ChangedTests,
            Reproduction::Impossible(reason) => Self::Impossible(reason),
            Reproduction::Missing => Self::Missing,
        }
    }

    /// To be asked once the check and the reproduction have passed with the fix.
    pub fn testify(self, inquiry: &Inquiry<'a, '_>) -> Answer<'a, Showing> {
        match self {
            Self::FailingCheck(check) => weigh_failing_check(inquiry, check),
            Self::Reproduction(reproduction) => weigh_reproduction(inquiry, reproduction),
            Self::ChangedTests => changed_tests::weigh(inquiry),
            Self::Impossible(reason) => Ok(Showing::unverified(format!("the agent had no reproduction: {reason}"))),
            Self::Missing => Ok(Showing::weak("the claim came without a REPRO line")),
        }
    }
}

/// The check failed at the start and passes now. That is proof, unless something other than the fix explains it.
fn weigh_failing_check<'a>(inquiry: &Inquiry<'a, '_>, check: Check<'a>) -> Answer<'a, Showing> {
    let before = &check.baseline.trial;
    if let Some(recipe) = &inquiry.change.check_recipes.changed
        && before.failed_outside_tests()
    {
        let claimant = inquiry.claim.claimant.noun();
        return Ok(Showing::unverified(format!("the {claimant} changed {recipe}, which says what the check runs")));
    }
    let with_fix = inquiry.required_pass(check);
    if check.baseline_is_stale && inquiry.attempt(with_fix.on(Tree::Start))?.shortfall.is_none() {
        return Ok(Showing::unverified("since your edits, the check also passes without the run's changes"));
    }
    let after = inquiry.trial(with_fix)?;
    Ok(Showing::Proof(Proof::Verified(contrast(with_fix, before, after))))
}

fn weigh_reproduction<'a>(inquiry: &Inquiry<'a, '_>, with_fix: Experiment<'a>) -> Answer<'a, Showing> {
    if !inquiry.has_snapshots() {
        return Ok(Showing::unverified("without snapshots, the reproduction cannot be run without the fix"));
    }
    let before = inquiry.trial(Experiment { demand: Demand::NoFailure, ..with_fix.on(Tree::WithoutFix) })?;
    if before.passed() {
        return Ok(Showing::weak("the reproduction also passes without the fix"));
    }
    if before.could_not_start() {
        return Ok(Showing::weak("the reproduction cannot start without the fix"));
    }
    if let Some(recipe) = &inquiry.change.reproduction_recipes.changed
        && before.failed_outside_tests()
    {
        return Ok(Showing::weak(format!("the reproduction depends on the change to {recipe}")));
    }
    let after = inquiry.trial(with_fix)?;
    Ok(Showing::Proof(Proof::Reproduced(contrast(with_fix, before, after))))
}

fn contrast(with_fix: Experiment, before: &Trial, after: &Trial) -> Contrast {
    Contrast {
        command: with_fix.command.to_string(),
        before: before.score(),
        after: after.score(),
        passes: with_fix.runs,
        tests_fixed: before.failing(),
    }
}
