//! Rust's runner.

mod output;

use super::project::Project;
use super::table::Runner;

pub const RUNNERS: &[Runner] = &[Runner {
    commands: &["cargo test"],
    always_reports: true,
    detect,
    read_output: Some(|| Box::new(output::Cargo::default())),
    ..Runner::named("cargo")
}];

fn detect(project: &Project) -> Vec<String> {
    if project.has("Cargo.toml") { vec!["cargo test --no-fail-fast".into()] } else { Vec::new() }
}
