//! Splits a change into the fix and its tests, and works out the trees that have only one of them.

mod classification;
mod doctests;
mod hunks;
pub mod inline_tests;
mod lost_lines;
mod mentions;
pub mod protected;
mod recipes;
mod shipped;
mod test_folders;
mod test_paths;
mod vocabulary;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::doctests::toggles_triple_quote;
pub use self::hunks::{FixHunk, is_documentation};
pub use self::mentions::runs_script;
pub use self::test_folders::TestFolders;

use self::classification::ClassifiedChange;
use self::protected::{Protected, is_named_like_a_check};
use self::recipes::is_recipe;
use self::shipped::ShippedCode;
use super::paths::file_name;
use super::runners::can_pick_tests;
use crate::checkout::Checkout;
use crate::model::change_summary::{ChangeSummary, EffectOnCommand};
use crate::model::experiment::VersionKind;
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::snapshots::{Change, Snapshots};

/// A larger file that a command names is treated as data rather than a script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// A change, split into the fix and its tests.
pub struct Edits {
    classified: ClassifiedChange,
    test_folders: TestFolders,
    root: PathBuf,
    /// Where commands run.
    dir: PathBuf,
}

impl Edits {
    /// Splits the `changes` that lead from `base` to `head`.
    pub fn classify(
        changes: &[Change],
        [base, head]: [&Snapshot; 2],
        mut protected: Protected,
        checkout: &Checkout,
        dir: &Path,
    ) -> Result<Self> {
        let snapshots = checkout.snapshots();
        let mut tests: Vec<_> =
            changes.iter().filter(|change| !change.ignored && protected.covers(&change.path.text())).collect();
        let mut test_folders = TestFolders::default();
        if !tests.is_empty() {
            let (old_files, new_files) = (snapshots.files(&base.tree)?, snapshots.files(&head.tree)?);
            // An old file is looked up at the start, so that the change cannot free a test by importing it.
            let mut at_start = ShippedCode::new(snapshots, &protected, &base.tree, &old_files);
            let mut with_change = ShippedCode::new(snapshots, &protected, &head.tree, &new_files);
            let mut shipped = Vec::new();
            for change in &tests {
                let code = if change.from.is_some() { &mut at_start } else { &mut with_change };
                if code.uses(&change.path)? {
                    shipped.push(change.path.text());
                }
            }
            for path in &shipped {
                protected.mark_as_shipped(path);
            }
            tests.retain(|change| protected.covers(&change.path.text()));
            test_folders = TestFolders::of(&tests, &protected, &old_files, &new_files);
        }
        let classified = classification::classify(changes, &protected, snapshots)?;
        Ok(Self { classified, test_folders, root: checkout.root().into(), dir: dir.into() })
    }

    /// Summarises the change for the judge. `commands` are the commands that show the bug or guard against it, other
    /// than the `suites`.
    pub fn summary(&self, commands: &[&CommandLine], suites: &[CommandLine]) -> ChangeSummary {
        let classified = &self.classified;
        let all_commands = commands.iter().copied().chain(suites);
        ChangeSummary {
            is_empty: classified.to_start.is_empty() && classified.to_original_tests.is_empty(),
            changes_source: classified.to_without_fix.iter().any(|change| change.from != change.to),
            test_files: paths(&classified.to_original_tests),
            edited_test_files: classified.edited_test_files.clone(),
            new_test_names: classified.new_words_in_tests.clone(),
            lost_lines: classified.lost_lines.clone(),
            effects: all_commands.map(|command| (command.to_string(), self.effect_on(command))).collect(),
            ..ChangeSummary::default()
        }
    }

    /// The changes that lead from the tree with the fix to `tree`, on which `command` is to run.
    pub fn changes_to(&self, tree: VersionKind, command: &CommandLine) -> Vec<Change> {
        match tree {
            // The changes that lead to the accepted tests are in `ChangeUnderTest::to_accepted_tests`.
            VersionKind::WithFix | VersionKind::AcceptedTests => Vec::new(),
            VersionKind::Start => self.classified.to_start.clone(),
            VersionKind::WithoutFix => self.changes_to_without_fix(command),
            VersionKind::OriginalTests => self.classified.to_original_tests.clone(),
            VersionKind::OriginalRecipes => self.changes_to_original_recipes(command),
        }
    }

    /// The changes that revert the tests, and the test scripts that `commands` run.
    pub fn changes_to_tests_of(&self, commands: &[&CommandLine]) -> Vec<Change> {
        let mut changes = self.classified.to_original_tests.clone();
        for change in &self.classified.to_without_fix {
            let is_script = commands.iter().any(|command| is_test_script_of(command, change));
            if is_script && changes.iter().all(|test| test.path != change.path) {
                changes.push(change.clone());
            }
        }
        changes
    }

