//! Keeps cargo in a copy from building where it builds for the original.
//!
//! In a folder that two trees share, cargo takes the one's programs for the other's, and runs them without building.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use crate::process::PathMapping;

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
pub fn keep_builds_apart(path_mapping: &mut PathMapping, dir: &Path, project: &Path, copy: &Path) {
    for build_folder in &BUILD_FOLDERS {
        let Some(folder) = build_folder.chosen_for(dir) else { continue };
        let in_copy = match folder.strip_prefix(project) {
            Ok(below) if !below.components().any(|part| part == Component::ParentDir) => copy.join(below),
            _ => copy.join(".daveloop").join(build_folder.key),
        };
        let as_seen = path_mapping.as_seen(&in_copy);
        path_mapping.set_variable(build_folder.variables[0], as_seen);
    }
}

/// sccache has a server compile for it, which is outside a mount, and so would read and write the original.
pub fn compile_without_server(path_mapping: &mut PathMapping, dir: &Path) {
    let from_variable = ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"].iter().find_map(|name| env::var(name).ok());
    let wrapper = from_variable.or_else(|| setting("rustc-wrapper", dir).map(|setting| setting.value));
    if wrapper.is_some_and(|wrapper| wrapper.contains("sccache")) {
        path_mapping.set_variable("RUSTC_WRAPPER", "");
    }
}

impl BuildFolder {
    /// `None` if it is left to cargo, which then builds inside the project.
    fn chosen_for(&self, dir: &Path) -> Option<PathBuf> {
        if let Some(folder) = self.variables.iter().find_map(env::var_os) {
            return Some(dir.join(folder));
        }
        let Setting { value, base } = setting(self.key, dir)?;
        // cargo fills in templates such as `{workspace-root}`, so where those lead is not known here.
        Some(if value.starts_with('{') { value.into() } else { base.join(value) })
    }
}

struct Setting {
    value: String,
    /// The folder that a relative path starts from.
    base: PathBuf,
}

/// A key of the `[build]` table, from the nearest of cargo's files of settings that has it.
fn setting(key: &str, dir: &Path) -> Option<Setting> {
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
                return Some(Setting { value: value.into(), base: folder.parent()?.into() });
            }
        }
    }
    None
}
