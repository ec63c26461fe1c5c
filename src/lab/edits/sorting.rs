//! Decides, file by file, which part of a change is the fix and which is its tests.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use similar::{ChangeTag, TextDiff};

use super::mentions::looks_like_test_name;
use super::protected::Protected;
use super::recipes::{self, is_recipe};
use super::vocabulary::{Vocabulary, definitions};
use super::{doctests, inline_tests, reach};
use crate::lab::paths::file_name;
use crate::model::change_summary::LostLines;
use crate::model::text;
use crate::snapshots::{Change, Entry, Snapshots};

/// Each `to_` list leads from the tree with the whole change to the [`Tree`](crate::model::experiment::Tree) named.
#[derive(Default)]
pub struct Sorted {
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
    /// The change to the tests is more than new files that keep to themselves.
    pub touches_old_tests: bool,
    /// A file or a module that is no test was removed, and may have taken tests with it.
    pub removes_source: bool,
    pub vocabulary: Vocabulary,
}

pub fn sort(changes: &[Change], protected: &Protected, snapshots: &Snapshots) -> Result<Sorted> {
    let mut added_tests = Vec::new();
    for change in changes {
        let path = change.path.text();
        if change.from.is_none() && protected.covers(&path) {
            added_tests.push(file_name(&path).to_owned());
        }
    }
    let mut sorter = Sorter { sorted: Sorted::default(), snapshots, added_tests };
    for change in changes {
        if !change.ignored {
            sorter.sorted.to_start.push(change.reversed());
        }
        if protected.covers(&change.path.text()) {
            sorter.sort_protected_file(change)?;
        } else if !change.ignored {
            sorter.sort_other_file(change)?;
        }
    }
    Ok(sorter.sorted)
}

struct Sorter<'a> {
    sorted: Sorted,
    snapshots: &'a Snapshots,
    /// The names of the protected files that the change adds.
    added_tests: Vec<String>,
}

/// A file before and after the change. One that is not there is empty.
#[derive(Default)]
struct Versions {
    old: String,
    new: String,
}

impl Sorter<'_> {
    fn sort_protected_file(&mut self, change: &Change) -> Result<()> {
        self.sorted.to_original_tests.push(change.reversed());
        let Versions { old, new } = self.read(change)?;
        self.note_new_words(&old, &new);
        if change.from.is_some() {
            self.note_edited_tests(&change.path.text(), &old, &new);
        } else if change.ignored || reach::can_reach_other_tests(&change.path.text(), &new) {
            self.sorted.touches_old_tests = true;
        }
        Ok(())
    }

    fn sort_other_file(&mut self, change: &Change) -> Result<()> {
        let path = change.path.to_string();
        let name = file_name(&path);
        let versions = self.read(change)?;
        self.sorted.vocabulary.note_source(&path, &versions.old, &versions.new);
        self.sorted.removes_source |= change.to.is_none() || reach::removes_module(name, &versions.old, &versions.new);

        let may_hold_tests = inline_tests::can_split(name) || name.ends_with(".py");
        if !is_recipe(name) && !may_hold_tests {
            self.sorted.to_without_fix.push(change.reversed());
            self.sorted.may_change_commands.push(path);
            return Ok(());
        }

        if is_recipe(name) && self.lists_an_added_test(&versions) {
            self.sorted.touches_old_tests = true;
            // Such a recipe cannot run once the test is set aside, so it goes back with the tests as well.
            self.sorted.to_original_tests.push(change.reversed());
            self.sorted.to_without_fix.push(change.reversed());
        } else {
            self.split_fix_from_inline_tests(change, &versions)?;
            if is_recipe(name) && recipes::rewrites_tests(name, &versions.old, &versions.new) {
                self.sorted.to_original_recipes.push(change.reversed());
            }
        }
        if recipes::changes_commands(name, &versions.old, &versions.new) {
            self.sorted.may_change_commands.push(path);
        }
        Ok(())
    }

    fn lists_an_added_test(&self, recipe: &Versions) -> bool {
        self.added_tests.iter().any(|test| recipe.new.contains(test) && !recipe.old.contains(test))
    }

    /// For a file that may have tests inside it: Rust's `#[cfg(test)]` items, doctests, a runner's settings.
    fn split_fix_from_inline_tests(&mut self, change: &Change, versions: &Versions) -> Result<()> {
        let mut to_without_fix = change.reversed();
        let Some(entry) = &change.to else {
            self.sorted.to_without_fix.push(to_without_fix);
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
                // What can be split off a manifest is a runner's settings.
                self.sorted.touches_old_tests |= reach::is_settings(name) || reach::has_global_effect(&new.tests());
                if change.from.is_some() {
                    to_without_fix.to = Some(self.store(&inline_tests::join(&old, &new), entry)?);
                }
                self.note_new_words(&old.tests(), &new.tests());
                if !old.tests().is_empty() {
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
            self.sorted.to_original_tests.push(change.then(Some(stand_in)));
        }
        self.sorted.to_without_fix.push(to_without_fix);
        Ok(())
    }

    fn note_edited_tests(&mut self, path: &str, old: &str, new: &str) {
        self.sorted.touches_old_tests = true;
        if self.sorted.edited_test_files.last().is_none_or(|last| last != path) {
            self.sorted.edited_test_files.push(path.into());
        }
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
        let mut lines = Vec::new();
        for line in diff.iter_all_changes() {
            if line.tag() == ChangeTag::Delete && !line.value().trim().is_empty() {
                lines.push(text::headline(line.value(), 80));
            }
        }
        if !lines.is_empty() {
            self.sorted.lost_lines.push(LostLines {
                file: path.into(),
                lines,
                names: definitions(old).into_iter().map(String::from).collect(),
            });
        }
    }

    fn note_new_words(&mut self, old: &str, new: &str) {
        self.sorted.vocabulary.note_tests(old, new);
        for word in possible_test_names(new).difference(&possible_test_names(old)) {
            self.sorted.new_words_in_tests.insert((*word).to_owned());
        }
    }

    /// An ignored file may hold secrets, so it reads as empty.
    fn read(&self, change: &Change) -> Result<Versions> {
        if change.ignored {
            return Ok(Versions::default());
        }
        Ok(Versions { old: self.text_of(change.from.as_ref())?, new: self.text_of(change.to.as_ref())? })
    }

    fn text_of(&self, entry: Option<&Entry>) -> Result<String> {
        match entry {
            Some(entry) => Ok(String::from_utf8_lossy(&self.snapshots.read(entry)?).into_owned()),
            None => Ok(String::new()),
        }
    }

    /// Stores other contents for the file that `entry` stands for.
    fn store(&self, contents: &str, entry: &Entry) -> Result<Entry> {
        self.snapshots.entry_for(contents.as_bytes(), entry.mode)
    }
}

fn possible_test_names(source: &str) -> BTreeSet<&str> {
    text::words(source).filter(|word| looks_like_test_name(word)).chain(definitions(source)).collect()
}