    pub fn test_folders(&self) -> &TestFolders {
        &self.test_folders
    }

    pub fn changes_tests(&self) -> bool {
        !self.classified.to_original_tests.is_empty()
    }

    /// The hunks of the fix, excluding the test scripts that `commands` run.
    pub fn hunks(&self, commands: &[&CommandLine], snapshots: &Snapshots) -> Result<Vec<FixHunk>> {
        let mut revert = self.classified.to_without_fix.clone();
        revert.retain(|change| !commands.iter().any(|command| is_test_script_of(command, change)));
        hunks::split(revert, snapshots)
    }

    /// Whether `command` names a test or a script that exists only with the change.
    pub fn adds_test_run_by(&self, command: &CommandLine) -> bool {
        for change in self.classified.to_start.iter().filter(|change| change.to.is_none()) {
            let path = change.path.text();
            let is_test = self.classified.to_original_tests.iter().any(|test| test.path == change.path);
            if mentions::runs_script(command, &path) || (is_test && mentions::selects_test_file(command, &path)) {
                return true;
            }
        }
        mentions::test_names(command).any(|name| self.classified.new_words_in_tests.contains(&name))
    }

    fn changes_to_without_fix(&self, command: &CommandLine) -> Vec<Change> {
        self.classified.to_without_fix.iter().filter(|change| !is_test_script_of(command, change)).cloned().collect()
    }

    fn changes_to_original_recipes(&self, command: &CommandLine) -> Vec<Change> {
        let mut changes = self.classified.to_original_recipes.clone();
        changes.retain(|change| self.is_recipe_used_by(command, &change.path.text()));
        changes
    }

    fn effect_on(&self, command: &CommandLine) -> EffectOnCommand {
        let mut effect = EffectOnCommand {
            changed_recipe: self
                .classified
                .may_change_commands
                .iter()
                .find(|path| self.is_recipe_used_by(command, path))
                .cloned(),
            rewritten_recipes: paths(&self.changes_to_original_recipes(command)),
            can_pick_tests: self.changes_tests() && can_pick_tests(command, &self.dir),
            ..EffectOnCommand::default()
        };
        let vocabulary = &self.classified.vocabulary;
        let test_code_of = self.test_code_of(command);
        let is_used = |name: &str| vocabulary.in_tests.contains(name) || text::has_word(&test_code_of, name);
        let fix = self.changes_to_without_fix(command);
        let only_adds_files = fix.iter().all(|change| change.to.is_none());
        for change in &fix {
            let path = change.path.text();
            let stem = vocabulary::stem(&path);
            if change.to.is_none() && is_used(stem) {
                effect.new_names_used.insert(stem.into());
                if only_adds_files {
                    effect.only_new_file_used = Some(stem.into());
                }
            }
            let new_names = vocabulary.new_names.get(&*path).into_iter().flatten();
            effect.new_names_used.extend(new_names.filter(|name| is_used(name)).cloned());
        }
        effect
    }

    /// The text of the command, followed by the test scripts that it runs: those in `.daveloop`, and those that the
    /// change touches but that are not part of the fix.
    fn test_code_of(&self, command: &CommandLine) -> String {
        let mut files: Vec<_> = command
            .words()
            .into_iter()
            .filter(|word| word.contains(".daveloop"))
            .map(|word| self.dir.join(word))
            .collect();
        for change in self.classified.to_without_fix.iter().filter(|change| is_test_script_of(command, change)) {
            files.push(change.path.under(&self.root));
        }
        let mut code = command.to_string();
        for file in files {
            if file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES) {
                code.push('\n');
                code.push_str(&fs::read_to_string(file).unwrap_or_default());
            }
        }
        code
    }

    fn is_recipe_used_by(&self, command: &CommandLine, path: &str) -> bool {
        let name = if path.ends_with(".mk") { "Makefile" } else { file_name(path) };
        // Most changes touch no recipe, and then none has to be read.
        is_recipe(name) && recipes::files_used_by(command, &self.dir).contains(name)
    }
}

/// Whether a changed file is a test script that `command` runs, and so not part of the fix. It must be new, or be named
/// like a check. `revert` is the change that reverts the file.
fn is_test_script_of(command: &CommandLine, revert: &Change) -> bool {
    let path = revert.path.text();
    let may_be_the_test = revert.to.is_none() || is_named_like_a_check(file_name(&path));
    may_be_the_test && mentions::runs_script(command, &path)
}

fn paths(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.to_string()).collect()
}
