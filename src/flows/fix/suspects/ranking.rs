//! Ranks functions by how much more the failing tests run them than the passing ones.

use std::collections::BTreeMap;
use std::path::Path;

use super::calls::CallWriter;
use crate::model::observation::{FunctionPlace, Observation, RecordedCall};
use crate::model::secrets::NamedValue;
use crate::model::suspects::{Suspect, Suspects};
use crate::model::text;

const MAX_SUSPECTS: usize = 5;
const MAX_CALLS: usize = 3;
/// These two limits keep the whole list below 4 KiB.
const MAX_NAME_BYTES: usize = 100;
const MAX_BYTES_OF_CALLS: usize = 420;

/// How many tests ran a line.
#[derive(Clone, Copy, Default)]
struct LineCounts {
    failed: u32,
    passed: u32,
}

impl LineCounts {
    /// Ochiai's measure, without its divisor that is the same for every line.
    fn score(self) -> f64 {
        f64::from(self.failed) / f64::from(self.failed + self.passed).sqrt()
    }
}

/// A function is as suspect as its most suspect line. `source_path` gives a file's path in the project, or `None` if it
/// is a test or lies outside.
pub fn rank(
    observations: &[Observation],
    source_path: impl Fn(&Path) -> Option<String>,
    secrets: Vec<NamedValue>,
) -> Suspects {
    let mut suspects = Suspects::default();
    let mut lines: BTreeMap<&FunctionPlace, BTreeMap<u32, LineCounts>> = BTreeMap::new();
    let mut calls: Vec<&RecordedCall> = Vec::new();
    for observation in observations {
        match observation {
            Observation::Test { failed: true, .. } => suspects.failing_tests += 1,
            Observation::Test { failed: false, .. } => suspects.passing_tests += 1,
            Observation::Line { function, line, passed, failed } => {
                let counts = lines.entry(function).or_default().entry(*line).or_default();
                counts.failed += failed;
                counts.passed += passed;
            }
            Observation::Call(call) => calls.push(call),
            Observation::Uses { .. } => {}
        }
    }

    let mut ranked = Vec::new();
    for (function, lines) in lines {
        let in_failures: Vec<_> = lines.into_iter().filter(|(_, counts)| counts.failed > 0).collect();
        // Of equally suspect lines, the first is chosen.
        let best = in_failures.iter().rev().max_by(|(_, first), (_, second)| first.score().total_cmp(&second.score()));
        if let Some(&(line, counts)) = best
            && let Some(file) = source_path(&function.file)
        {
            // A tie goes to the function whose other lines are more suspect.
            let mean = in_failures.iter().map(|(_, counts)| counts.score()).sum::<f64>() / in_failures.len() as f64;
            ranked.push(([counts.score(), mean], function, file, line, counts));
        }
    }
    ranked.sort_by(|(first, ..), (second, ..)| second.partial_cmp(first).expect("a score is a number"));

    let writer = CallWriter::new(&calls, secrets);
    for (_, function, file, line, counts) in ranked.into_iter().take(MAX_SUSPECTS) {
        let own_calls: Vec<_> = calls.iter().filter(|call| call.function == *function).take(MAX_CALLS).collect();
        let mut written: Vec<_> =
            own_calls.iter().map(|call| writer.write(call, MAX_BYTES_OF_CALLS / own_calls.len())).collect();
        // Calls that differ only in what is left out would say nothing new.
        written.dedup();
        suspects.functions.push(Suspect {
            name: end_of(&function.name),
            file: end_of(&file),
            line,
            failing: counts.failed,
            passing: counts.passed,
            calls: written,
        });
    }
    suspects
}

/// The end of a name or a path, which says the most.
fn end_of(name: &str) -> String {
    let name = text::headline(name, usize::MAX);
    name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is the name of its function, and the numbers of failing and passing tests that run it.
    fn ranking(lines: &[(&str, u32, u32)]) -> String {
        let observed = (1..).zip(lines).map(|(line, &(name, failed, passed))| {
            let function = FunctionPlace { file: format!("/{name}.py").into(), line: 1, name: name.into() };
            Observation::Line { function, line, passed, failed }
        });
        let source_path = |file: &Path| (file != "/test.py").then(|| "shop.py".to_owned());
        let suspects = rank(&Vec::from_iter(observed), source_path, Vec::new());
        suspects.functions.iter().map(|found| format!("{}:{}", found.name, found.line)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn what_only_the_failing_tests_run_comes_first() {
        for (rule, lines, wanted) in [
            ("fewer passing tests", &[("a", 1, 9), ("b", 1, 0), ("c", 1, 3)][..], "b:2 c:3 a:1"),
            ("more failing tests", &[("a", 1, 0), ("b", 3, 1)], "b:2 a:1"),
            ("the best line counts", &[("a", 1, 2), ("b", 1, 9), ("b", 1, 0), ("b", 1, 0)], "b:3 a:1"),
            ("the other lines break a tie", &[("a", 1, 0), ("a", 1, 9), ("b", 1, 0)], "b:3 a:1"),
            ("no failing test runs it", &[("a", 0, 4)], ""),
            ("a test is no suspect", &[("test", 1, 0), ("a", 1, 5)], "a:2"),
        ] {
            assert_eq!(ranking(lines), wanted, "{rule}");
        }
    }
}
