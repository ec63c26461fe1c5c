//! Regular expressions that are part of the program.

use regex::Regex;

/// Panics if `pattern` is not valid, so it is never for one that comes from outside.
pub fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}
