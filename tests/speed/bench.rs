//! Measures daveloop beside the Python daveloop 1.1.0, on Linux. `cargo bench -- NAME...` picks workloads.

#![allow(clippy::print_stdout, reason = "a benchmark's output is its result")]

#[path = "../support/mod.rs"]
mod support;

mod agent;
mod rivals;
mod scale;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const WORKLOADS: [(&str, fn()); 6] = [
    ("real", rivals::real_cli),
    ("start", rivals::start),
    ("stream", rivals::stream),
    ("history", scale::history),
    ("snapshot", scale::snapshot),
    ("swebench", scale::swebench),
];

fn main() {
    if std::env::var_os(agent::TURNS).is_some() {
        return agent::main();
    }
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if wanted.iter().any(|arg| arg == "--bench") {
        let chosen = WORKLOADS.iter().filter(|(name, _)| wanted.len() == 1 || wanted.iter().any(|arg| arg == name));
        chosen.for_each(|(_, workload)| workload());
    }
}

pub struct Cost {
    pub seconds: f64,
    pub peak_mib: f64,
}

/// Runs the command, which must exit with `status`. The memory is that of its own process, sampled as it runs.
pub fn measure(command: &mut Command, status: i32) -> Cost {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let status_file = format!("/proc/{}/status", child.id());
    let sampler = std::thread::spawn(move || {
        let peak = || {
            std::fs::read_to_string(&status_file)
                .ok()?
                .split("VmHWM:")
                .nth(1)?
                .split_whitespace()
                .next()?
                .parse::<f64>()
                .ok()
        };
        std::iter::from_fn(peak).inspect(|_| std::thread::sleep(Duration::from_millis(10))).last().unwrap_or(0.0)
            / 1024.0
    });
    assert_eq!(child.wait().unwrap().code(), Some(status), "{command:?}");
    Cost { seconds: started.elapsed().as_secs_f64(), peak_mib: sampler.join().unwrap() }
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Takes `count` samples of each side. The sides take turns, so that a slow minute hurts them all alike.
pub fn rounds<T, const SIDES: usize>(count: usize, mut sample: impl FnMut(usize) -> T) -> [Vec<T>; SIDES] {
    let mut samples = [(); SIDES].map(|()| Vec::new());
    for round in 0..count {
        (0..SIDES).map(|side| (side + round) % SIDES).for_each(|side| samples[side].push(sample(side)));
    }
    samples
}

/// The ratio is the median of each round's own.
pub fn compare(what: &str, ours: &[f64], rival: &str, theirs: &[f64]) {
    let ratio = median(ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs));
    let (ours, theirs) = (median(ours.iter().copied()), median(theirs.iter().copied()));
    println!("{what:42} {ours:10.2}   {rival:12} {theirs:10.2}   ratio {ratio:.3}");
}
