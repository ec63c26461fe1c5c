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
    git_names: HashSet<&'a [u8]>,
    /// The same names, by their spelling keys.
    by_key: HashMap<Vec<u8>, &'a [u8]>,
    /// The keys of the files and folders that are being renamed in case.
    renamed: HashSet<Vec<u8>>,
}

impl<'a> GitSpellings<'a> {
    /// `own_paths` are those that will be translated. If they spell one name in two ways, that is a rename, and neither
    /// spelling is changed.
    pub fn new(root: &Path, git_paths: impl IntoIterator<Item = &'a TreePath>, own_paths: &[&TreePath]) -> Self {
        if ignores_case(root) { Self::between(git_paths, own_paths) } else { Self::default() }
    }

    fn between(git_paths: impl IntoIterator<Item = &'a TreePath>, own_paths: &[&TreePath]) -> Self {
        let mut spellings = Self::default();
        for name in git_paths.into_iter().flat_map(folders_and_file) {
            if spellings.git_names.insert(name) {
                spellings.by_key.entry(spelling_key(name)).or_insert(name);
            }
        }
        let mut first_spellings = HashMap::new();
        for name in own_paths.iter().copied().flat_map(folders_and_file) {
            if *first_spellings.entry(spelling_key(name)).or_insert(last_part(name)) != last_part(name) {
                spellings.renamed.insert(spelling_key(name));
            }
        }
        spellings
    }

    /// git's spelling of the file. For a file that git does not have, only the folders are changed.
    pub fn of(&self, path: &TreePath) -> TreePath {
        let mut spelt = Vec::new();
        let mut is_in_renamed_folder = false;
        for name in folders_and_file(path) {
            let key = spelling_key(name);
            let is_renamed = self.renamed.contains(&key);
            let unchanged = [&spelt, last_part(name)].concat();
            let is_settled = is_renamed || self.git_names.contains(&unchanged[..]);
            // git can spell one folder in two ways, for different files.
            let may_take = |git_name: &[u8]| !is_in_renamed_folder || git_name.starts_with(&spelt);
            spelt = match self.by_key.get(&key) {
                Some(git_name) if !is_settled && may_take(git_name) => git_name.to_vec(),
                _ => unchanged,
            };
            is_in_renamed_folder |= is_renamed;
        }
        TreePath::from_bytes(&spelt)
    }
}

/// The last part of a path, with its `/` if it is a folder.
fn last_part(path: &[u8]) -> &[u8] {
    path.split_inclusive(|byte| *byte == b'/').next_back().unwrap_or(path)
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
    fn a_path_takes_the_spelling_in_git_unless_it_was_renamed() {
        for (in_git, own, wanted) in [
            ("Util.sh", "util.sh", "Util.sh"),
            ("Util.sh", "Util.sh util.sh", "Util.sh util.sh"),
            ("Lib/a", "lib/a lib/new", "Lib/a Lib/new"),
            ("Lib/a", "Lib/a lib/a", "Lib/a lib/a"),
            ("Src/a src/b", "Src/a Src/b Src/c", "Src/a src/b Src/c"),
            ("Lib/Util.py", "lib/Util.py lib/util.py", "Lib/Util.py Lib/util.py"),
            ("Lib/Util.py", "Lib/util.py lib/util.py", "Lib/Util.py lib/util.py"),
            ("README readme", "readme", "readme"),
            ("caf\u{e9}", "cafe\u{301}", "caf\u{e9}"),
            ("\u{c9}t\u{e9}/a", "\u{e9}t\u{e9}/a", "\u{c9}t\u{e9}/a"),
            ("Lib", "lib/a", "lib/a"),
        ] {
            let (in_git, own) = (paths(in_git), paths(own));
            let spellings = GitSpellings::between(&in_git, &Vec::from_iter(&own));
            let spelt: Vec<_> = own.iter().map(|path| spellings.of(path)).collect();
            assert_eq!(spelt, paths(wanted));
        }
    }
}
