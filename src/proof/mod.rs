//! Decides what the evidence shows. Nothing here runs a command or reads a file.

pub mod grading;
mod judge;
mod rules;
pub mod silencing;

pub use judge::{Claim, Judge, Reproduction};
pub use rules::{Precedent, same_failure};
