//! What daveloop needs to know about one test runner.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use super::format::Format;
use super::junit;
use super::project::Project;
use super::setup::Setup;
use crate::model::results::Results;

/// Adds the tests of one report, from a command that ran in the given folder. Returns whether it was a report.
pub type ReadReport = fn(&mut dyn BufRead, &Path, &mut Results) -> bool;

/// One row of the table. A row states what applies to its runner, and takes the rest from [`Runner::named`].
pub struct Runner {
    /// Also names the folder for its reports, so it is unique and has no slash.
    pub name: &'static str,
    /// The words that start it, such as `cargo test`. A launcher such as `npx` may stand before them.
    pub commands: &'static [&'static str],
    /// Started by one of `commands`, it always tells of its tests, so silence means that none ran.
    pub always_reports: bool,

    /// The suites of this kind in a project, as command lines.
    pub detect: fn(&Project) -> Vec<String>,
    /// Suites that only start other runners, or are too heavy to run unasked. The first counts, if there is no other.
    pub last_resort: fn(&Project) -> Option<String>,

    /// Asks it to tell of each test. Called for every command, since a script can start any runner.
    pub switch_on: fn(&mut Setup) -> Result<()>,

    /// Reads each file that lands in [`Setup::reports`], and each of `own_reports`.
    pub read_report: ReadReport,
    /// A glob for the reports that it leaves in the project unasked. Watched when the line has one of `commands`.
    pub own_reports: Option<&'static str>,
    /// Reads its output, which counts where no report of this runner came. Rows must not share a format.
    pub read_output: Option<fn() -> Box<dyn Format>>,
    /// Each start of it writes the same file, so its output counts instead if that has more tests.
    pub overwrites_report: bool,
    /// Its tests can be told apart without `--junit`.
    pub is_readable: bool,
}

impl Runner {
    /// A runner that is not detected, needs no switch, and whose reports, if any come, are JUnit XML.
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            commands: &[],
            always_reports: false,
            detect: |_| Vec::new(),
            last_resort: |_| None,
            switch_on: |_| Ok(()),
            read_report: junit::read,
            own_reports: None,
            read_output: None,
            overwrites_report: false,
            is_readable: true,
        }
    }
}
