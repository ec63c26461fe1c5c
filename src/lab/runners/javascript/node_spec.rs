//! Reads `node --test` from version 23, and with `--test-reporter=spec`.

use std::mem;

use crate::lab::runners::format::{OutputParser, ParsedOutput};
use crate::lab::runners::script_paths::is_script_path;
use crate::model::results::Status;

/// Bounds memory if groups are opened and never closed.
const MAX_GROUP_DEPTH: usize = 64;

#[derive(Default)]
pub struct NodeSpec {
    /// The names of the open groups. They are tracked because a group's closing line looks like a test result.
    open_groups: Vec<String>,
    /// Whether the previous line gave a failure's location. Such a line is in the list after the summary, and is
    /// followed by a failure that has already been recorded.
    follows_location: bool,
}

impl OutputParser for NodeSpec {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        let bare = line.trim_start();
        let is_repeated = mem::replace(&mut self.follows_location, line.starts_with("test at "));
        // Every line of interest begins with a symbol.
        if bare.is_ascii() || is_repeated || line == "✖ failing tests:" {
            return;
        }
        found.runner_seen |= line.starts_with("ℹ tests ");

        let Some((symbol, rest)) = bare.split_once(' ') else { return };
        let (title, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let name = without_duration(title);
        if self.open_groups.last().is_some_and(|group| group == name) {
            self.open_groups.pop();
            return;
        }
        if is_script_path(name) {
            if symbol == "✖" {
                found.file_did_not_load(name);
            }
            return;
        }
        match symbol {
            "▶" if self.open_groups.len() < MAX_GROUP_DEPTH => self.open_groups.push(name.into()),
            "✔" | "✖" | "﹣" | "⚠" if !directive.is_empty() => found.record(name, Status::Skipped),
            "✔" => found.record(name, Status::Passed),
            "✖" => found.record(name, Status::Failed),
            _ => {}
        }
    }
}

/// Strips the duration, so that `adds (0.5ms)` becomes `adds`.
fn without_duration(title: &str) -> &str {
    match title.rsplit_once(" (") {
        Some((name, duration)) if duration.ends_with("ms)") => name,
        _ => title,
    }
}
