//! Runs a command on a tree, and reads its results. It measures, and decides nothing.

mod detect;
pub mod edits;
mod flaky;
pub mod runners;
mod tester;

pub use detect::{detect_suite, detect_suite_with};
pub use edits::protected::Protected;
pub use tester::{Tester, missing_program};
