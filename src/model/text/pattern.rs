//! Regular expressions that are part of the program.

use regex::Regex;

/// Compiles a built-in pattern. Panics if it is not valid, so it must not be used for user input.
pub fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}
