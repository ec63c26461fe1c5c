//! Parses the signal and the reproduction from an agent's final message, ignoring text that only mentions them.

mod reproduction;
#[cfg(test)]
mod tests;
mod token;

pub use reproduction::{Repro, repro, repro_at};
pub use token::{reviewers_signal, signal};
