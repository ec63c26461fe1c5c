//! Finds out whether the shipped code uses a file that is named like a test. Such a file is source.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::inline_tests;
use super::protected::Protected;
use super::test_paths::{is_clearly_test_data, is_code, is_in};
use super::vocabulary::stem;
use crate::lab::paths::{file_name, folders_of};
use crate::model::ids::TreeId;
use crate::model::text;
use crate::snapshots::{Files, Snapshots, TreePath};

/// Bounds the searches that one change can cause. Files that are left over stay protected.
const MAX_SEARCHES: usize = 50;
/// Code in these folders, and files of these names, work on the project and are not shipped.
const TOOLING: &str = "scripts script tools bin bench benches benchmarks docs doc examples example tasks ci dev hack \
    setup.py build.rs tasks.py manage.py Makefile Rakefile Gruntfile.js gulpfile.js";

static DEFINES_A_TEST: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"\bdef test|\bfunc (Test|Example|Fuzz|test)|function test|@Test|#\[Test|\[(Fact|Theory|Test)",
        r#"|(?m)^\s*(it|test|describe|specify)(\.\w+)?[ (]+['"`A-Z\[]|\bTEST(_\w+)?\("#,
    ))
});

/// Matches Python's `from PACKAGE import NAMES`.
static IMPORT_FROM: LazyLock<Regex> = LazyLock::new(|| text::compile(r"(?m)^\s*from +([\w.]+) +import +(\([^)]*|.*)"));

/// Matches any other import, and captures the imported path.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"(?m)^\s*(?:pub(?:\(\w+\))? +)?(?:import|use|using|mod) +([\w.:\\]+)[ ;{]*$", // Python, Rust, Java, C#, PHP
        r#"|\b(?:from|import|require\w*|include)[ (]*["'<]([^"'>\n]+)"#,               // JavaScript, Ruby, C
        r#"|^\s*(?:\w+ )?"([\w.-]+/[\w./-]+)"$"#, // a line in Go's block of imports
    ))
});

/// The files of one version of the project, to be searched for imports.
pub struct ShippedCode<'a> {
    snapshots: &'a Snapshots,
    protected: &'a Protected,
    tree: &'a TreeId,
    files: &'a Files,
    searches: usize,
}

impl<'a> ShippedCode<'a> {
    pub fn new(snapshots: &'a Snapshots, protected: &'a Protected, tree: &'a TreeId, files: &'a Files) -> Self {
        Self { snapshots, protected, tree, files, searches: 0 }
    }

    /// Whether the shipped code imports this file, directly or through others, or names it if it is data.
    pub fn uses(&mut self, path: &TreePath) -> Result<bool> {
        self.is_used(path, &mut BTreeSet::new())
    }

