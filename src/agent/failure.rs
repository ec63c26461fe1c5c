//! Classes an agent's error by its wording, for when no structured field does. Only ever given error channels.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Local, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};
use regex::Regex;

use crate::model::text;
use crate::model::turn::{Failure, FailureClass};

/// In order: "hit your monthly spend limit" is billing, though it reads like a usage limit.
const WORDINGS: [(&str, FailureClass); 6] = [
    (
        "credit balance|spend limit|allocation has been disabled|quota exceeded|insufficient_quota",
        FailureClass::Billing,
    ),
    (
        "not logged in|invalid (x-)?api.key|oauth token|failed to authenticate|organization has (been )?disabled\
         |401 unauthorized|api error: 401|missing environment variable|run /login",
        FailureClass::Login,
    ),
    (
        "prompt is too long|exceed context limit|conversation too long|request too large|tool use concurrency\
         |no conversation found|is already in use|requires a valid session|ran out of room|context window|no rollout found",
        FailureClass::Lost,
    ),
    (
        "hit your .{0,30}limit|(usage|hour|weekly|session) limit reached|out of extra usage|spending cap reached",
        FailureClass::UsageLimit(None),
    ),
    (
        "unknown option|unexpected argument|cannot be launched inside|requires --verbose|root/sudo|batch file arguments\
         |issue with the selected model|sandbox (is )?required",
        FailureClass::Launch,
    ),
    (
        "api error: 5|overloaded|limiting requests|\\b429\\b|timed out|unable to connect|no messages returned|high demand",
        FailureClass::Transient,
    ),
];

pub fn recognise(message: &str) -> Option<FailureClass> {
    static PATTERNS: LazyLock<[Regex; 6]> =
        LazyLock::new(|| WORDINGS.map(|(pattern, _)| Regex::new(&format!("(?i){pattern}")).expect("a valid pattern")));
    let class = WORDINGS[PATTERNS.iter().position(|pattern| pattern.is_match(message))?].1;
    Some(match class {
        FailureClass::UsageLimit(_) if message.contains("(UTC)") => {
            FailureClass::UsageLimit(reset(message, Utc::now()))
        }
        // The agent words the time in this machine's own zone.
        FailureClass::UsageLimit(_) => FailureClass::UsageLimit(reset(message, Local::now())),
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
    Failure { class, message: text::excerpt(text::clean(message).trim(), 2000).into_owned() }
}

fn reset<Zone: TimeZone>(message: &str, now: DateTime<Zone>) -> Option<DateTime<Utc>> {
    if let Some(epoch) = message.trim().rsplit_once('|').and_then(|(_, epoch)| epoch.parse().ok()) {
        return DateTime::from_timestamp(epoch, 0);
    }
    let pattern = r"(?i)(?:resets?|try again)(?: at)? (?:([a-z]{3} \d+)(?:,| at)? )?(\d+)(?::(\d\d))? ?([ap]m)";
    let found = Regex::new(pattern).ok()?.captures(message)?;
    let clock = format!("{}:{} {}", &found[2], found.get(3).map_or("00", |minutes| minutes.as_str()), &found[4]);
    let time = NaiveTime::parse_from_str(&clock, "%I:%M %p").ok()?;
    let today = now.date_naive();
    let dates = match found.get(1) {
        Some(day) => [0, 1].map(|years| {
            NaiveDate::parse_from_str(&format!("{} {}", day.as_str(), today.year() + years), "%b %d %Y").ok()
        }),
        None => [Some(today), today.succ_opt()],
    };
    let mut moments =
        dates.into_iter().filter_map(|date| now.timezone().from_local_datetime(&date?.and_time(time)).earliest());
    // A time that has only just gone by is past, not tomorrow's.
    moments.find(|moment| *moment > now.clone() - TimeDelta::hours(1)).map(|moment| moment.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_fall_into_their_classes() {
        for (message, wanted) in [
            ("Credit balance is too low", "Billing"),
            ("You've hit your monthly spend limit", "Billing"),
            ("Not logged in · Please run /login", "Login"),
            ("OAuth token has expired", "Login"),
            ("input length and `max_tokens` exceed context limit", "Lost"),
            ("Error: Session ID 1 is already in use.", "Lost"),
            ("You’ve hit your weekly limit", "UsageLimit(None)"),
            ("error: unknown option '--tools'", "Launch"),
            ("API Error: Repeated 529 Overloaded errors", "Transient"),
        ] {
            assert_eq!(format!("{:?}", recognise(message).unwrap()), wanted, "{message}");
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
            assert_eq!(reset(message, now).unwrap().format("%F %R").to_string(), wanted, "{message}");
        }
    }
}
