//! How daveloop does with many runs, many files and many tasks.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::support::{BINARY, BUG, Lab};
use crate::{agent, compare, measure, median, rounds};

pub fn history() {
    let lab = agent::lab(0);
    (0..1000).for_each(|_| _ = measure(lab.program(BINARY).arg(BUG), 0));
    let milliseconds =
        |lab: &Lab, args: &[&str], status| measure(lab.program(BINARY).args(args), status).seconds * 1000.0;
    println!("{:42} {:10.2}", "list of 1,000 runs, ms", median((0..9).map(|_| milliseconds(&lab, &["list"], 0))));

    let lab = agent::lab(1000);
    measure(lab.program(BINARY).args([BUG, "-m", "200"]), 1);
    let resumes = (201..210).map(|total| milliseconds(&lab, &["resume", "-m", &total.to_string()], 1));
    println!("{:42} {:10.2}", "resume after 200 iterations, one more, ms", median(resumes));
}

pub fn snapshot() {
    let lab = agent::lab(9);
    (0..100_000).for_each(|number| {
        _ = lab.write(&format!("src/{}/{}/{number}.txt", number % 40, number % 1000), number.to_string())
    });
    ["add -A", "-c gc.auto=0 commit -qm files", "gc --quiet"].iter().for_each(|command| _ = lab.git(command));
    // Files younger than the index are read again by every git command.
    std::thread::sleep(std::time::Duration::from_secs(2));
    lab.git("status");
    let events = lab.run(&[BUG, "--events"]).exits(0).lines();
    let at = |event: &Value| event["at"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap();
    let between = |first: &str| {
        let pairs = events.windows(2).filter(|pair| pair[0]["event"] == first && pair[1]["event"] == "snapshot");
        pairs.map(|pair| (at(&pair[1]) - at(&pair[0])).as_seconds_f64() * 1000.0).collect::<Vec<_>>()
    };
    // A turn's cost is the last thing reported before its snapshot. The last turn also waits for the agent to exit.
    let later = &between("spent")[..8];
    let status: Vec<_> = later.iter().map(|_| measure(lab.program("git").arg("status"), 0).seconds * 1000.0).collect();
    println!("{:42} {:10.2}", "first snapshot of 100,000 files, ms", between("started")[0]);
    compare("later snapshot, 10 files edited, ms", later, "git status", &status);
}

pub fn swebench() {
    let run = |tasks: usize, jobs: &str, wait: &str| {
        let mut lab = agent::lab(1);
        lab.set(agent::WAIT, wait);
        let commit = lab.git("rev-parse HEAD");
        lab.git("clone -q --bare . ../repos/acme/calc");
        let row = |number| {
            let row = json!({"instance_id": format!("task-{number}"), "repo": "acme/calc", "base_commit": commit.trim(),
                "problem_statement": "It is wrong. ".repeat(200), "patch": "x".repeat(4000), "PASS_TO_PASS": vec!["tests/test_a.py::test_b"; 400]});
            format!("{row}\n")
        };
        lab.write("tasks.jsonl", (0..tasks).map(row).collect::<String>());
        measure(lab.program(BINARY).args(["swebench", "-f", "tasks.jsonl", "--repo-base", "../repos", "-j", jobs]), 0)
    };
    let [one, eight] = rounds(1, |side| run(16, ["1", "8"][side], "3").seconds);
    compare("16 tasks of 3 s at --jobs 1, s", &one, "--jobs 8", &eight);
    let [many, few] = rounds(1, |side| run([500, 50][side], "8", "0").peak_mib);
    compare("500 tasks at --jobs 8, peak MiB", &many, "50 tasks", &few);
}
