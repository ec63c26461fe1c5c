//! Gets the results of one run of a command: asks for reports, follows the output, and reads what came.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::console::Console;
use super::junit;
use super::junit_files::JunitFiles;
use super::python::set_pytest_report_aside;
use super::runner::{ReadReport, Runner};
use super::setup::Setup;
use super::stopping::leaves_tests_out;
use super::table::runners;
use crate::lab::paths::temporary_folder;
use crate::model::results::{Results, Tally};
use crate::model::settings::CommandLine;
use crate::process::Command;

pub struct Reader {
    /// Where the reports that daveloop asks for are written.
    folder: tempfile::TempDir,
    setup: Setup,
    /// The reports that the user pointed at with `--junit`.
    named_reports: Option<JunitFiles>,
    console: Console,
    /// The command's folder, as the paths in its reports have it.
    dir_in_reports: PathBuf,
}

impl Reader {
    pub fn new(line: &CommandLine, dir: &Path, junit: Option<&str>) -> Result<Self> {
        let folder = temporary_folder()?;
        let mut setup = Setup::new(line, dir, folder.path());
        for runner in runners() {
            (runner.switch_on)(&mut setup)?;
            if let Some(pattern) = runner.own_reports
                && setup.mentions(runner.commands)
            {
                setup.watch(runner.name, pattern)?;
            }
        }
        let named_reports = junit.map(|pattern| JunitFiles::watch(dir, pattern)).transpose()?;
        Ok(Self { folder, setup, named_reports, console: Console::default(), dir_in_reports: dir.into() })
    }

    /// For a command that knows its folder by another path.
    pub fn seeing_dir_as(self, dir_in_reports: PathBuf) -> Self {
        Self { dir_in_reports, ..self }
    }

    /// Where reports are written.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The line to run: the user's, with the flags that make runners tell of each test.
    pub fn line(&self) -> &CommandLine {
        self.setup.line()
    }

    /// Sets the variables that make runners tell of each test.
    pub fn instrument(&self, command: Command) -> Command {
        self.setup.with_variables(command.without_env(|name, _| name == "PYTEST_CURRENT_TEST"))
    }

    /// Never completes. A command may run pytest several times, and each would overwrite the report of the last.
    pub fn gather_reports(&self) -> impl Future<Output = Infallible> + use<> {
        let folder = self.folder().to_owned();
        async move {
            loop {
                tokio::time::sleep(Duration::from_millis(20)).await;
                set_pytest_report_aside(&folder);
            }
        }
    }

    /// Takes the next piece of the command's output.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.console.feed(bytes);
    }

    /// `output` less the lines that announce a report which daveloop asked for, and has since deleted.
    pub fn without_own_traces(&self, output: &str) -> String {
        let folder = self.folder().file_name().unwrap_or_default().to_string_lossy();
        let kept: Vec<_> = output.lines().filter(|line| !announces_report_in(line, &folder)).collect();
        kept.join("\n")
    }

    /// The results of every runner that took part, together. `None` if no runner was recognised.
    pub fn finish(mut self, succeeded: bool) -> Option<Results> {
        set_pytest_report_aside(self.folder());
        let mut by_runner = std::mem::take(&mut self.console).finish();
        for runner in runners() {
            let Some(mut reported) = read_reports(&self.reports_of(runner), runner.read_report, &self.dir_in_reports)
            else {
                continue;
            };
            if let Some(printed) = by_runner.get(runner.name) {
                if runner.overwrites_report && printed.total().all() > reported.total().all() {
                    continue;
                }
                reported.left_tests_out |= printed.left_tests_out;
            }
            by_runner.insert(runner.name, reported);
        }
        if let Some(files) = &self.named_reports
            && let Some(named) = read_reports(&files.written(), junit::read, &self.dir_in_reports)
        {
            add_named_report(&mut by_runner, named);
        }

        let has_passed = |results: &Results| results.total().failed == 0 && results.unloaded.is_empty();
        let passed: Vec<_> =
            by_runner.iter().filter(|(_, results)| has_passed(results)).map(|(name, _)| *name).collect();
        let mut all = by_runner.into_values().reduce(Results::plus)?;
        all.left_tests_out = !succeeded && (all.left_tests_out || leaves_tests_out(&self.setup.script, &passed));
        Some(all)
    }

    fn reports_of(&self, runner: &Runner) -> Vec<PathBuf> {
        let mut files = self.setup.own_reports.get(runner.name).map(JunitFiles::written).unwrap_or_default();
        if let Ok(entries) = fs::read_dir(self.folder().join(runner.name)) {
            files.extend(entries.flatten().map(|entry| entry.path()));
        }
        files
    }
}

/// Nothing says which runners wrote the reports that `--junit` names. Those whose counts add up to them are taken to.
/// Any others stay beside the reports, since counting a test twice is safer than not at all.
fn add_named_report(by_runner: &mut BTreeMap<&'static str, Results>, mut named: Results) {
    let ran = |results: &Results| Tally { skipped: 0, ..results.total() };
    let all_runners = by_runner.values().fold(Tally::default(), |sum, results| sum.plus(ran(results)));
    // A runner such as nextest repeats the output of each failing test, which reads like a run with only that test.
    let is_repeated_failure = |results: &Results| ran(results).passed == 0 && ran(results).failed <= ran(&named).failed;
    let is_in_report =
        |results: &Results| all_runners == ran(&named) || ran(results) == ran(&named) || is_repeated_failure(results);
    let reported: Vec<_> = by_runner.extract_if(.., |_, results| is_in_report(results)).collect();
    named.left_tests_out = reported.iter().any(|(_, results)| results.left_tests_out);
    by_runner.insert("--junit", named);
}

/// The results in all of `files`, from a command that ran in `dir`. `None` if none of the files is a report.
pub(super) fn read_reports(files: &[PathBuf], read: ReadReport, dir: &Path) -> Option<Results> {
    let mut all = None;
    for path in files {
        let Ok(file) = File::open(path) else { continue };
        let mut results = Results::default();
        if read(&mut BufReader::new(file), dir, &mut results) {
            all.get_or_insert_with(Results::default).add(results);
        }
    }
    all
}

fn announces_report_in(line: &str, folder: &str) -> bool {
    (line.contains("generated xml file: ") || line.contains(" written to")) && line.contains(folder)
}
