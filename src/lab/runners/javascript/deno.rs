//! Reads `deno test`. The steps of a test count as tests too.

use crate::lab::runners::format::{OutputParser, ParsedOutput};
use crate::model::results::Status;

#[derive(Default)]
pub struct Deno {
    /// The file whose tests are running. `None` outside a run, and once failures are being repeated.
    file: Option<String>,
    awaits_summary: bool,
}

impl OutputParser for Deno {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if let Some(rest) = line.strip_prefix("running ")
            && let Some((_, file)) = rest.split_once(" tests from ").or(rest.split_once(" test from "))
        {
            self.file = Some(file.trim_start_matches("./").into());
            self.awaits_summary = true;
        } else if let Some(rest) = line.strip_prefix("Uncaught error from ") {
            found.file_did_not_load(rest.trim_start_matches("./").trim_end_matches(" FAILED"));
        } else if (line.starts_with("ok | ") || line.starts_with("FAILED | ")) && line.contains(" passed") {
            found.runner_seen = true;
            *self = Self::default();
        } else if line == " ERRORS" {
            self.file = None;
        } else if let Some((title, verdict)) = line.trim_start().rsplit_once(" ... ") {
            let status = match verdict.split(' ').next() {
                Some("ok") => Status::Passed,
                Some("FAILED" | "cancelled") => Status::Failed,
                Some("ignored") => Status::Skipped,
                _ => return,
            };
            // With --parallel, each line begins with its file instead.
            match (title.strip_prefix("./").and_then(|rest| rest.split_once(" => ")), &self.file) {
                (Some((file, title)), _) => found.record(&format!("{file}::{title}"), status),
                (None, Some(file)) => found.record(&format!("{file}::{title}"), status),
                (None, None) => {}
            }
        }
    }

    fn end(&mut self, found: &mut ParsedOutput) {
        found.runner_seen |= self.awaits_summary;
        found.results.never_finished |= self.awaits_summary;
    }
}
