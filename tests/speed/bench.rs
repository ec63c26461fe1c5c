//! Measures daveloop beside the Python daveloop 1.1.0, on Linux. `cargo bench -- NAME...` picks workloads.

#![allow(clippy::print_stdout, reason = "a benchmark's output is its result")]

#[path = "../support/mod.rs"]
mod support;

mod agent;
mod finding;
mod hard_bugs;
mod isolation;
mod measuring;
mod rivals;
mod scale;
mod verdicts;
mod writing;

const WORKLOADS: [(&str, fn()); 16] = [
    ("real", rivals::real_cli),
    ("start", rivals::start),
    ("stream", rivals::stream),
    ("verdicts", verdicts::waits),
    ("history", scale::history),
    ("snapshot", scale::snapshot),
    ("undo", writing::undo),
    ("commit", writing::commit),
    ("copy", isolation::copy),
    ("jobs", isolation::jobs),
    ("bisect", hard_bugs::bisect),
    ("attempts", hard_bugs::attempts),
    ("polluter", finding::polluter),
    ("suspects", finding::suspects),
    ("regressions", scale::regressions),
    ("swebench", scale::swebench),
];

fn main() {
    if std::env::var_os(agent::TURNS).is_some() {
        return agent::main();
    }
    let mut wanted: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    let Some(flag) = wanted.iter().position(|arg| arg == "--bench") else { return };
    wanted.remove(flag);
    for (name, workload) in WORKLOADS {
        if wanted.is_empty() || wanted.iter().any(|arg| arg == name) {
            workload();
        }
    }
}
