//! `make test`, for a project that has no suite of a known kind.

use super::project::ProjectFiles;
use super::runner::TestRunner;

pub const RUNNERS: &[TestRunner] = &[TestRunner { detect_fallback, ..TestRunner::named("make") }];

fn detect_fallback(project: &ProjectFiles) -> Option<String> {
    let has_test_target = project.read("Makefile").lines().any(|line| line.starts_with("test:"));
    has_test_target.then(|| "make test".into())
}
