//! Finds a project's conventional test command from its files, without running anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::model::text;

/// The command that runs the tests of the project in `dir`.
pub fn detect_suite(dir: &Path) -> Option<String> {
    detect_suite_with(dir, &BTreeMap::new())
}

/// As [`detect_suite`], for another version of the project. `replaced` maps absolute paths to the contents to assume
/// instead of what is on disk, or to `None` for a file that is absent. A file's folder need not be on disk.
pub fn detect_suite_with(dir: &Path, replaced: &BTreeMap<PathBuf, Option<Vec<u8>>>) -> Option<String> {
    Project { dir, replaced, find_program: |name| which::which(name).ok() }.suite()
}

/// All that detection looks at. Paths given to its methods are relative to `dir`.
struct Project<'a> {
    dir: &'a Path,
    replaced: &'a BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// Where a program is installed, if it is.
    find_program: fn(&str) -> Option<PathBuf>,
}

/// Each knows one kind of project. The first to give a command wins.
const DETECTORS: [fn(&Project) -> Option<String>; 7] = [cargo, go, node, python, maven, gradle, make];

impl Project<'_> {
    fn suite(&self) -> Option<String> {
        DETECTORS.iter().find_map(|detect| detect(self))
    }

    fn has(&self, file: &str) -> bool {
        let path = self.dir.join(file);
        match self.replaced.get(&path) {
            Some(contents) => contents.is_some(),
            None => path.exists(),
        }
    }

    /// The text of a file. One that is absent or binary reads as empty.
    fn read(&self, file: &str) -> String {
        let path = self.dir.join(file);
        let contents = match self.replaced.get(&path) {
            Some(contents) => contents.clone(),
            None => fs::read(path).ok(),
        };
        contents.and_then(|bytes| text::decode(&bytes)).unwrap_or_default()
    }

    /// The names of the files and folders directly in `folder`.
    fn names_in(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let folder = self.dir.join(folder);
        let mut names = BTreeSet::new();
        if let Ok(entries) = fs::read_dir(&folder) {
            for entry in entries.flatten() {
                if !self.replaced.contains_key(&entry.path()) {
                    names.insert(entry.file_name().into());
                }
            }
        }
        for (path, contents) in self.replaced {
            if contents.is_some()
                && let Ok(below) = path.strip_prefix(&folder)
                && let Some(name) = below.iter().next()
            {
                names.insert(name.into());
            }
        }
        names
    }

    fn is_installed(&self, program: &str) -> bool {
        (self.find_program)(program).is_some()
    }

    fn are_installed_together(&self, first: &str, second: &str) -> bool {
        match ((self.find_program)(first), (self.find_program)(second)) {
            (Some(first), Some(second)) => first.parent() == second.parent(),
            _ => false,
        }
    }

    /// How to start a build tool: through the project's own wrapper script, if it has one.
    fn wrapper_or(&self, script: &str, program: &str) -> String {
        if !self.has(script) {
            program.into()
        } else if cfg!(windows) {
            script.into()
        } else {
            format!("./{script}")
        }
    }
}

fn cargo(project: &Project) -> Option<String> {
    project.has("Cargo.toml").then(|| "cargo test --no-fail-fast".into())
}

fn go(project: &Project) -> Option<String> {
    project.has("go.mod").then(|| "go test ./...".into())
}

fn maven(project: &Project) -> Option<String> {
    project.has("pom.xml").then(|| format!("{} -B test", project.wrapper_or("mvnw", "mvn")))
}

fn gradle(project: &Project) -> Option<String> {
    let has_build_file = project.has("build.gradle") || project.has("build.gradle.kts");
    has_build_file.then(|| format!("{} cleanTest test", project.wrapper_or("gradlew", "gradle")))
}

fn make(project: &Project) -> Option<String> {
    let has_test_target = project.read("Makefile").lines().any(|line| line.starts_with("test:"));
    has_test_target.then(|| "make test".into())
}

fn node(project: &Project) -> Option<String> {
    let package: serde_json::Value = serde_json::from_str(&project.read("package.json")).ok()?;
    let script = package["scripts"]["test"].as_str()?;
    // `npm init` writes a script that only says this, and fails.
    if script.contains("no test specified") {
        return None;
    }
    let manager = if project.has("pnpm-lock.yaml") && project.is_installed("pnpm") {
        "pnpm"
    } else if project.has("yarn.lock") && project.is_installed("yarn") {
        "yarn"
    } else {
        "npm"
    };
    Some(format!("{manager} test"))
}

fn python(project: &Project) -> Option<String> {
    let configures_pytest = configures_pytest(project);
    let is_django = project.has("manage.py");
    let test_folder = ["tests", "test"].into_iter().find(|folder| has_python_tests_near(project, Path::new(folder)));
    if !(configures_pytest || is_django || test_folder.is_some() || has_python_tests_in(project, Path::new(""))) {
        return None;
    }

    let venv = [".venv", "venv"].into_iter().find(|venv| project.has(&format!("{venv}/bin/python")));
    let python = match venv {
        Some(venv) => format!("{venv}/bin/python"),
        None => system_python(project).into(),
    };
    if is_django && !configures_pytest {
        return Some(format!("{python} manage.py test -v 2"));
    }
    if let Some(command) = installed_pytest(project, venv, &python) {
        return Some(command);
    }
    if configures_pytest {
        return Some(format!("{python} -m pytest"));
    }
    // By itself, unittest looks only into folders that are packages.
    if let Some(folder) = test_folder
        && !project.has(&format!("{folder}/__init__.py"))
    {
        return Some(format!("{python} -m unittest discover -v -s {folder}"));
    }
    Some(format!("{python} -m unittest discover -v"))
}

