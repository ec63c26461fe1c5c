//! Reads the signal and the reproduction from an agent's final message. A mention of either is not one.

mod reproduction;
#[cfg(test)]
mod tests;
mod token;

pub use reproduction::{Repro, repro, repro_at};
pub use token::{reviewers_signal, signal};
