//! The runners for Python.

mod detect;
mod hooks;
mod pytest;
mod sympy;
mod unittest;

use std::fs;
use std::path::Path;

use anyhow::Result;

pub use self::detect::interpreter;
pub use self::hooks::{PythonTask, load as load_hooks};
pub use self::unittest::test_id as unittest_id;
use super::picking::{each_with_flag, function_names};
use super::runner::{CoverageByTest, TestRunner};
use super::setup::RunnerSetup;

/// Where pytest writes its report. The variable is set only in a pytest that a test has started, so the report of such
/// a nested run gets another name and is not read. Its value has colons, which Windows forbids in a file name.
const PYTEST_REPORT: &str = if cfg!(unix) { "latest/${PYTEST_CURRENT_TEST}.xml" } else { "latest/report.xml" };

const DJANGO_COMMANDS: &[&str] = &["manage.py test", "django test", "django-admin test"];

const COVERAGE: Option<CoverageByTest> = Some(CoverageByTest {
    request: |setup, tests| load_hooks(setup, PythonTask::Cover(Vec::from_iter(function_names(tests)))),
    read: None,
});

pub const RUNNERS: &[TestRunner] = &[
    TestRunner {
        commands: &["pytest"],
        always_reports: true,
        detect: |project| Vec::from_iter(detect::suite(project)),
        configure: ask_pytest_for_report,
        pick: Some(pick_in_pytest),
        fix_order: fix_pytests_order,
        shuffle: Some(shuffle),
        coverage: COVERAGE,
        read_output: Some(|| Box::new(pytest::Pytest::default())),
        ..TestRunner::named("pytest")
    },
    TestRunner {
        commands: &["unittest"],
        always_reports: true,
        pick: Some(|setup, tests| pick_by_name(setup, &["unittest"], tests)),
        shuffle: Some(shuffle),
        coverage: COVERAGE,
        read_output: Some(|| Box::new(unittest::Unittest::default())),
        ..TestRunner::named("unittest")
    },
    // These start one of the above.
    TestRunner {
        commands: DJANGO_COMMANDS,
        configure: keep_django_from_asking,
        pick: Some(|setup, tests| pick_by_name(setup, DJANGO_COMMANDS, tests)),
        shuffle: Some(shuffle),
        coverage: COVERAGE,
        ..TestRunner::named("django")
    },
    TestRunner { commands: &["tox"], configure: pass_options_through_tox, ..TestRunner::named("tox") },
    TestRunner { commands: &["nox"], ..TestRunner::named("nox") },
    TestRunner { read_output: Some(|| Box::new(sympy::Sympy)), ..TestRunner::named("sympy") },
];

fn ask_pytest_for_report(setup: &mut RunnerSetup) -> Result<()> {
    // Otherwise one file that does not load keeps every test from running.
    setup.add_options("PYTEST_ADDOPTS", "--continue-on-collection-errors");

    let options = pytest_options(setup);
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

/// The text of every place, other than the command line, from which pytest takes options.
fn pytest_options(setup: &RunnerSetup) -> String {
    let files = detect::PYTEST_SETTINGS.map(|file| setup.read(file));
    format!("{}\n{}", setup.variable("PYTEST_ADDOPTS"), files.join("\n"))
}

fn pick_in_pytest(setup: &mut RunnerSetup, tests: &[String]) {
    let expression = Vec::from_iter(function_names(tests)).join(" or ");
    setup.add_options("PYTEST_ADDOPTS", &shell_words::join(["-k", &expression]));
}

/// Pins the order of the two plugins that shuffle. pytest rejects the seed of a plugin that is not installed, so
/// pytest-randomly is turned off instead, unless the project's options show that it is there.
fn fix_pytests_order(setup: &mut RunnerSetup) {
    let steps: Vec<_> = setup.script.iter().map(|step| step.texts().join(" ")).collect();
    let all_options = format!("{}\n{}", pytest_options(setup), steps.join("\n"));
    let options: Vec<_> = all_options.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])).collect();
    let has = |text: &str| options.iter().any(|line| line.contains(text));
    let needs_randomly =
        has("--randomly-") || has("-p randomly") || (has("required_plugins") && has("pytest-randomly"));
    if !needs_randomly {
        setup.add_options("PYTEST_ADDOPTS", "-p no:randomly");
    } else if !has("--randomly-seed") {
        setup.add_options("PYTEST_ADDOPTS", "--randomly-seed=1");
    }
    if has("--random-order") && !has("--random-order-seed") {
        setup.add_options("PYTEST_ADDOPTS", "--random-order-seed=1");
    }
}

pub fn shuffle(setup: &mut RunnerSetup, seed: u32) -> Result<()> {
    reorder_tests(setup, PythonTask::Reorder(&seed.to_string()))
}

/// Has the hooks choose the order of the tests, and keeps the project's own plugins from shuffling them again.
pub fn reorder_tests(setup: &mut RunnerSetup, task: PythonTask) -> Result<()> {
    fix_pytests_order(setup);
    load_hooks(setup, task)
}

fn pick_by_name(setup: &mut RunnerSetup, commands: &[&str], tests: &[String]) {
    for command in commands {
        setup.append_arguments(command, |_| each_with_flag("-k", function_names(tests)));
    }
}

/// Adds `--noinput`. Django would otherwise ask before it replaces a test database that a killed run has left.
fn keep_django_from_asking(setup: &mut RunnerSetup) -> Result<()> {
    for command in DJANGO_COMMANDS {
        setup.add_arguments(command, |_, _| vec!["--noinput".into()]);
    }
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
