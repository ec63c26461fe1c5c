//! Takes samples of commands, and prints how they compare.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct Cost {
    pub seconds: f64,
    pub peak_mib: f64,
}

impl Cost {
    pub fn milliseconds(&self) -> f64 {
        self.seconds * 1000.0
    }
}

/// Runs the command, which must exit with `status`. The memory is that of its own process, sampled as it runs.
pub fn measure(command: &mut Command, status: i32) -> Cost {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let pid = child.id();
    let sampler = std::thread::spawn(move || watch_peak_mib(pid));
    assert_eq!(child.wait().unwrap().code(), Some(status), "{command:?}");
    Cost { seconds: started.elapsed().as_secs_f64(), peak_mib: sampler.join().unwrap() }
}

/// Returns once the process has ended.
fn watch_peak_mib(pid: u32) -> f64 {
    let mut last_seen = 0.0;
    while let Some(kib) = peak_kib_so_far(pid) {
        last_seen = kib;
        std::thread::sleep(Duration::from_millis(10));
    }
    last_seen / 1024.0
}

fn peak_kib_so_far(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    rest.split_whitespace().next()?.parse().ok()
}

/// Takes `count` samples of each side. The sides take turns, so that a slow minute hurts them all alike.
pub fn rounds<Side: Copy, Sample, const SIDES: usize>(
    count: usize,
    sides: [Side; SIDES],
    mut sample: impl FnMut(Side) -> Sample,
) -> [Vec<Sample>; SIDES] {
    let mut samples = sides.map(|_| Vec::new());
    for round in 0..count {
        for place in 0..SIDES {
            let index = (place + round) % SIDES;
            samples[index].push(sample(sides[index]));
        }
    }
    samples
}

fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

pub fn print_median(what: &str, samples: &[f64]) {
    println!("{what:42} {:10.2}", median(samples));
}

/// The ratio is the median of each round's own.
pub fn compare(what: &str, ours: &[f64], rival: &str, theirs: &[f64]) {
    let ratios: Vec<_> = ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs).collect();
    println!("{what:42} {:10.2}   {rival:12} {:10.2}   ratio {:.3}", median(ours), median(theirs), median(&ratios));
}
