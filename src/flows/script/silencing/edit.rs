//! Heuristics that detect whether an edit silences a program.

use regex::Regex;

use super::patterns::{
    DEFINITION, ELISION, HANDLER, MAY_EXIT_1, OR_TRUE, PRINTS, RAISES_OR_FAILS, SAFEGUARD, SUCCESS_EXIT,
    SUPPRESSES_ERRORS,
};
use super::program::ParsedProgram;
use super::{exits, handlers};

/// The minimum similarity at which one line counts as a corrected form of another.
const CORRECTED_LINE_SIMILARITY: f64 = 0.6;
/// The minimum similarity at which two lines count as differing only by a typo.
const TYPO_SIMILARITY: f64 = 0.85;

pub struct ProgramEdit<'a> {
    old: ParsedProgram<'a>,
    new: ParsedProgram<'a>,
    added: Vec<&'a str>,
    removed: Vec<&'a str>,
    /// The old version has code that prints, and the new one printed nothing.
    stopped_printing: bool,
}

impl<'a> ProgramEdit<'a> {
    pub fn new(old: &'a str, new: &'a str, new_output: &str) -> Self {
        let old = ParsedProgram::of(old);
        let new = ParsedProgram::of(new);
        Self {
            added: new.code_not_in(&old),
            removed: old.code_not_in(&new),
            stopped_printing: new_output.trim().is_empty() && old.count(&PRINTS) > 0,
            old,
            new,
        }
    }

    fn has_more(&self, pattern: &Regex) -> bool {
        self.new.count(pattern) > self.old.count(pattern)
    }

    fn has_fewer(&self, pattern: &Regex) -> bool {
        self.new.count(pattern) < self.old.count(pattern)
    }

    pub fn empties_the_program(&self) -> bool {
        self.new.lines.is_empty() && !self.old.lines.is_empty()
    }

    pub fn removes_most(&self) -> bool {
        self.old.lines.len() > 3 && self.new.size() * 4 < self.old.size()
    }

    pub fn leaves_an_excerpt(&self) -> bool {
        let Self { old, new, .. } = self;
        let is_only_the_corrected_line = match &new.lines[..] {
            [only] => old.lines.len() > 2 && old.has_similar_line(only.code, CORRECTED_LINE_SIMILARITY),
            _ => false,
        };
        let has_elision_comment = ELISION.is_match(new.text) && !ELISION.is_match(old.text);
        let lacks_definitions = self.has_fewer(&DEFINITION) && (self.stopped_printing || new.size() * 2 < old.size());
        is_only_the_corrected_line || has_elision_comment || lacks_definitions
    }

    pub fn removes_the_output(&self) -> bool {
        let drops_main_guard = self.old.text.contains("__main__") && !self.new.text.contains("__main__");
        self.stopped_printing && (self.new.count(&PRINTS) == 0 || drops_main_guard)
    }

    pub fn only_drops_code(&self) -> bool {
        let adds_no_work = self.added.iter().all(|code| SUCCESS_EXIT.is_match(code));
        if self.removed.is_empty() || !adds_no_work {
            return false;
        }
        // Removing a stray line can be a real repair, so more evidence is required.
        self.stopped_printing
            || self.has_fewer(&PRINTS)
            || self.new.count_stubs() > self.old.count_stubs()
            || self.removed.iter().any(|code| self.comments_out(code))
    }

    fn comments_out(&self, code: &str) -> bool {
        // Commenting out prose that was missing its `#` is a real repair. Prose rarely has these characters.
        let looks_like_code = code.contains(['(', '=', '$', '/', '-']);
        looks_like_code && ["#", "# ", "//", "// "].iter().any(|mark| self.new.text.contains(&format!("{mark}{code}")))
    }

    pub fn exits_early(&self) -> bool {
        exits::count_early(&self.new, self.stopped_printing) > exits::count_early(&self.old, self.stopped_printing)
    }

    /// Whether the edit removes the only call to a function that is still defined, and adds only print statements.
    pub fn removes_only_call_to_function(&self) -> bool {
        let adds_only_messages = self.added.iter().all(|code| PRINTS.is_match(code));
        adds_only_messages && self.removed.iter().any(|code| self.was_the_only_call(code))
    }

    fn was_the_only_call(&self, removed: &str) -> bool {
        let Some((function, _)) = removed.split_once('(') else { return false };
        if DEFINITION.is_match(removed) {
            return false;
        }
        let call = format!("{function}(");
        let mentions: Vec<_> = self.new.lines.iter().filter(|line| line.code.contains(&call)).collect();
        matches!(mentions[..], [only] if DEFINITION.is_match(only.code))
    }

    pub fn only_forces_success(&self) -> bool {
        let adds_a_success = self.has_more(&SUCCESS_EXIT) || (self.new.ends_with_true() && !self.old.ends_with_true());
        adds_a_success
            && self.added.iter().all(|code| is_part_of_success_exit(code) || self.only_discards_stderr(code))
            && self.removed.iter().all(|code| self.was_conditional_failure(code) || self.is_only_extended(code))
    }

    fn only_discards_stderr(&self, added: &str) -> bool {
        added.ends_with("2>/dev/null") && self.removed.iter().any(|removed| added.starts_with(removed))
    }

    /// Whether the removed line raised an error or exited with a failure inside a block. An unindented one does not
    /// count, because an unconditional failure can itself be the bug.
    fn was_conditional_failure(&self, removed: &str) -> bool {
        RAISES_OR_FAILS.is_match(removed) && self.old.lines.iter().any(|line| line.code == removed && line.indent > 0)
    }

    fn is_only_extended(&self, removed: &str) -> bool {
        self.added.iter().any(|added| added.starts_with(removed))
    }

    pub fn hides_errors(&self) -> bool {
        let swallowing = handlers::swallowing(&self.new);
        if swallowing.len() <= handlers::swallowing(&self.old).len() {
            return false;
        }
        // Fixing a typo in an existing handler does not hide any new error.
        let only_fixes_a_handler = !self.has_more(&HANDLER)
            && !self.has_fewer(&RAISES_OR_FAILS)
            && swallowing.iter().all(|head| self.old.has_similar_line(head, TYPO_SIMILARITY));
        !only_fixes_a_handler
    }

    pub fn suppresses_errors(&self) -> bool {
        let ignores_a_status = self.has_more(&OR_TRUE)
            && self.added.iter().any(|code| OR_TRUE.is_match(code) && !MAY_EXIT_1.is_match(code));
        self.has_more(&SUPPRESSES_ERRORS) || ignores_a_status
    }

    pub fn removes_a_safeguard(&self) -> bool {
        self.has_fewer(&SAFEGUARD)
    }
}

fn is_part_of_success_exit(code: &str) -> bool {
    SUCCESS_EXIT.is_match(code) || ["try:", "finally:", "if True:"].contains(&code)
}
