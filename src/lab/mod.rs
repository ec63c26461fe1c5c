//! Runs a command on a tree, and reads its results. It measures, and decides nothing.

mod built;
mod conditions;
mod detect;
pub mod edits;
mod experiments;
mod failure_lines;
mod flaky;
mod memory;
mod paths;
mod programs;
pub mod runners;
mod server;
mod tester;
mod untested;

pub use detect::{detect_suites, detect_suites_with};
pub use edits::protected::Protected;
pub use experiments::{Lab, Subject};
pub use memory::Memory;
pub use programs::{missing_program, start_problem};
pub use tester::Tester;
