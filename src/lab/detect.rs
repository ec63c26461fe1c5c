//! Finds a project's conventional test commands from its files, without running anything.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::runners::{Project, runners};

/// The commands that run the tests of the project in `dir`, one for each separate suite.
pub fn detect_suites(dir: &Path) -> Vec<String> {
    detect_suites_with(dir, &BTreeMap::new())
}

/// As [`detect_suites`], for another version of the project. `replaced` maps absolute paths to the contents to assume
/// instead of what is on disk, or to `None` for a file that is absent. A file's folder need not be on disk.
pub fn detect_suites_with(dir: &Path, replaced: &BTreeMap<PathBuf, Option<Vec<u8>>>) -> Vec<String> {
    suites(&Project { dir, replaced, find_program: |name| which::which(name).ok() })
}

pub(super) fn suites(project: &Project) -> Vec<String> {
    let mut suites = Vec::new();
    for runner in runners() {
        if !runner.is_wrapper || suites.is_empty() {
            suites.extend((runner.detect)(project));
        }
    }
    suites
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::runners::testing::{EVERYTHING, EVERYTHING_APART, FindProgram, NOTHING, ONLY_PYTHON, suites_of};

    #[test]
    fn each_kind_of_project_gets_its_command() {
        let mvnw = if cfg!(windows) { "mvnw -B test" } else { "./mvnw -B test" };
        let rows: &[(&[&str], FindProgram, &str)] = &[
            (&["Cargo.toml"], NOTHING, "cargo test --no-fail-fast"),
            (&["go.mod"], NOTHING, "go test ./..."),
            (&["manage.py"], EVERYTHING, "python3 manage.py test -v 2"),
            (&["manage.py", "pytest.ini"], NOTHING, "python3 -m pytest"),
            (&["pyproject.toml=[tool.pytest.ini_options]"], NOTHING, "python3 -m pytest"),
            (&["a_test.py"], EVERYTHING, "python3 -m pytest"),
            (&["a_test.py"], EVERYTHING_APART, "pytest"),
            (&["a_test.py", "uv.lock", "poetry.lock"], EVERYTHING, "uv run pytest"),
            (&["a_test.py", "poetry.lock"], EVERYTHING, "poetry run pytest"),
            (&["a_test.py", "uv.lock", "venv/bin/python", "venv/bin/pytest"], EVERYTHING, "venv/bin/python -m pytest"),
            (&["a_test.py", ".venv/bin/python"], EVERYTHING, ".venv/bin/python -m unittest discover -v"),
            (&["tests/unit/test_a.py"], ONLY_PYTHON, "python -m unittest discover -v -s tests"),
            (&["test/test_a.py", "test/__init__.py"], NOTHING, "python3 -m unittest discover -v"),
            (&["pom.xml"], NOTHING, "mvn -B test"),
            (&["pom.xml", "mvnw"], NOTHING, mvnw),
            (&["build.gradle.kts", "Makefile=test:"], NOTHING, "gradle cleanTest test"),
            (&["Makefile=all:\ntest: all\n"], NOTHING, "make test"),
        ];
        for (files, find_program, command) in rows {
            assert_eq!(suites_of(files, *find_program), [*command], "{files:?}");
        }
    }

    #[test]
    fn a_project_without_tests_has_no_suite() {
        for file in [
            r#"package.json={"scripts": {"test": "echo no test specified && exit 1"}}"#,
            "package.json={",
            "pyproject.toml=[project]",
            "tests/too/deep/test_a.py",
            "Makefile=latest:",
        ] {
            assert!(suites_of(&[file], EVERYTHING).is_empty(), "{file}");
        }
    }

    #[test]
    fn assumed_contents_win_over_those_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        let makefile = folder.path().join("Makefile");
        std::fs::write(&makefile, "all:\n").unwrap();
        let replaced = BTreeMap::from([(makefile, Some(b"test:\n".to_vec()))]);
        assert!(detect_suites(folder.path()).is_empty());
        assert_eq!(detect_suites_with(folder.path(), &replaced), ["make test"]);
    }
}
