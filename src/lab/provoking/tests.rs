//! Runs the search on simulated commands, in simulated time.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;

use super::search::{CommandRunner, Search, SearchLimits};
use crate::lab::conditions::{CommandFacts, listed_tests};
use crate::model::event::Sink;
use crate::model::experiment::{Observe, RunOptions};
use crate::model::observation::{Observation, Runtime};
use crate::model::provocation::{Condition, ConditionKind, KindResult, Provocation};
use crate::model::results::tests::trial;
use crate::model::trial::{Exit, Trial};

const SECOND: Duration = Duration::from_secs(1);
const RUNTIMES: [Runtime; 3] = [Runtime::Python, Runtime::PythonThreads, Runtime::PythonTests];

/// A command that uses every runtime of Python. `behave` gives the result of each of its runs.
struct Simulated<F> {
    behave: F,
    duration: Duration,
    elapsed: Duration,
}

impl<F: FnMut(Option<&Condition>) -> Trial> CommandRunner for Simulated<F> {
    async fn run(&mut self, options: &RunOptions, time_limit: Duration, _: &mut dyn Sink) -> Result<Trial> {
        let mut trial = (self.behave)(options.condition.as_ref());
        let mut duration = self.duration;
        if trial.exit == Exit::TimedOut || duration > time_limit {
            (trial, duration) = (Trial::of_exit(Exit::TimedOut), time_limit);
        }
        if options.observe == Observe::Runtimes {
            trial.observations = RUNTIMES.map(|runtime| Observation::Uses { runtime }).into();
        }
        self.elapsed += duration;
        Ok(Trial { millis: duration.as_millis().try_into()?, ..trial })
    }

    fn elapsed(&self) -> Duration {
        self.elapsed
    }

    fn command_under(&self, condition: &Condition) -> String {
        condition.as_argument()
    }
}

async fn search_within(duration: Duration, behave: impl FnMut(Option<&Condition>) -> Trial) -> Provocation {
    let limits = SearchLimits { time: 300 * SECOND, baseline: None, same_as: None };
    let runner = Simulated { behave, duration, elapsed: Duration::ZERO };
    Search::new(runner, limits, &mut Vec::new()).run(CommandFacts::default()).await.unwrap()
}

async fn search(behave: impl FnMut(Option<&Condition>) -> Trial) -> Provocation {
    search_within(SECOND / 5, behave).await
}

fn failing_if(fails: bool) -> Trial {
    trial(fails.into(), Some(if fails { "a-" } else { "a+" }))
}

fn is_of_kind(condition: Option<&Condition>, kind: ConditionKind) -> bool {
    condition.is_some_and(|condition| condition.kind == kind)
}

/// Runs a suite of 1,000 tests. Test 400 fails if `spoils` holds for the tests that have run before it.
fn run_suite(condition: Option<&Condition>, spoils: impl Fn(&[String]) -> bool) -> Trial {
    let value = condition.map_or("", |condition| &condition.value);
    let mut tests = listed_tests(value).unwrap_or_else(|| (0..1000).map(|number| number.to_string()).collect());
    if value == "reversed" {
        tests.reverse();
    }
    let failed = tests.iter().position(|id| id == "400").is_some_and(|victim| spoils(&tests[..victim]));
    let observations = tests.into_iter().map(|id| Observation::Test { failed: failed && id == "400", id }).collect();
    Trial { observations, ..failing_if(failed) }
}

fn found(search: &Provocation) -> (Option<&str>, Option<&str>) {
    let found = search.condition.as_ref();
    (found.map(|found| found.command.as_str()), found.and_then(|found| found.polluter.as_deref()))
}

