//! The table of conditions under which a rare failure may become frequent.
//!
//! A condition only does what a real machine could do, so sound code passes under it.

use std::path::Path;

use anyhow::{Context, Result};

use super::runners::{self, PythonTask, RunnerSetup};
use crate::model::observation::Runtime;
use crate::model::provocation::{Condition, ConditionKind};
use crate::model::text;
use crate::model::trial::Trial;
use crate::process::Command;

const SHUFFLES: u32 = 10;
const HASH_SEEDS: u32 = 30;
/// A fix is tried with about three times as many seeds as the search had, so that it is unlikely to pass them by luck.
const SHUFFLES_OF_A_FIX: u32 = 30;
const HASH_SEEDS_OF_A_FIX: u32 = 100;
/// Installed locales are tried in this order. Turkish comes first, since even its letters' cases differ from English.
const LANGUAGES: [&str; 6] = ["tr_", "de_", "fr_", "ru_", "ja_", "es_"];
/// The order in which the tests run when nothing changes it.
pub const ORDER_AS_WRITTEN: &str = "as_written";

/// What is known of a command, for choosing the conditions that fit it.
#[derive(Default)]
pub struct CommandFacts {
    pub runtimes: Vec<Runtime>,
    /// Whether it starts a runner that can be told to shuffle its tests.
    pub can_shuffle: bool,
    pub uses_go: bool,
}

pub struct ConditionRow {
    pub kind: ConditionKind,
    /// The values to try, one for each run. A value is repeated if it works by chance. Empty if the kind does not fit.
    pub values: fn(&CommandFacts) -> Vec<String>,
    /// Describes a value, or returns `None` if it is not valid.
    describe: fn(&str) -> Option<String>,
    apply: fn(&mut RunnerSetup, &str) -> Result<()>,
    /// Whether a failure may be the project's. Otherwise a tool has only refused the condition.
    pub can_be_a_bug: fn(&Trial) -> bool,
    pub time_taken: TimeTaken,
    /// The values under which a fix must pass, besides the one that was found. A change that fixes nothing can alter
    /// what one seed does, or move a bug from one time zone to another.
    variations: fn(&str) -> Vec<String>,
}

/// What a condition does to the time that a command takes.
#[derive(PartialEq)]
pub enum TimeTaken {
    AsUsual,
    /// Its first run may build the project again, which takes far longer than a plain run.
    MayRebuild,
    /// It makes the program slower, so that even a sound one may miss a time limit of its own.
    SlowsDown,
}

/// The cheapest kinds come first.
pub const CONDITIONS: [ConditionRow; 7] = [
    ConditionRow {
        kind: ConditionKind::Order,
        values: orders,
        describe: describe_order,
        apply: apply_order,
        can_be_a_bug: has_failing_test,
        time_taken: TimeTaken::MayRebuild,
        variations: |value| numbered(if value.parse::<u32>().is_ok() { SHUFFLES_OF_A_FIX } else { 0 }),
    },
    ConditionRow {
        kind: ConditionKind::Delays,
        values: delays,
        describe: |value| match value {
            "short" | "long" => Some(format!("{value} sleeps in Python's threads")),
            "io" => Some("late answers to Node's I/O".into()),
            _ => None,
        },
        apply: |setup, value| match value {
            "io" => runners::delay_node(setup),
            strength => runners::load_python_hooks(setup, PythonTask::Delay(strength)),
        },
        can_be_a_bug: |_| true,
        time_taken: TimeTaken::SlowsDown,
        variations: |_| Vec::new(),
    },
    ConditionRow {
        kind: ConditionKind::RaceDetector,
        values: |command| repeated("go", if command.uses_go { 5 } else { 0 }),
        describe: |value| (value == "go").then(|| "Go's race detector (-race)".into()),
        apply: |setup, _| {
            runners::add_go_flags(setup, "-race");
            Ok(())
        },
        can_be_a_bug: |trial| trial.output.contains("DATA RACE") || has_failing_test(trial),
        time_taken: TimeTaken::MayRebuild,
        variations: |_| Vec::new(),
    },
    ConditionRow {
        kind: ConditionKind::HashSeed,
        values: |command| numbered(if command.runtimes.contains(&Runtime::Python) { HASH_SEEDS } else { 0 }),
        describe: |value| value.parse::<u32>().ok().map(|seed| format!("PYTHONHASHSEED={seed}")),
        apply: |setup, seed| set(setup, &[("PYTHONHASHSEED", seed)]),
        can_be_a_bug: |_| true,
        time_taken: TimeTaken::AsUsual,
        variations: |_| numbered(HASH_SEEDS_OF_A_FIX),
    },
    ConditionRow {
        kind: ConditionKind::TimeZone,
        values: |_| time_zones(),
        describe: |zone| Some(format!("the time zone TZ={zone}")),
        apply: |setup, zone| set(setup, &[("TZ", zone)]),
        can_be_a_bug: |_| true,
        time_taken: TimeTaken::AsUsual,
        variations: |_| time_zones(),
    },
    ConditionRow {
        kind: ConditionKind::Locale,
        values: |_| locales_among(&installed_locales()),
        describe: |locale| match locale {
            "C" => Some("ASCII as the default encoding (LC_ALL=C PYTHONUTF8=0)".into()),
            other => Some(format!("the locale LC_ALL={other}")),
        },
        // Python would switch to UTF-8 by itself. What it prints stays UTF-8, since a test may well print anything.
        apply: |setup, locale| set(setup, &[("LC_ALL", locale), ("PYTHONUTF8", "0"), ("PYTHONIOENCODING", "utf-8")]),
        can_be_a_bug: |_| true,
        time_taken: TimeTaken::AsUsual,
        variations: |_| locales_among(&installed_locales()),
    },
    ConditionRow {
        kind: ConditionKind::Load,
        values: |_| {
            [repeated("busy", 5), repeated("one_processor", if cfg!(target_os = "linux") { 5 } else { 0 })].concat()
        },
        describe: |value| match value {
            "busy" => Some("every processor busy".into()),
            "one_processor" => Some("only one processor".into()),
            _ => None,
        },
        apply: |setup, value| {
            if value == "busy" {
                return setup.keep_processors_busy();
            }
            setup.use_one_processor();
            Ok(())
        },
        can_be_a_bug: |_| true,
        time_taken: TimeTaken::SlowsDown,
        variations: |_| Vec::new(),
    },
];

