//! Decides how many times to sample a check, and how many consecutive passes are needed to accept a fix.

use std::time::Duration;

/// How long a failing check is sampled for.
const SAMPLING_TIME: Duration = Duration::from_secs(10);
/// The acceptable probability of accepting a fix that changed nothing.
const FALSE_ACCEPT_RATE: f64 = 0.01;

#[derive(Clone, Copy, Default)]
pub struct RunSample {
    pub runs: u32,
    pub failures: u32,
    pub spent: Duration,
}

impl RunSample {
    pub fn count(&mut self, failed: bool, duration: Duration) {
        self.runs += 1;
        if failed {
            self.failures += 1;
        }
        self.spent += duration;
    }

    /// Whether to run the check again. A check that has not failed yet gets three times as many runs and as much time.
    pub fn needs_more_runs(&self) -> bool {
        let scale = if self.failures == 0 { 3 } else { 1 };
        self.runs < 10 * scale && self.spent < SAMPLING_TIME * scale
    }

    /// How many consecutive passes are needed to accept a fix.
    pub fn passes_needed(&self) -> u32 {
        let Self { runs, failures, spent } = *self;
        if failures == 0 {
            return 1;
        }
        if failures == runs {
            let runs_that_fit = SAMPLING_TIME.div_duration_f64(spent / runs) as u32;
            return runs_that_fit.clamp(1, 3);
        }
        // If nothing changed, every order of the runs is equally likely. The chance that all f failures fall among the
        // first n of n + m runs is C(n, f) / C(n + m, f).
        let mut passes = 0;
        let mut chance = 1.0;
        // The margin keeps rounding from accepting a chance of exactly `FALSE_ACCEPT_RATE`.
        while chance >= FALSE_ACCEPT_RATE * (1.0 - 1e-9) {
            passes += 1;
            chance *= f64::from(runs + passes - failures) / f64::from(runs + passes);
        }
        passes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rarer_failures_take_more_passes() {
        for (failures, runs, seconds, wanted) in [
            (0, 30, 1, 1),
            (10, 10, 1, 3),
            (2, 2, 10, 2),
            (1, 1, 600, 1),
            (9, 10, 1, 4),
            (3, 10, 1, 33),
            (1, 10, 1, 991),
        ] {
            let sample = RunSample { runs, failures, spent: Duration::from_secs(seconds) };
            assert_eq!(sample.passes_needed(), wanted, "{failures} of {runs}");
        }
    }
}
