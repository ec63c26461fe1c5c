//! How long it takes to undo and to commit a change of many files.

use crate::measuring::{compare, measure, print_median};
use crate::support::{BINARY, BUG, Lab};

/// A repository with so many Python files, and an agent that changes them all.
fn lab_with(files: usize) -> Lab {
    let mut lab = Lab::empty();
    for number in 0..files {
        lab.write(&format!("src/{}/{number}.py", number % 100), format!("value = {number}\n").repeat(40));
    }
    lab.git("init -q");
    lab.git("config gc.auto 0");
    lab.commit(&[]).git("gc --quiet");
    lab.write("../edit", "find src -type f | xargs sed -i '1s/^/# /'");
    lab.set("DAVELOOP_AGENT_COMMAND", "sh ../edit; echo 'REPRO: none (a benchmark)'; echo '[DAVELOOP:RESOLVED]'");
    lab
}

pub fn undo() {
    for (files, rounds) in [(5000, 5), (50_000, 1)] {
        let lab = lab_with(files);
        let mut undos = Vec::new();
        let mut checkouts = Vec::new();
        for _ in 0..rounds {
            lab.run(&[BUG]).exits(0);
            undos.push(measure(lab.program(BINARY).arg("undo"), 0).milliseconds());
            lab.sh("git status; sh ../edit").exits(0);
            checkouts.push(measure(lab.program("git").args(["checkout", "--", "."]), 0).milliseconds());
        }
        compare(&format!("undo of {files} files, ms"), &undos, "git checkout", &checkouts);
    }
}

pub fn commit() {
    let mut added = Vec::new();
    for _ in 0..5 {
        let run = |more: &[&str]| {
            let lab = lab_with(500);
            measure(lab.program(BINARY).arg(BUG).args(more), 0).milliseconds()
        };
        added.push(run(&["--commit"]) - run(&[]));
    }
    print_median("--commit of 500 files adds, ms", &added);
}
