//! Rust's runner.

mod output;

use anyhow::Result;

use super::picking::function_names;
use super::project::ProjectFiles;
use super::runner::TestRunner;
use super::setup::RunnerSetup;

pub const RUNNERS: &[TestRunner] = &[TestRunner {
    commands: &["cargo test"],
    always_reports: true,
    detect,
    configure,
    pick: Some(pick),
    shuffle: Some(shuffle),
    read_output: Some(|| Box::new(output::Cargo::default())),
    ..TestRunner::named("cargo")
}];

fn detect(project: &ProjectFiles) -> Vec<String> {
    if !project.has("Cargo.toml") {
        return Vec::new();
    }
    // By default, cargo tests only the package at a workspace's root.
    let is_workspace = project.read("Cargo.toml").lines().any(|line| line.trim_start().starts_with("[workspace"));
    let scope = if is_workspace { " --workspace" } else { "" };
    vec![format!("cargo test{scope} --no-fail-fast")]
}

/// Adds `--no-fail-fast`, because by default cargo stops after the first binary with a failing test.
fn configure(setup: &mut RunnerSetup) -> Result<()> {
    const NO_FAIL_FAST: &str = "--no-fail-fast";
    setup.add_arguments(
        "cargo test",
        |step, _| if step.has_flag(NO_FAIL_FAST) { Vec::new() } else { vec![NO_FAIL_FAST.into()] },
    );
    Ok(())
}

fn pick(setup: &mut RunnerSetup, tests: &[String]) {
    pass_to_test_binaries(setup, &Vec::from_iter(function_names(tests)));
}

/// Stable Rust shuffles tests only if it is told to allow unstable options. They have one order only on one thread.
fn shuffle(setup: &mut RunnerSetup, seed: u32) -> Result<()> {
    setup.set_variable("RUSTC_BOOTSTRAP", "1");
    setup.set_variable("RUST_TEST_THREADS", "1");
    pass_to_test_binaries(setup, &["-Zunstable-options", &format!("--shuffle-seed={seed}")]);
    Ok(())
}

fn pass_to_test_binaries(setup: &mut RunnerSetup, arguments: &[&str]) {
    setup.append_arguments("cargo test", |step| {
        let separator = (!step.has_flag("--")).then_some("--");
        separator.into_iter().chain(arguments.iter().copied()).map(String::from).collect()
    });
}
