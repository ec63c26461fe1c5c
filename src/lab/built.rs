//! Whether a command has built something in the project.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ignore::{DirEntry, WalkBuilder};

use crate::snapshots::Change;

/// What tools keep here is no build, or is checked against its source before it is used.
const NO_BUILDS: &str = ".git .daveloop node_modules .venv venv .tox .nox __pycache__ .pytest_cache .mypy_cache \
    .hypothesis .cache .coverage coverage .nyc_output htmlcov log logs tmp test-results .phpunit.cache";
/// The clock that stamps files can lag this far behind the system's.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// Whether any file below `root`, other than the `swapped` ones, was written since `start`.
pub fn has_new_files(root: &Path, start: SystemTime, swapped: &[Change]) -> bool {
    let swapped: HashSet<_> = swapped.iter().map(|change| change.path.under(root)).collect();
    let may_hold_builds = |entry: &DirEntry| !NO_BUILDS.split(' ').any(|name| entry.file_name() == name);
    // Builds are in the very folders that git ignores.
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
