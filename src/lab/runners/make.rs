//! `make test`, for a project that has no suite of a known kind.

use super::project::Project;
use super::runner::Runner;

pub const RUNNERS: &[Runner] = &[Runner { last_resort, ..Runner::named("make") }];

fn last_resort(project: &Project) -> Option<String> {
    let has_test_target = project.read("Makefile").lines().any(|line| line.starts_with("test:"));
    has_test_target.then(|| "make test".into())
}
