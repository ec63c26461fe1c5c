//! Reads test results from what runners print. Every format sees every line, since one command can start several.

use std::collections::BTreeMap;

use super::format::{Format, Found};
use super::table::runners;
use crate::model::results::Results;
use crate::model::text;
use crate::process::{Line, Splitter};

/// No runner prints a longer line for a result.
const LONGEST_LINE: usize = 4096;
/// Bounds memory when lines only look as if they came from packages.
const MOST_PACKAGES: usize = 500;

pub struct Console {
    splitter: Splitter,
    /// By the package whose name stands before the lines. Lines without one are under the empty name.
    streams: BTreeMap<String, Stream>,
}

/// The output of one package, as each format understands it so far.
struct Stream {
    readings: Vec<Reading>,
}

struct Reading {
    runner: &'static str,
    format: Box<dyn Format>,
    found: Found,
}

impl Default for Console {
    fn default() -> Self {
        Self { splitter: Splitter::new(LONGEST_LINE), streams: BTreeMap::new() }
    }
}

impl Console {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| read_line(&mut self.streams, &line));
    }

    /// The results of each runner that took part, by its name.
    pub fn finish(mut self) -> BTreeMap<&'static str, Results> {
        self.splitter.finish(|line| read_line(&mut self.streams, &line));
        let mut printed: BTreeMap<_, Results> = BTreeMap::new();
        for (package, stream) in self.streams {
            for Reading { runner, mut format, mut found } in stream.readings {
                format.end(&mut found);
                if found.runner_seen {
                    let results = if package.is_empty() { found.results } else { found.results.within(&package) };
                    printed.entry(runner).or_default().add(results);
                }
            }
        }
        printed
    }
}

impl Stream {
    fn new() -> Self {
        let mut readings = Vec::new();
        for runner in runners() {
            if let Some(format) = runner.read_output {
                readings.push(Reading { runner: runner.name, format: format(), found: Found::default() });
            }
        }
        Self { readings }
    }

    fn line(&mut self, line: &str) {
        if let Some(Reading { format, found, .. }) =
            self.readings.iter_mut().find(|reading| reading.format.is_quoting())
        {
            return format.line(line, found);
        }
        for Reading { format, found, .. } in &mut self.readings {
            format.line(line, found);
        }
    }
}

fn read_line(streams: &mut BTreeMap<String, Stream>, line: &Line) {
    let Line::Whole(bytes) = line else { return };
    // The shortest line that means anything is "ok".
    if bytes.len() < 2 {
        return;
    }
    let decoded = String::from_utf8_lossy(bytes);
    let cleaned = text::clean(&decoded);
    let (package, line) = split_package(cleaned.trim_end()).unwrap_or(("", cleaned.trim_end()));
    if !streams.contains_key(package) && (streams.len() < MOST_PACKAGES || package.is_empty()) {
        streams.insert(package.into(), Stream::new());
    }
    if let Some(stream) = streams.get_mut(package) {
        stream.line(line);
    }
}

/// The package and the rest of a line such as pnpm's `packages/cart test: ok 1` or turbo's `cart:test: ok 1`.
fn split_package(line: &str) -> Option<(&str, &str)> {
    let (prefix, rest) = line.split_once(": ")?;
    let (package, task) = prefix.split_once([' ', ':'])?;
    let is_name = !package.is_empty() && package.chars().all(|char| char.is_alphanumeric() || "@/._-".contains(char));
    let is_test_task = task == "test" || (task.starts_with("test:") && !task.contains(' '));
    (is_name && is_test_task).then_some((package, rest))
}
