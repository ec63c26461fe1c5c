//! What the tests share. Start at [`Lab`], the throwaway world in which one test runs daveloop.
//!
//! No test may depend on how fast the machine is. Order things with files and [`eventually`], never with a sleep, and
//! run under a short time limit only what has to time out.

#![allow(dead_code, unused_imports, reason = "each test executable uses its own part")]

pub mod server;
pub mod terminal;
pub mod tools;

mod assertions;
mod calculator;
mod copies;
#[cfg(unix)]
mod fake_github;
mod lab;
mod ran;
mod records;
mod running;
#[cfg(unix)]
mod signals;
mod turns;
mod waiting;

pub use assertions::*;
pub use calculator::*;
pub use copies::*;
#[cfg(unix)]
pub use fake_github::*;
pub use lab::*;
pub use ran::*;
pub use records::*;
pub use running::*;
pub use turns::*;
pub use waiting::*;
