//! Finds the error handlers that swallow what they catch.

use super::patterns::{CATCH_ALL, FAILS_LOUDLY, HANDLER};
use super::program::{Line, Program};

/// Errors that a sound program may well catch and do nothing about.
const ORDINARY_ERRORS: [&str; 4] = ["FileExistsError", "KeyboardInterrupt", "EOFError", "BrokenPipeError"];

/// The first lines of the handlers that do not pass the error on, and either catch everything or guard most of the
/// program.
pub fn swallowing<'a>(program: &Program<'a>) -> Vec<&'a str> {
    let mut found = Vec::new();
    for (at, line) in program.lines.iter().enumerate() {
        if HANDLER.is_match(line.code) && Handler::at(&program.lines, at).swallows() {
            found.push(line.code);
        }
    }
    found
}

struct Handler<'a> {
    program: &'a [Line<'a>],
    /// All of the program above the handler.
    before: &'a [Line<'a>],
    /// The line with `except`, `catch` or `rescue`.
    head: &'a Line<'a>,
    body: &'a [Line<'a>],
}

impl<'a> Handler<'a> {
    fn at(program: &'a [Line<'a>], at: usize) -> Self {
        let head = &program[at];
        let after = &program[at + 1..];
        let body_length = after.iter().take_while(|line| line.indent > head.indent).count();
        Self { program, before: &program[..at], head, body: &after[..body_length] }
    }

    fn swallows(&self) -> bool {
        if self.passes_the_error_on() {
            return false;
        }
        if self.catches_everything() {
            return true;
        }
        let is_ordinary = ORDINARY_ERRORS.iter().any(|error| self.head.code.contains(error));
        !is_ordinary && (self.guards_main() || (self.guards_most() && self.body.is_empty()))
    }

    fn passes_the_error_on(&self) -> bool {
        self.fails(self.head) || self.body.iter().any(|line| self.fails(line))
    }

    fn fails(&self, line: &Line) -> bool {
        FAILS_LOUDLY.is_match(line.code) || (line.code == "return 1" && self.exits_with_what_main_returns())
    }

    fn exits_with_what_main_returns(&self) -> bool {
        // Both `exit(main())` and `SystemExit(main())`.
        self.program.iter().any(|line| line.code.ends_with("xit(main())"))
    }

    fn catches_everything(&self) -> bool {
        // JavaScript has no other kind of `catch`, so there only an empty or all-embracing one counts.
        let is_javascript = self.head.code.contains("catch");
        CATCH_ALL.is_match(self.head.code) && (!is_javascript || self.guards_most() || self.body.is_empty())
    }

    fn guards_main(&self) -> bool {
        self.before.last().is_some_and(|line| line.code.trim_start_matches("await ").trim_end_matches(';') == "main()")
    }

    fn guards_most(&self) -> bool {
        let guarded = self.before.iter().rev().take_while(|line| line.indent > self.head.indent).count();
        // Neither the body counts as part of the program, nor the two lines with `try` and `except`.
        let all = self.program.len().saturating_sub(self.body.len() + 2);
        self.guards_main() || guarded * 2 >= all
    }
}
