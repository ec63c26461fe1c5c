//! Whether a command that failed has left tests out, because of how it is put together.

use super::steps::Step;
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
    unless: &'static str,
}

const ORCHESTRATORS: [Orchestrator; 7] = [
    Orchestrator { command: "turbo", unless: "--continue" },
    Orchestrator { command: "lerna", unless: "--no-bail" },
    Orchestrator { command: "pnpm -r", unless: "--no-bail" },
    Orchestrator { command: "pnpm --recursive", unless: "--no-bail" },
    Orchestrator { command: "yarn workspaces", unless: "--parallel" },
    Orchestrator { command: "npm-run-all", unless: "--continue-on-error" },
    Orchestrator { command: "run-s", unless: "--continue-on-error" },
];

/// The words of these mention tests without running any.
const BYSTANDERS: [&str; 14] =
    ["echo", "printf", "test", "[", "rm", "cd", "cp", "mv", "mkdir", "eslint", "prettier", "tsc", "ruff", "flake8"];

/// `script` has failed, though the runners named in `passed` have reported no failure.
pub fn leaves_tests_out(script: &[Step], passed: &[&str]) -> bool {
    for step in script {
        let is_orchestrated = |known: &Orchestrator| step.find(known.command).is_some() && !step.has_flag(known.unless);
        let is_told_to_stop = step.texts().iter().any(|word| STOP_FLAGS.contains(&word.trim_end_matches("=1")));
        if is_told_to_stop || ORCHESTRATORS.iter().any(is_orchestrated) {
            return true;
        }
    }
    let has_passed =
        |step: &Step| runners().any(|runner| passed.contains(&runner.name) && step.starts_any(runner.commands));
    let mut from_the_failure = script.iter().filter(|step| may_run_tests(step)).skip_while(|step| has_passed(step));
    from_the_failure.next();
    from_the_failure.any(|step| step.needs_success)
}

fn may_run_tests(step: &Step) -> bool {
    if step.is_expanded || step.starts_any(&BYSTANDERS) {
        return false;
    }
    let speaks_of_tests = step.texts().iter().any(|word| word.contains("test") || word.contains("spec"));
    speaks_of_tests || runners().any(|runner| step.starts_any(runner.commands))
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
