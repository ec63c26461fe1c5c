//! The real binary with real agents, test runners, gh, bubblewrap and a browser. Models and GitHub are mocks.
//!
//! Run `.ci/install-tools`, then `cargo test --test real -- --ignored`.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod action;
mod agents;
mod browser;
mod claude_settings;
mod databases;
mod github_reports;
mod hooks;
mod isolation;
mod picking;
mod provoking;
mod pull_requests;
mod root;
mod runners;
#[cfg(target_os = "linux")]
mod sandbox;
mod suites;
mod suspects;
