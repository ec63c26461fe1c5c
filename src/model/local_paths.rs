//! Removes local paths from text that other people will read.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::text;

/// Characters that can precede a path, besides white space. After any other, a slash is inside a path or URL.
const BEFORE_A_PATH: &str = "\"'`([{<=:,;*|@";
const AFTER_A_PATH: &str = "\"'`)]}>:,;*|";
const SEPARATORS: [char; 2] = ['/', '\\'];
/// These are the same on every machine, and a bug may well be about them.
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/dev", "/etc", "/proc", "/sys", "/usr"];
const SCRATCH_FOLDER: &str = ".daveloop/scratch";

static SCRATCH_FILE: LazyLock<Regex> =
    LazyLock::new(|| text::compile(r#"[\w./-]*\.daveloop[/\\]scratch(?:[^\s"'`)\],;]*\w)?/?"#));

pub struct LocalPaths {
    /// The top folders of the project and of its copy.
    projects: Vec<String>,
    exists: fn(&Path) -> bool,
}

impl LocalPaths {
    /// `exists` checks the disk, to distinguish a path such as `/home/ann` from a URL route such as `/home/feed`.
    pub fn new(project_folders: &[&Path], exists: fn(&Path) -> bool) -> Self {
        let below_the_root = project_folders.iter().filter(|folder| folder.parent().is_some());
        Self { projects: below_the_root.map(|folder| folder.display().to_string()).collect(), exists }
    }

    /// Makes paths in the project relative to its root, and shortens other local paths to their last component.
    pub fn hide(&self, words: &str) -> String {
        let words = words.replace("file:///", "/");
        let mut shown = String::new();
        let mut rest = words.as_str();
        while let Some(next) = rest.chars().next() {
            if !is_absolute(rest) || !can_precede_path(&shown) {
                shown.push(next);
                rest = &rest[next.len_utf8()..];
            } else if let Some(after) = self.after_project(rest) {
                match after.strip_prefix(SEPARATORS) {
                    Some(in_project) => rest = in_project,
                    None => {
                        shown.push('.');
                        rest = after;
                    }
                }
            } else {
                // The colon of a drive, as in `C:`, does not end the path.
                let start = rest.find(SEPARATORS).unwrap_or_default();
                let (path, after) = rest.split_at(rest[start..].find(ends_path).map_or(rest.len(), |end| start + end));
                shown += self.shorten(path);
                rest = after;
            }
        }
        shown
    }

    /// If `words` starts with a project folder, returns the text after it.
    fn after_project<'a>(&self, words: &'a str) -> Option<&'a str> {
        for after in self.projects.iter().filter_map(|project| words.strip_prefix(project)) {
            let after_full_stop = after.strip_prefix('.').unwrap_or(after);
            if after.starts_with(SEPARATORS) || after_full_stop.chars().next().is_none_or(ends_path) {
                return Some(after);
            }
        }
        None
    }

    fn shorten<'a>(&self, path: &'a str) -> &'a str {
        if !self.is_local(Path::new(path)) {
            return path;
        }
        path.rsplit(SEPARATORS).find(|name| !name.is_empty()).unwrap_or(path)
    }

    fn is_local(&self, path: &Path) -> bool {
        if SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
            return false;
        }
        // The file may have been deleted, so an existing ancestor is enough. Top-level folders such as `/home` do not
        // count, because every machine has them.
        let is_below_top_level = |folder: &&Path| folder.parent().and_then(Path::parent).is_some();
        path.ancestors().filter(is_below_top_level).any(self.exists)
    }
}

fn is_absolute(words: &str) -> bool {
    match words.as_bytes() {
        [b'/', ..] | [b'~', b'/', ..] => true,
        [drive, b':', b'/' | b'\\', ..] => drive.is_ascii_alphabetic(),
        _ => false,
    }
}

fn can_precede_path(before: &str) -> bool {
    // A compiler takes a folder right after its flag, as in `-I/home/ann/include`.
    let ends_in_flag = matches!(before.as_bytes(), [.., b' ', b'-', letter] if letter.is_ascii_alphabetic());
    ends_in_flag || before.chars().next_back().is_none_or(|last| last.is_whitespace() || BEFORE_A_PATH.contains(last))
}

fn ends_path(char: char) -> bool {
    char.is_whitespace() || AFTER_A_PATH.contains(char)
}

/// Whether this names one of the agent's scratch files, which are in no commit.
pub fn names_scratch_file(words: &str) -> bool {
    words.replace('\\', "/").contains(SCRATCH_FOLDER)
}

pub fn without_scratch_files(words: &str) -> String {
    SCRATCH_FILE.replace_all(words, "(a private file)").into_owned()
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn local_paths_are_hidden_and_other_slashes_are_kept() {
        let exists = |path: &Path| ["/home", "/home/ann", "/tmp/venv", "/dev/null"].map(Path::new).contains(&path);
        let paths = LocalPaths::new(&[Path::new("/home/ann/my shop"), Path::new("/copies/7")], exists);
        for (written, wanted) in [
            ("In `/home/ann/my shop/src/a.py:3` and /copies/7/b.py.", "In `src/a.py:3` and b.py."),
            ("cd '/home/ann/my shop' && PYTHONPATH=/copies/7 make", "cd '.' && PYTHONPATH=. make"),
            ("/tmp/venv/bin/pytest -q (/home/ann/gone/notes.txt)", "pytest -q (notes.txt)"),
            ("cc -I/home/ann/inc -L/copies/7/lib |/tmp/venv/tee", "cc -Iinc -Llib |tee"),
            ("at file:///copies/7/a.js:1", "at a.js:1"),
            ("GET /home/feed, /copies/77 and a/copies/7/b", "GET /home/feed, /copies/77 and a/copies/7/b"),
            ("https://example.com/tmp/venv > /dev/null", "https://example.com/tmp/venv > /dev/null"),
        ] {
            assert_eq!(paths.hide(written), wanted);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn text_without_a_local_path_stays_as_it_is(words in "[a-c/~:. 語'\\\\-]*") {
            prop_assert_eq!(LocalPaths::new(&[Path::new("/shop")], |_| false).hide(&words), words);
        }
    }

    #[test]
    fn scratch_files_are_not_named() {
        let message = "See `app/.daveloop/scratch/test_a.py::test_b`, or ./.daveloop/scratch/run.sh.";
        assert_eq!(without_scratch_files(message), "See `(a private file)`, or (a private file).");
    }
}
