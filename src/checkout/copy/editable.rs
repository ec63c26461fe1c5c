//! Finds a Python project's editable install outside any virtual environment, as a CI job makes one.
//!
//! Such an install cannot be copied and rewritten. The copy's folders come first on `PYTHONPATH` instead.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;

use crate::model::text;
use crate::process::Command;

const PACKAGE_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// Prints the folders of installed packages, but nothing inside a virtual environment.
const LIST_SITE_FOLDERS: &str = "import site, sys\n\
    if sys.prefix == sys.base_prefix: print(site.getusersitepackages(), *site.getsitepackages(), sep='\\n')";

/// Matches the table in which setuptools maps each package's name to its folder.
static MAPPING: LazyLock<Regex> = LazyLock::new(|| text::compile(r"(?m)^MAPPING\b.*$"));
static MAPPED_PATH: LazyLock<Regex> = LazyLock::new(|| text::compile(r"'([\w.]+)': '([^']+)'"));

/// The folders of `project` from which Python imports its packages. `dir` is where commands run.
pub fn import_folders(project: &Path, dir: &Path) -> Vec<PathBuf> {
    let is_package = [project, dir].iter().any(|folder| PACKAGE_FILES.iter().any(|name| folder.join(name).exists()));
    if !is_package {
        return Vec::new();
    }
    let Ok(answer) = Command::new("python3").args(["-c", LIST_SITE_FOLDERS]).dir(&env::temp_dir()).output(&[]) else {
        return Vec::new();
    };
    let mut folders = Vec::new();
    for site in String::from_utf8_lossy(&answer.stdout).lines() {
        for file in fs::read_dir(site).into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if name.ends_with(".pth") || name.ends_with("_finder.py") {
                folders.extend(named_folders(&fs::read_to_string(file.path()).unwrap_or_default()));
            }
        }
    }
    folders.retain(|folder| folder.starts_with(project));
    folders.dedup();
    folders
}

/// The import folders that a `.pth` file lists, or that hold the packages of a finder from setuptools.
fn named_folders(contents: &str) -> Vec<PathBuf> {
    let Some(mapping) = MAPPING.find(contents) else { return contents.lines().map(PathBuf::from).collect() };
    let mut folders = Vec::new();
    for (_, [package, path]) in MAPPED_PATH.captures_iter(mapping.as_str()).map(|found| found.extract()) {
        folders.extend(Path::new(path).ancestors().nth(package.split('.').count()).map(PathBuf::from));
    }
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_editable_install_are_read() {
        assert_eq!(named_folders("/app/src\n"), [Path::new("/app/src")]);
        let finder = "import sys\nMAPPING: dict[str, str] = {'shop': '/app/shop', 'acme.tax': '/app/lib/acme/tax'}\n";
        assert_eq!(named_folders(finder), [Path::new("/app"), Path::new("/app/lib")]);
    }
}
