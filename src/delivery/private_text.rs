//! Finds and hides the text that must not be published: secrets, values from `.env` files, and uncommitted lines.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::text_index::TextIndex;
use crate::model::ids::CommitId;
use crate::model::place::Place;
use crate::model::secrets::{MIN_SECRET_BYTES, NamedValue, secrets_in_file};
use crate::model::state::State;
use crate::model::text;
use crate::process::known_secrets;
use crate::run::project::Project;
use crate::run::{MAX_UNCOMMITTED_PATHS, secret_sources};
use crate::snapshots::{Entry, Files, Mode, Snapshots, TreePath, WorkTree};

/// A shorter line, such as `return None`, is as likely to be the agent's own as a copy of the user's.
const MIN_LINE_BYTES: usize = 12;
/// The index of lines takes about as much memory as their text, so a push is refused rather than read more than this.
const MAX_LARGE_TEXT_BYTES: usize = 2 << 30;
/// As in git, a file is binary if it has a zero byte among this many of its first bytes.
const BINARY_TEST_BYTES: u64 = 8000;

/// Anybody who uses a module writes the same line to import it.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(r"^(#!|#include |(import|use|using|package|require|require_relative) |from \S+ import )|= require\(")
});

/// Where a private text comes from.
pub enum PrivateSource {
    /// The text is the value of the variable or option with this name.
    Secret(String),
    /// The text is an uncommitted line of this file.
    UncommittedLine(TreePath),
}

pub struct PrivateText {
    /// Every private text, with its source. The lines of one file share one source.
    texts: TextIndex<Rc<PrivateSource>>,
    /// The user's uncommitted files, for recognising a whole copy of one.
    files: Vec<(TreePath, Entry)>,
    /// The user's untracked files that are too large for a snapshot, and where they are on disk.
    large_files: Vec<(TreePath, PathBuf)>,
    snapshots: Snapshots,
    work_tree: WorkTree,
    /// The commit at which the run began. Whatever it holds is not private.
    start: Option<CommitId>,
}

impl PrivateText {
    pub fn of_run(project: &Project, run: &State) -> Result<Self> {
        let snapshots = project.checkout().snapshots().clone();
        let work_tree = project.repository_for("a commit")?.work_tree();
        let committed = match &run.start_commit {
            Some(commit) => work_tree.committed(commit)?.files,
            None => Files::new(),
        };
        let work = users_work(run, &snapshots, &work_tree, &committed)?;
        let start = run.start_commit.clone();
        let mut private =
            Self { texts: TextIndex::new(), files: Vec::new(), large_files: Vec::new(), snapshots, work_tree, start };
        private.add_secrets(secrets_of(project, run, &private.snapshots)?);
        for (path, entry) in work {
            let contents = private.snapshots.read(&entry)?;
            let text = String::from_utf8_lossy(&contents);
            // The user has handed a bug report over, even if they keep it in the project.
            if run.header.bug().trim().ends_with(text.trim()) {
                continue;
            }
            if !contents.contains(&0) {
                let before = match (&run.start_commit, committed.get(&path)) {
                    (Some(commit), Some(committed)) => private.work_tree.checked_out(commit, &path, committed)?,
                    _ => Vec::new(),
                };
                private.add_lines(&path, &String::from_utf8_lossy(&before), &text);
            }
            private.files.push((path, entry));
        }
        Ok(private)
    }

    /// Adds the user's untracked files that are too large for a snapshot. Reading them takes time, so they are added
    /// only before a push.
    pub fn with_large_files(mut self, project: &Project, run: &State) -> Result<Self> {
        let checkout = project.checkout_for(&run.header);
        let turns_in_folder = if run.header.place == Place::UsersFolder { &run.turn_times[..] } else { &[] };
        let mut paths = checkout.large_untracked_files(turns_in_folder)?;
        if let Some(trees) = &run.trees {
            // A large file of the run's own is in the user's folder once the fix has been applied.
            let of_run = self.snapshots.changes(&trees.base, &trees.head)?;
            paths.retain(|path| !of_run.iter().any(|change| change.path == *path && change.from.is_none()));
        }
        let mut room = MAX_LARGE_TEXT_BYTES;
        for path in paths {
            let file = path.under(checkout.root());
            let contents = read_if_text(&file, room).with_context(|| format!("cannot read {path}"))?;
            ensure!(
                contents.len() < room,
                "your untracked files hold over 2 GiB of text, which is too much to check a push against; add {path} \
                 to .gitignore"
            );
            room -= contents.len();
            self.add_lines(&path, "", &String::from_utf8_lossy(&contents));
            self.large_files.push((path, file));
        }
        Ok(self)
    }

    /// Adds the lines that the user's `file` has in its version `after`, and not in `before`.
    fn add_lines(&mut self, file: &TreePath, before: &str, after: &str) {
        let source = Rc::new(PrivateSource::UncommittedLine(file.clone()));
        for line in new_lines(before, after) {
            self.texts.insert(line, source.clone());
            self.add_secrets(secrets_in_file(line));
        }
    }

    fn add_secrets(&mut self, secrets: Vec<NamedValue>) {
        for NamedValue { name, value } in secrets {
            for line in value.lines().filter(|line| line.len() >= MIN_SECRET_BYTES) {
                self.texts.insert(line, Rc::new(PrivateSource::Secret(name.clone())));
            }
        }
    }

