//! Recognises test runners in a command line without running it.

use std::path::Path;

use super::runner::TestRunner;
use super::script::script;
use super::steps::steps;
use super::table::runners;
use crate::model::settings::CommandLine;

/// Flags with which a runner runs no tests, or may report them in a format that daveloop does not parse.
const FLAGS_WITHOUT_RESULTS: [&str; 8] =
    ["--no-run", "--collect-only", "--co", "--list", "-list", "--help", "--version", "--test-reporter"];

/// Whether the command is clearly a test runner, so that a lack of results means that its tests did not run.
pub fn runs_tests(line: &CommandLine) -> bool {
    let steps = steps(line);
    let Some(first) = steps.first() else { return false };
    let is_runner = runners().any(|runner| runner.always_reports && first.starts_any(runner.commands));
    let is_redirected = matches!(line, CommandLine::Shell(line) if line.contains(['|', '>']));
    let prevents_results = steps.iter().any(|step| FLAGS_WITHOUT_RESULTS.iter().any(|flag| step.has_flag(flag)));
    is_runner && !is_redirected && !prevents_results
}

/// The names of the runners that the command visibly starts, and that give per-test results.
pub fn readable_runners(line: &CommandLine, dir: &Path) -> Vec<&'static str> {
    let script = script(line, dir);
    let started =
        runners().filter(|runner| runner.is_readable && script.iter().any(|step| step.starts_any(runner.commands)));
    started.map(|runner| runner.name).collect()
}

/// Whether the command visibly starts a runner that can be told to run only some tests.
pub fn can_pick_tests(line: &CommandLine, dir: &Path) -> bool {
    starts_runner_that(|runner| runner.pick.is_some(), line, dir)
}

pub fn can_shuffle_tests(line: &CommandLine, dir: &Path) -> bool {
    starts_runner_that(|runner| runner.shuffle.is_some(), line, dir)
}

/// Whether the command visibly starts a runner that can report coverage by test.
pub fn can_cover_tests(line: &CommandLine, dir: &Path) -> bool {
    starts_runner_that(|runner| runner.coverage.is_some(), line, dir)
}

/// Whether the command visibly has Go build something that it then runs.
pub fn uses_go(line: &CommandLine, dir: &Path) -> bool {
    script(line, dir).iter().any(|step| step.starts_any(&["go test", "go run", "go build", "gotestsum"]))
}

fn starts_runner_that(is_wanted: fn(&TestRunner) -> bool, line: &CommandLine, dir: &Path) -> bool {
    let script = script(line, dir);
    runners().any(|runner| is_wanted(runner) && script.iter().any(|step| step.starts_any(runner.commands)))
}
