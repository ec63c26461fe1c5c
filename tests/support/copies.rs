//! For runs in private copies, from which `..` does not lead to the lab.

use std::fs;

use serde_json::Value;

use super::lab::Lab;
use super::turns::sh;

/// The values of `--isolation` that work on this machine. `tests/real` insists on the mount.
pub fn forms() -> Vec<&'static str> {
    let overlay =
        "mkdir a b c && bwrap --dev-bind / / --overlay-src a --overlay b c a true; s=$?; chmod -R u+rwx c; exit $s";
    if Lab::empty().sh(overlay).code == 0 { vec!["copy", "mount"] } else { vec!["copy"] }
}

/// Like `pause`: creates `../busy` in the lab, and waits until the test creates `../go`.
pub fn pause_in_copy() -> Value {
    sh("touch \"$LAB/busy\"; until [ -e \"$LAB/go\" ]; do sleep 0.05; done")
}

impl Lab {
    /// Has every run work in a copy of this form.
    pub fn isolated(mut self, form: &str) -> Self {
        self.set("DAVELOOP_ISOLATE", "1");
        self.set("DAVELOOP_ISOLATION", form);
        self
    }

    /// How many private copies there are.
    pub fn copies(&self) -> usize {
        self.entries_if_present("../home/.local/state/daveloop/copies").len()
    }

    /// Each file and link of the project, with when anything about it last changed. Git's and daveloop's are left out.
    pub fn files_and_times(&self) -> String {
        let find = "find . -name .git -prune -o -name .daveloop -prune -o ! -type d -print | sort";
        let mut listing = String::new();
        for path in self.sh(find).exits(0).stdout.lines() {
            let file = self.project.join(path).symlink_metadata().unwrap();
            #[cfg(unix)]
            let changed =
                (std::os::unix::fs::MetadataExt::ctime(&file), std::os::unix::fs::MetadataExt::ctime_nsec(&file));
            #[cfg(windows)]
            let changed = file.modified().unwrap();
            // A link can lead to a folder or to nothing, and then it has no text.
            let target = fs::read_link(self.project.join(path)).ok();
            let text = self.project.join(path).is_file().then(|| self.read(path));
            listing += &format!("{path} {changed:?} {target:?} {text:?}\n");
        }
        assert!(!listing.is_empty(), "the project has no files to compare");
        listing
    }

    /// The result of the run whose title has these words.
    pub fn listed(&self, words: &str) -> Value {
        let runs = self.run(&["list", "--json"]).exits(0).lines();
        runs.into_iter().find(|run| run["title"].as_str().unwrap().contains(words)).unwrap()
    }
}
