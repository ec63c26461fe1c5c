//! Rust's runner.

mod output;

use anyhow::Result;

use super::project::Project;
use super::runner::Runner;
use super::setup::Setup;

pub const RUNNERS: &[Runner] = &[Runner {
    commands: &["cargo test"],
    always_reports: true,
    detect,
    switch_on,
    read_output: Some(|| Box::new(output::Cargo::default())),
    ..Runner::named("cargo")
}];

fn detect(project: &Project) -> Vec<String> {
    if !project.has("Cargo.toml") {
        return Vec::new();
    }
    // By itself, cargo tests only the package at a workspace's root.
    let is_workspace = project.read("Cargo.toml").lines().any(|line| line.trim_start().starts_with("[workspace"));
    let scope = if is_workspace { " --workspace" } else { "" };
    vec![format!("cargo test{scope} --no-fail-fast")]
}

/// By itself, cargo stops after the first binary with a failing test.
fn switch_on(setup: &mut Setup) -> Result<()> {
    const GO_ON: &str = "--no-fail-fast";
    setup.add_arguments("cargo test", |step, _| if step.has_flag(GO_ON) { Vec::new() } else { vec![GO_ON.into()] });
    Ok(())
}
