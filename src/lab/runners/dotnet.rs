//! `dotnet test`, with whichever framework.

use std::path::Path;

use anyhow::Result;

use super::format::{OutputParser, ParsedOutput, number_after};
use super::project::ProjectFiles;
use super::runner::TestRunner;
use super::setup::RunnerSetup;
use crate::model::results::{Status, Tally};

pub const RUNNERS: &[TestRunner] = &[TestRunner {
    commands: &["dotnet test"],
    detect,
    configure,
    read_output: Some(|| Box::new(Dotnet::default())),
    ..TestRunner::named("dotnet")
}];

/// Detects a .NET suite. A solution is preferred to a single project, because it runs the tests of all its projects.
fn detect(project: &ProjectFiles) -> Vec<String> {
    let names: Vec<_> =
        project.names_in(Path::new("")).iter().map(|name| name.to_string_lossy().into_owned()).collect();
    for ending in [".sln", ".slnx", ".csproj", ".fsproj", ".vbproj"] {
        let has_tests = |name: &&String| name.ends_with(ending) && project.read(name).to_lowercase().contains("test");
        if let Some(name) = names.iter().find(has_tests) {
            return vec![format!("dotnet test {}", shell_words::quote(name))];
        }
    }
    Vec::new()
}

fn configure(setup: &mut RunnerSetup) -> Result<()> {
    if setup.mentions(&["dotnet"]) {
        // MSBuild reads environment variables as properties. At normal verbosity, passing tests are named too.
        setup.set_default_variable("VSTestLogger", "console%3Bverbosity=normal");
        setup.set_variable("DOTNET_CLI_UI_LANGUAGE", "en");
    }
    Ok(())
}

#[derive(Default)]
struct Dotnet {
    /// The sum of the summaries so far. Projects run in parallel, so it is recorded only when the output ends.
    counts: Option<Tally>,
}

impl OutputParser for Dotnet {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        let Some((word, rest)) = line.trim_start().split_once(' ') else { return };
        let status = match word {
            "Passed" => Status::Passed,
            "Failed" => Status::Failed,
            "Skipped" => Status::Skipped,
            "Passed!" | "Failed!" | "Skipped!" if rest.contains("Total:") => return self.add_counts(rest),
            "Passed:" | "Failed:" | "Skipped:" if self.counts.is_some() => return self.add_counts(line),
            "Total" if rest.starts_with("tests: ") => return self.add_counts(""),
            // The test host has crashed.
            "Test" if rest == "Run Aborted." => {
                found.results.never_finished = true;
                return;
            }
            _ => return,
        };
        // As in `  Failed Calc.CalcTest.Subtracts [3 ms]`. A skipped test may have no time.
        let timed_name = rest.rsplit_once(" [").map(|(name, _time)| name);
        if line.starts_with("  ") && (timed_name.is_some() || status == Status::Skipped) {
            found.record(timed_name.unwrap_or(rest), status);
        }
    }

    fn end(&mut self, found: &mut ParsedOutput) {
        if let Some(counts) = self.counts {
            found.summary(counts);
        }
    }
}

impl Dotnet {
    fn add_counts(&mut self, line: &str) {
        let counts = Tally {
            passed: number_after(line, "Passed:"),
            failed: number_after(line, "Failed:"),
            skipped: number_after(line, "Skipped:"),
        };
        self.counts = Some(self.counts.unwrap_or_default().plus(counts));
    }
}
