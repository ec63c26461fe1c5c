//! What `--good` and `--attempts` cost in time.

use crate::agent;
use crate::measuring::{compare, measure, print_median, rounds};
use crate::support::{BINARY, BUG, Lab, time};

const COMMITS: usize = 1000;

#[derive(Clone, Copy)]
enum Bisector {
    Daveloop,
    Git,
}

pub fn bisect() {
    for (seconds, name) in [("0.3", "a check of 0.3 s"), ("0", "an instant check")] {
        let lab = history(637);
        let check = format!("sleep {seconds}; echo value $(cat value); grep -q right value || [ -e edited-1 ]");
        let mut tries = Vec::new();
        let [ours, gits] = rounds(5, [Bisector::Daveloop, Bisector::Git], |side| match side {
            Bisector::Daveloop => seconds_to_bisect(&lab, &check, &mut tries),
            Bisector::Git => {
                lab.git("bisect start HEAD good");
                let seconds = measure(lab.program("git").args(["bisect", "run", "sh", "-c", &check]), 0).seconds;
                lab.git("bisect reset");
                seconds
            }
        });
        compare(&format!("bisection with {name}, s"), &ours, "git bisect", &gits);
        print_median("commits tried of 1,000", &tries);
    }
}

/// Each commit changes one of 200 files. The first has the tag `good`.
fn history(first_bad: usize) -> Lab {
    let lab = agent::lab(0);
    let branch = lab.git("symbolic-ref HEAD");
    let mut stream = format!("reset {branch}from {}", lab.git("rev-parse HEAD"));
    for number in 0..=COMMITS {
        stream += &format!("commit {branch}committer Test <test@example.com> {number} +0000\ndata <<END\nstep\nEND\n");
        let value = if number < first_bad { "right" } else { "wrong" };
        stream += &format!("M 644 inline value\ndata <<END\n{value}\nEND\n");
        stream += &format!("M 644 inline src/{}.txt\ndata <<END\n{number}\nEND\n", number % 200);
    }
    lab.write("../stream", stream).sh("git fast-import --quiet < ../stream && git reset -q --hard").exits(0);
    lab.git(&format!("tag good HEAD~{COMMITS}"));
    lab
}

/// From the check's last run in the user's folder until the culprit is known, so the making of the copy is included.
fn seconds_to_bisect(lab: &Lab, check: &str, tries: &mut Vec<f64>) -> f64 {
    let events = lab.run(&[BUG, "--check", check, "--good", "good", "--events"]).exits(0).lines();
    lab.run(&["undo"]).exits(0);
    let first = |kind: &str| events.iter().find(|event| event["event"] == kind).unwrap();
    assert_eq!(first("bisected")["found"], "culprit");
    tries.push(events.iter().filter(|event| event["event"] == "commit_tried").count() as f64);
    (time(&first("bisected")["at"]) - time(&first("baseline")["at"])).as_seconds_f64()
}

pub fn attempts() {
    let [four, one] = rounds(5, ["4", "1"], |count| {
        let mut lab = agent::lab(0);
        lab.set(agent::WAIT, "3");
        let check = "cat notes; [ -s notes ]";
        measure(lab.program(BINARY).args([BUG, "--check", check, "--attempts", count]), 0).seconds
    });
    compare("four attempts, s", &four, "one", &one);
}
