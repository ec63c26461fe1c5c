//! What the judge needs to know about a change, without any of its contents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::results::last_name;
use super::settings::CommandLine;
use super::text;

/// File stems that are too common to link a test id to a file.
const COMMON_STEMS: [&str; 7] = ["test", "tests", "spec", "index", "mod", "lib", "main"];

/// A summary of the files and tests that a change touches.
///
/// A protected file is one that decides whether tests pass: a test, a fixture or a runner's settings.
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
    /// The tests and scratch files that a follow-up has added, edited or removed.
    pub tests_changed_by_follow_up: Vec<String>,
    /// The names of the tests that the change adds. The set may also hold words that are not test names.
    pub new_test_names: BTreeSet<String>,
    pub lost_lines: Vec<LostLines>,
    /// The files that the change adds, apart from those that git ignores.
    pub new_files: Vec<String>,
    /// The files in which the change has written the path of the private copy.
    pub files_naming_copy: Vec<String>,
    /// The files that have lines of the agent's temporary logging.
    pub files_with_logging: Vec<String>,
    /// How the change affects each command, keyed by the command line.
    pub effects: BTreeMap<String, EffectOnCommand>,
}

/// Lines that were changed or removed in one protected file.
#[derive(Clone, Debug)]
pub struct LostLines {
    pub file: String,
    pub lines: Vec<String>,
    /// The names that the file defined at the start. They are needed because some runners name a test without its file.
    pub names: BTreeSet<String>,
}

/// How the change affects one command. A recipe, such as a `Makefile`, defines what a command runs.
#[derive(Clone, Debug, Default)]
pub struct EffectOnCommand {
    /// The first of the command's recipes that has changed in a way that could matter.
    pub changed_recipe: Option<String>,
    /// Recipes in which an existing test command was changed or removed.
    pub rewritten_recipes: Vec<String>,
    /// Names and files that only the fix has, and that the command or the change's tests use themselves.
    pub new_names_used: BTreeSet<String>,
    /// A file from `new_names_used`, if the fix consists only of new files.
    pub only_new_file_used: Option<String>,
    /// The command starts a runner that can be told to run only some tests.
    pub can_pick_tests: bool,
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

/// Whether a test id refers to `file`. Runners format paths differently, but they all keep the file's stem.
fn names_file(id: &str, file: &str) -> bool {
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    id.contains(file) || (!COMMON_STEMS.contains(&&*stem) && text::has_word(id, &stem))
}
