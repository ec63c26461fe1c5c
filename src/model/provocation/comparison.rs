//! Decides whether a command fails far more often under a condition than in the control runs beside it.

use crate::model::sample::RunSample;

const MIN_FAILURES: u32 = 3;
const MAX_RUNS: u32 = 30;
/// A condition is given up after this many runs if it has not failed again.
const MAX_RUNS_WITHOUT_FAILURE: u32 = 10;
/// A condition is given up after this many runs if the control runs fail as often.
const MAX_RUNS_WITHOUT_LEAD: u32 = 6;
/// The highest probability that luck alone gives the difference to all the control runs.
const MAX_CHANCE: f64 = 0.002;
/// A command that also fails by itself makes every condition look promising, so each of them gets a stricter test.
const MAX_CHANCE_IF_FLAKY: f64 = 0.0001;
/// The highest probability that luck gives the difference to the control runs that alternate with the condition's.
/// Those runs show that nothing else has changed meanwhile.
const MAX_CHANCE_BESIDE: f64 = 0.11;
/// Bit N says whether the condition runs first in pair N. The bits are irregular, so that a command which fails on
/// every second or third run cannot keep in step with them.
const CONDITION_RUNS_FIRST: u32 = 0b0110_1000_1101_1100_1001_0110_0011_0101;

/// The runs that test one condition. The run that first pointed at the condition is not among them.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairedRuns {
    pub under_condition: RunSample,
    pub beside: RunSample,
    /// Control runs from before the comparison.
    pub earlier: RunSample,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PairedRunsStep {
    RunUnderCondition,
    RunControl,
    Confirm,
    Reject,
}

impl PairedRuns {
    pub fn next_step(&self) -> PairedRunsStep {
        let RunSample { runs, failures, .. } = self.under_condition;
        if self.fails_far_more_often() {
            return PairedRunsStep::Confirm;
        }
        let has_no_lead = self.beside.failures > 0 && self.beside.failures >= failures;
        if runs >= MAX_RUNS
            || (runs >= MAX_RUNS_WITHOUT_FAILURE && failures == 0)
            || (runs >= MAX_RUNS_WITHOUT_LEAD && has_no_lead)
        {
            return PairedRunsStep::Reject;
        }
        let is_first_in_pair = runs == self.beside.runs && (CONDITION_RUNS_FIRST >> runs) & 1 == 1;
        if runs < self.beside.runs || is_first_in_pair {
            PairedRunsStep::RunUnderCondition
        } else {
            PairedRunsStep::RunControl
        }
    }

    fn fails_far_more_often(&self) -> bool {
        let Self { under_condition, beside, earlier } = *self;
        let control =
            RunSample { runs: beside.runs + earlier.runs, failures: beside.failures + earlier.failures, ..beside };
        let is_twice_as_often = under_condition.failures * control.runs >= 2 * control.failures * under_condition.runs;
        let max_chance = if control.failures == 0 { MAX_CHANCE } else { MAX_CHANCE_IF_FLAKY };
        under_condition.failures >= MIN_FAILURES
            && (is_twice_as_often || under_condition.always_failed())
            && chance_of_luck(under_condition, control) <= max_chance
            && chance_of_luck(under_condition, beside) <= MAX_CHANCE_BESIDE
    }
}

/// The probability that `sample` would get at least its share of all the failures, if it were no different from
/// `control`. This is Fisher's exact test.
fn chance_of_luck(sample: RunSample, control: RunSample) -> f64 {
    let failures = sample.failures + control.failures;
    let ways = |in_sample| ways_to_choose(sample.runs, in_sample) * ways_to_choose(control.runs, failures - in_sample);
    let ways_as_extreme: f64 = (sample.failures..=failures.min(sample.runs)).map(ways).sum();
    ways_as_extreme / ways_to_choose(sample.runs + control.runs, failures)
}

fn ways_to_choose(all: u32, chosen: u32) -> f64 {
    (0..chosen).map(|taken| f64::from(all - taken) / f64::from(taken + 1)).product()
}

#[cfg(test)]
mod tests {
    use super::PairedRunsStep::*;
    use super::*;

    fn sample((failures, runs): (u32, u32)) -> RunSample {
        RunSample { runs, failures, ..RunSample::default() }
    }

    #[test]
    fn a_condition_counts_only_if_it_fails_far_more_often() {
        for (rule, under_condition, beside, earlier, wanted) in [
            ("three failures are enough after many plain passes", (3, 3), (0, 2), (0, 30), Some(Confirm)),
            ("they are not enough after few", (3, 3), (0, 3), (0, 3), None),
            ("earlier passes cannot stand in for runs beside it", (3, 3), (0, 1), (0, 30), None),
            ("a command that has begun to fail always is no finding", (6, 6), (6, 6), (0, 30), Some(Reject)),
            ("a frequent failure can still be made certain", (28, 28), (16, 28), (18, 30), Some(Confirm)),
            ("a little more often is not enough", (27, 30), (14, 30), (70, 150), Some(Reject)),
            ("a failure that does not come again is given up", (0, 10), (0, 10), (0, 30), Some(Reject)),
            ("a rare one is given up in the end", (2, 30), (0, 30), (0, 30), Some(Reject)),
        ] {
            let [under_condition, beside, earlier] = [under_condition, beside, earlier].map(sample);
            let step = PairedRuns { under_condition, beside, earlier }.next_step();
            assert_eq!(Some(step).filter(|step| matches!(step, Confirm | Reject)), wanted, "{rule}");
        }
    }
}
