//! Finds a project's conventional test command from its files, without running anything.

use std::fs;
use std::path::Path;

pub fn detect_suite(dir: &Path) -> Option<String> {
    let has = |name: &str| dir.join(name).exists();
    let make = || read(dir, "Makefile").lines().any(|line| line.starts_with("test:")).then(|| "make test".into());
    let wrapper = |script: &str, plain: &str| match (has(script), cfg!(windows)) {
        (true, false) => format!("./{script}"),
        (true, true) => script.into(),
        (false, _) => plain.into(),
    };
    has("Cargo.toml")
        .then(|| "cargo test --no-fail-fast".into())
        .or_else(|| has("go.mod").then(|| "go test ./...".into()))
        .or_else(|| node(dir))
        .or_else(|| python(dir))
        .or_else(|| has("pom.xml").then(|| wrapper("mvnw", "mvn") + " -B test"))
        .or_else(|| {
            (has("build.gradle") || has("build.gradle.kts")).then(|| wrapper("gradlew", "gradle") + " cleanTest test")
        })
        .or_else(make)
}

fn read(dir: &Path, name: &str) -> String {
    fs::read(dir.join(name)).ok().and_then(|bytes| crate::model::text::decode(&bytes)).unwrap_or_default()
}

fn node(dir: &Path) -> Option<String> {
    let package: serde_json::Value = serde_json::from_str(&read(dir, "package.json")).ok()?;
    package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")];
    let manager = locks.iter().find(|(lock, manager)| dir.join(lock).exists() && which::which(manager).is_ok());
    Some(format!("{} test", manager.map_or("npm", |found| found.1)))
}

fn python(dir: &Path) -> Option<String> {
    let has = |name: &str| dir.join(name).exists();
    let has_tests = |folder: &Path| {
        let names =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name().display().to_string());
        names.into_iter().any(|name| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py")))
    };
    let has_tests_below = |name: &&str| {
        let below = fs::read_dir(dir.join(name)).into_iter().flatten().flatten();
        has_tests(&dir.join(name)) || below.into_iter().any(|entry| has_tests(&entry.path()))
    };
    let sections = [("pyproject.toml", "[tool.pytest"), ("setup.cfg", "[tool:pytest]"), ("tox.ini", "[pytest]")];
    let configured =
        has("pytest.ini") || has("conftest.py") || sections.iter().any(|(file, it)| read(dir, file).contains(it));
    let folder = ["tests", "test"].into_iter().find(has_tests_below);
    if !(configured || folder.is_some() || has_tests(dir) || has("manage.py")) {
        return None;
    }
    let system = || ["python3", "python"].into_iter().find(|name| which::which(name).is_ok()).unwrap_or("python3");
    let local = [".venv", "venv"].into_iter().find(|name| has(&format!("{name}/bin/python")));
    let python = local.map_or_else(|| system().to_owned(), |name| format!("{name}/bin/python"));
    let folder_of = |name| Some(which::which(name).ok()?.parent()?.to_owned());
    Some(match (local, folder_of("pytest")) {
        _ if has("manage.py") && !configured => format!("{python} manage.py test -v 2"),
        (Some(name), _) if has(&format!("{name}/bin/pytest")) => format!("{python} -m pytest"),
        _ if has("uv.lock") && folder_of("uv").is_some() => "uv run pytest".into(),
        _ if has("poetry.lock") && folder_of("poetry").is_some() => "poetry run pytest".into(),
        // As a module where that is the same pytest, because it then finds code in the current folder.
        (None, Some(bin)) if folder_of(system()) == Some(bin.clone()) => format!("{python} -m pytest"),
        (None, Some(_)) => "pytest".into(),
        _ if configured => format!("{python} -m pytest"),
        _ => match folder.filter(|folder| !has(&format!("{folder}/__init__.py"))) {
            Some(folder) => format!("{python} -m unittest discover -v -s {folder}"),
            None => format!("{python} -m unittest discover -v"),
        },
    })
}
