//! What daveloop needs to know about one test runner.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use super::format::OutputParser;
use super::junit;
use super::project::ProjectFiles;
use super::setup::RunnerSetup;
use crate::model::observation::Observation;
use crate::model::results::Results;

/// Parses one report, from a command that ran in the given folder, and adds its tests to the results. Returns whether
/// the input was a valid report.
pub type ReadReport = fn(&mut dyn BufRead, &Path, &mut Results) -> bool;

pub type ReadCoverage = fn(&RunnerSetup, &[String]) -> Vec<Observation>;

/// How a runner reports which lines each test runs. Both functions get the ids of the tests that show the bug.
pub struct CoverageByTest {
    pub request: fn(&mut RunnerSetup, &[String]) -> Result<()>,
    /// Reads the coverage, unless a hook writes it as observations.
    pub read: Option<ReadCoverage>,
}

/// An entry in the runner table. It sets the fields that apply, and takes the rest from [`TestRunner::named`].
pub struct TestRunner {
    /// The runner's name. It also names the runner's report folder, so it must be unique and have no slash.
    pub name: &'static str,
    /// The commands that start the runner, such as `cargo test`. A launcher such as `npx` may precede them.
    pub commands: &'static [&'static str],
    /// Whether the runner always reports its tests when started by one of `commands`. If so, a missing report means
    /// that no test ran.
    pub always_reports: bool,

    /// Detects the project's suites for this runner, as command lines.
    pub detect: fn(&ProjectFiles) -> Vec<String>,
    /// Detects a suite that only starts other runners, or is too slow to run by default. The first such suite is used
    /// if no other is found.
    pub detect_fallback: fn(&ProjectFiles) -> Option<String>,

    /// Makes the runner report each test. Called for every command, because a script can start any runner.
    pub configure: fn(&mut RunnerSetup) -> Result<()>,

    /// Makes the runner run only the tests with these ids, and perhaps some with similar names.
    pub pick: Option<fn(&mut RunnerSetup, &[String])>,
    /// Makes a runner that can shuffle its tests use the same order in every run. Called for every suite.
    pub fix_order: fn(&mut RunnerSetup),
    /// Makes the runner shuffle its tests, in an order that depends only on this seed if the runner takes one.
    pub shuffle: Option<fn(&mut RunnerSetup, u32) -> Result<()>>,
    pub coverage: Option<CoverageByTest>,

    /// Parses each file in [`RunnerSetup::report_folder`], and each file that matches `own_reports`.
    pub read_report: ReadReport,
    /// A glob for the reports that the runner writes in the project by default. They are watched if the command
    /// mentions one of `commands`.
    pub own_reports: Option<&'static str>,
    /// Creates a parser for the runner's output, which is used if the runner wrote no report. Two runners must not
    /// share a parser.
    pub read_output: Option<fn() -> Box<dyn OutputParser>>,
    /// Whether each invocation overwrites the same report file. If so, the output is used when it has more tests.
    pub overwrites_report: bool,
    /// Whether per-test results are available without `--junit`.
    pub is_readable: bool,
}

impl TestRunner {
    /// The defaults: a runner that is not detected, needs no configuration, and whose reports, if any, are JUnit XML.
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            commands: &[],
            always_reports: false,
            detect: |_| Vec::new(),
            detect_fallback: |_| None,
            configure: |_| Ok(()),
            pick: None,
            fix_order: |_| {},
            shuffle: None,
            coverage: None,
            read_report: junit::read,
            own_reports: None,
            read_output: None,
            overwrites_report: false,
            is_readable: true,
        }
    }
}
