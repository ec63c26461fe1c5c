//! Decides, file by file, which part of a change is the fix and which is its tests.

use std::collections::BTreeSet;

use anyhow::Result;

use super::lost_lines::{AddedLines, MAX_SEARCHED_LINES};
use super::mentions::looks_like_test_name;
use super::protected::Protected;
use super::recipes::{self, is_recipe};
use super::vocabulary::{ChangedNames, definitions};
use super::{doctests, inline_tests};
use crate::lab::paths::file_name;
use crate::model::change_summary::LostLines;
use crate::model::text;
use crate::snapshots::{Change, Entry, Snapshots};

/// A change, classified into fix and tests. Each `to_` list holds the changes that lead from the tree with the whole
/// change to the [`VersionKind`](crate::model::experiment::VersionKind) of that name.
#[derive(Default)]
pub struct ClassifiedChange {
    pub to_start: Vec<Change>,
    pub to_without_fix: Vec<Change>,
    pub to_original_tests: Vec<Change>,
    pub to_original_recipes: Vec<Change>,
    /// Files that had tests at the start, and whose tests have changed.
    pub edited_test_files: Vec<String>,
    pub lost_lines: Vec<LostLines>,
    /// Words that may be names of tests, and that their files did not have at the start.
    pub new_words_in_tests: BTreeSet<String>,
    /// Changed files that are not tests. Any recipe among them may change what a command runs.
    pub may_change_commands: Vec<String>,
    pub vocabulary: ChangedNames,
}

pub fn classify(changes: &[Change], protected: &Protected, snapshots: &Snapshots) -> Result<ClassifiedChange> {
    let mut added_tests = Vec::new();
    for change in changes {
        let path = change.path.text();
        if change.from.is_none() && protected.covers(&path) {
            added_tests.push(file_name(&path).to_owned());
        }
    }
    let mut classifier = ChangeClassifier {
        classified: ClassifiedChange::default(),
        snapshots,
        added_tests,
        added_lines: AddedLines::default(),
    };
    for change in changes {
        if !change.ignored {
            classifier.classified.to_start.push(change.reversed());
        }
        if protected.covers(&change.path.text()) {
            classifier.classify_protected_file(change)?;
        } else if !change.ignored {
            classifier.classify_other_file(change)?;
        }
    }
    Ok(classifier.finish())
}

struct ChangeClassifier<'a> {
    classified: ClassifiedChange,
    snapshots: &'a Snapshots,
    /// The names of the protected files that the change adds.
    added_tests: Vec<String>,
    added_lines: AddedLines,
}

/// A file's text before and after the change. A missing file has empty text.
#[derive(Default)]
struct FileVersions {
    old: String,
    new: String,
}

