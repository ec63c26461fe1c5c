//! The real binary with real agents, test runners, bubblewrap and a browser. Models are mocks on loopback.
//!
//! Run `.ci/install-tools`, then `cargo test --test real -- --ignored`.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod browser;
mod claude_settings;
mod isolation;
mod root;
mod runners;
#[cfg(target_os = "linux")]
mod sandbox;
mod suites;
