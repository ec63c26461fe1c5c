//! Matches names that differ only in case or Unicode form. The usual file systems of macOS and Windows take such names
//! for one and the same.
//!
//! Snapshots spell each name as the disk does. git keeps the spelling that it first saw, so the two can differ.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::path::TreePath;

/// Whether the file system of `folder` ignores the case of names. Nothing is written to find out.
pub fn ignores_case(folder: &Path) -> bool {
    let names = || fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    for name in names() {
        for other in [name.to_ascii_uppercase(), name.to_ascii_lowercase()] {
            if other != name {
                return folder.join(&other).symlink_metadata().is_ok() && !names().any(|listed| listed == other);
            }
        }
    }
    false
}

/// A key that is equal for all spellings of a name.
pub fn spelling_key(name: &[u8]) -> Vec<u8> {
    match str::from_utf8(name) {
        Ok(text) if !text.is_ascii() => text.to_lowercase().nfc().collect::<String>().into_bytes(),
        _ => name.to_ascii_lowercase(),
    }
}

/// Whether two names are equal apart from their Unicode form, such as `é` as one character or as two.
pub fn are_equal_in_any_form(first: &[u8], second: &[u8]) -> bool {
    first == second || String::from_utf8_lossy(first).nfc().eq(String::from_utf8_lossy(second).nfc())
}

/// Translates the paths of a snapshot into the spelling that git has for the same files.
#[derive(Default)]
pub struct GitSpellings<'a> {
    /// git's files, and the folders above them.
    known_to_git: HashSet<&'a [u8]>,
    /// Those of them that the snapshot does not spell in the same way, by their spelling keys.
    unmatched: HashMap<Vec<u8>, &'a [u8]>,
}

impl<'a> GitSpellings<'a> {
    /// A name of git's that is also among `own_paths` stands for no other name. So a rename in case stays a rename.
    pub fn new<'b>(
        root: &Path,
        gits_paths: impl IntoIterator<Item = &'a TreePath>,
        own_paths: impl IntoIterator<Item = &'b TreePath>,
    ) -> Self {
        if !ignores_case(root) {
            return Self::default();
        }
        Self::between(gits_paths, own_paths)
    }

    fn between<'b>(
        gits_paths: impl IntoIterator<Item = &'a TreePath>,
        own_paths: impl IntoIterator<Item = &'b TreePath>,
    ) -> Self {
        let own: HashSet<_> = own_paths.into_iter().flat_map(folders_and_file).collect();
        let mut spellings = Self::default();
        for name in gits_paths.into_iter().flat_map(folders_and_file) {
            if spellings.known_to_git.insert(name) && !own.contains(name) {
                spellings.unmatched.entry(spelling_key(name)).or_insert(name);
            }
        }
        spellings
    }

    /// git's spelling of the file. For a file that git does not have, it is git's spelling of the nearest folder.
    pub fn of(&self, path: &TreePath) -> TreePath {
        if self.unmatched.is_empty() {
            return path.clone();
        }
        let outermost_first: Vec<_> = folders_and_file(path).collect();
        for name in outermost_first.into_iter().rev() {
            if self.known_to_git.contains(name) {
                break;
            }
            if let Some(gits_name) = self.unmatched.get(&spelling_key(name)) {
                return TreePath::from_bytes(&[gits_name, &path.as_bytes()[name.len()..]].concat());
            }
        }
        path.clone()
    }
}

fn folders_and_file(path: &TreePath) -> impl Iterator<Item = &[u8]> {
    path.folders().chain([path.as_bytes()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(names: &str) -> Vec<TreePath> {
        names.split(' ').map(|name| TreePath::from_bytes(name.as_bytes())).collect()
    }

    #[test]
    fn a_path_takes_gits_spelling_unless_it_was_renamed() {
        for (in_git, own, wanted) in [
            ("Util.sh", "util.sh", "Util.sh"),
            ("Util.sh", "Util.sh util.sh", "Util.sh util.sh"),
            ("Lib/a", "lib/a lib/new", "Lib/a Lib/new"),
            ("Lib/a", "Lib/a lib/a", "Lib/a lib/a"),
            ("Src/a src/b", "Src/a Src/b Src/c", "Src/a src/b Src/c"),
            ("README readme", "readme", "readme"),
            ("caf\u{e9}", "cafe\u{301}", "caf\u{e9}"),
            ("\u{c9}t\u{e9}/a", "\u{e9}t\u{e9}/a", "\u{c9}t\u{e9}/a"),
            ("Lib", "lib/a", "lib/a"),
        ] {
            let (in_git, own) = (paths(in_git), paths(own));
            let spellings = GitSpellings::between(&in_git, &own);
            let spelt: Vec<_> = own.iter().map(|path| spellings.of(path)).collect();
            assert_eq!(spelt, paths(wanted));
        }
    }
}
