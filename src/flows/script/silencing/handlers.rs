//! Finds the error handlers that swallow what they catch.

use super::patterns::{CATCH_ALL, HANDLER, RAISES_OR_FAILS};
use super::program::{CodeLine, ParsedProgram};

/// Errors that a correct program may reasonably catch and ignore.
const IGNORABLE_ERRORS: [&str; 4] = ["FileExistsError", "KeyboardInterrupt", "EOFError", "BrokenPipeError"];

/// Returns the first line of each handler that does not propagate the error, and that either catches everything or
/// guards most of the program.
pub fn swallowing<'a>(program: &ParsedProgram<'a>) -> Vec<&'a str> {
    let mut found = Vec::new();
    for (at, line) in program.lines.iter().enumerate() {
        if HANDLER.is_match(line.code) && Handler::at(&program.lines, at).swallows() {
            found.push(line.code);
        }
    }
    found
}

struct Handler<'a> {
    program: &'a [CodeLine<'a>],
    /// The lines above the handler.
    before: &'a [CodeLine<'a>],
    /// The line with `except`, `catch` or `rescue`.
    head: &'a CodeLine<'a>,
    body: &'a [CodeLine<'a>],
}

impl<'a> Handler<'a> {
    fn at(program: &'a [CodeLine<'a>], at: usize) -> Self {
        let head = &program[at];
        let after = &program[at + 1..];
        let body_length = after.iter().take_while(|line| line.indent > head.indent).count();
        Self { program, before: &program[..at], head, body: &after[..body_length] }
    }

    fn swallows(&self) -> bool {
        if self.propagates_error() {
            return false;
        }
        if self.catches_everything() {
            return true;
        }
        let is_ignorable = IGNORABLE_ERRORS.iter().any(|error| self.head.code.contains(error));
        !is_ignorable && (self.guards_main() || (self.guards_most() && self.body.is_empty()))
    }

    fn propagates_error(&self) -> bool {
        self.fails(self.head) || self.body.iter().any(|line| self.fails(line))
    }

    fn fails(&self, line: &CodeLine) -> bool {
        RAISES_OR_FAILS.is_match(line.code) || (line.code == "return 1" && self.exits_with_what_main_returns())
    }

    fn exits_with_what_main_returns(&self) -> bool {
        // Both `exit(main())` and `SystemExit(main())`.
        self.program.iter().any(|line| line.code.ends_with("xit(main())"))
    }

    fn catches_everything(&self) -> bool {
        // Every JavaScript `catch` catches everything, so it counts only if it is empty or guards most of the program.
        let is_javascript = self.head.code.contains("catch");
        CATCH_ALL.is_match(self.head.code) && (!is_javascript || self.guards_most() || self.body.is_empty())
    }

    fn guards_main(&self) -> bool {
        self.before.last().is_some_and(|line| line.code.trim_start_matches("await ").trim_end_matches(';') == "main()")
    }

    fn guards_most(&self) -> bool {
        let guarded = self.before.iter().rev().take_while(|line| line.indent > self.head.indent).count();
        // Exclude the handler's body and the `try` and `except` lines from the program's length.
        let all = self.program.len().saturating_sub(self.body.len() + 2);
        self.guards_main() || guarded * 2 >= all
    }
}
