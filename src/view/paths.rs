//! Paths as the user would type them.

use std::path::Path;

/// `path` from the folder `here` if it lies below it, and whole otherwise.
pub fn relative(path: &Path, here: &Path) -> String {
    match path.strip_prefix(here) {
        Ok(below) if below.as_os_str().is_empty() => ".".into(),
        Ok(below) => below.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}
