//! Reads from an agent's words when its usage limit ends.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, FixedOffset, Local, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};
use regex::{Captures, Regex};

use crate::model::text;

static RESET: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"(?i)(?:resets?|try again)(?: at)? ",
        r"(?:(?<day>[a-z]{3} \d+)(?:st|nd|rd|th)?(?:, (?<year>\d{4}))?(?:,| at)? )?", // `Jan 2,` or `Dec 26th, 2026`
        r"(?<hour>\d+)(?::(?<minute>\d\d))? ?(?<half>[ap]m)",
        r"(?: \((?<zone>[^()]+)\))?",
    ))
});

/// The time is given as "…|1762952400", "resets 5am (Europe/Warsaw)" or "try again at Dec 26th, 2026 12:53 AM".
pub fn reset_time(message: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    if let Some((_, suffix)) = message.trim().rsplit_once('|')
        && let Ok(seconds) = suffix.parse()
    {
        return DateTime::from_timestamp(seconds, 0);
    }
    let found = RESET.captures(message)?;
    match found.name("zone").and_then(|zone| offset_of(zone.as_str(), now)) {
        Some(offset) => next_such_moment(&found, now.with_timezone(&offset)),
        None => next_such_moment(&found, now.with_timezone(&Local)),
    }
}

/// If the clocks change before the limit ends, its time is an hour out.
fn offset_of(zone: &str, now: DateTime<Utc>) -> Option<FixedOffset> {
    let now = jiff::Timestamp::from_second(now.timestamp()).ok()?;
    FixedOffset::east_opt(jiff::tz::TimeZone::get(zone).ok()?.to_offset(now).seconds())
}

fn next_such_moment<Zone: TimeZone>(found: &Captures, now: DateTime<Zone>) -> Option<DateTime<Utc>> {
    let minute = found.name("minute").map_or("00", |minute| minute.as_str());
    let clock = format!("{}:{minute} {}", &found["hour"], &found["half"]);
    let time = NaiveTime::parse_from_str(&clock, "%I:%M %p").ok()?;

    // A time that has only just gone by is past, not tomorrow's.
    let an_hour_ago = now.clone() - TimeDelta::hours(1);
    for date in possible_dates(found, an_hour_ago.date_naive()) {
        if let Some(moment) = now.timezone().from_local_datetime(&date.and_time(time)).earliest()
            && moment > an_hour_ago
        {
            return Some(moment.to_utc());
        }
    }
    None
}

/// A day without a year is in this year or the next. With no day, it is today or tomorrow.
fn possible_dates(found: &Captures, today: NaiveDate) -> Vec<NaiveDate> {
    let Some(day) = found.name("day") else { return today.iter_days().take(2).collect() };
    let years = match found.name("year").and_then(|year| year.as_str().parse().ok()) {
        Some(year) => year..=year,
        None => today.year()..=today.year() + 1,
    };
    years.filter_map(|year| NaiveDate::parse_from_str(&format!("{} {year}", day.as_str()), "%b %d %Y").ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_the_next_such_moment_in_the_zone_that_is_named() {
        let now = "2026-12-25T14:00:00Z".parse().unwrap();
        for (message, wanted) in [
            ("Claude AI usage limit reached|1762952400", "2025-11-12 13:00"),
            ("Your limit will reset at 5pm (Europe/Warsaw).", "2026-12-25 16:00"),
            ("5-hour limit reached ∙ resets 5am (UTC)", "2026-12-26 05:00"),
            ("resets 1:50pm (UTC)", "2026-12-25 13:50"),
            ("resets 3:50am (Asia/Tokyo)", "2026-12-25 18:50"),
            ("resets Jan 2, 2am (America/Denver)", "2027-01-02 09:00"),
        ] {
            assert_eq!(reset_time(message, now).unwrap().format("%F %R").to_string(), wanted, "{message}");
        }
    }

    #[test]
    fn a_time_without_a_zone_is_in_this_machines() {
        let now = Local.with_ymd_and_hms(2026, 12, 25, 14, 0, 0).unwrap().to_utc();
        for (message, wanted) in [
            ("try again at 6:24 PM.", "2026-12-25 18:24"),
            ("or try again at Dec 26th, 2026 12:53 AM.", "2026-12-26 00:53"),
            ("Try again at Jan 1st, 2027 9:05 AM.", "2027-01-01 09:05"),
        ] {
            let time = reset_time(message, now).unwrap().with_timezone(&Local);
            assert_eq!(time.format("%F %R").to_string(), wanted, "{message}");
        }
    }
}