impl ChangeClassifier<'_> {
    fn classify_protected_file(&mut self, change: &Change) -> Result<()> {
        self.classified.to_original_tests.push(change.reversed());
        let FileVersions { old, new } = self.read(change)?;
        self.note_new_words(&old, &new);
        if change.from.is_some() {
            self.note_edited_tests(&change.path.text(), &old, &new);
        } else {
            self.added_lines.compare("", &new);
        }
        Ok(())
    }

    fn classify_other_file(&mut self, change: &Change) -> Result<()> {
        let path = change.path.to_string();
        let name = file_name(&path);
        let versions = self.read(change)?;
        self.classified.vocabulary.note_source(&path, &versions.old, &versions.new);

        let may_hold_tests = inline_tests::can_split(name) || name.ends_with(".py");
        if (is_recipe(name) || is_build_file(name)) && self.lists_an_added_test(&versions) {
            // The build cannot run once the new test is removed, so this file is also reverted with the tests.
            self.classified.to_original_tests.push(change.reversed());
            self.classified.to_without_fix.push(change.reversed());
        } else if !is_recipe(name) && !may_hold_tests {
            self.classified.to_without_fix.push(change.reversed());
        } else {
            self.split_fix_from_inline_tests(change, &versions)?;
            if is_recipe(name) && recipes::rewrites_tests(name, &versions.old, &versions.new) {
                self.classified.to_original_recipes.push(change.reversed());
            }
        }
        if recipes::changes_commands(name, &versions.old, &versions.new) {
            self.classified.may_change_commands.push(path);
        }
        Ok(())
    }

    fn lists_an_added_test(&self, recipe: &FileVersions) -> bool {
        self.added_tests.iter().any(|test| recipe.new.contains(test) && !recipe.old.contains(test))
    }

    /// Classifies a file that may contain tests: Rust's `#[cfg(test)]` items, doctests, or a runner's settings.
    fn split_fix_from_inline_tests(&mut self, change: &Change, versions: &FileVersions) -> Result<()> {
        let mut to_without_fix = change.reversed();
        let Some(entry) = &change.to else {
            self.classified.to_without_fix.push(to_without_fix);
            return Ok(());
        };
        let path = change.path.to_string();
        let name = file_name(&path);

        let mut fix_with_original_tests = None;
        if inline_tests::can_split(name) {
            let old = inline_tests::split(name, &versions.old);
            let new = inline_tests::split(name, &versions.new);
            if old.tests() != new.tests() {
                fix_with_original_tests = Some(inline_tests::join(&new, &old));
                if change.from.is_some() {
                    to_without_fix.to = Some(self.store(&inline_tests::join(&old, &new), entry)?);
                }
                self.note_new_words(&old.tests(), &new.tests());
                if old.tests().is_empty() {
                    self.added_lines.compare("", &new.tests());
                } else {
                    self.note_edited_tests(&path, &old.tests(), &new.tests());
                }
            }
        }
        let with_new_doctests = fix_with_original_tests.as_deref().unwrap_or(&versions.new);
        if let Some(with_old_doctests) = doctests::restore(name, &versions.old, with_new_doctests) {
            self.note_edited_tests(&path, &with_old_doctests, with_new_doctests);
            fix_with_original_tests = Some(with_old_doctests);
        }

        if let Some(contents) = fix_with_original_tests {
            let stand_in = self.store(&contents, entry)?;
            self.classified.to_original_tests.push(change.then(Some(stand_in)));
        }
        self.classified.to_without_fix.push(to_without_fix);
        Ok(())
    }

    fn note_edited_tests(&mut self, path: &str, old: &str, new: &str) {
        if self.classified.edited_test_files.last().is_none_or(|last| last != path) {
            self.classified.edited_test_files.push(path.into());
        }
        let lines = self.added_lines.compare(old, new);
        if !lines.is_empty() {
            self.classified.lost_lines.push(LostLines {
                file: path.into(),
                lines,
                names: definitions(old).into_iter().map(String::from).collect(),
            });
        }
    }

    /// Drops the removed lines that the change has put back elsewhere. Call it once every file has been classified.
    fn finish(mut self) -> ClassifiedChange {
        let mut searched = 0;
        for lost in &mut self.classified.lost_lines {
            lost.lines.retain(|line| {
                searched += 1;
                searched > MAX_SEARCHED_LINES || !self.added_lines.restores(line)
            });
            lost.lines = lost.lines.iter().map(|line| text::headline(line, 80)).collect();
        }
        self.classified.lost_lines.retain(|lost| !lost.lines.is_empty());
        self.classified
    }

    fn note_new_words(&mut self, old: &str, new: &str) {
        self.classified.vocabulary.note_tests(old, new);
        for word in possible_test_names(new).difference(&possible_test_names(old)) {
            self.classified.new_words_in_tests.insert((*word).to_owned());
        }
    }

    /// Reads both versions of a file. An ignored file may hold secrets, so it is treated as empty.
    fn read(&self, change: &Change) -> Result<FileVersions> {
        if change.ignored {
            return Ok(FileVersions::default());
        }
        Ok(FileVersions { old: self.text_of(change.from.as_ref())?, new: self.text_of(change.to.as_ref())? })
    }

    fn text_of(&self, entry: Option<&Entry>) -> Result<String> {
        match entry {
            Some(entry) => Ok(String::from_utf8_lossy(&self.snapshots.read(entry)?).into_owned()),
            None => Ok(String::new()),
        }
    }

    /// Stores `contents` as a new entry with the same mode as `entry`.
    fn store(&self, contents: &str, entry: &Entry) -> Result<Entry> {
        self.snapshots.entry_for(contents.as_bytes(), entry.mode)
    }
}

/// Whether the file can list the sources of a build, as `meson.build`, `BUILD` or `Shop.csproj` does.
fn is_build_file(name: &str) -> bool {
    [".build", "BUILD", ".bazel", ".am", ".mk", ".cmake", "proj", ".cabal"].iter().any(|ending| name.ends_with(ending))
}

fn possible_test_names(source: &str) -> BTreeSet<&str> {
    text::words(source).filter(|word| looks_like_test_name(word)).chain(definitions(source)).collect()
}
