//! Sorts a change into the fix and its tests, and works out the trees that have only one of them.

mod doctests;
mod inline_tests;
mod mentions;
pub mod protected;
mod recipes;
mod sorting;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::doctests::toggles_string;

use self::protected::{Protected, is_named_like_a_check};
use self::recipes::is_recipe;
use self::sorting::Sorted;
use super::paths::file_name;
use crate::model::experiment::Tree;
use crate::model::outline::{Outline, RecipeChanges};
use crate::model::settings::CommandLine;
use crate::snapshots::{Change, Snapshots};

const MANIFESTS: [&str; 3] = ["Cargo.toml", "package.json", "pyproject.toml"];

/// The commands of one judgement.
#[derive(Clone, Copy)]
pub struct Commands<'a> {
    pub check: Option<&'a CommandLine>,
    pub reproduction: Option<&'a CommandLine>,
    pub suite: Option<&'a CommandLine>,
}

pub struct Edits {
    sorted: Sorted,
    /// Where commands run.
    dir: PathBuf,
}

impl Edits {
    pub fn sort(changes: &[Change], protected: &Protected, snapshots: &Snapshots, dir: &Path) -> Result<Self> {
        Ok(Self { sorted: sorting::sort(changes, protected, snapshots)?, dir: dir.into() })
    }

    pub fn outline(&self, commands: Commands) -> Outline {
        let sorted = &self.sorted;
        Outline {
            is_empty: sorted.to_start.is_empty() && sorted.to_original_tests.is_empty(),
            changes_source: sorted.to_without_fix.iter().any(|change| change.from != change.to),
            test_files: paths(&sorted.to_original_tests),
            edited_test_files: sorted.edited_test_files.clone(),
            lost_lines: sorted.lost_lines.clone(),
            changes_manifest: sorted.may_change_commands.iter().any(|path| MANIFESTS.contains(&file_name(path))),
            check_recipes: self.recipe_changes(commands.check),
            reproduction_recipes: self.recipe_changes(commands.reproduction),
            suite_recipes: self.recipe_changes(commands.suite),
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

    /// Whether `command` names a test or a script that exists only with the change.
    pub fn adds_what_is_run_by(&self, command: &CommandLine) -> bool {
        for change in self.sorted.to_start.iter().filter(|change| change.to.is_none()) {
            let path = change.path.text();
            let is_test = self.sorted.to_original_tests.iter().any(|test| test.path == change.path);
            if mentions::runs_script(command, &path) || (is_test && mentions::selects_test_file(command, &path)) {
                return true;
            }
        }
        mentions::test_names(command).any(|name| self.sorted.new_words_in_tests.contains(name))
    }

    /// A script that the command runs stays if the change added it, or if it is named as a test would be.
    fn way_to_without_fix(&self, command: &CommandLine) -> Vec<Change> {
        let mut way = Vec::new();
        for change in &self.sorted.to_without_fix {
            let path = change.path.text();
            let may_be_the_test = change.to.is_none() || is_named_like_a_check(file_name(&path));
            if !(may_be_the_test && mentions::runs_script(command, &path)) {
                way.push(change.clone());
            }
        }
        way
    }

    fn way_to_original_recipes(&self, command: &CommandLine) -> Vec<Change> {
        let mut way = self.sorted.to_original_recipes.clone();
        way.retain(|change| self.is_recipe_behind(command, &change.path.text()));
        way
    }

    fn recipe_changes(&self, command: Option<&CommandLine>) -> RecipeChanges {
        let Some(command) = command else { return RecipeChanges::default() };
        RecipeChanges {
            changed: self.sorted.may_change_commands.iter().find(|path| self.is_recipe_behind(command, path)).cloned(),
            rewritten: paths(&self.way_to_original_recipes(command)),
        }
    }

    fn is_recipe_behind(&self, command: &CommandLine, path: &str) -> bool {
        let name = if path.ends_with(".mk") { "Makefile" } else { file_name(path) };
        // Most changes touch no recipe, and then none has to be read.
        is_recipe(name) && recipes::names_behind(command, &self.dir).contains(name)
    }
}

fn paths(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.to_string()).collect()
}
