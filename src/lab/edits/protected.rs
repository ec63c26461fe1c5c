//! Identifies protected files: the tests and their configuration. Editing them must not be what makes the tests pass.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::lab::paths::file_name;

use super::recipes;
use crate::model::settings::CommandLine;

/// Names of test folders, compared in lower case.
const TEST_FOLDERS: [&str; 16] = [
    "test",
    "tests",
    "testing",
    "testdata",
    "testcases",
    "testsuite",
    "spec",
    "specs",
    "fixtures",
    "__tests__",
    "__fixtures__",
    "__snapshots__",
    "__mocks__",
    "e2e",
    "cypress",
    "unittests",
];
const TEST_FOLDER_PREFIXES: [&str; 4] = ["test_", "test-", "tests_", "tests-"];
const TEST_FOLDER_SUFFIXES: [&str; 3] = ["_tests", "-tests", ".tests"];

const TEST_FILES: [&str; 19] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "noxfile.py",
    "nextest.toml",
    ".rspec",
    ".npmrc",
    "phpunit.xml",
    "phpunit.xml.dist",
    "phpunit.dist.xml",
    ".taprc",
    "bunfig.toml",
    "CTestCustom.cmake",
    // Python loads these by their name alone.
    "sitecustomize.py",
    "usercustomize.py",
    "pytest.py",
    "unittest.py",
];
const TEST_FILE_PREFIXES: [&str; 10] = [
    "test_",
    "test-",
    "jest.config.",
    "jest.setup.",
    "vitest.",
    ".mocharc",
    "ava.config.",
    "karma.conf.",
    "playwright.config.",
    "setupTests.",
];
const TEST_FILE_INFIXES: [&str; 6] = ["_test.", "_tests.", "-test.", ".test.", ".spec.", "_spec."];
const TEST_FILE_SUFFIXES: [&str; 6] = [".snap", "Test.java", "Tests.java", "Test.kt", "Tests.cs", "Test.php"];
/// Stems that mark a test only on a script: `test.sh` is a test, and `test.txt` is not.
const TEST_SCRIPT_STEMS: [&str; 4] = ["test", "tests", "runtests", "run-tests"];

const CHECK_WORDS: [&str; 6] = ["check", "checks", "repro", "reproduce", "reproduction", "verify"];
const SCRIPT_EXTENSIONS: [&str; 17] =
    ["py", "sh", "bash", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "rs", "go", "c", "lua", "ps1", "bat", "cmd"];

pub struct Protected {
    /// The patterns from `--protect`.
    globs: GlobSet,
    /// The project's folder below the tree's root, with a trailing `/`. It is stripped from paths, so that a project in
    /// a folder such as `fixtures/` is not protected as a whole.
    project_prefix: String,
    /// Names of the files that the user's commands mention, directly or in their recipes.
    mentioned: BTreeSet<String>,
}

impl Protected {
    pub fn new(patterns: &[String], root: &Path, dir: &Path, commands: &[&CommandLine]) -> Result<Self> {
        let project = dir.strip_prefix(root).unwrap_or(Path::new(""));
        Ok(Self {
            globs: compile_globs(patterns)?,
            project_prefix: project.iter().map(|folder| format!("{}/", folder.display())).collect(),
            mentioned: commands.iter().flat_map(|command| recipes::files_used_by(command, dir)).collect(),
        })
    }

    /// Whether the file at `path`, from the tree's root, is protected.
    pub fn covers(&self, path: &str) -> bool {
        let in_project = path.strip_prefix(&self.project_prefix).unwrap_or(path);
        let name = file_name(path);
        looks_like_test(in_project)
            || (is_named_like_a_check(name) && self.is_mentioned(name))
            || self.globs.is_match(path)
            || self.globs.is_match(in_project)
    }

    /// Whether the file is code under test: not protected, and not a recipe or a container definition.
    pub fn is_source(&self, path: &str) -> bool {
        let name = file_name(path);
        !self.covers(path) && !recipes::is_recipe(name) && !recipes::describes_container(name)
    }

    /// Whether the user's commands mention this file. A Python file can also be named as a module, without `.py`.
    fn is_mentioned(&self, name: &str) -> bool {
        self.mentioned.contains(name) || name.strip_suffix(".py").is_some_and(|module| self.mentioned.contains(module))
    }
}

/// Compiles the `--protect` patterns. Each matches a path, everything below it, and that name in any folder.
fn compile_globs(patterns: &[String]) -> Result<GlobSet> {
    let mut globs = GlobSetBuilder::new();
    for pattern in patterns {
        let bare = pattern.trim_start_matches("./").trim_matches('/');
        for form in [bare.to_owned(), format!("{bare}/**"), format!("**/{bare}")] {
            globs.add(Glob::new(&form).with_context(|| format!("--protect {pattern} is not a valid glob"))?);
        }
    }
    Ok(globs.build()?)
}

fn looks_like_test(path: &str) -> bool {
    let mut folders = path.rsplit('/').skip(1);
    folders.any(is_test_folder) || is_test_file(file_name(path)) || path.ends_with(".cargo/config.toml")
}

fn is_test_folder(name: &str) -> bool {
    let name = name.to_lowercase();
    TEST_FOLDERS.contains(&name.as_str())
        || TEST_FOLDER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || TEST_FOLDER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

fn is_test_file(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    TEST_FILES.contains(&name)
        || TEST_FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || TEST_FILE_INFIXES.iter().any(|infix| name.contains(infix))
        || TEST_FILE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (TEST_SCRIPT_STEMS.contains(&stem) && is_script(name))
}

pub fn is_named_like_a_check(name: &str) -> bool {
    let first_word = name.split(['.', '_', '-']).next().unwrap_or_default();
    CHECK_WORDS.contains(&first_word)
}

/// Whether `name` has a script's extension, or no extension.
pub fn is_script(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_checks_are_protected_and_the_code_under_test_is_not() {
        let check = CommandLine::Shell("sh ./check.sh && python checkout.py".into());
        let root = Path::new("/repo");
        let dir = Path::new("/repo/fixtures/app");
        let protected = Protected::new(&["golden".into(), "*.expected".into()], root, dir, &[&check]).unwrap();
        let covers = |path: &str| protected.covers(&format!("fixtures/app/{path}"));
        for path in [
            "tests/a.py",
            "a/b_test.go",
            "a.spec.ts",
            "conftest.py",
            "check.sh",
            "golden/a",
            "x/a.expected",
            "src/tests.rs",
        ] {
            assert!(covers(path), "{path}");
        }
        for path in ["app.py", "checkout.py", "src/check.rs", "testimonials/a.js", "latest.py", "test.txt", "Makefile"]
        {
            assert!(!covers(path), "{path}");
        }
    }
}
