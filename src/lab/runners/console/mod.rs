//! Reads test results from what runners print.
//!
//! Every format sees every line, since one command can start several runners. To read another runner, implement
//! [`Format`] in a file of its own, and list it in [`formats`].

mod cargo;
mod format;
mod go;
mod node_spec;
mod pytest;
mod sympy;
mod tap;
mod unittest;

pub use self::unittest::test_id as unittest_id;

use self::format::{Format, Found};
use crate::model::results::Results;
use crate::model::text;
use crate::process::{Line, Splitter};

/// No runner prints a longer line for a result.
const LONGEST_LINE: usize = 4096;

fn formats() -> Vec<Box<dyn Format>> {
    vec![
        Box::new(pytest::Pytest),
        Box::new(unittest::Unittest::default()),
        Box::new(cargo::Cargo::default()),
        Box::new(go::Go::default()),
        Box::new(tap::Tap::default()),
        Box::new(node_spec::NodeSpec::default()),
        Box::new(sympy::Sympy),
    ]
}

pub struct Console {
    splitter: Splitter,
    readings: Vec<Reading>,
}

/// The output so far, as one format understands it.
struct Reading {
    format: Box<dyn Format>,
    found: Found,
}

impl Default for Console {
    fn default() -> Self {
        let readings = formats().into_iter().map(|format| Reading { format, found: Found::default() }).collect();
        Self { splitter: Splitter::new(LONGEST_LINE), readings }
    }
}

impl Console {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| read_line(&mut self.readings, &line));
    }

    /// The results of every runner that took part, together.
    pub fn finish(mut self) -> Option<Results> {
        self.splitter.finish(|line| read_line(&mut self.readings, &line));
        let mut all = None;
        for Reading { mut format, mut found } in self.readings {
            format.end(&mut found);
            if !found.runner_seen {
                continue;
            }
            match &mut all {
                None => all = Some(found.results),
                Some(all) => add(all, &found.results),
            }
        }
        all
    }
}

fn read_line(readings: &mut [Reading], line: &Line) {
    let Line::Whole(bytes) = line else { return };
    // The shortest line that means anything is "ok".
    if bytes.len() < 2 {
        return;
    }
    let decoded = String::from_utf8_lossy(bytes);
    let cleaned = text::clean(&decoded);
    for Reading { format, found } in readings {
        format.line(cleaned.trim_end(), found);
    }
}

fn add(all: &mut Results, more: &Results) {
    for (id, status) in &more.exact {
        all.record(id, *status);
    }
    all.unnamed = all.unnamed.plus(more.unnamed);
    all.cut_short |= more.cut_short;
}
