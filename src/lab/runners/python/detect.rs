//! Finds the command that runs a Python project's tests.

use std::path::Path;

use crate::lab::runners::project::Project;

pub fn suite(project: &Project) -> Option<String> {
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
