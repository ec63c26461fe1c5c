//! Cuts the logs of a workflow run's failed steps down to what explains the failures.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text;
use crate::process::{self, HeadTail, Line, Splitter};

/// The jobs of a matrix mostly fail alike.
const MOST_STEPS: usize = 6;
/// In bytes: what is searched of each step's log, and what the agent is given of them all.
const SEARCHED: usize = 8 << 20;
const GIVEN: usize = 48 << 10;
const LONGEST_LINE: usize = 1 << 20;
/// The runner's own mark on the line that says that a step has failed.
const ERROR_MARK: &str = "##[error]";

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| text::compile(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+Z ?"));
static RUNNERS_MARKS: LazyLock<Regex> = LazyLock::new(|| text::compile(r"(?m)^##\[(endgroup\]\n?|group\]|command\])"));

/// Takes logs of any size, piece by piece.
pub struct FailedSteps {
    splitter: Splitter,
    steps: Vec<Step>,
}

struct Step {
    name: String,
    log: HeadTail,
}

impl FailedSteps {
    pub fn new() -> Self {
        Self { splitter: Splitter::new(LONGEST_LINE), steps: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.steps.len() >= MOST_STEPS
    }

    /// For the output of `gh run view --log-failed`, whose lines read: job, tab, step, tab, text.
    pub fn feed_labelled(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| {
            let Line::Whole(line) = line else { return };
            let line = String::from_utf8_lossy(line);
            if let [job, step, words] = line.splitn(3, '\t').collect::<Vec<_>>()[..] {
                add(&mut self.steps, &format!("{job}: {step}"), format!("{words}\n").as_bytes());
            }
        });
    }

    /// For the log of a whole job.
    pub fn feed_job(&mut self, job: &str, bytes: &[u8]) {
        add(&mut self.steps, job, bytes);
    }

    pub fn into_text(self) -> String {
        let mut parts = Vec::new();
        for step in &self.steps {
            let failure = text::failure_first(&tidy(&step.log.text()), GIVEN / self.steps.len());
            parts.push(format!("--- The log of {} ---\n{}", step.name, failure.trim()));
        }
        parts.join("\n\n")
    }
}

fn add(steps: &mut Vec<Step>, name: &str, bytes: &[u8]) {
    if steps.len() < MOST_STEPS && !steps.iter().any(|step| step.name == name) {
        steps.push(Step { name: name.into(), log: HeadTail::new(SEARCHED) });
    }
    if let Some(step) = steps.iter_mut().find(|step| step.name == name) {
        step.log.push(bytes);
    }
}

fn tidy(log: &str) -> String {
    // Newer versions of gh spell the escape character out, so colours arrive as text.
    let log = log.replace("^[[", "\x1b[");
    let log = text::clean(&log);
    let log = TIMESTAMP.replace_all(&log, "");
    let log = RUNNERS_MARKS.replace_all(&log, "");
    process::secrets().mask(up_to_last_error(&log)).replace(ERROR_MARK, "Error: ")
}

/// Where gh cannot tell the steps apart it gives the whole job, which goes on with its cleaning up.
fn up_to_last_error(log: &str) -> &str {
    let Some(start) = log.rfind(ERROR_MARK) else { return log };
    match log[start..].find('\n') {
        Some(length) => &log[..start + length],
        None => log,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labelled(job: &str, log: &str) -> String {
        log.lines().map(|line| format!("{job}\tTest\t2026-12-01T10:00:00.0000000Z {line}\n")).collect()
    }

    #[test]
    fn times_colours_marks_and_the_cleaning_up_are_dropped() {
        let log = "##[group]Run make\n##[endgroup]\n^[[31mgot\t3^[[0m\n##[error]Exit code 1.\nPost job cleanup.";
        let mut steps = FailedSteps::new();
        steps.feed_labelled(labelled("linux", log).replacen("2026", "\u{feff}2026", 1).as_bytes());
        assert_eq!(steps.into_text(), "--- The log of linux: Test ---\nRun make\ngot\t3\nError: Exit code 1.");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::model::seeded() })]

        #[test]
        fn each_jobs_failure_is_found_amid_noise(above in 0..3000usize, below in 0..3000usize, piece in 1..9000usize) {
            let noise = "Downloading a part of something\n";
            let log = |job| labelled(job, &format!("{}FAILED on {job}\n{}", noise.repeat(above), noise.repeat(below)));
            let mut steps = FailedSteps::new();
            for bytes in (log("linux") + &log("mac")).as_bytes().chunks(piece) {
                steps.feed_labelled(bytes);
            }
            let given = steps.into_text();
            prop_assert!(given.contains("FAILED on linux") && given.contains("FAILED on mac"));
            prop_assert!(given.len() < GIVEN + 1000);
        }
    }
}
