//! Tells from the words of a path whether a file is a test. The words can be in any case, and joined in any way.

use crate::lab::paths::{file_name, folders_of};

/// Settings of test runners, and files that Python loads by their name alone.
const SETTINGS_FILES: &str = "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml noxfile.py nextest.toml .rspec \
    .npmrc phpunit.xml phpunit.xml.dist phpunit.dist.xml .taprc bunfig.toml CTestCustom.cmake sitecustomize.py \
    usercustomize.py pytest.py unittest.py";
const SETTINGS_PREFIXES: &str =
    "jest.config. jest.setup. vitest. .mocharc ava.config. karma.conf. playwright.config. setupTests.";

/// Words for tests, including those that are written without a break.
const TEST_WORDS: &str = "test tests testdata testcase testcases testsuite testutil testutils testhelper testhelpers \
    unittest unittests doctests runtests e2e";
/// Other words that end like "unittests".
const NOT_TESTS: &str = "contests protests attests detests";
const SPEC_WORDS: &str = "spec specs";
/// Other names of folders that hold only tests and what they use.
const TEST_FOLDERS: &str = "fixtures __fixtures__ __snapshots__ __mocks__ cypress golden goldens expected";
/// Words for a file that holds the output which a test expects.
const EXPECTATION_WORDS: &str = "golden goldens expected approved snap snapshot snapshots";
/// A file without an extension is a program if it is in one of these folders.
const PROGRAM_FOLDERS: &str = "bin sbin exe libexec script scripts tools";

const SCRIPT_EXTENSIONS: &str = "py sh bash js mjs cjs ts rb pl php rs go c lua ps1 bat cmd";
const OTHER_CODE_EXTENSIONS: &str = "jsx tsx mts cts vue svelte java kt kts scala groovy cs fs swift m mm h cc cpp cxx \
    hpp ex exs erl hs ml clj dart zig jl r pm pyi pyx erb haml css scss sql";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathKind {
    RunnerSettings,
    /// A test, a helper or an expected output, unless the shipped code uses it.
    NamedLikeATest,
    Other,
}

/// Classifies a path from the project's folder.
pub fn kind_of(path: &str) -> PathKind {
    let name = file_name(path);
    if is_in(SETTINGS_FILES, name)
        || SETTINGS_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
        || path.ends_with(".cargo/config.toml")
    {
        return PathKind::RunnerSettings;
    }
    let folders = folders_of(path);
    // Maven and Gradle ship whatever is in `src/main`.
    if let Some(main) = folders.array_windows().position(|pair| *pair == ["src", "main"]) {
        let is_in_tests = folders[..main].iter().any(|folder| is_test_folder(folder));
        return if is_in_tests { PathKind::NamedLikeATest } else { PathKind::Other };
    }
    // A `testing` package inside another is what a library offers to its users' tests.
    let is_in_testing = match folders.iter().position(|folder| folder.eq_ignore_ascii_case("testing")) {
        Some(depth) => depth == 0 || !is_code(name),
        None => false,
    };
    let is_test = is_in_testing || folders.iter().any(|folder| is_test_folder(folder)) || is_test_file(name);
    if is_test || holds_expected_output(path) { PathKind::NamedLikeATest } else { PathKind::Other }
}

/// Whether a data file is in a folder of tests, or has an extension such as `.golden`. A name such as
/// `approved_vendors.json` is not enough.
pub fn is_clearly_test_data(path: &str) -> bool {
    folders_of(path).into_iter().any(is_test_folder) || has_extension_of_expected_output(file_name(path))
}

fn has_extension_of_expected_output(name: &str) -> bool {
    name.split('.').skip(1).any(|part| is_in(EXPECTATION_WORDS, part))
}

fn is_test_folder(name: &str) -> bool {
    let words = words_of(name);
    is_in(TEST_FOLDERS, &name.to_lowercase())
        || words.iter().any(|word| is_test_word(word))
        || words.last().is_some_and(|word| is_in(SPEC_WORDS, word))
}

fn is_test_file(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let words = words_of(stem);
    match &words[..] {
        [] => false,
        // `test.sh` is a test, and `test.txt` is not.
        [only] => is_test_word(only) && is_code(name),
        [first, .., last] => {
            // Maven's Failsafe runs the classes that end in "IT".
            let is_integration_test = stem.ends_with("IT") && last == "it";
            let has_test_part =
                stem.split('.').skip(1).any(|part| is_test_word(&part.to_lowercase()) || part == "spec");
            is_test_word(first) || is_test_word(last) || is_in(SPEC_WORDS, last) || is_integration_test || has_test_part
        }
    }
}

/// In a program's name, these words usually mean something else, as in `golden_ratio.py`. There they count only as a
/// part of the extension, as in `page.expected.js`.
fn holds_expected_output(path: &str) -> bool {
    let name = file_name(path);
    let is_in_programs = folders_of(path).last().is_some_and(|folder| is_in(PROGRAM_FOLDERS, folder));
    if is_code(name) && (name.contains('.') || is_in_programs) {
        return has_extension_of_expected_output(name);
    }
    words_of(path).iter().any(|word| is_in(EXPECTATION_WORDS, word))
}

fn is_test_word(word: &str) -> bool {
    is_in(TEST_WORDS, word) || (word.ends_with("tests") && !is_in(NOT_TESTS, word))
}

/// Splits `name` at punctuation, and before each capital that starts a word. The words are in lower case.
fn words_of(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows_lower_case = index > 0 && letters[index - 1].is_lowercase();
        let precedes_lower_case = letters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (follows_lower_case || precedes_lower_case) {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Whether `word` is one of the words of `list`, which are separated by white space.
pub fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// Whether `name` has a script's extension, or no extension.
pub fn is_script(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, extension)| is_in(SCRIPT_EXTENSIONS, extension))
}

/// Whether the file is a program's source, as opposed to data or settings.
pub fn is_code(name: &str) -> bool {
    is_script(name) || name.rsplit('.').next().is_some_and(|extension| is_in(OTHER_CODE_EXTENSIONS, extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_told_by_the_words_of_its_path() {
        let tests = "tests/a.py _test/a.sh a/b_test.go a.spec.ts a.test.e2e.js src/tests.rs ShopTests/Cart.swift \
            Shop.UnitTests/Cart.cs src/integrationTest/java/Cart.java src/commonTest/Cart.kt CartIT.java CartSpec.scala \
            UITests/Cart.swift integrationtests/a.c TEST/a.c test-utils/a.js testing/a.py lib/testing/cases.json \
            golden/receipt.txt golden/out.js out/receipt.golden expected_output.txt Cart.approved.txt page.expected.js \
            snapshots/cart.json a/b.snap testdata/x tests/app/src/main/A.java";
        for path in tests.split_whitespace() {
            assert_eq!(kind_of(path), PathKind::NamedLikeATest, "{path}");
        }
        let others = "app.py latest.py test.txt testimonials/a.js contests/a.py spec.py shop/testing/compare.py \
            shop/testing.py golden_ratio.py src/snapshots/store.rs expected_conditions.py src/main/java/TestRunner.java \
            ab_test_service.py Edit.java UNIT.java inspect.py bin/snapshot db/002_add_approved_column.sql";
        for path in others.split_whitespace() {
            assert_eq!(kind_of(path), PathKind::Other, "{path}");
        }
    }
}
