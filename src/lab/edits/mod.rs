//! Sorts the agent's changes into the fix and the tests, and describes the trees that have only one of them.

mod doctests;
mod inline_tests;
pub mod protected;
mod recipes;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use similar::{ChangeTag, TextDiff};

pub use self::doctests::toggles_string;

use self::protected::{Protected, file_name, is_named_like_a_check, is_script};
use self::recipes::is_recipe;
use crate::checkout::Checkout;
use crate::model::settings::CommandLine;
use crate::model::text;
use crate::snapshots::{Change, Entry};

#[derive(Default)]
pub struct Edits {
    /// To the tree that has the fix and the original tests.
    pub original_tests: Vec<Change>,
    /// To the tree that has the agent's tests and no fix.
    without_fix: Vec<Change>,
    /// To the starting tree.
    pub start: Vec<Change>,
    /// Protected files that were there at the start and were touched.
    pub touched: Vec<String>,
    /// The lines that those files lost, in words.
    pub losses: Vec<String>,
    /// Files that may change what a command runs, and cannot be put back whole.
    recipes: Vec<String>,
    /// To the tree in which recipes run the tests as they did at the start.
    original_recipes: Vec<Change>,
    /// Where commands run.
    dir: PathBuf,
}

impl Edits {
    pub fn sort(changes: &[Change], protected: &Protected, checkout: &Checkout, dir: &Path) -> Result<Self> {
        let mut edits = Self { dir: dir.into(), ..Self::default() };
        let read = |change: &Change| {
            let read = |entry: &Option<Entry>| {
                let bytes = entry.as_ref().filter(|_| !change.ignored).map(|entry| checkout.read(entry)).transpose()?;
                anyhow::Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
            };
            anyhow::Ok((read(&change.from)?, read(&change.to)?))
        };
        let added = changes.iter().filter(|change| change.from.is_none() && protected.covers(&change.path.text()));
        let added_tests: Vec<_> = added.map(|change| file_name(&change.path.text()).to_owned()).collect();
        for change in changes {
            let path = change.path.to_string();
            let name = file_name(&path);
            edits.start.extend((!change.ignored).then(|| change.reversed()));
            if protected.covers(&path) {
                edits.original_tests.push(change.reversed());
                if change.from.is_some() {
                    let (old, new) = read(change)?;
                    edits.touch(&path, &old, &new);
                }
            } else if change.ignored {
                continue;
            } else if is_recipe(name) || inline_tests::can_split(name) || name.ends_with(".py") {
                let (old, new) = read(change)?;
                let lists = |test: &String| is_recipe(name) && new.contains(test) && !old.contains(test);
                // A recipe that names a new test cannot run once that is set aside.
                if added_tests.iter().any(lists) {
                    edits.original_tests.push(change.reversed());
                    edits.without_fix.push(change.reversed());
                } else {
                    edits.sort_source(change, &old, &new, checkout)?;
                    let rewritten = is_recipe(name) && recipes::rewrites_tests(name, &old, &new);
                    edits.original_recipes.extend(rewritten.then(|| change.reversed()));
                }
                if !recipes::changes_commands(name, &old, &new) {
                    continue;
                }
            } else {
                edits.without_fix.push(change.reversed());
            }
            edits.recipes.push(path);
        }
        Ok(edits)
    }

    /// Sorts a change to a file that may have tests inside it.
    fn sort_source(&mut self, change: &Change, old: &str, new: &str, checkout: &Checkout) -> Result<()> {
        let (path, mut without_fix) = (change.path.to_string(), change.reversed());
        if let Some(entry) = &change.to {
            let (name, store) = (file_name(&path), |text: &str| checkout.entry_for(text.as_bytes(), entry.mode));
            let parts =
                inline_tests::can_split(name).then(|| (inline_tests::split(name, old), inline_tests::split(name, new)));
            let mut with_originals = None;
            if let Some((old, new)) = parts.filter(|(old, new)| old.tests() != new.tests()) {
                with_originals = Some(inline_tests::join(&new, &old));
                without_fix.to = change.from.as_ref().map(|_| store(&inline_tests::join(&old, &new))).transpose()?;
                if !old.tests().is_empty() {
                    self.touch(&path, &old.tests(), &new.tests());
                }
            }
            let so_far = with_originals.as_deref().unwrap_or(new);
            if let Some(restored) = doctests::restore(name, old, so_far) {
                self.touch(&path, &restored, so_far);
                with_originals = Some(restored);
            }
            self.original_tests
                .extend(with_originals.map(|text| store(&text)).transpose()?.map(|it| change.then(Some(it))));
        }
        self.without_fix.push(without_fix);
        Ok(())
    }

    fn touch(&mut self, path: &str, old: &str, new: &str) {
        self.touched.push(path.into());
        self.touched.dedup();
        let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
        let lost =
            diff.iter_all_changes().filter(|line| line.tag() == ChangeTag::Delete && !line.value().trim().is_empty());
        let lost: Vec<_> = lost.map(|line| format!("`{}`", text::headline(line.value(), 80))).collect();
        if !lost.is_empty() {
            self.losses.push(format!(
                "The agent changed or removed lines of {path}, which is protected: {}",
                text::list(&lost, 5)
            ));
        }
    }

    /// To the tree without the fix. A script that `command` runs stays if the agent added it, or if it is the test.
    pub fn without_fix(&self, command: &CommandLine) -> Vec<Change> {
        let words = command.words();
        let is_run = |change: &Change| {
            let path = change.path.text();
            let (name, module) = (file_name(&path), path.trim_end_matches(".py").replace('/', "."));
            let named = |word: &&str| file_name(word.split("::").next().unwrap_or(word)) == name;
            let as_module = words.windows(2).any(|pair| match pair[0] {
                "-m" => module.ends_with(pair[1]),
                "--example" | "--bin" => name.strip_suffix(".rs") == Some(pair[1]),
                _ => false,
            });
            (change.to.is_none() || is_named_like_a_check(name))
                && is_script(name)
                && (words.iter().any(named) || as_module)
        };
        self.without_fix.iter().filter(|change| !is_run(change)).cloned().collect()
    }

    /// The changed file, if any, that says what `command` runs.
    pub fn recipe_behind(&self, command: &CommandLine) -> Option<&str> {
        let is_behind = self.is_behind(command);
        self.recipes.iter().map(String::as_str).find(|path| is_behind(path))
    }

    /// To the tree in which `command` runs its tests as it did at the start.
    pub fn original_recipes(&self, command: &CommandLine) -> Vec<Change> {
        let is_behind = self.is_behind(command);
        self.original_recipes.iter().filter(|change| is_behind(&change.path.text())).cloned().collect()
    }

    fn is_behind(&self, command: &CommandLine) -> impl Fn(&str) -> bool {
        // Most fixes change no recipe, and then none has to be read.
        let names = LazyCell::new(|| recipes::names_behind(command, &self.dir));
        move |path| {
            let name = if path.ends_with(".mk") { "Makefile" } else { file_name(path) };
            is_recipe(name) && names.contains(name)
        }
    }

    /// Whether the suite may now be running other tests than at the start.
    pub fn affect_tests(&self, suite: &CommandLine) -> bool {
        let manifest = |path: &String| ["Cargo.toml", "package.json", "pyproject.toml"].contains(&file_name(path));
        !self.original_tests.is_empty() || self.recipe_behind(suite).is_some() || self.recipes.iter().any(manifest)
    }

    pub fn test_files(&self) -> Vec<String> {
        self.original_tests.iter().map(|change| change.path.to_string()).collect()
    }
}
