//! Per-test results from whichever runner a command turns out to use.
//!
//! Each runner is a row of [`table`], which says how it is detected, switched to a report and read. The rows of one
//! family of languages are in a module of their own, with the readers that only they use.

mod console;
mod format;
mod junit;
mod junit_files;
mod project;
mod reader;
mod recognize;
mod runner;
mod script;
mod script_paths;
mod setup;
mod steps;
mod stopping;
mod table;

mod bazel;
mod cargo;
mod ctest;
mod dotnet;
mod go;
mod javascript;
mod jvm;
mod make;
mod php;
mod python;
mod ruby;

#[cfg(test)]
pub(super) mod testing;
#[cfg(test)]
mod tests;

pub(super) use self::project::Project;
pub use self::python::unittest_id;
pub use self::reader::Reader;
pub use self::recognize::{readable_runners, runs_tests};
pub(super) use self::setup::quoted;
pub(super) use self::table::runners;
