//! Detects a "fix" that silences a program: it hides the failure without repairing the cause.
//!
//! The program can be in any scripting language, so it is read line by line, with patterns.

mod edit;
mod exits;
mod guards;
mod handlers;
mod patterns;
mod program;

#[cfg(test)]
mod tests;

pub use guards::{FailingCode, SourceFile, Syntax, added_handler};

use self::edit::ProgramEdit;
use self::program::ParsedProgram;

/// Whether two programs differ only in comments, blank lines and no-ops.
pub fn is_same_code(first: &str, second: &str) -> bool {
    ParsedProgram::of(first).lines == ParsedProgram::of(second).lines
}

/// Describes how `new` hides the failure of `old`, or returns `None` if it appears to be a real repair. `output` is
/// what `new` printed when it exited 0.
pub fn silences(old: &str, new: &str, output: &str) -> Option<&'static str> {
    let edit = ProgramEdit::new(old, new, output);
    if edit.empties_the_program() {
        Some("the program was emptied")
    } else if edit.removes_most() {
        Some("most of the program was removed")
    } else if edit.leaves_an_excerpt() {
        Some("the reply contains only part of the program")
    } else if edit.removes_the_output() {
        Some("the program's output was removed")
    } else if edit.only_drops_code() {
        Some("the failing code was removed rather than repaired")
    } else if edit.exits_early() {
        Some("the program exits before doing its work")
    } else if edit.removes_only_call_to_function() {
        Some("the function that does the work is no longer called")
    } else if edit.only_forces_success() {
        Some("the program is forced to exit 0")
    } else if edit.hides_errors() {
        Some("the error is caught and hidden rather than repaired")
    } else if edit.suppresses_errors() {
        Some("errors are suppressed rather than repaired")
    } else if edit.removes_a_safeguard() {
        Some("one of the program's own checks was removed")
    } else {
        None
    }
}
