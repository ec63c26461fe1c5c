//! Paths as the user would type them.

use std::path::Path;

use super::screen::Screen;

/// `path` relative to `here` if it is inside that folder, and unchanged otherwise.
pub fn relative(path: &Path, here: &Path) -> String {
    match path.strip_prefix(here) {
        Ok(below) if below.as_os_str().is_empty() => ".".into(),
        Ok(below) => below.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// Drops leading folders from `path` until it fits on a line. Do not use it for a path that the user may copy.
pub fn shortened(path: &Path, screen: &Screen) -> String {
    let mut shown = path.display().to_string();
    let mut rest = path.components();
    while !screen.fits(&shown) && rest.next().is_some() && rest.as_path().file_name().is_some() {
        shown = Path::new("…").join(rest.as_path()).display().to_string();
    }
    shown
}
