//! Reads test results from what runners print. Every format sees every line, since one command can start several.

use super::format::{Format, Found};
use super::table::runners;
use crate::model::results::Results;
use crate::model::text;
use crate::process::{Line, Splitter};

/// No runner prints a longer line for a result.
const LONGEST_LINE: usize = 4096;

pub struct Console {
    splitter: Splitter,
    readings: Vec<Reading>,
}

/// The output so far, as one format understands it.
struct Reading {
    runner: &'static str,
    format: Box<dyn Format>,
    found: Found,
}

impl Default for Console {
    fn default() -> Self {
        let mut readings = Vec::new();
        for runner in runners() {
            if let Some(format) = runner.read_output {
                readings.push(Reading { runner: runner.name, format: format(), found: Found::default() });
            }
        }
        Self { splitter: Splitter::new(LONGEST_LINE), readings }
    }
}

impl Console {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| read_line(&mut self.readings, &line));
    }

    /// The results of each runner that took part.
    pub fn finish(mut self) -> Vec<Printed> {
        self.splitter.finish(|line| read_line(&mut self.readings, &line));
        let mut printed = Vec::new();
        for Reading { runner, mut format, mut found } in self.readings {
            format.end(&mut found);
            if found.runner_seen {
                printed.push(Printed { runner, results: found.results });
            }
        }
        printed
    }
}

/// The results that one runner printed.
pub struct Printed {
    pub runner: &'static str,
    pub results: Results,
}

fn read_line(readings: &mut [Reading], line: &Line) {
    let Line::Whole(bytes) = line else { return };
    // The shortest line that means anything is "ok".
    if bytes.len() < 2 {
        return;
    }
    let decoded = String::from_utf8_lossy(bytes);
    let cleaned = text::clean(&decoded);
    for Reading { format, found, .. } in readings {
        format.line(cleaned.trim_end(), found);
    }
}
