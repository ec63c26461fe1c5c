//! CTest, the runner that comes with CMake.

use super::format::{Format, Found, number_after};
use super::project::Project;
use super::runner::Runner;
use crate::model::results::Status;

const SIGNS_OF_TESTS: [&str; 3] = ["enable_testing(", "include(ctest)", "add_test("];

pub const RUNNERS: &[Runner] = &[Runner {
    commands: &["ctest"],
    detect,
    read_output: Some(|| Box::new(Ctest::default())),
    ..Runner::named("ctest")
}];

/// CTest builds nothing, and would otherwise test whatever was built last.
fn detect(project: &Project) -> Vec<String> {
    let recipe = project.read("CMakeLists.txt").to_lowercase().replace(' ', "");
    if !SIGNS_OF_TESTS.iter().any(|sign| recipe.contains(sign)) {
        return Vec::new();
    }
    // A folder that the user has configured has their options. Any other is kept out of their way.
    let folder = if project.has("build/CMakeCache.txt") { "build" } else { ".daveloop/build" };
    vec![format!("cmake -S . -B {folder} && cmake --build {folder} && ctest --test-dir {folder} --output-on-failure")]
}

#[derive(Default)]
struct Ctest {
    /// After a failure, where that test's own output follows.
    is_quoting: bool,
    tests_to_come: bool,
}

impl Format for Ctest {
    fn line(&mut self, line: &str, found: &mut Found) {
        if line.contains("% tests passed") || line == "No tests were found!!!" {
            found.runner_seen = true;
            found.results.left_tests_out |= self.tests_to_come;
            *self = Self::default();
        } else if let Some(test) = read_test(line) {
            found.record(test.name, test.status);
            *self = Self { is_quoting: test.status == Status::Failed, tests_to_come: !test.is_last };
        }
    }

    fn is_quoting(&self) -> bool {
        self.is_quoting
    }
}

struct Test<'a> {
    name: &'a str,
    status: Status,
    is_last: bool,
}

/// Reads `2/3 Test #2: subtracts ......***Failed    0.00 sec`.
fn read_test(line: &str) -> Option<Test<'_>> {
    let (progress, rest) = line.strip_suffix(" sec")?.split_once(" Test ")?;
    let done: u32 = progress.trim_start().split_once('/')?.0.parse().ok()?;
    let (_number, rest) = rest.split_once(": ")?;
    let (name, verdict) = rest.split_once("***").or(rest.rsplit_once("   Passed").map(|(name, _)| (name, "Passed")))?;
    let status = match verdict {
        "Passed" => Status::Passed,
        _ if verdict.starts_with("Skipped") || verdict.contains("(Disabled)") => Status::Skipped,
        _ => Status::Failed,
    };
    Some(Test { name: name.trim_end_matches('.').trim_end(), status, is_last: done == number_after(progress, "/") })
}
