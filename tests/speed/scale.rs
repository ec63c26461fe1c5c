//! How daveloop does with many runs, many files and many tasks.

use std::time::Duration;

use serde_json::{Value, json};

use crate::agent;
use crate::measuring::{Cost, compare, measure, print_median};
use crate::support::{BINARY, BROKEN, BUG, FIXED, Lab, PROBE, time};

pub fn history() {
    let lab = agent::lab(0);
    for _ in 0..1000 {
        measure(lab.program(BINARY).arg(BUG), 0);
    }
    let lists: Vec<_> = (0..9).map(|_| measure(lab.program(BINARY).arg("list"), 0).milliseconds()).collect();
    print_median("list of 1,000 runs, ms", &lists);

    let lab = agent::lab(1000);
    measure(lab.program(BINARY).args([BUG, "-m", "200"]), 1);
    let mut resumes = Vec::new();
    for total in 201..210 {
        resumes.push(measure(lab.program(BINARY).args(["resume", "-m", &total.to_string()]), 1).milliseconds());
    }
    print_median("resume after 200 iterations, one more, ms", &resumes);
}

pub fn snapshot() {
    let lab = agent::lab(9);
    for number in 0..100_000 {
        lab.write(&format!("src/{}/{}/{number}.txt", number % 40, number % 1000), number.to_string());
    }
    lab.git("add -A");
    lab.git("-c gc.auto=0 commit -qm files");
    lab.git("gc --quiet");
    // Files younger than the index are read again by every git command.
    std::thread::sleep(Duration::from_secs(2));
    lab.git("status");

    let events = lab.run(&[BUG, "--events"]).exits(0).lines();
    let first = &snapshot_times_after("started", &events)[..1];
    // A turn's cost is the last thing reported before its snapshot. The last turn also waits for the agent to exit.
    let later = &snapshot_times_after("spent", &events)[..8];
    let status: Vec<_> = later.iter().map(|_| measure(lab.program("git").arg("status"), 0).milliseconds()).collect();
    print_median("first snapshot of 100,000 files, ms", first);
    compare("later snapshot, 10 files edited, ms", later, "git status", &status);
}

/// The milliseconds taken by each snapshot that comes straight after an event of this kind.
fn snapshot_times_after(kind: &str, events: &[Value]) -> Vec<f64> {
    let mut times = Vec::new();
    for [event, next] in events.array_windows() {
        if event["event"] == kind && next["event"] == "snapshot" {
            times.push((time(&next["at"]) - time(&event["at"])).as_seconds_f64() * 1000.0);
        }
    }
    times
}

/// A whole `verify` that reads three reports of 100,000 tests, and compares them twice.
pub fn regressions() {
    let lab = Lab::empty();
    lab.git("init -q");
    lab.commit(&[("calc.sh", BROKEN), ("check.sh", PROBE)]);
    for (name, every_other) in [("good", ""), ("bad", "<failure/>")] {
        let mut cases = String::new();
        for number in 0..100_000 {
            let inside = if number % 2 == 1 { every_other } else { "" };
            cases += &format!("<testcase classname='mod{}' name='test_{number}'>{inside}</testcase>", number / 100);
        }
        lab.write(&format!("../{name}.xml"), format!("<testsuite>{cases}</testsuite>"));
    }
    lab.write("calc.sh", FIXED);
    let suite = "if sh check.sh; then cp ../bad.xml ../report.xml; false; else cp ../good.xml ../report.xml; fi";
    let verify = || measure(lab.program(BINARY).args(["verify", "--suite", suite, "--junit", "../report.xml"]), 1);
    let times: Vec<_> = (0..5).map(|_| verify().milliseconds()).collect();
    print_median("100,000 tests, half regressed, ms", &times);
}

pub fn swebench() {
    let one_job = Batch { tasks: 16, jobs: 1, seconds_each: 3 }.run();
    let eight_jobs = Batch { tasks: 16, jobs: 8, seconds_each: 3 }.run();
    compare("16 tasks of 3 s at --jobs 1, s", &[one_job.seconds], "--jobs 8", &[eight_jobs.seconds]);

    let many = Batch { tasks: 500, jobs: 8, seconds_each: 0 }.run();
    let few = Batch { tasks: 50, jobs: 8, seconds_each: 0 }.run();
    compare("500 tasks at --jobs 8, peak MiB", &[many.peak_mib], "50 tasks", &[few.peak_mib]);
}

struct Batch {
    tasks: usize,
    jobs: u32,
    /// How long the agent thinks about each task.
    seconds_each: u32,
}

impl Batch {
    fn run(self) -> Cost {
        let mut lab = agent::lab(1);
        lab.set(agent::WAIT, self.seconds_each.to_string());
        let commit = lab.git("rev-parse HEAD");
        lab.git("clone -q --bare . ../repos/acme/calc");
        let rows: String = (0..self.tasks).map(|number| format!("{}\n", task(number, commit.trim()))).collect();
        lab.write("tasks.jsonl", rows);
        let jobs = self.jobs.to_string();
        measure(lab.program(BINARY).args(["swebench", "-f", "tasks.jsonl", "--repo-base", "../repos", "-j", &jobs]), 0)
    }
}

fn task(number: usize, commit: &str) -> Value {
    json!({
        "instance_id": format!("task-{number}"),
        "repo": "acme/calc",
        "base_commit": commit,
        "problem_statement": "It is wrong. ".repeat(200),
        "patch": "x".repeat(4000),
        "PASS_TO_PASS": vec!["tests/test_a.py::test_b"; 400],
    })
}
