//! Detects whether a failed command stopped before it had run all its tests, judging by its steps and flags.

use super::steps::ShellStep;
use super::table::runners;

const STOP_FLAGS: [&str; 8] = [
    "--bail",
    "--fail-fast",
    "--failfast",
    "-failfast",
    "--exitfirst",
    "--stop-on-failure",
    "--stop-on-defect",
    "--max-failures",
];

/// A program that runs the tests of several packages, and stops at the first that fails.
struct Orchestrator {
    command: &'static str,
    /// The flag that makes it continue after a failure.
    continue_flag: &'static str,
}

const ORCHESTRATORS: [Orchestrator; 7] = [
    Orchestrator { command: "turbo", continue_flag: "--continue" },
    Orchestrator { command: "lerna", continue_flag: "--no-bail" },
    Orchestrator { command: "pnpm -r", continue_flag: "--no-bail" },
    Orchestrator { command: "pnpm --recursive", continue_flag: "--no-bail" },
    Orchestrator { command: "yarn workspaces", continue_flag: "--parallel" },
    Orchestrator { command: "npm-run-all", continue_flag: "--continue-on-error" },
    Orchestrator { command: "run-s", continue_flag: "--continue-on-error" },
];

/// Programs that run no tests, even if their arguments mention tests.
const NON_TEST_PROGRAMS: [&str; 14] =
    ["echo", "printf", "test", "[", "rm", "cd", "cp", "mv", "mkdir", "eslint", "prettier", "tsc", "ruff", "flake8"];

/// Whether a failed `script` may have left tests unrun. `passed` names the runners that reported no failure.
pub fn leaves_tests_out(script: &[ShellStep], passed: &[&str]) -> bool {
    for step in script {
        let is_orchestrated =
            |known: &Orchestrator| step.find(known.command).is_some() && !step.has_flag(known.continue_flag);
        let has_stop_flag = step.texts().iter().any(|word| STOP_FLAGS.contains(&word.trim_end_matches("=1")));
        if has_stop_flag || ORCHESTRATORS.iter().any(is_orchestrated) {
            return true;
        }
    }
    let has_passed =
        |step: &ShellStep| runners().any(|runner| passed.contains(&runner.name) && step.starts_any(runner.commands));
    let mut from_the_failure = script.iter().filter(|step| may_run_tests(step)).skip_while(|step| has_passed(step));
    from_the_failure.next();
    from_the_failure.any(|step| step.needs_success)
}

fn may_run_tests(step: &ShellStep) -> bool {
    if step.is_expanded || step.starts_any(&NON_TEST_PROGRAMS) {
        return false;
    }
    let mentions_tests = step.texts().iter().any(|word| word.contains("test") || word.contains("spec"));
    mentions_tests || runners().any(|runner| step.starts_any(runner.commands))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::lab::runners::script::script;
    use crate::model::settings::CommandLine;

    #[test]
    fn a_failure_hides_the_tests_that_wait_for_success() {
        let folder = tempfile::tempdir().unwrap();
        let package = r#"{"scripts": {"test": "npm run unit && node --test", "unit": "jest", "loop": "npm run loop"}}"#;
        fs::write(folder.path().join("package.json"), package).unwrap();
        fs::write(folder.path().join("Makefile"), "test: unit\n\t@go test ./...\nunit:\n\tpytest\n").unwrap();
        for (line, passed, wanted) in [
            ("pytest", "", false),
            ("jest; node --test", "", false),
            ("mocha && eslint test && echo tested", "", false),
            ("npm test", "", true),
            ("npm test", "jest", false),
            ("npm run loop", "", false),
            ("make test", "", true),
            ("make unit", "", false),
            ("mocha --bail", "", true),
            ("pnpm -r test", "", true),
            ("pnpm -r --no-bail unit", "", false),
        ] {
            let script = script(&CommandLine::Shell(line.into()), folder.path());
            assert_eq!(leaves_tests_out(&script, &[passed]), wanted, "{line}");
        }
    }
}
