//! Gets per-test results from whichever runner a command uses.
//!
//! Each runner has an entry in [`table`], which says how to detect it, how to make it report each test, and how to read
//! the results. Each language family has a module with its entries and the parsers that only they use.

mod console;
mod format;
mod junit;
mod junit_files;
mod named;
pub(super) mod observations;
mod picking;
mod project;
mod reader;
mod recognize;
mod runner;
mod script;
mod script_paths;
mod setup;
mod shuffling;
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

pub(super) use self::go::add_flags as add_go_flags;
pub(super) use self::javascript::delay_node;
pub(super) use self::named::named_suites;
pub(super) use self::project::ProjectFiles;
pub use self::python::unittest_id;
pub(super) use self::python::{PythonTask, load_hooks as load_python_hooks, reorder_tests as reorder_python_tests};
pub use self::reader::ResultsReader;
pub use self::recognize::{can_cover_tests, can_pick_tests, readable_runners, runs_tests};
pub(super) use self::recognize::{can_shuffle_tests, uses_go};
pub(super) use self::setup::RunnerSetup;
pub(super) use self::shuffling::shuffle_tests;
pub(super) use self::table::runners;
