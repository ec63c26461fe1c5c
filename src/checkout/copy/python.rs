//! Finds the virtual environments outside a project that a plain copy needs copies of.
//!
//! An editable install in such an environment would run the original's code. Also, `uv run` or `pip install -e .` in
//! the copy would point the user's own environment at a folder that is about to be deleted.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ignore::WalkBuilder;

use super::CopyRequest;
use crate::process::{Command, Redirects};
use crate::snapshots::native_path;

/// A tool that chooses an environment by the project's path, and so would create an empty one for a copy.
struct EnvironmentManager {
    /// Files that show that a project uses this tool.
    marker_files: &'static [&'static str],
    program: &'static str,
    /// The arguments that make it print the environment's folder.
    arguments: &'static [&'static str],
}

const MANAGERS: [EnvironmentManager; 2] = [
    EnvironmentManager {
        marker_files: &["poetry.lock", "poetry.toml"],
        program: "poetry",
        arguments: &["env", "info", "--path"],
    },
    EnvironmentManager { marker_files: &["Pipfile"], program: "pipenv", arguments: &["--venv"] },
];

pub struct Environment {
    pub folder: PathBuf,
    /// The paths that refer to it, both with symlinks and resolved.
    pub names: Vec<PathBuf>,
    /// Whether a manager chose it by the project's path, and so must be told which environment to use in the copy.
    pub is_found_by_path: bool,
}

/// The project's virtual environments that are outside it. `to_project` is used to detect mentions of its path.
pub fn outside_environments(request: &CopyRequest, project: &Path, to_project: &Redirects) -> Vec<Environment> {
    let mut found = FoundEnvironments { project, environments: Vec::new() };
    for name in ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"] {
        if let Some(folder) = env::var_os(name) {
            found.add(&project.join(folder), false);
        }
    }
    for folder in [request.dir, project] {
        for name in [".venv", "venv"] {
            found.add(&folder.join(name), false);
        }
    }
    for manager in &MANAGERS {
        if let Some(folder) = manager.environment_for(request.dir) {
            found.add(&folder, true);
        }
    }

    // Any other environment may belong to an unrelated tool and be large. Copy it only if the project is installed in
    // it.
    let mut program_folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    for word in request.command_words {
        let word = match (word.strip_prefix("~/").or(word.strip_prefix("$HOME/")), env::home_dir()) {
            (Some(below), Some(home)) => home.join(below),
            _ => request.dir.join(word),
        };
        program_folders.extend(word.parent().map(PathBuf::from));
    }
    for folder in program_folders.iter().filter_map(|programs| programs.parent()) {
        if is_environment(folder) && has_project_installed(folder, to_project) {
            found.add(folder, false);
        }
    }
    found.environments
}

struct FoundEnvironments<'a> {
    project: &'a Path,
    environments: Vec<Environment>,
}

impl FoundEnvironments<'_> {
    /// Adds the environment at `name`, if there is one and it is outside the project.
    fn add(&mut self, name: &Path, is_found_by_path: bool) {
        let Ok(folder) = name.canonicalize() else { return };
        if !is_environment(&folder) || folder.starts_with(self.project) || self.project.starts_with(&folder) {
            return;
        }
        let name: PathBuf = name.components().collect();
        match self.environments.iter_mut().find(|known| known.folder == folder) {
            Some(known) => {
                known.names.push(name);
                known.is_found_by_path |= is_found_by_path;
            }
            None => self.environments.push(Environment { names: vec![folder.clone(), name], folder, is_found_by_path }),
        }
    }
}

impl EnvironmentManager {
    fn environment_for(&self, dir: &Path) -> Option<PathBuf> {
        let own_section = format!("[tool.{}", self.program);
        let is_managed = self.marker_files.iter().any(|marker| dir.join(marker).exists())
            || fs::read_to_string(dir.join("pyproject.toml")).is_ok_and(|text| text.contains(&own_section));
        if !is_managed {
            return None;
        }
        let answer = Command::new(self.program).args(self.arguments).dir(dir).output(&[]).ok()?;
        answer.status.success().then(|| native_path(answer.stdout.trim_ascii()))
    }
}

fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Whether the project is installed in the environment. An editable install leaves a file that contains the project's
/// path directly in `lib/pythonX.Y/copy_folder-packages`.
fn has_project_installed(environment: &Path, to_project: &Redirects) -> bool {
    for entry in WalkBuilder::new(environment).standard_filters(false).max_depth(Some(4)).build().flatten() {
        let path = entry.path();
        let is_in_packages = path.parent().is_some_and(|folder| folder.ends_with("site-packages"));
        let may_be_install = path.extension().is_some_and(|extension| extension == "pth" || extension == "egg-link")
            || entry.file_name().to_string_lossy().contains("_editable");
        if is_in_packages
            && may_be_install
            && fs::read(path).is_ok_and(|contents| matches!(to_project.in_bytes(&contents), Cow::Owned(_)))
        {
            return true;
        }
    }
    false
}
