//! Reads the signal and the reproduction from an agent's final message. A mention of either is not one.

mod markdown;
mod reproduction;
#[cfg(test)]
mod tests;
mod token;

pub use markdown::{fence, own_lines};
pub use reproduction::{Repro, repro};
pub use token::signal;
