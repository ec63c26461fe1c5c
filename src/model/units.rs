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

impl Dollars {
    /// Rounds to six decimal places, which hides floating-point error in sums.
    pub fn rounded(dollars: f64) -> f64 {
        (dollars * 1e6).round() / 1e6
    }
}

impl From<Span> for f64 {
    fn from(Span(duration): Span) -> f64 {
        duration.as_secs_f64()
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
        match duration {
            Some(duration) if !duration.is_zero() && duration <= YEAR => Ok(Self(duration)),
            _ => Err("must be a time above zero and at most a year, such as 90, 10m or 2h"),
        }
    }
}

impl FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().trim_start_matches('$').parse::<f64>() {
            Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(Self(amount)),
            _ => Err("must be an amount in US dollars, such as 5 or 0.50"),
        }
    }
}

impl FromStr for Count {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse() {
            Ok(count) if count > 0 => Ok(Self(count)),
            _ => Err("must be a whole number, at least 1"),
        }
    }
}

/// A settings file may give a unit as a number or as text. Both are read as a flag's value would be.
pub(super) fn parse_value<Unit: FromStr>(value: Value) -> Result<Unit, Unit::Err> {
    match value {
        Value::String(text) => text.parse(),
        other => other.to_string().parse(),
    }
}

impl TryFrom<Value> for Span {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        parse_value(value)
    }
}

impl TryFrom<Value> for Dollars {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        parse_value(value)
    }
}

impl TryFrom<Value> for Count {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        parse_value(value)
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(duration) = self;
        let hours = duration.as_secs() / 3600;
        let minutes = duration.as_secs() / 60 % 60;
        let seconds = duration.as_secs() % 60;
        if hours > 0 {
            write!(f, "{hours}h{minutes:02}m")
        } else if minutes > 0 && seconds > 0 {
            write!(f, "{minutes}m{seconds:02}s")
        } else if minutes > 0 {
            write!(f, "{minutes}m")
        } else if seconds < 10 && duration.subsec_nanos() > 0 {
            write!(f, "{:.1}s", duration.as_secs_f64())
        } else {
            write!(f, "{seconds}s")
        }
    }
}

impl Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(amount) = self;
        write!(f, "${amount:.2}")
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
    fn invalid_values_are_rejected() {
        for typed in ["-1", "nan", "inf", "", "soon", "1,5"] {
            assert!(typed.parse::<Span>().is_err(), "{typed}");
            assert!(typed.parse::<Dollars>().is_err(), "{typed}");
            assert!(typed.parse::<Count>().is_err(), "{typed}");
        }
    }
}
