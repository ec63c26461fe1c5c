//! What the judge needs to know about a change, without any of its contents.

/// A protected file is one that does the judging: a test, a fixture or a runner's settings.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// No file has changed.
    pub is_empty: bool,
    /// Something other than tests has changed.
    pub changes_source: bool,
    /// Files whose tests were added, edited or removed.
    pub test_files: Vec<String>,
    /// Those of `test_files` that had tests at the start.
    pub edited_test_files: Vec<String>,
    pub lost_lines: Vec<LostLines>,
    /// A manifest such as `Cargo.toml` has changed, which can change what tests there are.
    pub changes_manifest: bool,
    pub check_recipes: RecipeChanges,
    pub reproduction_recipes: RecipeChanges,
    pub suite_recipes: RecipeChanges,
}

/// Lines that were changed or removed in one protected file.
#[derive(Clone, Debug)]
pub struct LostLines {
    pub file: String,
    pub lines: Vec<String>,
}

/// What has happened to the recipes behind one command. A recipe, such as a `Makefile`, says what the command runs.
#[derive(Clone, Debug, Default)]
pub struct RecipeChanges {
    /// The first that has changed in any way that could matter.
    pub changed: Option<String>,
    /// Those in which an existing test command was changed or removed.
    pub rewritten: Vec<String>,
}

impl Outline {
    /// Whether the suite may be running other tests than at the start.
    pub fn affects_suite(&self) -> bool {
        !self.test_files.is_empty() || self.suite_recipes.changed.is_some() || self.changes_manifest
    }
}
