//! What the judge needs to know about a change, without any of its contents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::results::last_name;
use super::settings::CommandLine;
use super::text;

/// Stems that so many files have that they tell nothing about a test's id.
const COMMON_STEMS: [&str; 7] = ["test", "tests", "spec", "index", "mod", "lib", "main"];

/// A protected file is one that does the judging: a test, a fixture or a runner's settings.
#[derive(Clone, Debug, Default)]
pub struct ChangeSummary {
    /// No file has changed.
    pub is_empty: bool,
    /// Something other than tests has changed.
    pub changes_source: bool,
    /// Files whose tests were added, edited or removed.
    pub test_files: Vec<String>,
    /// Those of `test_files` that had tests at the start.
    pub edited_test_files: Vec<String>,
    /// Names of single tests that the change adds, among other words.
    pub new_test_names: BTreeSet<String>,
    /// The change to `test_files` can bear on old tests. New files that hold nothing but tests do not.
    pub touches_old_tests: bool,
    pub lost_lines: Vec<LostLines>,
    /// Tests can be gone without any failing: a manifest has changed, or a source file or module was removed.
    pub may_drop_tests: bool,
    /// The fix can skip a test itself, or a test's condition for being skipped mentions something that it has changed.
    pub may_cause_skips: bool,
    /// By command.
    pub effects: BTreeMap<String, EffectOnCommand>,
}

/// Lines that were changed or removed in one protected file.
#[derive(Clone, Debug)]
pub struct LostLines {
    pub file: String,
    pub lines: Vec<String>,
    /// What the file defined at the start. Some runners name a test without its file.
    pub names: BTreeSet<String>,
}

/// How the change bears on one command. A recipe, such as a `Makefile`, says what a command runs.
#[derive(Clone, Debug, Default)]
pub struct EffectOnCommand {
    /// The first recipe behind it that has changed in any way that could matter.
    pub changed_recipe: Option<String>,
    /// Recipes in which an existing test command was changed or removed.
    pub rewritten_recipes: Vec<String>,
    /// Names and files that only the fix has, and that the command or the change's tests use themselves.
    pub new_names_used: BTreeSet<String>,
    /// The fix is nothing but new files, and this one of them is among `new_names_used`.
    pub only_new_file_used: Option<String>,
}

impl ChangeSummary {
    pub fn effect_on(&self, command: &CommandLine) -> EffectOnCommand {
        self.effects.get(&command.to_string()).cloned().unwrap_or_default()
    }

    /// Whether a test's id names a test or a file that the change adds or edits.
    pub fn has_test(&self, id: &str) -> bool {
        let is_new = self.new_test_names.contains(last_name(id));
        is_new || self.has_rewritten(id) || self.test_files.iter().any(|file| names_file(id, file))
    }

    /// Whether a test's id points to a file in which lines were changed or removed.
    pub fn has_rewritten(&self, id: &str) -> bool {
        self.lost_lines.iter().any(|lost| names_file(id, &lost.file) || lost.names.contains(last_name(id)))
    }
}

/// Runners spell paths in their own ways, but all that name a test's file keep its stem.
fn names_file(id: &str, file: &str) -> bool {
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    id.contains(file) || (!COMMON_STEMS.contains(&&*stem) && text::has_word(id, &stem))
}
