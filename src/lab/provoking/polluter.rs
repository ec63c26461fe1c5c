//! Narrows a failing order of tests down to the victim, which is the test that fails, and the polluter that spoils it.

use anyhow::Result;

use super::failures::RunUnderCondition;
use super::search::{CommandRunner, Confirmed, Search};
use crate::lab::conditions::{ConditionRow, ORDER_AS_WRITTEN, only_tests};
use crate::model::observation::Observation;
use crate::model::provocation::{Condition, ConditionKind, PairedRuns};
use crate::model::sample::RunSample;
use crate::model::trial::Trial;

/// Of the tests that always fail, a polluter is sought for only this many.
const MAX_VICTIMS: usize = 3;

impl<R: CommandRunner> Search<'_, R> {
    /// Confirms a condition under which the command has failed. An order is narrowed down to one or two tests first.
    pub(super) async fn narrow_and_confirm(
        &mut self,
        condition: &Condition,
        failure: &Trial,
    ) -> Result<Option<Confirmed>> {
        if let Some(tests) = tests_up_to_each_failure(failure).first() {
            let victim_alone = only_tests(&tests[tests.len() - 1..]);
            let narrowed = match self.run_under(&victim_alone).await? {
                (RunUnderCondition::Passed, _) => self.find_polluter(tests).await?,
                (RunUnderCondition::Failed, _) => self.confirm(&victim_alone).await?,
                (RunUnderCondition::Discounted(_), _) => None,
            };
            if narrowed.is_some() {
                return Ok(narrowed);
            }
        }
        self.confirm(condition).await
    }

    pub(super) async fn find_polluter_of_steady_failure(&mut self) -> Result<Option<Confirmed>> {
        let (_, failure) = self.run_under(&ConditionRow::of(ConditionKind::Order).condition(ORDER_AS_WRITTEN)).await?;
        for tests in tests_up_to_each_failure(&failure).iter().filter(|tests| tests.len() > 1) {
            let (alone, _) = self.run_under(&only_tests(&tests[tests.len() - 1..])).await?;
            if alone == RunUnderCondition::Passed
                && let Some(confirmed) = self.find_polluter(tests).await?
            {
                return Ok(Some(confirmed));
            }
        }
        Ok(None)
    }

    /// Halves its way to the one of `tests` that spoils the last of them, which has just passed alone.
    async fn find_polluter(&mut self, tests: &[String]) -> Result<Option<Confirmed>> {
        let Some((victim, mut candidates)) = tests.split_last() else { return Ok(None) };
        let victim = std::slice::from_ref(victim);
        while candidates.len() > 1 {
            let (first, second) = candidates.split_at(candidates.len() / 2);
            // The later half is tried, since a test in it may clean up after a polluter in the earlier one.
            let (result, _) = self.run_under(&only_tests(&[second, victim].concat())).await?;
            candidates = if result == RunUnderCondition::Failed { second } else { first };
        }
        let [polluter] = candidates else { return Ok(None) };
        let comparison = PairedRuns {
            beside: RunSample { runs: 1, ..RunSample::default() },
            // Plain runs say nothing about the pair if they have the polluter first, too.
            earlier: if self.plain.always_failed() { RunSample::default() } else { self.plain },
            ..PairedRuns::default()
        };
        let pair = only_tests(&[candidates, victim].concat());
        let mut confirmed = self.compare(&pair, Some(&only_tests(victim)), comparison).await?;
        if let Some(Confirmed { found, .. }) = &mut confirmed {
            found.polluter = Some(polluter.clone());
        }
        Ok(confirmed)
    }
}

/// For each of the first failing tests that a hook has seen, the tests that ran before it, and then that test.
fn tests_up_to_each_failure(trial: &Trial) -> Vec<Vec<String>> {
    let mut so_far = Vec::new();
    let mut lists = Vec::new();
    for observation in &trial.observations {
        if let Observation::Test { id, failed } = observation {
            so_far.push(id.clone());
            if *failed && lists.len() < MAX_VICTIMS {
                lists.push(so_far.clone());
            }
        }
    }
    lists
}
