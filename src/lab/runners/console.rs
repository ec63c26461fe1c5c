//! Parses test results from a command's output. Every parser sees every line, because one command can start several
//! runners.

use std::collections::BTreeMap;

use super::format::{OutputParser, ParsedOutput};
use super::table::runners;
use crate::model::results::Results;
use crate::model::text;
use crate::process::{OutputLine, Splitter};

/// No runner prints a longer line for a result.
const MAX_LINE_BYTES: usize = 4096;
/// Bounds memory when lines only look as if they came from packages.
const MAX_PACKAGES: usize = 500;

pub struct OutputParsers {
    splitter: Splitter,
    /// The parsers for each package, keyed by the name that prefixes its lines. Unprefixed lines use the empty name.
    streams: BTreeMap<String, PackageOutput>,
}

/// The state of every runner's parser for the output of one package.
struct PackageOutput {
    parsers: Vec<RunnerParser>,
}

struct RunnerParser {
    runner: &'static str,
    format: Box<dyn OutputParser>,
    found: ParsedOutput,
}

impl Default for OutputParsers {
    fn default() -> Self {
        Self { splitter: Splitter::new(MAX_LINE_BYTES), streams: BTreeMap::new() }
    }
}

impl OutputParsers {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| read_line(&mut self.streams, &line));
    }

    /// The results of each runner that took part, by its name.
    pub fn finish(mut self) -> BTreeMap<&'static str, Results> {
        self.splitter.finish(|line| read_line(&mut self.streams, &line));
        let mut printed: BTreeMap<_, Results> = BTreeMap::new();
        for (package, stream) in self.streams {
            for RunnerParser { runner, mut format, mut found } in stream.parsers {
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

impl PackageOutput {
    fn new() -> Self {
        let mut parsers = Vec::new();
        for runner in runners() {
            if let Some(format) = runner.read_output {
                parsers.push(RunnerParser { runner: runner.name, format: format(), found: ParsedOutput::default() });
            }
        }
        Self { parsers }
    }

    fn line(&mut self, line: &str) {
        if let Some(RunnerParser { format, found, .. }) =
            self.parsers.iter_mut().find(|parser| parser.format.is_echoing_test_output())
        {
            return format.line(line, found);
        }
        for RunnerParser { format, found, .. } in &mut self.parsers {
            format.line(line, found);
        }
    }
}

fn read_line(streams: &mut BTreeMap<String, PackageOutput>, line: &OutputLine) {
    let OutputLine::Whole(bytes) = line else { return };
    // The shortest line that means anything is "ok".
    if bytes.len() < 2 {
        return;
    }
    let decoded = String::from_utf8_lossy(bytes);
    let cleaned = text::clean(&decoded);
    let (package, line) = split_package(cleaned.trim_end()).unwrap_or(("", cleaned.trim_end()));
    if !streams.contains_key(package) && (streams.len() < MAX_PACKAGES || package.is_empty()) {
        streams.insert(package.into(), PackageOutput::new());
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
