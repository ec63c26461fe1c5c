//! Finds and hides the text that must not be published: secrets, values from `.env` files, and uncommitted lines.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::text_index::TextIndex;
use crate::model::ids::CommitId;
use crate::model::secrets::{MIN_SECRET_BYTES, NamedValue, secrets_in_file};
use crate::model::state::State;
use crate::model::text;
use crate::process::known_secrets;
use crate::run::project::Project;
use crate::run::{MAX_UNCOMMITTED_PATHS, secret_sources};
use crate::snapshots::{Entry, Files, Mode, Snapshots, TreePath, WorkTree};

/// A shorter line, such as `return None`, is as likely to be the agent's own as a copy of the user's.
const MIN_LINE_BYTES: usize = 12;

/// Anybody who uses a module writes the same line to import it.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(r"^(#!|#include |(import|use|using|package|require|require_relative) |from \S+ import )|= require\(")
});

/// Where a private text comes from.
pub enum PrivateSource {
    /// The name of the variable or option that holds it.
    Secret(String),
    /// The uncommitted file that it is a line of.
    UncommittedLine(TreePath),
}

pub struct PrivateText {
    /// The lines of one file share their source.
    texts: TextIndex<Rc<PrivateSource>>,
    /// The user's uncommitted files, for recognising a whole copy of one.
    files: Vec<(TreePath, Entry)>,
    snapshots: Snapshots,
    work_tree: WorkTree,
    /// The commit at which the run began. Whatever it holds is not private.
    start: Option<CommitId>,
}

impl PrivateText {
    pub fn of_run(project: &Project, run: &State) -> Result<Self> {
        let snapshots = project.checkout().snapshots().clone();
        let work_tree = project.repository_for("a commit")?.work_tree();
        let mut secrets = secrets_of(project, run, &snapshots)?;
        let committed = match &run.start_commit {
            Some(commit) => work_tree.committed(commit)?.files,
            None => Files::new(),
        };
        let mut texts = TextIndex::new();
        let mut files = Vec::new();
        for (path, entry) in users_work(run, &snapshots, &work_tree, &committed)? {
            let contents = snapshots.read(&entry)?;
            let text = String::from_utf8_lossy(&contents);
            // The user has handed a bug report over, even if they keep it in the project.
            if run.header.bug().trim().ends_with(text.trim()) {
                continue;
            }
            if !contents.contains(&0) {
                let before = match (&run.start_commit, committed.get(&path)) {
                    (Some(commit), Some(committed)) => work_tree.checked_out(commit, &path, committed)?,
                    _ => Vec::new(),
                };
                let source = Rc::new(PrivateSource::UncommittedLine(path.clone()));
                for line in new_lines(&String::from_utf8_lossy(&before), &text) {
                    texts.insert(line, source.clone());
                    secrets.extend(secrets_in_file(line));
                }
            }
            files.push((path, entry));
        }
        for NamedValue { name, value } in secrets {
            for line in value.lines().filter(|line| line.len() >= MIN_SECRET_BYTES) {
                texts.insert(line, Rc::new(PrivateSource::Secret(name.clone())));
            }
        }
        Ok(Self { texts, files, snapshots, work_tree, start: run.start_commit.clone() })
    }

    /// The first private text that `after` holds and `before` does not, and its source.
    pub fn first_added<'a>(&self, before: &str, after: &'a str) -> Option<(&'a str, &PrivateSource)> {
        let known: HashSet<_> = self.texts.find_in(before).into_iter().map(|(text, _)| text).collect();
        let mut found = self.texts.find_in(after).into_iter();
        let (text, source) = found.find(|(text, _)| !known.contains(text) && !self.is_public(text))?;
        Some((text, source))
    }

    /// The user's uncommitted file that has the same `contents` as the file `path`, if there is another such file.
    pub fn original_of(&self, path: &TreePath, contents: &[u8]) -> Result<Option<&TreePath>> {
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

/// The lines of `after` that `before` lacks, if they are distinctive enough to be recognised.
fn new_lines<'a>(before: &str, after: &'a str) -> Vec<&'a str> {
    let known: HashSet<_> = before.lines().map(str::trim).collect();
    after
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= MIN_LINE_BYTES && !known.contains(line) && !IMPORT.is_match(line))
        .collect()
}
