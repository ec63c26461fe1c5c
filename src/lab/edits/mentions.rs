//! Works out from a command's words which files and tests it refers to.

use super::test_paths::is_script;
use crate::lab::paths::file_name;
use crate::model::settings::CommandLine;

/// Whether `command` runs the script at `path`: by its file name, as a Python module, or as a cargo target.
pub fn runs_script(command: &CommandLine, path: &str) -> bool {
    let name = file_name(path);
    if !is_script(name) {
        return false;
    }
    let words = command.words();
    if words.iter().any(|word| file_name(without_test_name(word)) == name) {
        return true;
    }
    words.array_windows().any(|[option, value]| match option.as_str() {
        "-m" => python_module(path).ends_with(value),
        "--example" | "--bin" => name.strip_suffix(".rs") == Some(value.as_str()),
        _ => false,
    })
}

/// Whether `command` asks a test runner for the file at `path`, by its name with or without the extension.
pub fn selects_test_file(command: &CommandLine, path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    // In `cargo test`, "test" is a subcommand, even if the change adds a `test.rs`.
    let stem_is_distinctive = !["test", "tests"].contains(&stem);
    for word in command.words().iter().skip(1) {
        let last_part = file_name(without_test_name(word));
        let is_in_dotted_name = last_part.split('.').any(|part| part == stem) && !word.contains('/');
        if last_part == name || (stem_is_distinctive && is_in_dotted_name) {
            return true;
        }
    }
    false
}

/// The words of `command` that look like names of single tests, such as `test_add` in `tests/calc.py::test_add`.
pub fn test_names(command: &CommandLine) -> impl Iterator<Item = String> {
    let last_part = |word: String| Some(word.split('[').next()?.rsplit([':', '.']).next()?.to_owned());
    command.words().into_iter().filter_map(last_part).filter(|part| looks_like_test_name(part))
}

/// Whether `word` is named like a test: `test_add` or `testAdd` for pytest and unittest, or `TestAdd` for Go.
pub fn looks_like_test_name(word: &str) -> bool {
    let rest = word.strip_prefix("test").or_else(|| word.strip_prefix("Test"));
    rest.is_some_and(|rest| rest.starts_with(|next: char| next == '_' || next.is_uppercase()))
}

/// Strips the test name, so that `tests/calc.py::test_add` becomes `tests/calc.py`.
fn without_test_name(word: &str) -> &str {
    word.split_once("::").map_or(word, |(file, _)| file)
}

fn python_module(path: &str) -> String {
    path.trim_end_matches(".py").replace('/', ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(line: &str) -> CommandLine {
        CommandLine::Shell(line.into())
    }

    #[test]
    fn a_script_is_run_by_name_as_a_module_or_as_a_target() {
        for (command, path, wanted) in [
            ("sh ./tools/show.sh", "tools/show.sh", true),
            ("python -m tools.show", "tools/show.py", true),
            ("cargo run --example show", "examples/show.rs", true),
            ("cat data.json", "data.json", false),
            ("python other.py", "show.py", false),
        ] {
            assert_eq!(runs_script(&shell(command), path), wanted, "{command}");
        }
    }

    #[test]
    fn a_test_file_is_selected_as_each_runner_spells_it() {
        for (command, path, wanted) in [
            ("pytest tests/test_add.py::test_one", "tests/test_add.py", true),
            ("python -m unittest tests.test_add.Case", "tests/test_add.py", true),
            ("cargo test --test overflow", "tests/overflow.rs", true),
            ("npx jest add.test.jsx", "src/add.test.jsx", true),
            ("pytest tests/test_old.py", "tests/test_add.py", false),
            ("cargo test", "tests/test.rs", false),
        ] {
            assert_eq!(selects_test_file(&shell(command), path), wanted, "{command}");
        }
    }

    #[test]
    fn only_names_of_single_tests_are_extracted() {
        let command = shell("pytest tests/test_calc.py::test_add[1] tests/test_old.py tests -k test_sum; go test");
        assert_eq!(test_names(&command).collect::<Vec<_>>(), ["test_add", "test_sum"]);
    }
}
