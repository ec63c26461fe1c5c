//! The runners for Python.

mod detect;
mod pytest;
mod sympy;
mod unittest;

use std::fs;
use std::path::Path;

use anyhow::Result;

pub use self::unittest::test_id as unittest_id;
use super::setup::Setup;
use super::table::Runner;

/// pytest expands the variable only when a test has started it, which keeps such a run's results out of the way.
const PYTEST_REPORT: &str = if cfg!(unix) { "latest/${PYTEST_CURRENT_TEST}.xml" } else { "latest/report.xml" };

pub const RUNNERS: &[Runner] = &[
    Runner {
        commands: &["pytest"],
        always_reports: true,
        detect: |project| Vec::from_iter(detect::suite(project)),
        switch_on: ask_pytest_for_report,
        read_output: Some(|| Box::new(pytest::Pytest)),
        ..Runner::named("pytest")
    },
    Runner {
        commands: &["unittest"],
        always_reports: true,
        read_output: Some(|| Box::new(unittest::Unittest::default())),
        ..Runner::named("unittest")
    },
    Runner { read_output: Some(|| Box::new(sympy::Sympy)), ..Runner::named("sympy") },
];

fn ask_pytest_for_report(setup: &mut Setup) -> Result<()> {
    let flag = format!("--junitxml={}", setup.reports("pytest")?.join(PYTEST_REPORT).display());
    setup.add_options("PYTEST_ADDOPTS", &shell_words::quote(&flag));
    Ok(())
}

pub fn set_pytest_report_aside(folder: &Path) {
    let reports = folder.join("pytest");
    // Most of the time there is no report to move.
    let _ = fs::rename(reports.join(PYTEST_REPORT), reports.join(format!("{}.xml", uuid::Uuid::new_v4())));
}
