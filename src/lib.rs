//! daveloop runs a coding agent in a loop until a bug is fixed, and proves the fix by running tests itself.
//!
//! This crate is the `daveloop` command and offers no API. To read it, start at `flows/fix/mod.rs`;
//! `docs/architecture.md` has the map.

mod agent;
mod cli;
mod flows;
mod model;
mod process;
mod proof;
mod store;
mod view;
mod workspace;

/// The entry point of this package's own binaries.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    cli::main()
}
