//! daveloop runs a coding agent in a loop until a bug is fixed, and proves the fix by running tests itself.
//!
//! This crate is the `daveloop` command and offers no API. To read it, start at `flows/verify.rs`;
//! `docs/architecture.md` has the map.

mod agent;
mod checkout;
mod cli;
mod delivery;
mod flows;
mod github;
mod lab;
mod model;
mod process;
mod proof;
mod run;
mod snapshots;
mod store;
mod view;

/// The entry point of this package's own binaries.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    cli::main()
}
