//! CTest, the runner that comes with CMake.

use super::format::{OutputParser, ParsedOutput, number_after};
use super::picking::any_of;
use super::project::ProjectFiles;
use super::runner::TestRunner;
use crate::model::results::Status;

const TEST_COMMANDS: [&str; 3] = ["enable_testing(", "include(ctest)", "add_test("];

pub const RUNNERS: &[TestRunner] = &[TestRunner {
    commands: &["ctest"],
    detect,
    pick: Some(|setup, tests| {
        setup.append_arguments("ctest", |_| vec!["-R".into(), any_of(tests.iter().map(String::as_str))]);
    }),
    // Only the newest versions take a seed, so each run has another order.
    shuffle: Some(|setup, _seed| {
        setup.append_arguments("ctest", |_| vec!["--schedule-random".into()]);
        Ok(())
    }),
    read_output: Some(|| Box::new(Ctest::default())),
    ..TestRunner::named("ctest")
}];

/// Detects a CTest suite. The command builds first, because CTest would otherwise test whatever was built last.
fn detect(project: &ProjectFiles) -> Vec<String> {
    let recipe = project.read("CMakeLists.txt").to_lowercase().replace(' ', "");
    if !TEST_COMMANDS.iter().any(|sign| recipe.contains(sign)) {
        return Vec::new();
    }
    // Reuse the user's build folder, which has their options. Otherwise build in `.daveloop`, out of their way.
    let folder = if project.has("build/CMakeCache.txt") { "build" } else { ".daveloop/build" };
    vec![format!("cmake -S . -B {folder} && cmake --build {folder} && ctest --test-dir {folder} --output-on-failure")]
}

#[derive(Default)]
struct Ctest {
    /// Whether the last test failed, in which case its own output follows.
    is_echoing_test_output: bool,
    has_remaining_tests: bool,
}

impl OutputParser for Ctest {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.contains("% tests passed") || line == "No tests were found!!!" {
            found.runner_seen = true;
            found.results.left_tests_out |= self.has_remaining_tests;
            *self = Self::default();
        } else if let Some(test) = read_test(line) {
            found.record(test.name, test.status);
            *self = Self { is_echoing_test_output: test.status == Status::Failed, has_remaining_tests: !test.is_last };
        }
    }

    fn is_echoing_test_output(&self) -> bool {
        self.is_echoing_test_output
    }
}

struct CtestCase<'a> {
    name: &'a str,
    status: Status,
    is_last: bool,
}

/// Reads `2/3 Test #2: subtracts ......***Failed    0.00 sec`.
fn read_test(line: &str) -> Option<CtestCase<'_>> {
    let (progress, rest) = line.strip_suffix(" sec")?.split_once(" Test ")?;
    let done: u32 = progress.trim_start().split_once('/')?.0.parse().ok()?;
    let (_number, rest) = rest.split_once(": ")?;
    let (name, verdict) = rest.split_once("***").or(rest.rsplit_once("   Passed").map(|(name, _)| (name, "Passed")))?;
    let status = match verdict {
        "Passed" => Status::Passed,
        _ if verdict.starts_with("Skipped") || verdict.contains("(Disabled)") => Status::Skipped,
        _ => Status::Failed,
    };
    Some(CtestCase {
        name: name.trim_end_matches('.').trim_end(),
        status,
        is_last: done == number_after(progress, "/"),
    })
}
