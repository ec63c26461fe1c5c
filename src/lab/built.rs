//! Finds the build output that commands have left in the project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ignore::{DirEntry, WalkBuilder};

use crate::snapshots::Change;

/// Folders that hold no build output, or only caches that are checked against their source before use.
const NON_BUILD_FOLDERS: &str = ".git .daveloop node_modules .venv venv .tox .nox __pycache__ .pytest_cache \
    .mypy_cache .hypothesis .cache .coverage coverage .nyc_output htmlcov log logs tmp test-results \
    .phpunit.cache";
/// The folders of a Maven module that hold resources, each with the folder that they are copied to.
const MAVEN_RESOURCE_FOLDERS: [(&str, &str); 2] =
    [("src/main/resources", "target/classes"), ("src/test/resources", "target/test-classes")];
/// File modification times can lag this far behind the system clock.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// Whether any file below `root`, other than the `swapped` ones, was written since `start`.
pub fn has_new_files(root: &Path, start: SystemTime, swapped: &[Change]) -> bool {
    let swapped: HashSet<_> = swapped.iter().map(|change| change.path.under(root)).collect();
    let may_hold_builds = |entry: &DirEntry| !NON_BUILD_FOLDERS.split(' ').any(|name| entry.file_name() == name);
    // Build output is usually git-ignored, so ignore rules must not apply.
    for entry in WalkBuilder::new(root).standard_filters(false).filter_entry(may_hold_builds).build().flatten() {
        if let Ok(file) = entry.metadata()
            && file.is_file()
            && file.modified().is_ok_and(|written| written + CLOCK_LAG >= start)
            && !swapped.contains(entry.path())
        {
            return true;
        }
    }
    false
}

/// Where Maven copies those of the `swapped` files that are now absent. It never removes such a copy, so tests would go
/// on finding a resource that this version of the project does not have.
pub fn copies_of_removed_resources(root: &Path, swapped: &[Change]) -> Vec<PathBuf> {
    let mut copies = Vec::new();
    for file in swapped.iter().map(|change| change.path.under(root)).filter(|file| !file.exists()) {
        for module in file.ancestors().take_while(|folder| folder.starts_with(root)) {
            for (resources, output) in MAVEN_RESOURCE_FOLDERS {
                if let Ok(resource) = file.strip_prefix(module.join(resources))
                    && module.join("pom.xml").exists()
                {
                    copies.push(module.join(output).join(resource));
                }
            }
        }
    }
    copies
}