    /// The first private text that `after` holds and `before` does not, and its source. Secrets come before lines,
    /// because the caller may quote a line.
    pub fn first_added<'a>(&self, before: &str, after: &'a str) -> Option<(&'a str, &PrivateSource)> {
        let mut found = self.texts.find_in(after);
        if found.is_empty() {
            return None;
        }
        let known: HashSet<_> = self.texts.find_in(before).into_iter().map(|(text, _)| text).collect();
        found.sort_by_key(|(_, source)| !matches!(source.as_ref(), PrivateSource::Secret(_)));
        let (text, source) = found.into_iter().find(|(text, _)| !known.contains(text) && !self.is_public(text))?;
        Some((text, source))
    }

    /// The user's uncommitted file that has the same `contents` as the file `path`, if there is another such file.
    pub fn original_of(&self, path: &TreePath, contents: &[u8]) -> Result<Option<&TreePath>> {
        for (own, file) in &self.large_files {
            if own != path && file.metadata()?.len() == contents.len() as u64 && fs::read(file)? == contents {
                return Ok(Some(own));
            }
        }
        if self.files.is_empty() {
            return Ok(None);
        }
        let stored = self.snapshots.entry_for(contents, Mode::File)?;
        let is_copy = |(own, entry): &&(TreePath, Entry)| own != path && entry.contents_id() == stored.contents_id();
        Ok(self.files.iter().find(is_copy).map(|(own, _)| own))
    }

    /// Replaces each private text in `words` with a label.
    pub fn hide(&self, words: &str) -> String {
        let mut found = self.texts.find_in(words);
        found.sort_by_key(|(text, _)| Reverse(text.len()));
        let mut hidden = words.to_owned();
        for (text, source) in found.into_iter().filter(|(text, _)| !self.is_public(text)) {
            hidden = match source.as_ref() {
                PrivateSource::Secret(name) => hidden.replace(text, &format!("[masked:{name}]")),
                PrivateSource::UncommittedLine(_) => hidden.replace(text, "[an uncommitted line]"),
            };
        }
        hidden
    }

    fn is_public(&self, text: &str) -> bool {
        self.start.as_ref().is_some_and(|commit| self.work_tree.commit_contains(commit, text))
    }
}

/// The run's known secrets, the values in `.env` files, and the secrets in the user's other small ignored files.
fn secrets_of(project: &Project, run: &State, snapshots: &Snapshots) -> Result<Vec<NamedValue>> {
    let mut secrets = secret_sources::dotenv_values(project);
    secrets.retain(|entry| !entry.is_ordinary());
    if let Some(trees) = &run.trees {
        for entry in snapshots.files(&trees.base.ignored)?.values() {
            secrets.extend(secrets_in_file(&String::from_utf8_lossy(&snapshots.read(entry)?)));
        }
    }
    secret_sources::recall_from_files(project, &run.header.id);
    secrets.extend(known_secrets());
    Ok(secrets)
}

/// The user's own versions of the files that may hold uncommitted work.
fn users_work(run: &State, snapshots: &Snapshots, work_tree: &WorkTree, committed: &Files) -> Result<Files> {
    let Some(trees) = &run.trees else { return Ok(Files::new()) };
    // The first snapshot may be gone if an earlier release has cleaned the store.
    let first = run.first_snapshot.as_ref().map(|first| &first.tree).filter(|tree| snapshots.read_object(tree).is_ok());
    let first = first.unwrap_or(&trees.base.tree);
    let mut files = snapshots.files(first)?;
    // Ids alone would also pick every file that git converts, such as those with CRLF line ends.
    let is_listed = |path: &TreePath| {
        run.uncommitted.len() >= MAX_UNCOMMITTED_PATHS
            || run.uncommitted.iter().any(|listed| path.text().starts_with(listed))
    };
    let unwatched = work_tree.hidden_from_status()?;
    files.retain(|path, entry| (is_listed(path) || unwatched.contains(path)) && committed.get(path) != Some(entry));
    // If the user edited nothing later, the later changes are those of the run's commands, and are not private.
    if run.has_later_edits_by_user {
        let edits = snapshots.tree_changes(first, &trees.base.tree)?;
        files.extend(edits.into_iter().filter_map(|edit| Some((edit.path, edit.to?))));
    }
    Ok(files)
}

/// Up to `limit` bytes of a text file, or nothing of a binary one.
fn read_if_text(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?.take(limit as u64);
    let mut contents = Vec::new();
    file.by_ref().take(BINARY_TEST_BYTES).read_to_end(&mut contents)?;
    if contents.contains(&0) {
        return Ok(Vec::new());
    }
    file.read_to_end(&mut contents)?;
    Ok(contents)
}

/// The lines of `after` that `before` lacks, if they are distinctive enough to be recognised.
fn new_lines<'a>(before: &str, after: &'a str) -> Vec<&'a str> {
    let known: HashSet<_> = before.lines().map(str::trim).collect();
    after
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= MIN_LINE_BYTES && !known.contains(line) && !IMPORT.is_match(line))
        .collect()
}
