//! The runners for Python.

mod detect;
mod pytest;
mod sympy;
mod unittest;

use std::fs;
use std::path::Path;

use anyhow::Result;

pub use self::unittest::test_id as unittest_id;
use super::runner::TestRunner;
use super::setup::RunnerSetup;

/// Where pytest writes its report. The variable is set only in a pytest that a test has started, so the report of such
/// a nested run gets another name and is not read.
const PYTEST_REPORT: &str = if cfg!(unix) { "latest/${PYTEST_CURRENT_TEST}.xml" } else { "latest/report.xml" };

pub const RUNNERS: &[TestRunner] = &[
    TestRunner {
        commands: &["pytest"],
        always_reports: true,
        detect: |project| Vec::from_iter(detect::suite(project)),
        configure: ask_pytest_for_report,
        read_output: Some(|| Box::new(pytest::Pytest::default())),
        ..TestRunner::named("pytest")
    },
    TestRunner {
        commands: &["unittest"],
        always_reports: true,
        read_output: Some(|| Box::new(unittest::Unittest::default())),
        ..TestRunner::named("unittest")
    },
    // These start one of the above.
    TestRunner { commands: &["manage.py test"], ..TestRunner::named("django") },
    TestRunner { commands: &["tox"], configure: pass_options_through_tox, ..TestRunner::named("tox") },
    TestRunner { commands: &["nox"], ..TestRunner::named("nox") },
    TestRunner { read_output: Some(|| Box::new(sympy::Sympy)), ..TestRunner::named("sympy") },
];

fn ask_pytest_for_report(setup: &mut RunnerSetup) -> Result<()> {
    // Otherwise one file that does not load keeps every test from running.
    setup.add_options("PYTEST_ADDOPTS", "--continue-on-collection-errors");

    let mut options = setup.variable("PYTEST_ADDOPTS");
    for file in detect::PYTEST_SETTINGS {
        options = format!("{options}\n{}", setup.read(file));
    }
    // Without the junitxml plugin, pytest rejects the flag, so its output is parsed instead.
    if options.contains("no:junitxml") || setup.mentions(&["no:junitxml", "-pno:junitxml"]) {
        return Ok(());
    }
    // pytest writes only one report, so read the user's instead of replacing it.
    if let Some(report) = own_report(&options) {
        return setup.watch("pytest", &globset::escape(report));
    }
    let flag = format!("--junitxml={}", setup.report_folder("pytest")?.join(PYTEST_REPORT).display());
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

/// Makes tox pass `PYTEST_ADDOPTS` on. tox passes only the variables listed in `pass_env`, which can be in any of three
/// tables.
fn pass_options_through_tox(setup: &mut RunnerSetup) -> Result<()> {
    if setup.mentions(&["tox"]) {
        let mut overrides = vec![setup.variable("TOX_OVERRIDE")];
        for table in ["testenv", "env_run_base", "tool.tox.env_run_base"] {
            overrides.push(format!("{table}.pass_env+=PYTEST_ADDOPTS"));
        }
        setup.set_variable("TOX_OVERRIDE", overrides.join(";").trim_start_matches(';'));
    }
    Ok(())
}

/// Gives pytest's latest report a unique name, so that the next pytest run does not overwrite it.
pub fn archive_pytest_report(folder: &Path) {
    let reports = folder.join("pytest");
    // Most of the time there is no report to move.
    let _ = fs::rename(reports.join(PYTEST_REPORT), reports.join(format!("{}.xml", uuid::Uuid::new_v4())));
}
