//! Finds a project's conventional test commands from its files, without running anything.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::programs::find_program;
use super::runners::{ProjectFiles, named_suites, runners};

/// Files that mark a folder as a separate project.
const MANIFESTS: &str = "Cargo.toml go.mod package.json deno.json pyproject.toml setup.py manage.py pom.xml \
    build.gradle build.gradle.kts Gemfile composer.json";
/// Folders that are not searched for subprojects, because they hold third-party code, samples or generated files.
const NON_PROJECT_FOLDERS: &str = "node_modules vendor third_party third-party external deps example examples demo \
    docs doc test tests fixtures templates dist build target";

/// The suites that a project's files suggest.
#[derive(Clone, Default)]
pub struct DetectedSuites {
    /// The commands that run the project's tests, one for each separate suite.
    pub commands: Vec<String>,
    /// Commands that `tox.ini` or a CI workflow names, for use if one of `commands` turns out to load no test.
    pub named: Vec<String>,
}

pub fn detect_suites(dir: &Path) -> DetectedSuites {
    detect_suites_with(dir, &BTreeMap::new())
}

/// Detects the suites of a version of the project that is not on disk. `replaced` maps absolute paths to the contents
/// to assume, or to `None` for an absent file. A file's folder need not exist on disk.
pub fn detect_suites_with(dir: &Path, replaced: &BTreeMap<PathBuf, Option<Vec<u8>>>) -> DetectedSuites {
    let project = ProjectFiles { dir, replaced, find_program };
    let commands = suites(&project);
    let mut named = named_suites(&project);
    named.retain(|command| !commands.contains(command));
    DetectedSuites { commands, named }
}

pub(super) fn suites(project: &ProjectFiles) -> Vec<String> {
    let mut suites = own_suites(project);
    if suites.is_empty() {
        suites = subproject_suites(project);
    }
    if suites.is_empty() {
        suites.extend(runners().find_map(|runner| (runner.detect_fallback)(project)));
    }
    if suites.is_empty() {
        suites.extend(named_suites(project).into_iter().next());
    }
    suites
}

fn own_suites(project: &ProjectFiles) -> Vec<String> {
    runners().flat_map(|runner| (runner.detect)(project)).collect()
}

