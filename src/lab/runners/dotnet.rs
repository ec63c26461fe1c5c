//! `dotnet test`, with whichever framework.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::format::{OutputParser, ParsedOutput, number_after};
use super::project::ProjectFiles;
use super::runner::TestRunner;
use super::setup::RunnerSetup;
use crate::model::results::{Status, Tally};
use crate::model::text;

/// Matches the setting in `global.json` that selects Microsoft.Testing.Platform. That file may have comments, so it is
/// not parsed as JSON.
static TESTING_PLATFORM: LazyLock<Regex> =
    LazyLock::new(|| text::compile(r#"(?i)"runner"\s*:\s*"Microsoft\.Testing\.Platform""#));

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
            let mut words = vec!["dotnet", "test"];
            // With that runner, early versions of SDK 10 accept a file only after a flag.
            if uses_testing_platform(project) {
                words.push(if ending.starts_with(".sln") { "--solution" } else { "--project" });
            }
            words.push(name);
            return vec![shell_words::join(words)];
        }
    }
    Vec::new()
}

/// Whether the nearest `global.json`, which is the only one that the SDK reads, selects Microsoft.Testing.Platform.
fn uses_testing_platform(project: &ProjectFiles) -> bool {
    let mut folders = project.dir.ancestors().map(|dir| ProjectFiles { dir, ..*project });
    let nearest = folders.find(|folder| folder.has("global.json"));
    nearest.is_some_and(|folder| TESTING_PLATFORM.is_match(&folder.read("global.json")))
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
