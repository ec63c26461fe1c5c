//! `make test`, for a project that has no suite of a known kind.

use super::project::Project;
use super::table::Runner;

pub const RUNNERS: &[Runner] = &[Runner { detect, is_wrapper: true, ..Runner::named("make") }];

fn detect(project: &Project) -> Vec<String> {
    let has_test_target = project.read("Makefile").lines().any(|line| line.starts_with("test:"));
    if has_test_target { vec!["make test".into()] } else { Vec::new() }
}
