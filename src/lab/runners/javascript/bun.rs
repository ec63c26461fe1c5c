//! Reads `bun test`.

use crate::lab::runners::format::{OutputParser, ParsedOutput, number_before, numbers_before, starts_with_digit};
use crate::lab::runners::script_paths::is_script_path;
use crate::model::results::{Status, Tally};

#[derive(Default)]
pub struct Bun {
    /// Whether the parser is between bun's banner and its last line.
    is_running: bool,
    file: String,
    /// Whether the parser is past a heading such as "2 tests failed:", below which tests are named again.
    is_repeating: bool,
    counts: Tally,
}

impl OutputParser for Bun {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.starts_with("bun test v") {
            *self = Self { is_running: true, ..Self::default() };
            found.runner_seen = true;
        }
        if !self.is_running {
            return;
        }
        if let Some(file) = line.trim_start_matches("::group::").strip_suffix(':').filter(|file| is_script_path(file)) {
            self.file = file.into();
        } else if starts_with_digit(line) && line.contains(" test") && line.ends_with(':') {
            self.is_repeating = true;
        } else if line == "# Unhandled error between tests" {
            found.file_did_not_load(&self.file);
        } else if line.starts_with("Bailed out after ") {
            found.results.left_tests_out = true;
            self.is_running = false;
        } else if line.starts_with("Ran ") && line.contains(" across ") {
            found.summary(self.counts);
            self.is_running = false;
        } else if line.strip_prefix(' ').is_some_and(starts_with_digit) {
            // Every failure is named, so ignore bun's failure count, which includes files that did not load.
            let passed = number_before(line, "pass");
            self.counts =
                self.counts.plus(Tally { passed, failed: 0, skipped: numbers_before(line, &["skip", "todo"]) });
        } else if !self.is_repeating {
            self.read_test(line, found);
        }
    }

    fn end(&mut self, found: &mut ParsedOutput) {
        found.results.never_finished |= self.is_running;
    }
}

impl Bun {
    /// Reads `(pass) group > title [0.08ms]`. In coloured output, a symbol replaces `(pass)`.
    fn read_test(&self, line: &str, found: &mut ParsedOutput) {
        let Some((mark, rest)) = line.split_once(' ') else { return };
        let status = match mark {
            "(pass)" | "✓" => Status::Passed,
            "(fail)" | "✗" => Status::Failed,
            "(skip)" | "(todo)" | "»" | "✎" => Status::Skipped,
            _ => return,
        };
        let title = match rest.rsplit_once(" [") {
            Some((title, time)) if time.ends_with("s]") => title,
            _ => rest,
        };
        found.record(&format!("{}::{title}", self.file), status);
    }
}
