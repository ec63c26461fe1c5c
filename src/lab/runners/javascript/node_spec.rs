//! Reads `node --test` from version 23, and with `--test-reporter=spec`.

use std::mem;

use crate::lab::runners::format::{Format, Found};
use crate::lab::runners::script_paths::is_script_path;
use crate::model::results::Status;

/// Bounds memory when groups open without end.
const DEEPEST_GROUP: usize = 64;

#[derive(Default)]
pub struct NodeSpec {
    /// Each group closes with a line like a test's.
    open_groups: Vec<String>,
    /// In the list after the summary, a line with a failure's place comes before the failure is named again.
    follows_place: bool,
}

impl Format for NodeSpec {
    fn line(&mut self, line: &str, found: &mut Found) {
        let bare = line.trim_start();
        let is_repeated = mem::replace(&mut self.follows_place, line.starts_with("test at "));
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
            "▶" if self.open_groups.len() < DEEPEST_GROUP => self.open_groups.push(name.into()),
            "✔" | "✖" | "﹣" | "⚠" if !directive.is_empty() => found.record(name, Status::Skipped),
            "✔" => found.record(name, Status::Passed),
            "✖" => found.record(name, Status::Failed),
            _ => {}
        }
    }
}

/// `adds (0.5ms)` as `adds`.
fn without_duration(title: &str) -> &str {
    match title.rsplit_once(" (") {
        Some((name, duration)) if duration.ends_with("ms)") => name,
        _ => title,
    }
}
