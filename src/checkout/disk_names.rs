//! Finds out how the disk spells a path, on a file system that also answers to other spellings.

use std::collections::HashMap;
use std::path::Path;

use crate::snapshots::{TreePath, ignores_case, spelling_key};
use crate::store::files;

/// The names in one folder, by their spelling keys.
type FolderListing = HashMap<Vec<u8>, Vec<Vec<u8>>>;

/// Reads the names below a root. It lists each folder once, so drop it before names can change.
pub struct DiskNames<'a> {
    root: &'a Path,
    ignores_case: Option<bool>,
    listings: HashMap<Vec<u8>, FolderListing>,
}

impl<'a> DiskNames<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, ignores_case: None, listings: HashMap::new() }
    }

    /// The disk's spelling of a file or folder, if it differs from `path`. Parts that do not exist stay as they are.
    pub fn other_spelling(&mut self, path: &[u8]) -> Option<TreePath> {
        if !*self.ignores_case.get_or_insert_with(|| ignores_case(self.root)) {
            return None;
        }
        let mut spelt = Vec::new();
        for part in path.split_inclusive(|byte| *byte == b'/') {
            let name = part.strip_suffix(b"/").unwrap_or(part);
            let on_disk = self.other_name_in(&spelt, name);
            spelt.extend(on_disk.as_deref().unwrap_or(name));
            spelt.extend(&part[name.len()..]);
        }
        (spelt != path).then(|| TreePath::from_bytes(&spelt))
    }

    fn other_name_in(&mut self, folder: &[u8], name: &[u8]) -> Option<Vec<u8>> {
        let location = || TreePath::from_bytes(folder).under(self.root);
        if !self.listings.contains_key(folder) {
            self.listings.insert(folder.into(), list(&location()));
        }
        let alike = self.listings[folder].get(&spelling_key(name))?;
        if alike.iter().any(|listed| listed == name) {
            return None;
        }
        // The file system may still take the two names for different files, as Windows does with Unicode forms.
        TreePath::from_bytes(name).under(&location()).symlink_metadata().ok()?;
        alike.first().cloned()
    }
}

fn list(folder: &Path) -> FolderListing {
    let mut listing = FolderListing::new();
    for entry in files::entries_in(folder) {
        let name = entry.file_name().into_encoded_bytes();
        listing.entry(spelling_key(&name)).or_default().push(name);
    }
    listing
}
