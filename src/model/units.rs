//! Durations, money and counts as people type them, in flags and in settings files alike.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A length of time: `90` (seconds), `10m`, `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "f64")]
pub struct Span(pub Duration);

/// US dollars, never negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Dollars(pub f64);

/// A whole number, at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count(pub u32);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl From<Span> for f64 {
    fn from(span: Span) -> f64 {
        span.0.as_secs_f64()
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        let duration = match text.trim().parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text.trim()).ok(),
        };
        let usable = duration.filter(|duration| !duration.is_zero() && *duration <= YEAR);
        usable.map(Self).ok_or("must be a time above zero and within a year, such as 90, 10m or 2h")
    }
}

impl FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
        let usable = amount.filter(|amount| amount.is_finite() && *amount >= 0.0);
        usable.map(Self).ok_or("must be an amount in US dollars, such as 5 or 0.50")
    }
}

impl FromStr for Count {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().ok().filter(|count| *count > 0).map(Self).ok_or("must be a whole number, at least 1")
    }
}

macro_rules! from_number_or_text {
    ($($unit:ty),*) => {$(
        impl TryFrom<Value> for $unit {
            type Error = &'static str;

            fn try_from(value: Value) -> Result<Self, Self::Error> {
                value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
            }
        }
    )*};
}
from_number_or_text!(Span, Dollars, Count);

impl Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.0.as_secs();
        match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
            (0, 0, 0..10) if self.0.subsec_nanos() > 0 => write!(f, "{:.1}s", self.0.as_secs_f64()),
            (0, 0, seconds) => write!(f, "{seconds}s"),
            (0, minutes, 0) => write!(f, "{minutes}m"),
            (0, minutes, seconds) => write!(f, "{minutes}m{seconds:02}s"),
            (hours, minutes, _) => write!(f, "{hours}h{minutes:02}m"),
        }
    }
}

impl Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "${:.2}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        for (typed, shown) in [("90", "1m30s"), ("10m", "10m"), ("1h 5m", "1h05m"), ("0.5", "0.5s")] {
            assert_eq!(typed.parse::<Span>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for typed in ["-1", "nan", "inf", "", "soon", "1,5"] {
            assert!(typed.parse::<Span>().is_err(), "{typed}");
            assert!(typed.parse::<Dollars>().is_err(), "{typed}");
            assert!(typed.parse::<Count>().is_err(), "{typed}");
        }
    }
}
