//! Tells from a command line alone that it runs tests.

use crate::lab::paths::file_name;
use crate::model::settings::CommandLine;

/// Words that can stand before the runner's name.
const LAUNCHERS: [&str; 8] = ["env", "uv", "poetry", "run", "npx", "-m", "-B", "-u"];

/// With one of these, a runner runs no tests, or may report them in a form that is not read.
const FLAGS_WITHOUT_RESULTS: [&str; 8] =
    ["--no-run", "--collect-only", "--co", "--list", "-list", "--help", "--version", "--test-reporter"];

/// Whether the command is plainly a test runner, so that silence from it means that its tests did not run.
pub fn runs_tests(line: &CommandLine) -> bool {
    let words = line.words();
    let program: Vec<_> = words.iter().copied().skip_while(|word| is_launcher(word)).map(file_name).collect();
    let is_runner = matches!(
        program[..],
        ["pytest" | "unittest" | "jest" | "vitest", ..] | ["cargo" | "go", "test", ..] | ["node", "--test", ..]
    );
    let is_redirected = matches!(line, CommandLine::Shell(line) if line.contains(['|', '>']));
    is_runner && !is_redirected && !words.iter().any(|word| prevents_results(word))
}

fn is_launcher(word: &str) -> bool {
    let sets_a_variable = word.contains('=');
    sets_a_variable || LAUNCHERS.contains(&word) || file_name(word).starts_with("python")
}

fn prevents_results(word: &str) -> bool {
    let flag = word.split_once('=').map_or(word, |(flag, _)| flag);
    FLAGS_WITHOUT_RESULTS.contains(&flag)
}