impl ConditionRow {
    pub fn of(kind: ConditionKind) -> &'static Self {
        CONDITIONS.iter().find(|row| row.kind == kind).expect("every kind has a row")
    }

    /// The condition with a value that this row has given.
    pub fn condition(&self, value: &str) -> Condition {
        Condition { kind: self.kind, value: value.into(), description: (self.describe)(value).unwrap_or_default() }
    }
}

pub fn apply(condition: &Condition, setup: &mut RunnerSetup) -> Result<()> {
    (ConditionRow::of(condition.kind).apply)(setup, &condition.value)
}

/// The other conditions of its kind under which a fix must pass.
pub fn variations_of(condition: &Condition) -> Vec<Condition> {
    let row = ConditionRow::of(condition.kind);
    (row.variations)(&condition.value)
        .iter()
        .filter(|value| **value != condition.value)
        .map(|value| row.condition(value))
        .collect()
}

/// Reads the argument of `daveloop provoke --under`, such as `hash_seed=3`.
pub fn parse_condition(argument: &str) -> Result<Condition> {
    let parsed = argument.split_once('=').and_then(|(kind, value)| {
        let row = CONDITIONS.iter().find(|row| row.kind.to_string() == kind)?;
        (!value.is_empty() && (row.describe)(value).is_some()).then(|| row.condition(value))
    });
    parsed.with_context(|| {
        let argument = text::headline(argument, 80);
        format!("{argument} is not a condition; use one that `daveloop provoke` has printed, such as order=reversed")
    })
}

/// The condition that runs only these tests of pytest or unittest, in this order.
pub fn only_tests(tests: &[String]) -> Condition {
    ConditionRow::of(ConditionKind::Order).condition(&serde_json::Value::from(tests).to_string())
}

/// The tests of a condition that [`only_tests`] has made.
pub fn listed_tests(value: &str) -> Option<Vec<String>> {
    serde_json::from_str(value).ok().filter(|tests: &Vec<String>| !tests.is_empty())
}

fn orders(command: &CommandFacts) -> Vec<String> {
    if command.runtimes.contains(&Runtime::PythonTests) {
        [repeated("reversed", 1), numbered(SHUFFLES)].concat()
    } else {
        numbered(if command.can_shuffle { SHUFFLES } else { 0 })
    }
}

