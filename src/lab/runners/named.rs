//! Finds the test commands that a project names in `tox.ini` or in its GitHub workflows.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::project::ProjectFiles;
use super::python;
use super::steps::{ShellStep, shell_steps};
use super::table::runners;
use crate::lab::paths::file_name;
use crate::model::text;

/// Each one that is tried costs a run, so only the first few are kept.
const MAX_SUITES: usize = 3;
/// Programs that install packages or choose their own environments, which a suite must not do unasked.
const ENVIRONMENT_MANAGERS: [&str; 2] = ["tox", "nox"];
const TEST_SCRIPTS: [&str; 6] =
    ["runtests.py", "run_tests.py", "runtests.sh", "run_tests.sh", "run-tests.sh", "test.sh"];

/// What precedes a command on its line: tox's `commands =`, or a workflow's `run:`.
static KEY: LazyLock<Regex> = LazyLock::new(|| text::compile(r"^(commands *=|(- +)?run:)"));
/// tox's substitutions for extra arguments and for the folder of programs. The first group is the default value.
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| text::compile(r"\{posargs(?::([^{}]*))?\}|\{env_?bin_?dir\}/"));
static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(
        r"^(\{env_?python\}|python[\d.]*( -W ?\S+)*( -m coverage run( --\S+| -[pa])*)?|coverage run( --\S+| -[pa])*) ",
    )
});
/// The only variable that is taken from these files. Others may point at a database that is not the tests' own here.
static DJANGO_SETTINGS: LazyLock<Regex> =
    LazyLock::new(|| text::compile(r#"DJANGO_SETTINGS_MODULE *[:=] *["']?([\w.]+)"#));

pub fn named_suites(project: &ProjectFiles) -> Vec<String> {
    let mut files = vec![test_environment(&project.read("tox.ini"))];
    let workflows = Path::new(".github/workflows");
    for name in project.names_in(workflows) {
        files.push(project.read(&workflows.join(name).to_string_lossy()));
    }
    let mut suites = Vec::new();
    for file in files {
        let settings = DJANGO_SETTINGS
            .captures(&file)
            .map(|found| format!("DJANGO_SETTINGS_MODULE={} ", shell_words::quote(&found[1])));
        for command in file.replace("\\\n", " ").lines().filter_map(|line| test_command(line, project)) {
            let suite = format!("{}{command}", settings.as_deref().unwrap_or_default());
            if !suites.contains(&suite) && suites.len() < MAX_SUITES {
                suites.push(suite);
            }
        }
    }
    suites
}

/// The section `[testenv]` of a `tox.ini`. Its other environments are linters and documentation.
fn test_environment(tox: &str) -> String {
    let section = tox.lines().skip_while(|line| line.trim_end() != "[testenv]").skip(1);
    section.take_while(|line| !line.starts_with('[')).collect::<Vec<_>>().join("\n")
}

/// The command on this line, if it does nothing but run tests and needs none of its file's variables.
fn test_command(line: &str, project: &ProjectFiles) -> Option<String> {
    let line = line.trim();
    let has_key = KEY.is_match(line);
    let line = SUBSTITUTION.replace_all(KEY.replace(line, "").trim(), "$1").replace("{toxinidir}", ".");
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = PYTHON.replace(&line, regex::NoExpand(&format!("{} ", python::interpreter(project)))).into_owned();
    let [step] = &shell_steps(&line)[..] else { return None };
    // A runner's name alone on a line is more likely a dependency than a command.
    let is_command = has_key || step.words.len() > 1;
    (is_command && starts_tests(step) && !line.contains(['{', '$', '<', '>', '`']) && !line.contains("=="))
        .then_some(line)
}

fn starts_tests(step: &ShellStep) -> bool {
    let is_runner = runners().any(|runner| step.starts_any(runner.commands)) && !step.starts_any(&ENVIRONMENT_MANAGERS);
    let is_script = step.texts().iter().take(2).any(|word| TEST_SCRIPTS.contains(&file_name(word)));
    let is_other_setting = step.texts().iter().take(2).any(|word| *word == "=" || word.ends_with(':'));
    (is_runner || is_script || step.starts_any(&["make check"])) && !is_other_setting
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn named_in(path: &str, contents: &str) -> Vec<String> {
        let dir = Path::new("/absent");
        let replaced = BTreeMap::from([(dir.join(path), Some(contents.as_bytes().to_vec()))]);
        named_suites(&ProjectFiles { dir, replaced: &replaced, find_program: |_| None })
    }

    #[test]
    fn tox_names_the_test_commands_of_its_main_environment() {
        for (section, wanted) in [
            ("commands = python -m django test --settings=s {posargs}", vec!["python3 -m django test --settings=s"]),
            ("deps =\n  pytest\n  pytest >= 7\ncommands =\n  flake8 .\n  pytest {posargs:tests}", vec!["pytest tests"]),
            ("commands = coverage run --branch \\\n  runtests.py", vec!["python3 runtests.py"]),
            (
                "setenv = DJANGO_SETTINGS_MODULE = t.s\ncommands = {envbindir}/django-admin test",
                vec!["DJANGO_SETTINGS_MODULE=t.s django-admin test"],
            ),
            ("commands = pytest --basetemp={envtmpdir}\n[testenv:docs]\ncommands = pytest docs", vec![]),
        ] {
            assert_eq!(named_in("tox.ini", &format!("[testenv]\n{section}\n")), wanted, "{section}");
        }
    }

    #[test]
    fn a_workflow_names_only_steps_that_just_run_tests() {
        for (steps, wanted) in [
            ("- run: pip install pytest\n- name: pytest\n  run: ./run-tests.sh", vec!["./run-tests.sh"]),
            ("- run: |\n    ./configure\n    make check\n", vec!["make check"]),
            ("- run: pytest && ./deploy.sh\n- run: tox -e py\n- run: pytest ${{ matrix.flags }}", vec![]),
        ] {
            assert_eq!(named_in(".github/workflows/ci.yml", steps), wanted, "{steps}");
        }
    }
}
