//! Keeps cargo in a copy from building where it builds for the original.
//!
//! In a folder that two trees share, cargo takes the one's programs for the other's, and runs them without building.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use crate::process::Entrance;

/// A folder that cargo builds in.
struct BuildFolder {
    /// In the `[build]` table of its settings.
    key: &'static str,
    /// The strongest first.
    variables: &'static [&'static str],
}

const BUILD_FOLDERS: [BuildFolder; 2] = [
    BuildFolder { key: "target-dir", variables: &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] },
    BuildFolder { key: "build-dir", variables: &["CARGO_BUILD_BUILD_DIR"] },
];

/// `dir` is where commands run, in the original whose top is `project`.
pub fn keep_builds_apart(entrance: &mut Entrance, dir: &Path, project: &Path, copy: &Path) {
    for build_folder in &BUILD_FOLDERS {
        let Some(folder) = build_folder.chosen_for(dir) else { continue };
        let in_copy = match folder.strip_prefix(project) {
            Ok(below) if !below.components().any(|part| part == Component::ParentDir) => copy.join(below),
            _ => copy.join(".daveloop").join(build_folder.key),
        };
        let as_seen = entrance.as_seen(&in_copy);
        entrance.set_variable(build_folder.variables[0], as_seen);
    }
}

impl BuildFolder {
    /// `None` if it is left to cargo, which then builds inside the project.
    fn chosen_for(&self, dir: &Path) -> Option<PathBuf> {
        if let Some(folder) = self.variables.iter().find_map(env::var_os) {
            return Some(dir.join(folder));
        }
        let mut settings_folders: Vec<_> = dir.ancestors().map(|folder| folder.join(".cargo")).collect();
        settings_folders
            .extend(env::var_os("CARGO_HOME").map(PathBuf::from).or(env::home_dir().map(|home| home.join(".cargo"))));
        for folder in settings_folders {
            for name in ["config", "config.toml"] {
                if let Some(chosen) = self.set_in(&folder.join(name)) {
                    // cargo fills in templates such as `{workspace-root}`, so where those lead is not known here.
                    return Some(if chosen.starts_with('{') { chosen.into() } else { folder.parent()?.join(chosen) });
                }
            }
        }
        None
    }

    fn set_in(&self, file: &Path) -> Option<String> {
        let settings: serde_json::Value = toml::from_str(&fs::read_to_string(file).ok()?).ok()?;
        settings["build"][self.key].as_str().map(String::from)
    }
}
