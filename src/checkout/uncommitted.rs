//! Finds the files that have uncommitted changes.

use anyhow::Result;

use super::Checkout;

impl Checkout {
    /// The uncommitted paths, relative to the root: tracked files first, then new files and folders. Empty in a plain
    /// folder.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let Some(repository) = &self.repository else { return Ok(Vec::new()) };
        let paths = repository.work_tree().uncommitted()?;
        let mut names: Vec<_> = paths.iter().map(ToString::to_string).collect();
        names.retain(|name| !name.split('/').any(|part| part == ".daveloop"));
        Ok(names)
    }
}
