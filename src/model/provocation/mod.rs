//! Provoking makes a rare failure frequent, by running a command under a condition that a real machine could have.

mod comparison;

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub use self::comparison::{PairedRuns, PairedRunsStep};
use super::trial::{Baseline, Trial};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConditionKind {
    Order,
    Delays,
    RaceDetector,
    HashSeed,
    TimeZone,
    Locale,
    Load,
}

impl Display for ConditionKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Order => "order",
            Self::Delays => "delays",
            Self::RaceDetector => "race_detector",
            Self::HashSeed => "hash_seed",
            Self::TimeZone => "time_zone",
            Self::Locale => "locale",
            Self::Load => "load",
        })
    }
}

/// One way to run a command differently. `lab/conditions.rs` says what the values of each kind mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub kind: ConditionKind,
    pub value: String,
    /// Words that complete the sentence "The command fails with ...".
    pub description: String,
}

impl Condition {
    /// The value that `daveloop provoke --under` takes for this condition.
    pub fn as_argument(&self) -> String {
        format!("{}={}", self.kind, self.value)
    }
}

/// A condition under which a command fails far more often than otherwise. This is the JSON field `condition`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundCondition {
    #[serde(flatten)]
    pub condition: Condition,
    pub failures: u32,
    pub runs: u32,
    /// The test that spoils another.
    pub polluter: Option<String>,
    /// A shell command that runs the command under the condition.
    pub command: String,
}

/// How the runs under one kind of condition went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KindTried {
    pub kind: ConditionKind,
    pub runs: u32,
    /// The runs that failed in a way that counts.
    pub failures: u32,
    pub result: KindResult,
    /// For each run that failed in a way that does not count, what happened, such as "a run timed out".
    pub discounted: Vec<String>,
    /// A condition that gave a failure, but was not shown to give more than plain runs do.
    pub unconfirmed: Option<Condition>,
}

impl KindTried {
    /// The runs that either passed, or failed in a way that counts.
    pub fn counted_runs(&self) -> u32 {
        self.runs.saturating_sub(self.discounted.len() as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KindResult {
    Found,
    NothingFound,
    /// The time limit ended the runs early, or left no time for any.
    OutOfTime,
    DoesNotFit,
}

/// The result of a search for a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provocation {
    pub condition: Option<FoundCondition>,
    /// The runs without any condition.
    pub plain_runs: u32,
    pub plain_failures: u32,
    pub tried: Vec<KindTried>,
    /// A failure under the condition. Without a condition, it is that of a plain run, if one failed.
    #[serde(skip)]
    pub failure: Option<Trial>,
}

impl Provocation {
    pub fn always_fails(&self) -> bool {
        self.plain_runs > 0 && self.plain_failures == self.plain_runs
    }

    /// If no plain run failed, a failure may still come once in this many runs. Any more frequent one would have been
    /// seen with a probability of 95%.
    pub fn runs_per_possible_failure(&self) -> u32 {
        let highest_rate = 1.0 - 0.05_f64.powf(1.0 / f64::from(self.plain_runs));
        (1.0 / highest_rate) as u32
    }
}

/// A search that a run has made on the project without the fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunProvocation {
    #[serde(flatten)]
    pub search: Provocation,
    /// Whether `--provoke` asked for the search.
    pub was_asked_for: bool,
    /// The check under the condition that was found. These runs are new, since those that chose the condition would
    /// overstate how often it fails.
    pub baseline: Option<Baseline>,
}
