//! Decides what the evidence shows. Nothing here runs a command or reads a file.
//!
//! The judge decides which experiments the lab runs for a [`Claim`]. `judge.rs` applies the rules in order, and
//! `tests/` has a row for each rule.

mod acceptance;
pub mod bisection;
mod bug_proof;
mod changed_tests;
mod claim;
mod conclusion;
mod context;
mod earlier_proofs;
pub mod grading;
mod judge;
mod leftovers;
mod missing_names;
pub mod objection;
pub mod ranking;
pub mod retest;
mod suite;
pub mod uses_copy;

#[cfg(test)]
mod tests;

pub use acceptance::accept_unless_in_doubt;
pub use claim::{Bug, Check, Claim, Claimant, EarlierProof, EarlierRefusals, Reproduction, Rules, Suite};
pub use judge::Judgement;
pub use suite::{has_no_tests, loads_no_test, never_ran, selects_no_test};
