//! The table of test runners.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use super::format::Format;
use super::project::Project;
use super::setup::Setup;
use super::{cargo, go, javascript, junit, jvm, make, python};
use crate::model::results::Results;

/// Suites are listed, and run, in this order.
const FAMILIES: &[&[Runner]] = &[
    cargo::RUNNERS,
    go::RUNNERS,
    javascript::RUNNERS,
    python::RUNNERS,
    jvm::RUNNERS,
    // Last, since it only wraps the others.
    make::RUNNERS,
];

pub fn runners() -> impl Iterator<Item = &'static Runner> {
    FAMILIES.iter().copied().flatten()
}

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
    /// Its suite only starts other runners, so it is left out when the project has another.
    pub is_wrapper: bool,

    /// Asks it to tell of each test. Called for every command, since a script can start any runner.
    pub switch_on: fn(&mut Setup) -> Result<()>,
    /// Set if only flags switch it on, which do not reach it inside a script: what the user can do about that.
    pub remedy_in_scripts: Option<&'static str>,

    /// Reads each file that lands in [`Setup::reports`], and each of `own_reports`.
    pub read_report: ReadReport,
    /// A glob for the reports that it leaves in the project unasked. Watched when the line has one of `commands`.
    pub own_reports: Option<&'static str>,
    /// Reads its output, which counts where no report of this runner came. Rows must not share a format.
    pub read_output: Option<fn() -> Box<dyn Format>>,
}

impl Runner {
    /// A runner that is not detected, needs no switch, and whose reports, if any come, are JUnit XML.
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            commands: &[],
            always_reports: false,
            detect: |_| Vec::new(),
            is_wrapper: false,
            switch_on: |_| Ok(()),
            remedy_in_scripts: None,
            read_report: junit::read,
            own_reports: None,
            read_output: None,
        }
    }
}