fn describe_order(value: &str) -> Option<String> {
    Some(match (value, listed_tests(value).as_deref()) {
        ("reversed", _) => "the tests in reverse order".into(),
        (ORDER_AS_WRITTEN, _) => "the tests in their usual order".into(),
        (_, Some([test])) => format!("{test} run alone, without a test that it depends on"),
        (_, Some([polluter, test])) => format!("{polluter} run before {test}"),
        (_, Some(tests)) => format!("only {} tests run", tests.len()),
        (seed, None) => format!("the tests shuffled with seed {}", seed.parse::<u32>().ok()?),
    })
}

fn apply_order(setup: &mut RunnerSetup, value: &str) -> Result<()> {
    match (listed_tests(value), value.parse()) {
        (Some(tests), _) => runners::reorder_python_tests(setup, PythonTask::RunListed(&tests)),
        (None, Ok(seed)) => runners::shuffle_tests(setup, seed),
        (None, Err(_)) => runners::reorder_python_tests(setup, PythonTask::Reorder(value)),
    }
}

fn delays(command: &CommandFacts) -> Vec<String> {
    let mut values = Vec::new();
    if command.runtimes.contains(&Runtime::PythonThreads) {
        values.extend(["short", "long"]);
    }
    if command.runtimes.contains(&Runtime::Node) {
        values.push("io");
    }
    // The values take turns, so that each is tried even if time is short.
    values.repeat(10).into_iter().map(String::from).collect()
}

/// The zones that are furthest east and west. Some programs accept only names from the zone database, but the POSIX
/// form also works without one.
fn time_zones() -> Vec<String> {
    let named = ["Pacific/Kiritimati", "Pacific/Pago_Pago"];
    let has_database = Path::new("/usr/share/zoneinfo").join(named[0]).exists();
    (if has_database { named } else { ["AAA-14", "AAA+11"] }).map(String::from).into()
}

fn installed_locales() -> String {
    let listed = Command::new("locale").arg("-a").output(&[]);
    listed.map(|listed| String::from_utf8_lossy(&listed.stdout).into_owned()).unwrap_or_default()
}

/// Chooses another language with UTF-8, one with another encoding, and plain ASCII. Only installed locales can be
/// used, since no real machine is set to one that it lacks.
fn locales_among(installed: &str) -> Vec<String> {
    let foreign =
        LANGUAGES.iter().flat_map(|language| installed.lines().filter(move |name| name.starts_with(language)));
    let (utf8, other): (Vec<_>, Vec<_>) =
        foreign.filter(|name| name.contains('.')).partition(|name| name.to_lowercase().contains(".utf"));
    utf8.first().into_iter().chain(other.first()).chain(&["C"]).map(|name| (*name).to_owned()).collect()
}

fn has_failing_test(trial: &Trial) -> bool {
    !trial.failed_outside_tests()
}

fn set(setup: &mut RunnerSetup, variables: &[(&str, &str)]) -> Result<()> {
    for (name, value) in variables {
        setup.set_variable(name, value);
    }
    Ok(())
}

fn repeated(value: &str, times: usize) -> Vec<String> {
    vec![value.into(); times]
}

fn numbered(count: u32) -> Vec<String> {
    (1..=count).map(|seed| seed.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_condition_that_is_tried_can_be_named_on_the_command_line() {
        let runtimes = vec![Runtime::Python, Runtime::PythonThreads, Runtime::PythonTests, Runtime::Node];
        let command = CommandFacts { runtimes, can_shuffle: true, uses_go: true };
        let mut conditions = vec![only_tests(&["a.py::b[x=\"1\"]".into(), "c".into()])];
        for row in &CONDITIONS {
            conditions.extend((row.values)(&command).iter().map(|value| row.condition(value)));
            assert_eq!(conditions.last().unwrap().kind, row.kind);
        }
        for condition in conditions {
            assert_eq!(parse_condition(&condition.as_argument()).unwrap(), condition);
        }
    }

    #[test]
    fn a_value_that_means_nothing_is_refused() {
        for argument in ["order", "order=sideways", "order=[]", "hash_seed=-1", "time_zone=", "weather=bad"] {
            assert!(parse_condition(argument).is_err(), "{argument}");
        }
    }

    #[test]
    fn only_installed_locales_are_tried() {
        for (installed, wanted) in [
            ("C\nC.utf8\nen_US.utf8", "C"),
            ("de_DE\nde_DE.ISO8859-1\nde_DE.UTF-8\ntr_TR.UTF-8", "tr_TR.UTF-8 de_DE.ISO8859-1 C"),
        ] {
            assert_eq!(locales_among(installed).join(" "), wanted);
        }
    }
}
