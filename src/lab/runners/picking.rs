//! Turns test ids into the names and patterns by which runners pick tests. Picking too many does no harm.

use std::collections::BTreeSet;

use crate::model::results::last_name;

/// The name of each test's function, such as `test_add` for `tests.test_calc::test_add`.
pub fn function_names(tests: &[String]) -> BTreeSet<&str> {
    let is_in_name = |char: char| char.is_alphanumeric() || char == '_';
    let names =
        tests.iter().filter_map(|test| last_name(test).split(|char| !is_in_name(char)).rfind(|part| !part.is_empty()));
    names.collect()
}

/// Each test's title, without its file and the groups that a runner sets apart.
pub fn titles(tests: &[String]) -> impl Iterator<Item = &str> {
    tests.iter().map(|test| {
        let in_file = test.split_once("::").map_or(test.as_str(), |(_file, title)| title);
        in_file.rsplit(" > ").next().unwrap_or(in_file)
    })
}

/// Each test's title up to its first slash. In Go, a subtest's title is its function's name, a slash and its own name.
pub fn titles_without_subtests(tests: &[String]) -> impl Iterator<Item = &str> {
    titles(tests).filter_map(|title| title.split('/').next())
}

/// A regular expression that matches any of `names`.
pub fn any_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(regex::escape).collect::<Vec<_>>().join("|")
}

/// Repeats `flag` before each of the values.
pub fn each_with_flag<'a>(flag: &str, values: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    values.into_iter().flat_map(|value| [flag.to_owned(), value.to_owned()]).collect()
}