/// The suites of the projects directly below the root, such as `frontend` and `backend`.
fn subproject_suites(project: &ProjectFiles) -> Vec<String> {
    let mut suites = Vec::new();
    for name in project.names_in(Path::new("")) {
        let name = name.to_string_lossy();
        let has_manifest = || MANIFESTS.split(' ').any(|manifest| project.has(&format!("{name}/{manifest}")));
        if name.starts_with(['.', '_', '-'])
            || NON_PROJECT_FOLDERS.split(' ').any(|other| other == name)
            || !has_manifest()
        {
            continue;
        }
        for suite in own_suites(&ProjectFiles { dir: &project.dir.join(&*name), ..*project }) {
            suites.push(format!("cd {} && {suite}", shell_words::quote(&name)));
        }
    }
    suites
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::runners::testing::{
        ALL_IN_SEPARATE_FOLDERS, ALL_INSTALLED, FindProgram, NONE_INSTALLED, ONLY_PYTHON, suites_of,
    };

    const TESTING_PLATFORM: &str = r#"global.json={"test": {"runner": "Microsoft.Testing.Platform"}}"#;
    const ONLY_TOX: FindProgram = |name| name.ends_with("ox").then(|| name.into());

    #[test]
    fn all_suites_are_detected_and_the_make_fallback_is_not_used() {
        let files = ["Cargo.toml", "pytest.ini", "Makefile=test:", "CMakeLists.txt=include(CTest)"];
        let suites = suites_of(&files, NONE_INSTALLED);
        assert_eq!(suites[..2], ["cargo test --no-fail-fast", "python3 -m pytest"]);
        assert!(suites.len() == 3 && suites[2].contains("&& ctest "), "{suites:?}");
    }

    #[test]
    fn each_kind_of_project_gets_its_command() {
        let maven = |program| format!("{program} -fae -Dmaven.test.failure.ignore=true");
        let (mvn, mvnw) = (maven("mvn -B test"), maven("./mvnw -B test"));
        let rows: &[(&[&str], FindProgram, &str)] = &[
            (&["Cargo.toml"], NONE_INSTALLED, "cargo test --no-fail-fast"),
            (&["go.mod"], NONE_INSTALLED, "go test ./..."),
            (&["manage.py"], ALL_INSTALLED, "python3 manage.py test -v 2"),
            (&["manage.py", "pytest.ini"], NONE_INSTALLED, "python3 -m pytest"),
            (&["pyproject.toml=[tool.pytest.ini_options]"], NONE_INSTALLED, "python3 -m pytest"),
            (&["a_test.py"], ALL_INSTALLED, "python3 -m pytest"),
            (&["a_test.py"], ALL_IN_SEPARATE_FOLDERS, "pytest"),
            (&["a_test.py", "uv.lock", "poetry.lock"], ALL_INSTALLED, "uv run pytest"),
            (&["a_test.py", "poetry.lock"], ALL_INSTALLED, "poetry run pytest"),
            (
                &["a_test.py", "uv.lock", "venv/bin/python", "venv/bin/pytest"],
                ALL_INSTALLED,
                "venv/bin/python -m pytest",
            ),
            (&["a_test.py", ".venv/bin/python"], ALL_INSTALLED, ".venv/bin/python -m unittest discover -v"),
            (
                &["a_test.py", ".venv/Scripts/python.exe", ".venv/Scripts/pytest.exe"],
                NONE_INSTALLED,
                ".venv/Scripts/python.exe -m pytest",
            ),
            (&["tests/unit/test_a.py"], ONLY_PYTHON, "python -m unittest discover -v -s tests"),
            (&["test/test_a.py", "test/__init__.py"], NONE_INSTALLED, "python3 -m unittest discover -v"),
            (&["pom.xml"], NONE_INSTALLED, &mvn),
            (&["pom.xml", "mvnw"], NONE_INSTALLED, &mvnw),
            (&["build.gradle.kts", "Makefile=test:"], NONE_INSTALLED, "gradle test --continue"),
            (&["settings.gradle.kts"], NONE_INSTALLED, "gradle test --continue"),
            (&["Cargo.toml=[package]\n[workspace]"], NONE_INSTALLED, "cargo test --workspace --no-fail-fast"),
            (&["go.work=go 1.22\nuse (\n\t./a // x\n\t.\n)\nuse b"], NONE_INSTALLED, "go test ./a/... ./... ./b/..."),
            (&["pytest.toml"], NONE_INSTALLED, "python3 -m pytest"),
            (&["setup.py", "shop/tests/test_a.py"], ALL_INSTALLED, "python3 -m pytest"),
            (&["tox.ini=[testenv]", "tests/test_a.py"], ONLY_TOX, "tox -e py"),
            (&["noxfile.py=def tests(session):", "tests/test_a.py"], ONLY_TOX, "nox -s tests"),
            (&["tox.ini=[testenv]", "tests/test_a.py"], ALL_INSTALLED, "python3 -m pytest"),
            (&["spec/a_spec.rb", "Gemfile", "Rakefile"], ALL_INSTALLED, "bundle exec rspec"),
            (&["Rakefile", "test/models/a_test.rb"], NONE_INSTALLED, "rake test"),
            (&["bin/rails", "Rakefile", "test/a_test.rb"], NONE_INSTALLED, "bin/rails test"),
            (&["phpunit.xml.dist", "vendor/bin/phpunit"], NONE_INSTALLED, "vendor/bin/phpunit"),
            (&["Shop.sln=Shop.Tests.csproj"], NONE_INSTALLED, "dotnet test Shop.sln"),
            (&["Shop.sln=Shop.Tests.csproj", TESTING_PLATFORM], NONE_INSTALLED, "dotnet test --solution Shop.sln"),
            (&["Shop.csproj=MSTest", TESTING_PLATFORM], NONE_INSTALLED, "dotnet test --project Shop.csproj"),
            (
                &["Shop.csproj=MSTest", r#"global.json={"test": {"runner": "VSTest"}}"#],
                NONE_INSTALLED,
                "dotnet test Shop.csproj",
            ),
            (&["Makefile=test:", "api/go.mod", "examples/go.mod"], NONE_INSTALLED, "cd api && go test ./..."),
            (&["Makefile=all:\ntest: all\n"], NONE_INSTALLED, "make test"),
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
            assert!(suites_of(&[file], ALL_INSTALLED).is_empty(), "{file}");
        }
    }

    #[test]
    fn assumed_contents_win_over_those_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        let makefile = folder.path().join("Makefile");
        std::fs::write(&makefile, "all:\n").unwrap();
        let replaced = BTreeMap::from([(makefile, Some(b"test:\n".to_vec()))]);
        assert!(detect_suites(folder.path()).commands.is_empty());
        assert_eq!(detect_suites_with(folder.path(), &replaced).commands, ["make test"]);
    }
}
