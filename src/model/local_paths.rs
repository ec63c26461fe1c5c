//! Takes this machine's paths out of text that others will read.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::text;

/// What can stand before a path. After anything else, a slash is in the middle of one.
const BOUNDARY: &str = r#"(^|[\s"'`(\[{<=:,;*|@]|file://|\s-[A-Za-z])"#;
/// These are the same on every machine, and a bug may well be about them.
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/dev", "/etc", "/proc", "/sys", "/usr"];
const SCRATCH_FOLDER: &str = ".daveloop/scratch";

static ABSOLUTE_PATH: LazyLock<Regex> =
    LazyLock::new(|| text::compile(&format!(r#"{BOUNDARY}((?:~?/|[A-Za-z]:[\\/])[^\s"'`)\]}}>:,;*|]+)"#)));
static SCRATCH_FILE: LazyLock<Regex> =
    LazyLock::new(|| text::compile(r#"[\w./-]*\.daveloop[/\\]scratch(?:[^\s"'`)\],;]*\w)?/?"#));

pub struct LocalPaths {
    /// Finds the top folders of the project and of its copy.
    projects: Vec<Regex>,
    exists: fn(&Path) -> bool,
}

impl LocalPaths {
    /// `exists` looks on the disk. It tells a path such as `/home/ann` from a route such as `/home/feed`.
    pub fn new(project_folders: &[&Path], exists: fn(&Path) -> bool) -> Self {
        let mut projects = Vec::new();
        for folder in project_folders.iter().filter(|folder| folder.parent().is_some()) {
            let folder = regex::escape(&folder.to_string_lossy());
            projects.push(text::compile(&format!(r#"{BOUNDARY}{folder}([/\\]|\.?(?:$|[\s"'`)\]>:,;*]))"#)));
        }
        Self { projects, exists }
    }

    /// A path in the project starts from its top, and of any other only the last name is left.
    pub fn hide(&self, words: &str) -> String {
        let mut words = words.to_owned();
        for project in &self.projects {
            words = project.replace_all(&words, from_the_top).into_owned();
        }
        ABSOLUTE_PATH.replace_all(&words, |found: &Captures| format!("{}{}", &found[1], self.shorten(&found[2]))).into()
    }

    fn shorten<'a>(&self, path: &'a str) -> &'a str {
        if !self.is_local(Path::new(path)) {
            return path;
        }
        path.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or(path)
    }

    fn is_local(&self, path: &Path) -> bool {
        if SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
            return false;
        }
        // The file itself may be gone by now, so a folder above it will do. One such as `/home` is on every machine.
        let is_particular = |folder: &&Path| folder.parent().and_then(Path::parent).is_some();
        path.ancestors().filter(is_particular).any(self.exists)
    }
}

fn from_the_top(found: &Captures) -> String {
    let before = found[1].trim_start_matches("file://");
    match &found[2] {
        "/" | "\\" => before.to_owned(),
        after => format!("{before}.{after}"),
    }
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
    use super::*;

    #[test]
    fn paths_of_this_machine_go_and_other_slashes_stay() {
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

    #[test]
    fn scratch_files_are_not_named() {
        let account = "See `app/.daveloop/scratch/test_a.py::test_b`, or ./.daveloop/scratch/run.sh.";
        assert_eq!(without_scratch_files(account), "See `(a private file)`, or (a private file).");
    }
}