#[tokio::test]
async fn a_polluter_among_a_thousand_tests_is_confirmed_within_fifteen_runs_of_the_failing_order() {
    for polluter in ["401", "555", "700", "999"] {
        let runs_since_failure = Cell::new(None);
        let search = search(|condition| {
            let trial = run_suite(condition, |earlier| earlier.iter().any(|id| id == polluter));
            runs_since_failure.set(runs_since_failure.get().map(|runs| runs + 1).or((!trial.passed()).then_some(0)));
            trial
        })
        .await;
        assert_eq!(found(&search), (Some(&*format!(r#"order=["{polluter}","400"]"#)), Some(polluter)));
        assert!(runs_since_failure.get() <= Some(15), "{runs_since_failure:?}");
    }
}

#[tokio::test]
async fn an_order_is_narrowed_down_as_far_as_the_runs_bear_out() {
    let has = |earlier: &[String], id: &str| earlier.iter().any(|test| test == id);
    type Spoils<'a> = &'a dyn Fn(&[String]) -> bool;
    let cases: [(&str, Spoils, _); 4] = [
        ("the usual order fails", &|earlier| has(earlier, "7"), (Some(r#"order=["7","400"]"#), Some("7"))),
        ("it needs an earlier test", &|earlier| !has(earlier, "7"), (Some(r#"order=["400"]"#), None)),
        ("it takes two", &|earlier| has(earlier, "401") && has(earlier, "999"), (Some("order=reversed"), None)),
        ("it is an ordinary failure", &|_| true, (None, None)),
    ];
    for (case, spoils, wanted) in cases {
        assert_eq!(found(&search(|condition| run_suite(condition, spoils)).await), wanted, "{case}");
    }
}

#[tokio::test]
async fn a_command_that_fails_by_chance_is_seldom_blamed_on_a_condition() {
    let mut random = fastrand::Rng::with_seed(1);
    for rate in [0.02, 0.1, 0.3, 0.6] {
        let mut false_alarms = 0;
        for _ in 0..200 {
            false_alarms += u32::from(search(|_| failing_if(random.f64() < rate)).await.condition.is_some());
        }
        assert!(false_alarms <= 2, "{false_alarms} of 200 at a rate of {rate}");
    }
}

#[tokio::test]
async fn a_command_that_fails_in_a_rhythm_or_from_some_run_on_is_not_blamed_on_a_condition() {
    let rhythms: [fn(u32) -> bool; 5] =
        [|run| run % 2 == 0, |run| run % 3 == 0, |run| run % 4 == 1, |run| run % 7 == 0, |run| run > 45];
    for fails_in in rhythms {
        let mut runs = 1..;
        assert_eq!(search(|_| failing_if(fails_in(runs.next().unwrap()))).await.condition, None);
    }
}

#[tokio::test]
async fn a_condition_that_fails_half_of_the_runs_is_nearly_always_found() {
    let mut random = fastrand::Rng::with_seed(2);
    for plain_rate in [0.0, 0.03] {
        let mut finds = 0;
        for _ in 0..100 {
            let rate = |condition: Option<&Condition>| {
                if is_of_kind(condition, ConditionKind::Delays) { 0.5 } else { plain_rate }
            };
            let search = search(|condition| failing_if(random.f64() < rate(condition))).await;
            finds += u32::from(search.condition.is_some_and(|found| found.condition.kind == ConditionKind::Delays));
        }
        assert!(finds >= 95, "{finds} of 100");
    }
}

#[tokio::test]
async fn a_hang_is_no_finding_and_leaves_time_for_the_other_kinds() {
    let search = search(|condition| {
        if is_of_kind(condition, ConditionKind::Delays) {
            return Trial::of_exit(Exit::TimedOut);
        }
        failing_if(is_of_kind(condition, ConditionKind::Load))
    })
    .await;
    assert_eq!(found(&search).0, Some("load=busy"));
    assert_eq!(search.tried[1].discounted, ["a run timed out"; 2]);
}

#[tokio::test]
async fn a_slow_command_is_still_tried_under_every_kind() {
    let search = search_within(10 * SECOND, |_| failing_if(false)).await;
    for tried in &search.tried {
        assert!(tried.runs > 0 || tried.result == KindResult::DoesNotFit, "{tried:?}");
    }
    assert_eq!(search.tried.last().unwrap().result, KindResult::OutOfTime);
    assert_eq!((search.plain_runs, search.runs_per_possible_failure()), (3, 1));
}