fn configures_pytest(project: &Project) -> bool {
    project.has("pytest.ini")
        || project.has("conftest.py")
        || project.read("pyproject.toml").contains("[tool.pytest")
        || project.read("setup.cfg").contains("[tool:pytest]")
        || project.read("tox.ini").contains("[pytest]")
}

fn has_python_tests_in(project: &Project, folder: &Path) -> bool {
    project.names_in(folder).iter().any(|name| {
        let name = name.to_string_lossy();
        name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))
    })
}

/// Looks in `folder` and one level below it.
fn has_python_tests_near(project: &Project, folder: &Path) -> bool {
    has_python_tests_in(project, folder)
        || project.names_in(folder).iter().any(|name| has_python_tests_in(project, &folder.join(name)))
}

fn system_python(project: &Project) -> &'static str {
    ["python3", "python"].into_iter().find(|name| project.is_installed(name)).unwrap_or("python3")
}

/// The command for a pytest that is at hand, the project's own before the machine's.
fn installed_pytest(project: &Project, venv: Option<&str>, python: &str) -> Option<String> {
    if venv.is_some_and(|venv| project.has(&format!("{venv}/bin/pytest"))) {
        Some(format!("{python} -m pytest"))
    } else if project.has("uv.lock") && project.is_installed("uv") {
        Some("uv run pytest".into())
    } else if project.has("poetry.lock") && project.is_installed("poetry") {
        Some("poetry run pytest".into())
    } else if venv.is_some() || !project.is_installed("pytest") {
        None
    } else if project.are_installed_together(python, "pytest") {
        // As a module where that is the same pytest, because it then finds code in the current folder.
        Some(format!("{python} -m pytest"))
    } else {
        Some("pytest".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type FindProgram = fn(&str) -> Option<PathBuf>;

    const NOTHING: FindProgram = |_| None;
    const EVERYTHING: FindProgram = |name| Some(Path::new("/bin").join(name));
    const EVERYTHING_APART: FindProgram = |name| Some(Path::new("/opt").join(name).join(name));
    const ONLY_PYTHON: FindProgram = |name| (name == "python").then(|| "/bin/python".into());

    /// Detects the suite of a project whose files are each `PATH` or `PATH=CONTENTS`. The answer must be the same
    /// whether they are on disk or assumed, and there must be none once they are assumed to be absent.
    fn suite_of(files: &[&str], find_program: FindProgram) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        let mut present = BTreeMap::new();
        for file in files {
            let (path, contents) = file.split_once('=').unwrap_or((file, ""));
            present.insert(dir.join(path), Some(contents.as_bytes().to_vec()));
        }
        let assumed = Project { dir, replaced: &present, find_program }.suite();

        for (path, contents) in &present {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents.as_ref().unwrap()).unwrap();
        }
        assert_eq!(Project { dir, replaced: &BTreeMap::new(), find_program }.suite(), assumed, "{files:?}");

        let absent = present.into_keys().map(|path| (path, None)).collect();
        assert_eq!(Project { dir, replaced: &absent, find_program }.suite(), None, "{files:?}");
        assumed
    }

    #[test]
    fn each_kind_of_project_gets_its_command() {
        let package = r#"package.json={"scripts": {"test": "jest"}}"#;
        let mvnw = if cfg!(windows) { "mvnw -B test" } else { "./mvnw -B test" };
        let rows: &[(&[&str], FindProgram, &str)] = &[
            (&["Cargo.toml", "go.mod", package], NOTHING, "cargo test --no-fail-fast"),
            (&["go.mod", package], NOTHING, "go test ./..."),
            (&[package, "test_a.py"], EVERYTHING, "npm test"),
            (&[package, "pnpm-lock.yaml", "yarn.lock"], EVERYTHING, "pnpm test"),
            (&[package, "yarn.lock"], EVERYTHING, "yarn test"),
            (&[package, "yarn.lock"], NOTHING, "npm test"),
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
            (&["pom.xml", "build.gradle"], NOTHING, "mvn -B test"),
            (&["pom.xml", "mvnw"], NOTHING, mvnw),
            (&["build.gradle.kts", "Makefile=test:"], NOTHING, "gradle cleanTest test"),
            (&["Makefile=all:\ntest: all\n"], NOTHING, "make test"),
        ];
        for (files, find_program, command) in rows {
            assert_eq!(suite_of(files, *find_program).as_deref(), Some(*command), "{files:?}");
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
            assert_eq!(suite_of(&[file], EVERYTHING), None, "{file}");
        }
    }

    #[test]
    fn assumed_contents_win_over_those_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        let makefile = folder.path().join("Makefile");
        fs::write(&makefile, "all:\n").unwrap();
        let replaced = BTreeMap::from([(makefile, Some(b"test:\n".to_vec()))]);
        assert_eq!(detect_suite(folder.path()), None);
        assert_eq!(detect_suite_with(folder.path(), &replaced).as_deref(), Some("make test"));
    }
}
