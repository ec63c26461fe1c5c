//! Finds the command that runs a Python project's tests.

use std::path::Path;

use crate::lab::runners::project::ProjectFiles;

/// The files in which pytest looks for its options.
pub const PYTEST_SETTINGS: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];
const PACKAGE_FILES: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];

/// The paths of a virtual environment's programs, relative to the project.
struct VirtualEnvironment {
    python: String,
    pytest: String,
}

pub fn suite(project: &ProjectFiles) -> Option<String> {
    let configures_pytest = configures_pytest(project);
    let is_django = project.has("manage.py");
    let test_folder = ["tests", "test"].into_iter().find(|folder| project.has_file_named(folder, 1, is_test_file));
    let has_tests =
        || test_folder.is_some() || project.has_file_named("", 0, is_test_file) || has_tests_in_a_package(project);
    if !(configures_pytest || is_django || has_tests()) {
        return None;
    }

    let venv = virtual_environment(project);
    let python = interpreter(project);
    if is_django && !configures_pytest {
        return Some(format!("{python} manage.py test -v 2"));
    }
    if let Some(command) = installed_pytest(project, venv.as_ref(), &python) {
        return Some(command);
    }
    if let Some(command) = environment_manager(project) {
        return Some(command);
    }
    if configures_pytest {
        return Some(format!("{python} -m pytest"));
    }
    // By default, unittest searches only folders that are packages.
    if let Some(folder) = test_folder
        && !project.has(&format!("{folder}/__init__.py"))
    {
        return Some(format!("{python} -m unittest discover -v -s {folder}"));
    }
    Some(format!("{python} -m unittest discover -v"))
}

/// The command that starts the project's Python.
pub fn interpreter(project: &ProjectFiles) -> String {
    match virtual_environment(project) {
        Some(venv) => venv.python,
        None => system_python(project).into(),
    }
}

fn virtual_environment(project: &ProjectFiles) -> Option<VirtualEnvironment> {
    for venv in [".venv", "venv"] {
        // The second layout is that of Windows.
        for (folder, extension) in [("bin", ""), ("Scripts", ".exe")] {
            let [python, pytest] = ["python", "pytest"].map(|name| format!("{venv}/{folder}/{name}{extension}"));
            if project.has(&python) {
                return Some(VirtualEnvironment { python, pytest });
            }
        }
    }
    None
}

fn configures_pytest(project: &ProjectFiles) -> bool {
    ["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "conftest.py"].iter().any(|file| project.has(file))
        || project.read("pyproject.toml").contains("[tool.pytest")
        || project.read("setup.cfg").contains("[tool:pytest]")
        || project.read("tox.ini").contains("[pytest]")
}

fn is_test_file(name: &str) -> bool {
    name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))
}

/// Whether a package at the root or in `src` has tests, as in `shop/tests/test_cart.py`.
fn has_tests_in_a_package(project: &ProjectFiles) -> bool {
    let is_python_project = PACKAGE_FILES.iter().any(|file| project.has(file));
    for parent in ["", "src"].map(Path::new) {
        for name in project.names_in(parent) {
            let package = parent.join(&name);
            let is_package = is_python_project || project.has(&package.join("__init__.py").to_string_lossy());
            let has_tests = || {
                project.has_file_named(package.join("tests"), 1, is_test_file)
                    || project.has_file_named(&package, 0, is_test_file)
            };
            if is_package && !name.to_string_lossy().starts_with('.') && has_tests() {
                return true;
            }
        }
    }
    false
}

/// The tox or nox command, if one is configured. They install the test tools themselves, which is slow, so they are
/// used only if pytest is not installed.
fn environment_manager(project: &ProjectFiles) -> Option<String> {
    let configures_tox = project.read("tox.ini").contains("[testenv")
        || project.has("tox.toml")
        || project.read("pyproject.toml").contains("[tool.tox");
    if configures_tox && project.is_installed("tox") {
        // One Python is enough, and the other environments are linters and documentation.
        return Some("tox -e py".into());
    }
    let sessions = project.read("noxfile.py");
    let session = ["tests", "test", "unit"].into_iter().find(|name| sessions.contains(&format!("def {name}(")))?;
    project.is_installed("nox").then(|| format!("nox -s {session}"))
}

fn system_python(project: &ProjectFiles) -> &'static str {
    ["python3", "python"].into_iter().find(|name| project.is_installed(name)).unwrap_or("python3")
}

/// The command for an installed pytest, preferring the project's own to the system's.
fn installed_pytest(project: &ProjectFiles, venv: Option<&VirtualEnvironment>, python: &str) -> Option<String> {
    if venv.is_some_and(|venv| project.has(&venv.pytest)) {
        Some(format!("{python} -m pytest"))
    } else if project.has("uv.lock") && project.is_installed("uv") {
        Some("uv run pytest".into())
    } else if project.has("poetry.lock") && project.is_installed("poetry") {
        Some("poetry run pytest".into())
    } else if venv.is_some() || !project.is_installed("pytest") {
        None
    } else if project.are_installed_together(python, "pytest") {
        // If both are from one installation, run pytest as a module, so that it finds code in the current folder.
        Some(format!("{python} -m pytest"))
    } else {
        Some("pytest".into())
    }
}
