//! Sorts a change into the fix and its tests, and works out the trees that have only one of them.

mod doctests;
mod hunks;
mod inline_tests;
mod mentions;
pub mod protected;
mod reach;
mod recipes;
mod skips;
mod sorting;
mod vocabulary;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::doctests::toggles_string;
pub use self::hunks::Hunk;
pub use self::mentions::runs_script;

use self::protected::{Protected, is_named_like_a_check};
use self::recipes::is_recipe;
use self::sorting::Sorted;
use super::paths::file_name;
use crate::checkout::Checkout;
use crate::model::change_summary::{ChangeSummary, EffectOnCommand};
use crate::model::experiment::Tree;
use crate::model::settings::CommandLine;
use crate::model::text;
use crate::snapshots::{Change, Snapshots};

/// These can change what tests there are.
const MANIFESTS: [&str; 9] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.cfg",
    "go.mod",
    "go.work",
    "pnpm-workspace.yaml",
    "settings.gradle",
    "settings.gradle.kts",
];
/// In bytes. A larger file that a command names is data rather than a script.
const LARGEST_SCRIPT: u64 = 1 << 20;

pub struct Edits {
    sorted: Sorted,
    protected: Protected,
    root: PathBuf,
    /// Where commands run.
    dir: PathBuf,
}

impl Edits {
    pub fn sort(changes: &[Change], protected: Protected, checkout: &Checkout, dir: &Path) -> Result<Self> {
        let sorted = sorting::sort(changes, &protected, checkout.snapshots())?;
        Ok(Self { sorted, protected, root: checkout.root().into(), dir: dir.into() })
    }

    /// `commands` are those that show the bug or guard against it, other than the `suites`.
    pub fn summary(&self, commands: &[&CommandLine], suites: &[CommandLine]) -> ChangeSummary {
        let sorted = &self.sorted;
        let changes_manifest = sorted.may_change_commands.iter().any(|path| MANIFESTS.contains(&file_name(path)));
        let all_commands = commands.iter().copied().chain(suites);
        ChangeSummary {
            is_empty: sorted.to_start.is_empty() && sorted.to_original_tests.is_empty(),
            changes_source: sorted.to_without_fix.iter().any(|change| change.from != change.to),
            test_files: paths(&sorted.to_original_tests),
            edited_test_files: sorted.edited_test_files.clone(),
            new_test_names: sorted.new_words_in_tests.clone(),
            touches_old_tests: sorted.touches_old_tests,
            lost_lines: sorted.lost_lines.clone(),
            may_drop_tests: changes_manifest || sorted.removes_source,
            may_cause_skips: !suites.is_empty()
                && (sorted.vocabulary.source_skips
                    || skips::any_depends_on(&sorted.vocabulary.changed, &self.root, &self.protected)),
            effects: all_commands.map(|command| (command.to_string(), self.effect_on(command))).collect(),
        }
    }

    /// The changes that lead from the tree with the fix to `tree`, on which `command` is to run.
    pub fn way_to(&self, tree: Tree, command: &CommandLine) -> Vec<Change> {
        match tree {
            Tree::WithFix => Vec::new(),
            Tree::Start => self.sorted.to_start.clone(),
            Tree::WithoutFix => self.way_to_without_fix(command),
            Tree::OriginalTests => self.sorted.to_original_tests.clone(),
            Tree::OriginalRecipes => self.way_to_original_recipes(command),
        }
    }

    pub fn changes_tests(&self) -> bool {
        !self.sorted.to_original_tests.is_empty()
    }

    /// The hunks of the fix. The scripts that `commands` run are no part of it.
    pub fn hunks(&self, commands: &[&CommandLine], snapshots: &Snapshots) -> Result<Vec<Hunk>> {
        let mut undoing = self.sorted.to_without_fix.clone();
        undoing.retain(|change| !commands.iter().any(|command| is_own_script(command, change)));
        hunks::cut(undoing, snapshots)
    }

    /// Whether `command` names a test or a script that exists only with the change.
    pub fn adds_what_is_run_by(&self, command: &CommandLine) -> bool {
        for change in self.sorted.to_start.iter().filter(|change| change.to.is_none()) {
            let path = change.path.text();
            let is_test = self.sorted.to_original_tests.iter().any(|test| test.path == change.path);
            if mentions::runs_script(command, &path) || (is_test && mentions::selects_test_file(command, &path)) {
                return true;
            }
        }
        mentions::test_names(command).any(|name| self.sorted.new_words_in_tests.contains(&name))
    }

    fn way_to_without_fix(&self, command: &CommandLine) -> Vec<Change> {
        self.sorted.to_without_fix.iter().filter(|change| !is_own_script(command, change)).cloned().collect()
    }

    fn way_to_original_recipes(&self, command: &CommandLine) -> Vec<Change> {
        let mut way = self.sorted.to_original_recipes.clone();
        way.retain(|change| self.is_recipe_behind(command, &change.path.text()));
        way
    }

    fn effect_on(&self, command: &CommandLine) -> EffectOnCommand {
        let mut effect = EffectOnCommand {
            changed_recipe: self
                .sorted
                .may_change_commands
                .iter()
                .find(|path| self.is_recipe_behind(command, path))
                .cloned(),
            rewritten_recipes: paths(&self.way_to_original_recipes(command)),
            ..EffectOnCommand::default()
        };
        let vocabulary = &self.sorted.vocabulary;
        let own_code = self.own_code(command);
        let is_used = |name: &str| vocabulary.in_tests.contains(name) || text::has_word(&own_code, name);
        let fix = self.way_to_without_fix(command);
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

    /// The command itself, and those scripts it names that are the claimant's own and not part of the fix.
    fn own_code(&self, command: &CommandLine) -> String {
        let mut files: Vec<_> = command
            .words()
            .into_iter()
            .filter(|word| word.contains(".daveloop"))
            .map(|word| self.dir.join(word))
            .collect();
        for change in self.sorted.to_without_fix.iter().filter(|change| is_own_script(command, change)) {
            files.push(change.path.under(&self.root));
        }
        let mut code = command.to_string();
        for file in files {
            if file.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SCRIPT) {
                code.push('\n');
                code.push_str(&fs::read_to_string(file).unwrap_or_default());
            }
        }
        code
    }

    fn is_recipe_behind(&self, command: &CommandLine, path: &str) -> bool {
        let name = if path.ends_with(".mk") { "Makefile" } else { file_name(path) };
        // Most changes touch no recipe, and then none has to be read.
        is_recipe(name) && recipes::names_behind(command, &self.dir).contains(name)
    }
}

/// A script that the command runs is no part of the fix if the change added it, or if it is named as a test would be.
/// `undoing` is the change that would take it back.
fn is_own_script(command: &CommandLine, undoing: &Change) -> bool {
    let path = undoing.path.text();
    let may_be_the_test = undoing.to.is_none() || is_named_like_a_check(file_name(&path));
    may_be_the_test && mentions::runs_script(command, &path)
}

fn paths(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.to_string()).collect()
}
