//! Classes an agent's error by its wording, for when no structured field does. Only ever given error channels.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Local, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};
use regex::Regex;

use crate::model::text;
use crate::model::turn::{Failure, FailureClass};

const LONGEST_MESSAGE: usize = 2000;

struct Wording {
    class: FailureClass,
    pattern: &'static str,
}

/// The first that matches counts: "hit your monthly spend limit" is billing, though it reads like a usage limit.
const WORDINGS: [Wording; 6] = [
    Wording {
        class: FailureClass::Billing,
        pattern: "credit balance|spend limit|allocation has been disabled|quota exceeded|insufficient_quota",
    },
    Wording {
        class: FailureClass::Login,
        pattern: "not logged in|invalid (x-)?api.key|oauth token|failed to authenticate\
                  |organization has (been )?disabled|401 unauthorized|api error: 401|missing environment variable\
                  |run /login",
    },
    Wording {
        class: FailureClass::Lost,
        pattern: "prompt is too long|exceed context limit|conversation too long|request too large\
                  |tool use concurrency|no conversation found|is already in use|requires a valid session\
                  |ran out of room|context window|no rollout found",
    },
    Wording {
        class: FailureClass::UsageLimit(None),
        pattern: "hit your .{0,30}limit|(usage|hour|weekly|session) limit reached|out of extra usage\
                  |spending cap reached",
    },
    Wording {
        class: FailureClass::Launch,
        pattern: "unknown option|unexpected argument|cannot be launched inside|requires --verbose|root/sudo\
                  |batch file arguments|issue with the selected model|sandbox (is )?required",
    },
    Wording {
        class: FailureClass::Transient,
        pattern: "api error: 5|overloaded|limiting requests|\\b429\\b|timed out|unable to connect\
                  |no messages returned|high demand",
    },
];

pub fn recognise(message: &str) -> Option<FailureClass> {
    static PATTERNS: LazyLock<[Regex; WORDINGS.len()]> = LazyLock::new(|| {
        WORDINGS.map(|wording| Regex::new(&format!("(?i){}", wording.pattern)).expect("a valid pattern"))
    });
    let index = PATTERNS.iter().position(|pattern| pattern.is_match(message))?;
    Some(match WORDINGS[index].class {
        FailureClass::UsageLimit(_) if message.contains("(UTC)") => {
            FailureClass::UsageLimit(reset_time(message, Utc::now()))
        }
        // The agent words the time in this machine's own zone.
        FailureClass::UsageLimit(_) => FailureClass::UsageLimit(reset_time(message, Local::now())),
        class => class,
    })
}

/// Above 128 the process was killed, which says nothing about why it would have failed.
pub fn failed_by_itself(status: i32) -> bool {
    (1..=128).contains(&status)
}

/// An error of no known kind is retried like a transient one, and so ends the run after a few in a row.
pub fn classify(message: &str) -> Failure {
    failure(recognise(message).unwrap_or(FailureClass::Transient), message)
}

pub fn failure(class: FailureClass, message: &str) -> Failure {
    let message = text::excerpt(text::clean(message).trim(), LONGEST_MESSAGE).into_owned();
    Failure { class, message }
}

/// When the usage limit in `message` ends. It is given as "…|1762952400", "resets 5am" or "resets Jan 2, 2am".
fn reset_time<Zone: TimeZone>(message: &str, now: DateTime<Zone>) -> Option<DateTime<Utc>> {
    static RESET: LazyLock<Regex> = LazyLock::new(|| {
        let day = r"(?:(?<day>[a-z]{3} \d+)(?:,| at)? )?";
        let clock = r"(?<hour>\d+)(?::(?<minute>\d\d))? ?(?<half>[ap]m)";
        Regex::new(&format!("(?i)(?:resets?|try again)(?: at)? {day}{clock}")).expect("a valid pattern")
    });
    if let Some((_, suffix)) = message.trim().rsplit_once('|')
        && let Ok(seconds) = suffix.parse()
    {
        return DateTime::from_timestamp(seconds, 0);
    }
    let found = RESET.captures(message)?;
    let minute = found.name("minute").map_or("00", |minute| minute.as_str());
    let clock = format!("{}:{minute} {}", &found["hour"], &found["half"]);
    let time = NaiveTime::parse_from_str(&clock, "%I:%M %p").ok()?;
    let day = found.name("day").map(|day| day.as_str());

    // A time that has only just gone by is past, not tomorrow's.
    let an_hour_ago = now.clone() - TimeDelta::hours(1);
    for date in possible_dates(day, now.date_naive()) {
        if let Some(moment) = now.timezone().from_local_datetime(&date.and_time(time)).earliest()
            && moment > an_hour_ago
        {
            return Some(moment.to_utc());
        }
    }
    None
}

/// A day such as "Jan 2" is in this year or the next. With no day, it is today or tomorrow.
fn possible_dates(day: Option<&str>, today: NaiveDate) -> Vec<NaiveDate> {
    let Some(day) = day else { return today.iter_days().take(2).collect() };
    let years = today.year()..=today.year() + 1;
    years.filter_map(|year| NaiveDate::parse_from_str(&format!("{day} {year}"), "%b %d %Y").ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_fall_into_their_classes() {
        for (message, wanted) in [
            ("Credit balance is too low", FailureClass::Billing),
            ("You've hit your monthly spend limit", FailureClass::Billing),
            ("Not logged in · Please run /login", FailureClass::Login),
            ("OAuth token has expired", FailureClass::Login),
            ("input length and `max_tokens` exceed context limit", FailureClass::Lost),
            ("Error: Session ID 1 is already in use.", FailureClass::Lost),
            ("You’ve hit your weekly limit", FailureClass::UsageLimit(None)),
            ("error: unknown option '--tools'", FailureClass::Launch),
            ("API Error: Repeated 529 Overloaded errors", FailureClass::Transient),
        ] {
            assert_eq!(recognise(message), Some(wanted), "{message}");
        }
        assert_eq!(recognise("FATAL: heap out of memory"), None);
    }

    #[test]
    fn reset_times_are_the_next_such_moment() {
        let now: DateTime<Utc> = "2026-12-25T14:00:00Z".parse().unwrap();
        for (message, wanted) in [
            ("Claude AI usage limit reached|1762952400", "2025-11-12 13:00"),
            ("Your limit will reset at 5pm (Europe/Warsaw).", "2026-12-25 17:00"),
            ("5-hour limit reached ∙ resets 5am", "2026-12-26 05:00"),
            ("resets 1:50pm", "2026-12-25 13:50"),
            ("try again at 6:24 PM.", "2026-12-25 18:24"),
            ("resets Jan 2, 2am (America/Denver)", "2027-01-02 02:00"),
        ] {
            assert_eq!(reset_time(message, now).unwrap().format("%F %R").to_string(), wanted, "{message}");
        }
    }
}
