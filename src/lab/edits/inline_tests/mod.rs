//! Handles files that mix code and tests: sources with inline tests, and manifests that configure a test runner.
//!
//! [`split`] takes such a file apart, and [`join`] puts the code of one version together with the tests of another.

mod lines;
mod manifests;
mod marker;
mod rust;
mod sections;
mod vitest;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::marker::{Marker, ModulePath};
use crate::lab::paths::file_name;

/// A file's text, divided into code and tests.
#[derive(Default)]
pub struct SplitFile {
    /// All of the file, in order.
    pieces: Vec<FilePiece>,
    /// The tests of each module, one after the other.
    tests: BTreeMap<ModulePath, String>,
}

enum FilePiece {
    Code(String),
    Test { module: ModulePath, text: String },
    ModuleEnd(ModulePath),
}

impl SplitFile {
    /// The text of all tests. It does not depend on the code between them.
    pub fn tests(&self) -> String {
        self.tests.values().map(String::as_str).collect()
    }

    fn push_code(&mut self, text: &str) {
        self.pieces.push(FilePiece::Code(text.into()));
    }

    fn push_test(&mut self, module: ModulePath, text: &str) {
        let tests = self.tests.entry(module.clone()).or_default();
        tests.push_str(text.trim_end());
        tests.push('\n');
        self.pieces.push(FilePiece::Test { module, text: text.into() });
    }
}

/// Returns the markers of a text, in order and without overlaps.
type MarkerFinder = fn(&str) -> Vec<Marker>;

fn finder_for(name: &str) -> Option<MarkerFinder> {
    match name {
        "Cargo.toml" => Some(manifests::cargo_settings),
        "pyproject.toml" => Some(manifests::pytest_settings_in_toml),
        "setup.cfg" | "tox.ini" => Some(manifests::pytest_settings_in_ini),
        _ => match name.rsplit('.').next()? {
            "rs" => Some(rust::test_items),
            "js" | "mjs" | "jsx" | "ts" | "mts" | "tsx" => Some(vitest::test_block),
            _ => None,
        },
    }
}

/// Whether a file of this name can have tests inside it.
pub fn can_split(name: &str) -> bool {
    finder_for(name).is_some()
}

/// Whether the `new` version of the file at `path` has tests inside it, and they differ from those of the `old`.
pub fn has_new_tests(path: &str, old: &str, new: &str) -> bool {
    let tests = split(file_name(path), new).tests();
    !tests.is_empty() && tests != split(file_name(path), old).tests()
}

/// Puts the tests of one version of the file at `path` into the code of another. `None` if `tests` has none inside it.
pub fn transplant(path: &str, tests: &str, code: &str) -> Option<String> {
    let tests = split(file_name(path), tests);
    (!tests.tests.is_empty()).then(|| join(&split(file_name(path), code), &tests))
}

/// Divides the text of the file called `name` into code and tests. The text may have syntax errors.
pub fn split(name: &str, mut text: &str) -> SplitFile {
    let mut parts = SplitFile::default();
    // A byte order mark must stay in front, even of a file that is all tests.
    if let Some(rest) = text.strip_prefix('\u{feff}') {
        parts.push_code("\u{feff}");
        text = rest;
    }
    let markers = match finder_for(name) {
        Some(find) => find(text),
        None => Vec::new(),
    };
    let mut done = 0;
    for marker in markers {
        let span = marker.span();
        parts.push_code(&text[done..span.start]);
        done = span.end;
        match marker {
            Marker::Test { module, .. } => parts.push_test(module, &text[span]),
            Marker::ModuleEnd { module, .. } => parts.pieces.push(FilePiece::ModuleEnd(module)),
        }
    }
    parts.push_code(&text[done..]);
    parts.pieces.push(FilePiece::ModuleEnd(ModulePath::top()));
    parts
}

/// The file that has the code of `code` and the tests of `tests`.
///
/// A module whose tests are the same in both is left unchanged. In any other module, the tests of `code` are removed
/// and those of `tests` are appended.
pub fn join(code: &SplitFile, tests: &SplitFile) -> String {
    let unchanged: BTreeSet<&ModulePath> =
        code.tests.keys().filter(|module| code.tests.get(module) == tests.tests.get(module)).collect();
    let mut file = String::new();
    for piece in &code.pieces {
        match piece {
            FilePiece::Code(text) => file.push_str(text),
            FilePiece::Test { module, text } => {
                if unchanged.contains(module) {
                    file.push_str(text);
                }
            }
            FilePiece::ModuleEnd(module) => {
                if !unchanged.contains(module)
                    && let Some(text) = tests.tests.get(module)
                {
                    file.push('\n');
                    file.push_str(text);
                }
            }
        }
    }
    file
}