    fn is_used(&mut self, path: &TreePath, visited: &mut BTreeSet<TreePath>) -> Result<bool> {
        let file = path.text();
        if !visited.insert(path.clone()) || self.protected.always_covers(&file) || self.searches >= MAX_SEARCHES {
            return Ok(false);
        }
        let name = file_name(&file);
        let is_data = !is_code(name);
        let is_a_test_whoever_uses_it = if is_data {
            is_clearly_test_data(self.protected.in_project(&file)) || self.protected.is_mentioned(name)
        } else {
            DEFINES_A_TEST.is_match(&self.code_of(path)?)
        };
        if is_a_test_whoever_uses_it {
            return Ok(false);
        }
        self.searches += 1;
        let word = if is_data { name } else { module_of(&file).last().copied().unwrap_or(name) };
        let others = self.snapshots.files_with_word(self.tree, word)?;
        // Data that a test names is what the test expects, even if another program writes it.
        if is_data && others.iter().any(|other| other != path && self.is_test_code(&other.text())) {
            return Ok(false);
        }
        for other in others {
            let user = other.text();
            if other == *path || !is_code(file_name(&user)) || self.is_tooling(&user) {
                continue;
            }
            let code = self.code_of(&other)?;
            let names_it = if is_data {
                !user.ends_with(".sh") && is_quoted_in(name, &code)
            } else {
                imports(&user, &code, &file)
            };
            if names_it && (!self.protected.covers(&user) || self.is_used(&other, visited)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_test_code(&self, path: &str) -> bool {
        is_code(file_name(path)) && (self.protected.covers(path) || self.protected.is_mentioned(file_name(path)))
    }

    fn is_tooling(&self, path: &str) -> bool {
        let is_tooling_name = |part| is_in(TOOLING, part);
        self.protected.in_project(path).split('/').any(is_tooling_name) || self.protected.is_mentioned(file_name(path))
    }

    /// The text of a file, without the tests inside it.
    fn code_of(&self, path: &TreePath) -> Result<String> {
        let text = String::from_utf8_lossy(&self.snapshots.read_or_empty(&self.files.get(path).cloned())?).into_owned();
        let parts = inline_tests::split(file_name(&path.text()), &text);
        Ok(inline_tests::join(&parts, &inline_tests::SplitFile::default()))
    }
}

fn is_quoted_in(name: &str, code: &str) -> bool {
    ['"', '\''].iter().any(|quote| code.contains(&format!("{name}{quote}")))
}

/// The parts of the path by which the file is imported. Go imports a whole folder.
fn module_of(path: &str) -> Vec<&str> {
    let mut parts = folders_of(path);
    let stem = stem(path);
    if !path.ends_with(".go") && parts.last() != Some(&stem) {
        parts.push(stem);
    }
    parts
}

/// Whether the `code` of the file `user` imports the file `wanted`.
fn imports(user: &str, code: &str, wanted: &str) -> bool {
    let module = module_of(wanted);
    let Some((_, parent)) = module.split_last() else { return false };
    let is_beside_it = folders_of(user) == parent || module_of(user) == parent;
    imported_paths(code).iter().any(|target| {
        let parts = target.split(['.', '/', ':', '\\']);
        let parts: Vec<_> =
            parts.filter(|part| !matches!(*part, "" | "crate" | "super" | "self" | "@" | "~")).collect();
        if wanted.ends_with(".go") {
            return parts.len() > module.len() && parts.ends_with(&module);
        }
        // A bare name may be any package's, so it counts only from the file's own folder.
        (1..=parts.len()).any(|length| module.ends_with(&parts[..length]) && (length > 1 || is_beside_it))
    })
}

fn imported_paths(code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for found in IMPORT.captures_iter(code) {
        paths.extend(found.iter().skip(1).flatten().map(|path| path.as_str().to_owned()));
    }
    for (_, [package, names]) in IMPORT_FROM.captures_iter(code).map(|found| found.extract()) {
        let names = names.split(['(', ',']).filter_map(|name| name.split_whitespace().next());
        paths.extend(names.map(|name| format!("{package}.{name}")));
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_counts_only_if_it_leads_to_the_file() {
        for (user, code, wanted, expected) in [
            ("shop/cart.py", "from shop.test.client import get", "shop/test/client.py", true),
            ("shop/cart.py", "from .test import client", "shop/test/client.py", true),
            ("shop/cart.py", "from . import test_mode", "shop/test_mode.py", true),
            ("shop/__init__.py", "from . import cart as c, ab_test", "shop/ab_test.py", true),
            ("shop/cart.py", "from shop import (\n    cart,\n    ab_test,\n)", "shop/ab_test.py", true),
            ("shop/cart.py", "from shop.test import get", "shop/test/__init__.py", true),
            ("src/a.js", "const x = require('./test-runner/core.js');", "src/test-runner/core.js", true),
            ("src/lib.rs", "pub mod test_runner;", "src/test_runner/mod.rs", true),
            ("a.go", "import (\n\t\"x.org/shop/e2e\"\n)", "e2e/run.go", true),
            ("shop/cart.py", "from .utils import get", "tests/utils.py", false),
            ("cart.py", "from django.test import Client", "test/__init__.py", false),
            ("a.js", "import test from 'node:test';", "test/index.js", false),
            ("a.go", "import \"testing\"", "testing/run.go", false),
            ("cart.py", "# See tests.helpers", "tests/helpers.py", false),
        ] {
            assert_eq!(imports(user, code, wanted), expected, "{code}");
        }
    }
}
