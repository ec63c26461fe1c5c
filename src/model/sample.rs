//! The statistics of a check or a reproduction: how often it must be seen to fail without a fix, and pass with it.

use std::time::Duration;

/// A command must fail this often without a fix. If it fails every time, it must also pass this often with the fix.
const REPEATS: u32 = 3;
/// A slow command is repeated only as often as fits in this time.
pub const REPEAT_TIME: Duration = Duration::from_secs(300);
/// A command that has not failed is given up after this many runs, or this much time.
pub const MAX_RUNS_WITHOUT_FAILURE: u32 = 30;
pub const MAX_TIME_WITHOUT_FAILURE: Duration = Duration::from_secs(30);
/// A command that has failed, but not often enough, is given up after this many runs.
const MAX_RUNS: u32 = 200;
/// After this many failures and no pass, a command is known not to be flaky.
const STEADY_RUNS: u32 = 10;
/// The time that may be spent on finding out whether a check is flaky.
const STEADY_TIME: Duration = Duration::from_secs(10);
/// The acceptable probability of accepting a change that does nothing.
const FALSE_ACCEPT_RATE: f64 = 0.01;

/// A number of runs of one command on one version of the project.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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

    pub fn passes(self) -> u32 {
        self.runs - self.failures
    }

    pub fn always_failed(self) -> bool {
        self.failures == self.runs
    }

    /// Whether the command has failed so often in a row that its passes cannot be luck.
    pub fn is_known_to_be_steady(self) -> bool {
        self.always_failed() && self.runs >= STEADY_RUNS
    }

    /// Whether the command has passed, and has failed too seldom for any number of passes to prove a fix.
    pub fn fails_too_rarely(self) -> bool {
        !self.always_failed() && self.failures < REPEATS
    }

    pub fn has_time_for_another_run(self, time_limit: Duration) -> bool {
        self.runs == 0 || self.spent + self.spent / self.runs <= time_limit
    }

    /// Whether to run the command once more without the fix, to learn how often it fails.
    pub fn needs_more_failures(self) -> bool {
        if self.failures == 0 {
            return self.runs < MAX_RUNS_WITHOUT_FAILURE && self.spent < MAX_TIME_WITHOUT_FAILURE;
        }
        self.failures < REPEATS && self.runs < MAX_RUNS && self.has_time_for_another_run(REPEAT_TIME)
    }

    /// Whether to run a check once more without the fix. A check is measured only once in a run, so a quick one gets
    /// extra runs, which may show that it is flaky.
    pub fn needs_more_runs_of_check(self) -> bool {
        self.needs_more_failures() || (self.runs < STEADY_RUNS && self.spent < STEADY_TIME)
    }

    /// How many passes in a row a fix needs, if this is how the command did without it.
    pub fn passes_needed(self) -> u32 {
        let Self { runs, failures, .. } = self;
        if failures == 0 {
            return 1;
        }
        if self.fails_too_rarely() || (self.always_failed() && failures >= REPEATS) {
            return REPEATS;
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

    fn sample(failures: u32, runs: u32, seconds: u64) -> RunSample {
        RunSample { runs, failures, spent: Duration::from_secs(seconds) }
    }

    #[test]
    fn rarer_failures_take_more_passes() {
        for (failures, runs, wanted) in [(0, 30, 1), (10, 10, 3), (3, 3, 3), (2, 2, 13), (9, 10, 4), (3, 10, 33)] {
            assert_eq!(sample(failures, runs, 1).passes_needed(), wanted, "{failures} of {runs}");
        }
    }

    #[test]
    fn a_command_runs_until_it_has_failed_three_times_or_a_limit_is_reached() {
        for (failures, runs, seconds, wanted) in [
            (0, 29, 1, true),
            (0, 30, 1, false),
            (0, 1, 30, false),
            (2, 2, 200, true),
            (2, 2, 202, false),
            (3, 3, 1, false),
            (2, 199, 1, true),
            (2, 200, 1, false),
        ] {
            let got = sample(failures, runs, seconds).needs_more_failures();
            assert_eq!(got, wanted, "{failures} of {runs} in {seconds} s");
        }
    }
}
