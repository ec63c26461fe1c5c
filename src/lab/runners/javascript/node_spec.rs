//! Reads `node --test` from version 23, and with `--test-reporter=spec`.

use super::node::is_script_path;
use crate::lab::runners::format::{Format, Found};
use crate::model::results::Status;

/// Bounds memory when groups open without end.
const DEEPEST_GROUP: usize = 64;

#[derive(Default)]
pub struct NodeSpec {
    /// Each group closes with a line like a test's.
    open_groups: Vec<String>,
}

impl Format for NodeSpec {
    fn line(&mut self, line: &str, found: &mut Found) {
        let bare = line.trim_start();
        // Every line of interest begins with a symbol. After the summary, failures are only repeated.
        if bare.is_ascii() || found.runner_seen {
            return;
        }
        found.runner_seen = line.starts_with("ℹ tests ");

        let Some((symbol, rest)) = bare.split_once(' ') else { return };
        let (title, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let name = without_duration(title);
        if self.open_groups.last().is_some_and(|group| group == name) {
            self.open_groups.pop();
            return;
        }
        if is_script_path(name) {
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
