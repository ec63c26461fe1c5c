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
    if !cfg!(windows) {
        return cli::main();
    }
    // The main thread has only 1 or 2 MiB of stack on Windows, which a flow can overflow.
    let thread = std::thread::Builder::new().name("main".into()).stack_size(run::runtime::STACK_BYTES);
    match thread.spawn(cli::main) {
        Ok(thread) => thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload)),
        Err(_) => cli::main(),
    }
}
