//! Stops cargo from using the same build folder for a copy as for the original.
//!
//! If two trees share a build folder, cargo mistakes one tree's binaries for the other's and runs them without
//! rebuilding.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use crate::process::PathMapping;

/// A folder that cargo builds in.
struct BuildFolder {
    /// Its key in the `[build]` table of cargo's configuration.
    key: &'static str,
    /// The environment variables that set it, highest precedence first.
    variables: &'static [&'static str],
}

const BUILD_FOLDERS: [BuildFolder; 2] = [
    BuildFolder { key: "target-dir", variables: &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] },
    BuildFolder { key: "build-dir", variables: &["CARGO_BUILD_BUILD_DIR"] },
];

/// Points any configured build folder into `copy`. `project` is the original's root, and `dir` is the folder in it
/// where commands run.
pub fn keep_builds_apart(path_mapping: &mut PathMapping, dir: &Path, project: &Path, copy: &Path) {
    for build_folder in &BUILD_FOLDERS {
        let Some(folder) = build_folder.chosen_for(dir) else { continue };
        let in_copy = match folder.strip_prefix(project) {
            Ok(below) if !below.components().any(|part| part == Component::ParentDir) => copy.join(below),
            _ => copy.join(".daveloop").join(build_folder.key),
        };
        let path_for_commands = path_mapping.path_for_commands(&in_copy);
        path_mapping.set_variable(build_folder.variables[0], path_for_commands);
    }
}

/// Disables sccache. Its server compiles outside the mount, so it would read and write the original.
pub fn compile_without_server(path_mapping: &mut PathMapping, dir: &Path) {
    let from_variable = ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"].iter().find_map(|name| env::var(name).ok());
    let wrapper = from_variable.or_else(|| setting("rustc-wrapper", dir).map(|setting| setting.value));
    if wrapper.is_some_and(|wrapper| wrapper.contains("sccache")) {
        path_mapping.set_variable("RUSTC_WRAPPER", "");
    }
}

impl BuildFolder {
    /// The folder that is configured for `dir`. `None` if there is none, in which case cargo builds inside the project.
    fn chosen_for(&self, dir: &Path) -> Option<PathBuf> {
        if let Some(folder) = self.variables.iter().find_map(env::var_os) {
            return Some(dir.join(folder));
        }
        let CargoSetting { value, base } = setting(self.key, dir)?;
        // cargo expands templates such as `{workspace-root}`, so their final path is not known here.
        Some(if value.starts_with('{') { value.into() } else { base.join(value) })
    }
}

struct CargoSetting {
    value: String,
    /// The folder that a relative path starts from.
    base: PathBuf,
}

/// Reads a key of the `[build]` table from the nearest cargo configuration file that has it.
fn setting(key: &str, dir: &Path) -> Option<CargoSetting> {
    let mut folders: Vec<_> = dir.ancestors().map(|folder| folder.join(".cargo")).collect();
    match env::var_os("CARGO_HOME") {
        Some(home) => folders.push(home.into()),
        None => folders.extend(env::home_dir().map(|home| home.join(".cargo"))),
    }
    for folder in folders {
        for name in ["config", "config.toml"] {
            if let Ok(text) = fs::read_to_string(folder.join(name))
                && let Ok(settings) = toml::from_str::<serde_json::Value>(&text)
                && let Some(value) = settings["build"][key].as_str()
            {
                return Some(CargoSetting { value: value.into(), base: folder.parent()?.into() });
            }
        }
    }
    None
}
