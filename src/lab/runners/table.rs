//! The table of test runners.

use super::runner::TestRunner;
use super::{bazel, cargo, ctest, dotnet, go, javascript, jvm, make, php, python, ruby};

/// Suites are listed, and run, in this order.
const FAMILIES: &[&[TestRunner]] = &[
    cargo::RUNNERS,
    go::RUNNERS,
    javascript::RUNNERS,
    python::RUNNERS,
    jvm::RUNNERS,
    ruby::RUNNERS,
    php::RUNNERS,
    ctest::RUNNERS,
    dotnet::RUNNERS,
    bazel::RUNNERS,
    make::RUNNERS,
];

pub fn runners() -> impl Iterator<Item = &'static TestRunner> {
    FAMILIES.iter().copied().flatten()
}
