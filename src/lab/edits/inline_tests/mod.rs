//! Files that are part test and part not: sources with tests inside, and manifests that configure a test runner.
//!
//! [`split`] takes such a file apart, and [`join`] puts the code of one version together with the tests of another.

mod landmark;
mod lines;
mod manifests;
mod rust;
mod sections;
mod vitest;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::landmark::{Landmark, Module};

/// A file's text, divided into code and tests.
#[derive(Default)]
pub struct Parts {
    /// All of the file, in order.
    pieces: Vec<Piece>,
    /// The tests of each module, one after the other.
    tests: BTreeMap<Module, String>,
}

enum Piece {
    Code(String),
    Test { module: Module, text: String },
    ModuleEnd(Module),
}

impl Parts {
    /// The text of all tests. It does not depend on the code between them.
    pub fn tests(&self) -> String {
        self.tests.values().map(String::as_str).collect()
    }

    fn push_code(&mut self, text: &str) {
        self.pieces.push(Piece::Code(text.into()));
    }

    fn push_test(&mut self, module: Module, text: &str) {
        let tests = self.tests.entry(module.clone()).or_default();
        tests.push_str(text.trim_end());
        tests.push('\n');
        self.pieces.push(Piece::Test { module, text: text.into() });
    }
}

/// Gives the landmarks of a text in order. They do not overlap.
type Finder = fn(&str) -> Vec<Landmark>;

fn finder_for(name: &str) -> Option<Finder> {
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

/// Divides the text of the file called `name`, which need not be free of syntax errors.
pub fn split(name: &str, mut text: &str) -> Parts {
    let mut parts = Parts::default();
    // A byte order mark must stay in front, even of a file that is all tests.
    if let Some(rest) = text.strip_prefix('\u{feff}') {
        parts.push_code("\u{feff}");
        text = rest;
    }
    let landmarks = match finder_for(name) {
        Some(find) => find(text),
        None => Vec::new(),
    };
    let mut done = 0;
    for landmark in landmarks {
        let span = landmark.span();
        parts.push_code(&text[done..span.start]);
        done = span.end;
        match landmark {
            Landmark::Test { module, .. } => parts.push_test(module, &text[span]),
            Landmark::ModuleEnd { module, .. } => parts.pieces.push(Piece::ModuleEnd(module)),
        }
    }
    parts.push_code(&text[done..]);
    parts.pieces.push(Piece::ModuleEnd(Module::top()));
    parts
}

/// The file that has the code of `code` and the tests of `tests`.
///
/// A module whose tests are the same in both stays as it is. Any other loses its own, and gets the others at its end.
pub fn join(code: &Parts, tests: &Parts) -> String {
    let unchanged: BTreeSet<&Module> =
        code.tests.keys().filter(|module| code.tests.get(module) == tests.tests.get(module)).collect();
    let mut file = String::new();
    for piece in &code.pieces {
        match piece {
            Piece::Code(text) => file.push_str(text),
            Piece::Test { module, text } => {
                if unchanged.contains(module) {
                    file.push_str(text);
                }
            }
            Piece::ModuleEnd(module) => {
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
