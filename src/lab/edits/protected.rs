//! Identifies protected files: the tests and their configuration. Editing them must not be what makes the tests pass.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::lab::paths::file_name;
use crate::model::header::Header;

use super::recipes;
use super::test_paths::{PathKind, kind_of};
use crate::model::settings::CommandLine;

const CHECK_WORDS: [&str; 6] = ["check", "checks", "repro", "reproduce", "reproduction", "verify"];

pub struct Protected {
    /// The patterns from `--protect`.
    globs: GlobSet,
    /// The project's folder below the tree's root, with a trailing `/`. It is stripped from paths, so that a project in
    /// a folder such as `fixtures/` is not protected as a whole.
    project_prefix: String,
    /// Names of the files that the user's commands mention, directly or in their recipes.
    mentioned: BTreeSet<String>,
    /// Files that are named like tests, but that the shipped code uses.
    shipped: BTreeSet<String>,
}

impl Protected {
    pub fn new(patterns: &[String], root: &Path, dir: &Path, commands: &[&CommandLine]) -> Result<Self> {
        let project = dir.strip_prefix(root).unwrap_or(Path::new(""));
        Ok(Self {
            globs: compile_globs(patterns)?,
            project_prefix: project.iter().map(|folder| format!("{}/", folder.display())).collect(),
            mentioned: commands.iter().flat_map(|command| recipes::files_used_by(command, dir)).collect(),
            shipped: BTreeSet::new(),
        })
    }

    /// The protected files of a run that works in `dir`, below `root`.
    pub fn of_run(run: &Header, root: &Path, dir: &Path) -> Result<Self> {
        let suites: Vec<_> = run.suites().into_iter().map(CommandLine::Shell).collect();
        let commands: Vec<_> = run.settings.check.iter().chain(&suites).collect();
        Self::new(&run.settings.protect, root, dir, &commands)
    }

    /// Whether the file at `path`, from the tree's root, is protected.
    pub fn covers(&self, path: &str) -> bool {
        self.always_covers(path) || (self.kind_of(path) == PathKind::NamedLikeATest && !self.shipped.contains(path))
    }

    /// Whether the file is protected even if the shipped code uses it.
    pub(super) fn always_covers(&self, path: &str) -> bool {
        let name = file_name(path);
        self.kind_of(path) == PathKind::RunnerSettings
            || (is_named_like_a_check(name) && self.is_mentioned(name))
            || self.globs.is_match(path)
            || self.globs.is_match(self.in_project(path))
    }

    pub(super) fn mark_as_shipped(&mut self, path: &str) {
        self.shipped.insert(path.into());
    }

    fn kind_of(&self, path: &str) -> PathKind {
        kind_of(self.in_project(path))
    }

    pub(super) fn in_project<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.project_prefix).unwrap_or(path)
    }

    /// Whether the file is code under test: not protected, and not a recipe or a container definition.
    pub fn is_source(&self, path: &str) -> bool {
        let name = file_name(path);
        !self.covers(path) && !recipes::is_recipe(name) && !recipes::describes_container(name)
    }

    /// Whether the user's commands mention this file. A Python file can also be named as a module, without `.py`.
    pub(super) fn is_mentioned(&self, name: &str) -> bool {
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

pub fn is_named_like_a_check(name: &str) -> bool {
    let first_word = name.split(['.', '_', '-']).next().unwrap_or_default();
    CHECK_WORDS.contains(&first_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_checks_are_protected_and_the_code_under_test_is_not() {
        let check = CommandLine::Shell("sh ./check.sh && python checkout.py".into());
        let root = Path::new("/repo");
        let dir = Path::new("/repo/fixtures/app");
        let protected = Protected::new(&["samples".into(), "*.want".into()], root, dir, &[&check]).unwrap();
        let covers = |path: &str| protected.covers(&format!("fixtures/app/{path}"));
        for path in [
            "tests/a.py",
            "a/b_test.go",
            "a.spec.ts",
            "conftest.py",
            "check.sh",
            "samples/a",
            "x/a.want",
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
