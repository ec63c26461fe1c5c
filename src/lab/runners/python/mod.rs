//! The runners for Python.

mod detect;
mod pytest;
mod sympy;
mod unittest;

use std::fs;
use std::path::Path;

use anyhow::Result;

pub use self::unittest::test_id as unittest_id;
use super::runner::Runner;
use super::setup::Setup;

/// pytest expands the variable only when a test has started it, which keeps such a run's results out of the way.
const PYTEST_REPORT: &str = if cfg!(unix) { "latest/${PYTEST_CURRENT_TEST}.xml" } else { "latest/report.xml" };

pub const RUNNERS: &[Runner] = &[
    Runner {
        commands: &["pytest"],
        always_reports: true,
        detect: |project| Vec::from_iter(detect::suite(project)),
        switch_on: ask_pytest_for_report,
        read_output: Some(|| Box::new(pytest::Pytest::default())),
        ..Runner::named("pytest")
    },
    Runner {
        commands: &["unittest"],
        always_reports: true,
        read_output: Some(|| Box::new(unittest::Unittest::default())),
        ..Runner::named("unittest")
    },
    // These start one of the above.
    Runner { commands: &["manage.py test"], ..Runner::named("django") },
    Runner { commands: &["tox"], switch_on: pass_options_through_tox, ..Runner::named("tox") },
    Runner { commands: &["nox"], ..Runner::named("nox") },
    Runner { read_output: Some(|| Box::new(sympy::Sympy)), ..Runner::named("sympy") },
];

fn ask_pytest_for_report(setup: &mut Setup) -> Result<()> {
    // Otherwise one file that does not load keeps every test from running.
    setup.add_options("PYTEST_ADDOPTS", "--continue-on-collection-errors");

    let mut options = setup.variable("PYTEST_ADDOPTS");
    for file in detect::PYTEST_SETTINGS {
        options = format!("{options}\n{}", setup.read(file));
    }
    // Without its plugin, pytest refuses the flag. Its output is read instead.
    if options.contains("no:junitxml") || setup.mentions(&["no:junitxml", "-pno:junitxml"]) {
        return Ok(());
    }
    // pytest writes only one report, and the user's own must not go missing.
    if let Some(report) = own_report(&options) {
        return setup.watch("pytest", &globset::escape(report));
    }
    let flag = format!("--junitxml={}", setup.reports("pytest")?.join(PYTEST_REPORT).display());
    setup.add_options("PYTEST_ADDOPTS", &shell_words::quote(&flag));
    Ok(())
}

/// The path that `--junitxml` is given in a text with pytest's options.
fn own_report(options: &str) -> Option<&str> {
    let lines = options.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
    let words =
        lines.flat_map(|line| line.split([' ', '\t', '=', '"', '\'', ',', '[', ']'])).filter(|word| !word.is_empty());
    words.skip_while(|word| !matches!(*word, "--junitxml" | "--junit-xml")).nth(1)
}

/// tox hands its commands only the variables that its settings name, under one of these keys.
fn pass_options_through_tox(setup: &mut Setup) -> Result<()> {
    if setup.mentions(&["tox"]) {
        let mut overrides = vec![setup.variable("TOX_OVERRIDE")];
        for table in ["testenv", "env_run_base", "tool.tox.env_run_base"] {
            overrides.push(format!("{table}.pass_env+=PYTEST_ADDOPTS"));
        }
        setup.set_variable("TOX_OVERRIDE", overrides.join(";").trim_start_matches(';'));
    }
    Ok(())
}

pub fn set_pytest_report_aside(folder: &Path) {
    let reports = folder.join("pytest");
    // Most of the time there is no report to move.
    let _ = fs::rename(reports.join(PYTEST_REPORT), reports.join(format!("{}.xml", uuid::Uuid::new_v4())));
}
