//! Reduces the logs of a workflow run's failed steps to the parts that explain the failures.

use std::sync::LazyLock;

use regex::Regex;

use crate::lab::FailureLines;
use crate::model::text;
use crate::process::{self, HeadTail, OutputLine, Splitter};

/// A few steps are enough, because the jobs of a matrix usually fail in the same way.
const MAX_STEPS: usize = 6;
/// How much of the start and the end of each step's log is kept.
const MAX_KEPT_BYTES: usize = 8 << 20;
/// How much of all the logs together is given to the agent.
const MAX_REPORT_BYTES: usize = 48 << 10;
const MAX_LINE_BYTES: usize = 1 << 20;
/// The marker that the Actions runner puts on the line that reports a failed step.
const ERROR_MARKER: &str = "##[error]";

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| text::compile(r"^\u{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?"));
static RUNNER_MARKERS: LazyLock<Regex> = LazyLock::new(|| text::compile(r"(?m)^##\[(endgroup\]\n?|group\]|command\])"));

/// Collects the logs of failed steps. It accepts logs of any size, in chunks.
pub struct FailedSteps {
    splitter: Splitter,
    steps: Vec<WorkflowStepLog>,
}

struct WorkflowStepLog {
    name: String,
    log: HeadTail,
    /// The failures of a log that is too long for its middle to be kept.
    failures: FailureLines,
}

impl FailedSteps {
    pub fn new() -> Self {
        Self { splitter: Splitter::new(MAX_LINE_BYTES), steps: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.steps.len() >= MAX_STEPS
    }

    /// Adds output of `gh run view --log-failed`. Each line has a job, a step and text, separated by tabs.
    pub fn feed_labelled(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| {
            let OutputLine::Whole(line) = line else { return };
            let line = String::from_utf8_lossy(line);
            if let [job, step, text] = line.splitn(3, '\t').collect::<Vec<_>>()[..] {
                add(&mut self.steps, &format!("{job}: {step}"), text);
            }
        });
    }

    /// Adds part of the log of a whole job.
    pub fn feed_job(&mut self, job: &str, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| {
            if let OutputLine::Whole(line) = line {
                add(&mut self.steps, job, &String::from_utf8_lossy(line));
            }
        });
    }

    pub fn into_text(self) -> String {
        let mut parts = Vec::new();
        let room = MAX_REPORT_BYTES / self.steps.len().max(1);
        for step in self.steps {
            let failure = text::failure_first(&step.failures.prepend_to(clean_log(&step.log.text())), room);
            parts.push(format!("--- The log of {} ---\n{}", step.name, failure.trim()));
        }
        parts.join("\n\n")
    }
}

fn add(steps: &mut Vec<WorkflowStepLog>, name: &str, line: &str) {
    if steps.len() < MAX_STEPS && !steps.iter().any(|step| step.name == name) {
        steps.push(WorkflowStepLog {
            name: name.into(),
            log: HeadTail::new(MAX_KEPT_BYTES),
            failures: FailureLines::unlimited(),
        });
    }
    if let Some(step) = steps.iter_mut().find(|step| step.name == name) {
        // Newer versions of gh print the escape character as `^[`, so colour codes arrive as text.
        let line = format!("{}\n", TIMESTAMP.replace(line, "").replace("^[[", "\x1b["));
        step.log.push(line.as_bytes());
        step.failures.feed(line.as_bytes());
    }
}

fn clean_log(log: &str) -> String {
    let log = text::clean(log);
    let log = RUNNER_MARKERS.replace_all(&log, "");
    process::secrets().mask(up_to_last_error(&log)).replace(ERROR_MARKER, "Error: ")
}

/// Drops the lines after the last error. When gh cannot separate the steps, it prints the whole job's log, which ends
/// with the cleanup steps.
fn up_to_last_error(log: &str) -> &str {
    let Some(start) = log.rfind(ERROR_MARKER) else { return log };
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
    fn timestamps_colours_markers_and_cleanup_are_dropped() {
        let log = "##[group]Run make\n##[endgroup]\n^[[31mgot\t3^[[0m\n##[error]Exit code 1.\nPost job cleanup.";
        let mut steps = FailedSteps::new();
        steps.feed_labelled(labelled("linux", log).replacen("2026", "\u{feff}2026", 1).as_bytes());
        assert_eq!(steps.into_text(), "--- The log of linux: Test ---\nRun make\ngot\t3\nError: Exit code 1.");
    }

    #[test]
    fn a_failure_in_the_middle_of_a_huge_log_is_kept() {
        let noise = format!("{}\n", "downloading ".repeat(40)).repeat(MAX_KEPT_BYTES / 400);
        let mut steps = FailedSteps::new();
        steps.feed_labelled(labelled("linux", &format!("{noise}not ok 7 - the total\n{noise}")).as_bytes());
        assert!(steps.into_text().contains("not ok 7 - the total"));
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
            prop_assert!(given.len() < MAX_REPORT_BYTES + 1000);
        }
    }
}
