//! Per-test results from whichever runner a command turns out to use.
//!
//! Runners are asked for a report through the environment, which also reaches them behind `npm test` or `make test`.
//! Where none is written, their output is read.

mod console;
mod node;
mod reader;
mod recognize;
mod reports;

#[cfg(test)]
mod tests;

pub use self::console::unittest_id;
pub use self::reader::Reader;
pub use self::recognize::runs_tests;
