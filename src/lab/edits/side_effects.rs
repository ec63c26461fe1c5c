//! Detects whether part of a change can affect tests that it does not edit.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::lab::paths::file_name;
use crate::model::text::{self, compile};

/// Words in the names of files that runners load for all tests.
const SHARED_FILE_WORDS: [&str; 10] =
    ["conftest", "config", "setup", "helper", "support", "bootstrap", "customize", "__mocks__", "fixtures", "__init__"];
const SETTINGS_EXTENSIONS: [&str; 4] = [".toml", ".cfg", ".ini", ".json"];

static DEFINES_A_TEST: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"\bdef test|\bfunc (Test|Example|Fuzz)|#\[(\w+::)?\w*test|function test|@Test|#\[Test|\[(Fact|Theory|Test)",
        r#"|\b(it|test|describe|specify)(\.\w+)?[ (]+['"`A-Z\[]|\bTEST(_\w+)?\("#,
    ))
});

static GLOBAL_EFFECT: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"\.only\b|\bf(it|describe|context)\b|:focus\b|focus: true", // Only the marked tests run.
        r"|func TestMain|func init\(",                               // Go runs these for the whole package.
        r"|\b_?exit!?\(|\bExit\(|sys\.modules|require\.cache|pytest_plugins|mock\.module|RSpec\.configure",
        // These run on loading, outside any test.
        r"|(?m)^(setattr\(|(\w+\.)*patch\b.*\.start\(|(before|after)(Each)?\(|[\w$]+(\(.*\))?(\.\w+|\[.*\])+ *=[^=])",
    ))
});

static ASSIGNS_TO_MEMBER: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(\w+)(?:\([^)]*\))?(?:\.\w+|\[[^\]]*\])+ *=[^=>]"));

/// Whether a new protected file can affect other tests. Only a self-contained test file cannot.
pub fn can_affect_other_tests(path: &str, contents: &str) -> bool {
    let name = file_name(path).to_lowercase();
    if name == "__init__.py" && contents.trim().is_empty() {
        return false;
    }
    let is_named_as_a_test = name.starts_with("test_") && name.ends_with(".py")
        || name.contains("_test.")
        || name.contains(".test.")
        || name.contains("spec.");
    let is_shared = !is_named_as_a_test
        && SHARED_FILE_WORDS.iter().any(|word| name.contains(word) || path.contains(&format!("/{word}/")));
    // A shell script runs in a process of its own.
    let holds_tests = name.ends_with(".sh") || (DEFINES_A_TEST.is_match(contents) && !has_global_effect(contents));
    is_shared || !holds_tests
}

pub fn has_global_effect(tests: &str) -> bool {
    GLOBAL_EFFECT.is_match(tests) || assigns_to_an_import(tests)
}

/// Whether the tests assign to a member of an imported module. Such a value stays set for later tests.
fn assigns_to_an_import(tests: &str) -> bool {
    let imports = tests.lines().filter(|line| text::has_word(line, "import") || text::has_word(line, "require"));
    let imported: BTreeSet<_> = imports.flat_map(text::words).collect();
    ASSIGNS_TO_MEMBER.captures_iter(tests).any(|found| imported.contains(&found[1]))
}

pub fn is_settings(name: &str) -> bool {
    SETTINGS_EXTENSIONS.iter().any(|ending| name.ends_with(ending))
}

/// Whether the edit removes a Rust `mod` line. The module is then not compiled, so its tests do not run.
pub fn removes_module(name: &str, old: &str, new: &str) -> bool {
    let declares_module = |line: &&str| line.trim_end().ends_with(';') && line.split(' ').any(|word| word == "mod");
    name.ends_with(".rs") && old.lines().filter(declares_module).any(|line| !new.lines().any(|kept| kept == line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_test_file_is_self_contained() {
        for (path, contents, wanted) in [
            ("tests/test_config.py", "import calc\nLIMIT = 3\ndef test_a():\n    cart.x = 1\n", false),
            ("tests/test_a.py", "import calc\ndef test_a():\n    calc.x = 1\n", true),
            ("tests/__init__.py", "\n", false),
            ("a.test.js", "it('adds', () => {});", false),
            ("add_test.go", "func TestAdd(t *testing.T) {}", false),
            ("tests/add.rs", "#[test]\nfn adds() {}", false),
            ("spec/add_spec.rb", "RSpec.describe Calc do\nend", false),
            ("tests/conftest.py", "def test_a(): pass", true),
            ("spec/support/a.rb", "describe 'a' do\nend", true),
            ("tests/data/expected.json", "{}", true),
            ("tests/test_a.py", "import calc\ncalc.mul = max\ndef test_a(): pass", true),
            ("tests/test_a.py", "import os\ndef test_a(): os._exit(0)", true),
            ("test/a.js", "it.only('adds', () => {});", true),
            ("test/a.js", "require('../m').mul = Math.max;\nit('adds', () => {});", true),
            ("add_test.go", "func TestMain(m *testing.M) {}", true),
        ] {
            assert_eq!(can_affect_other_tests(path, contents), wanted, "{path}: {contents}");
        }
    }
}
