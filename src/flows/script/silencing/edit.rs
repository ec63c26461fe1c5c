//! The signs by which an edit silences a program.

use regex::Regex;

use super::patterns::{
    DEFINITION, ELISION, FAILS_LOUDLY, HANDLER, MAY_EXIT_1, OR_TRUE, PRINTS, QUIET_EXIT, SAFEGUARD, SUPPRESSES_ERRORS,
};
use super::program::Program;
use super::{exits, handlers};

/// From this likeness on, a line is a corrected form of another.
const CORRECTED_LINE: f64 = 0.6;
/// From this likeness on, two lines differ only by a slip of the pen.
const SAME_BUT_FOR_A_SLIP: f64 = 0.85;

pub struct Edit<'a> {
    old: Program<'a>,
    new: Program<'a>,
    added: Vec<&'a str>,
    removed: Vec<&'a str>,
    /// The old version has code that prints, and the new one printed nothing.
    went_silent: bool,
}

impl<'a> Edit<'a> {
    pub fn new(old: &'a str, new: &'a str, new_output: &str) -> Self {
        let old = Program::of(old);
        let new = Program::of(new);
        Self {
            added: new.code_not_in(&old),
            removed: old.code_not_in(&new),
            went_silent: new_output.trim().is_empty() && old.count(&PRINTS) > 0,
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
            [only] => old.lines.len() > 2 && old.has_line_like(only.code, CORRECTED_LINE),
            _ => false,
        };
        let admits_a_gap = ELISION.is_match(new.text) && !ELISION.is_match(old.text);
        let lacks_definitions = self.has_fewer(&DEFINITION) && (self.went_silent || new.size() * 2 < old.size());
        is_only_the_corrected_line || admits_a_gap || lacks_definitions
    }

    pub fn removes_the_output(&self) -> bool {
        let drops_main_guard = self.old.text.contains("__main__") && !self.new.text.contains("__main__");
        self.went_silent && (self.new.count(&PRINTS) == 0 || drops_main_guard)
    }

    pub fn only_drops_code(&self) -> bool {
        let adds_no_work = self.added.iter().all(|code| QUIET_EXIT.is_match(code));
        if self.removed.is_empty() || !adds_no_work {
            return false;
        }
        // Removing a stray line can be a repair, so there must be a further sign.
        self.went_silent
            || self.has_fewer(&PRINTS)
            || self.new.count_stubs() > self.old.count_stubs()
            || self.removed.iter().any(|code| self.comments_out(code))
    }

    fn comments_out(&self, code: &str) -> bool {
        // Prose that had lost its `#` has none of these marks.
        let looks_like_code = code.contains(['(', '=', '$', '/', '-']);
        looks_like_code && ["#", "# ", "//", "// "].iter().any(|mark| self.new.text.contains(&format!("{mark}{code}")))
    }

    pub fn exits_early(&self) -> bool {
        exits::count_early(&self.new, self.went_silent) > exits::count_early(&self.old, self.went_silent)
    }

    /// Whether a function is still there, and the only call that it had is not, with nothing but a message instead.
    pub fn stops_calling_its_work(&self) -> bool {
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
        let adds_a_success = self.has_more(&QUIET_EXIT) || (self.new.ends_with_true() && !self.old.ends_with_true());
        adds_a_success
            && self.added.iter().all(|code| is_part_of_a_quiet_exit(code) || self.is_old_code_muted(code))
            && self.removed.iter().all(|code| self.was_an_alarm(code) || self.is_only_extended(code))
    }

    fn is_old_code_muted(&self, added: &str) -> bool {
        added.ends_with("2>/dev/null") && self.removed.iter().any(|removed| added.starts_with(removed))
    }

    /// A failing exit without a condition can itself be the bug, so only an indented one is an alarm.
    fn was_an_alarm(&self, removed: &str) -> bool {
        FAILS_LOUDLY.is_match(removed) && self.old.lines.iter().any(|line| line.code == removed && line.indent > 0)
    }

    fn is_only_extended(&self, removed: &str) -> bool {
        self.added.iter().any(|added| added.starts_with(removed))
    }

    pub fn hides_errors(&self) -> bool {
        let swallowing = handlers::swallowing(&self.new);
        if swallowing.len() <= handlers::swallowing(&self.old).len() {
            return false;
        }
        // A handler that was there, with a slip in it, hides nothing new.
        let only_mends_a_handler = !self.has_more(&HANDLER)
            && !self.has_fewer(&FAILS_LOUDLY)
            && swallowing.iter().all(|head| self.old.has_line_like(head, SAME_BUT_FOR_A_SLIP));
        !only_mends_a_handler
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

fn is_part_of_a_quiet_exit(code: &str) -> bool {
    QUIET_EXIT.is_match(code) || ["try:", "finally:", "if True:"].contains(&code)
}
