//! Runs checks, reads test results and judges claims. The agent's word decides nothing here.

mod detect;
mod doctests;
mod edits;
mod flaky;
pub mod grading;
mod graft;
mod judge;
mod protected;
mod recipes;
mod rules;
mod runners;
pub mod silencing;
mod tester;

pub use detect::detect_suite;
pub use judge::{Claim, Judge, Reproduction};
pub use protected::Protected;
pub use rules::{Precedent, same_failure};
pub use tester::{Tester, missing_program};
