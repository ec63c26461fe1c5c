//! Gets the results of one run of a command: requests reports, parses the output, and reads the reports.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::console::OutputParsers;
use super::junit;
use super::junit_files::JunitFiles;
use super::python::archive_pytest_report;
use super::runner::{ReadReport, TestRunner};
use super::setup::RunnerSetup;
use super::stopping::leaves_tests_out;
use super::table::runners;
use crate::lab::paths::temporary_folder;
use crate::model::experiment::RunOptions;
use crate::model::results::{Results, Tally};
use crate::model::settings::CommandLine;
use crate::process::PathMapping;

pub struct ResultsReader {
    /// Where the reports that daveloop asks for are written.
    folder: tempfile::TempDir,
    setup: RunnerSetup,
    /// The reports that the user pointed at with `--junit`.
    named_reports: Option<JunitFiles>,
    console: OutputParsers,
}

impl ResultsReader {
    pub fn new(
        line: &CommandLine,
        dir: &Path,
        path_mapping: &PathMapping,
        junit: Option<&str>,
        options: &RunOptions,
    ) -> Result<Self> {
        let folder = temporary_folder()?;
        let mut setup = RunnerSetup::new(line, dir, folder.path(), path_mapping);
        for runner in runners() {
            (runner.configure)(&mut setup)?;
            if options.fixed_order {
                (runner.fix_order)(&mut setup);
            }
            if let Some(pick) = runner.pick
                && !options.picked_tests.is_empty()
                && setup.starts_any(runner.commands)
            {
                pick(&mut setup, &options.picked_tests);
            }
            if let Some(pattern) = runner.own_reports
                && setup.mentions(runner.commands)
            {
                setup.watch(runner.name, pattern)?;
            }
        }
        let named_reports = junit.map(|pattern| JunitFiles::watch(dir, pattern)).transpose()?;
        Ok(Self { folder, setup, named_reports, console: OutputParsers::default() })
    }

    /// Where reports are written.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The user's command, with the flags and variables that make runners report each test.
    pub fn setup(&mut self) -> &mut RunnerSetup {
        &mut self.setup
    }

    /// Keeps renaming pytest's latest report, and never completes. A command may run pytest several times, and each run
    /// would overwrite the previous report.
    pub fn gather_reports(&self) -> impl Future<Output = Infallible> + use<> {
        let folder = self.folder().to_owned();
        async move {
            loop {
                tokio::time::sleep(Duration::from_millis(20)).await;
                archive_pytest_report(&folder);
            }
        }
    }

    /// Takes the next piece of the command's output.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.console.feed(bytes);
    }

    /// Removes the lines that announce a report which daveloop requested, because that report is temporary.
    pub fn without_report_notices(&self, output: &str) -> String {
        let folder = self.folder().file_name().unwrap_or_default().to_string_lossy();
        let kept: Vec<_> = output.lines().filter(|line| !announces_report_in(line, &folder)).collect();
        kept.join("\n")
    }

    /// The results of every runner that took part, together. `None` if no runner was recognised.
    pub fn finish(mut self, succeeded: bool) -> Option<Results> {
        archive_pytest_report(self.folder());
        let dir_in_reports = self.setup.dir_as_seen();
        let mut by_runner = std::mem::take(&mut self.console).finish();
        for runner in runners() {
            let Some(mut reported) = read_reports(&self.reports_of(runner), runner.read_report, &dir_in_reports) else {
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
            && let Some(named) = read_reports(&files.written(), junit::read, &dir_in_reports)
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

    fn reports_of(&self, runner: &TestRunner) -> Vec<PathBuf> {
        let mut files = self.setup.own_reports.get(runner.name).map(JunitFiles::written).unwrap_or_default();
        if let Ok(entries) = fs::read_dir(self.folder().join(runner.name)) {
            files.extend(entries.flatten().map(|entry| entry.path()));
        }
        files
    }
}

/// Adds the results from the `--junit` reports, replacing the results of the runners that wrote them. The reports do
/// not name their runners, so runners are matched by their counts. Unmatched results are kept, because counting a test
/// twice is safer than missing it.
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
