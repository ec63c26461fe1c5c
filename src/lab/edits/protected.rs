//! Which files do the judging, and so must not be what makes the tests pass.

use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};

use super::recipes;
use crate::model::settings::CommandLine;

const FOLDERS: [&str; 16] = [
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
const NAMES: [&str; 14] = [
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
    // Python loads these by their name alone.
    "sitecustomize.py",
    "usercustomize.py",
    "pytest.py",
    "unittest.py",
];
const PREFIXES: [&str; 9] = [
    "test_",
    "test-",
    "jest.config.",
    "jest.setup.",
    "vitest.",
    ".mocharc",
    "karma.conf.",
    "playwright.config.",
    "setupTests.",
];
const PARTS: [&str; 6] = ["_test.", "_tests.", "-test.", ".test.", ".spec.", "_spec."];
const SUFFIXES: [&str; 6] = [".snap", "Test.java", "Tests.java", "Test.kt", "Tests.cs", "Test.php"];
const SCRIPT_ENDINGS: [&str; 17] =
    ["py", "sh", "bash", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "rs", "go", "c", "lua", "ps1", "bat", "cmd"];

pub struct Protected {
    globs: GlobSet,
    /// The project's folder below the tree's root, with a closing `/`. Its own name says nothing about its files.
    prefix: String,
    /// Names of the files that the user's commands mention, directly or in their recipes.
    mentioned: Vec<String>,
}

impl Protected {
    pub fn new(patterns: &[String], root: &Path, dir: &Path, commands: &[&CommandLine]) -> Result<Self> {
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns {
            let bare = pattern.trim_start_matches("./").trim_matches('/');
            for form in [bare.to_owned(), format!("{bare}/**"), format!("**/{bare}")] {
                globs.add(Glob::new(&form).with_context(|| format!("--protect {pattern} is not a valid glob"))?);
            }
        }
        let mentioned = commands.iter().flat_map(|command| recipes::names_behind(command, dir)).collect();
        let below = dir.strip_prefix(root).unwrap_or(Path::new(""));
        Ok(Self {
            globs: globs.build()?,
            prefix: below.iter().map(|part| format!("{}/", part.display())).collect(),
            mentioned,
        })
    }

    pub fn covers(&self, path: &str) -> bool {
        let (local, name) = (path.strip_prefix(&self.prefix).unwrap_or(path), file_name(path));
        looks_like_test(local)
            || (is_named_like_a_check(name)
                && self.mentioned.iter().any(|word| word == name || name.strip_suffix(".py") == Some(word)))
            || self.globs.is_match(path)
            || self.globs.is_match(local)
    }
}

pub fn is_named_like_a_check(name: &str) -> bool {
    let first_word = name.split(['.', '_', '-']).next().unwrap_or_default();
    ["check", "checks", "repro", "reproduce", "reproduction", "verify"].contains(&first_word)
}

fn looks_like_test(path: &str) -> bool {
    let name = file_name(path);
    let test_folder = |folder: &str| {
        let folder = folder.to_lowercase();
        FOLDERS.contains(&folder.as_str())
            || ["test_", "test-", "tests_", "tests-"].iter().any(|prefix| folder.starts_with(prefix))
            || ["_tests", "-tests", ".tests"].iter().any(|suffix| folder.ends_with(suffix))
    };
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    path.rsplit('/').skip(1).any(test_folder)
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || PARTS.iter().any(|part| name.contains(part))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (["test", "tests", "runtests", "run-tests"].contains(&stem) && is_script(name))
        || path.ends_with(".cargo/config.toml")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn is_script(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, ending)| SCRIPT_ENDINGS.contains(&ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn judges_are_protected_and_patients_are_not() {
        let check = CommandLine::Shell("sh ./check.sh && python checkout.py".into());
        let (root, dir) = (Path::new("/repo"), Path::new("/repo/fixtures/app"));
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
