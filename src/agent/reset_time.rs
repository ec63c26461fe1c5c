//! Parses the time at which a usage limit resets from an agent's error message.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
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

/// Finds the reset time in `message`. It can be written as "…|1762952400", "resets 5am (Europe/Warsaw)" or "try again
/// at Dec 26th, 2026 12:53 AM".
pub fn reset_time(message: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    if let Some((_, suffix)) = message.trim().rsplit_once('|')
        && let Ok(seconds) = suffix.parse()
    {
        return DateTime::from_timestamp(seconds, 0);
    }
    let found = RESET.captures(message)?;
    let zone = found.name("zone").and_then(|name| jiff::tz::TimeZone::get(name.as_str()).ok());
    let minute = found.name("minute").map_or("00", |minute| minute.as_str());
    let clock = format!("{}:{minute} {}", &found["hour"], &found["half"]);
    let time = NaiveTime::parse_from_str(&clock, "%I:%M %p").ok()?;

    // A time within the last hour means that the limit has just reset, not that it resets tomorrow.
    let an_hour_ago = now - TimeDelta::hours(1);
    for date in possible_dates(&found, an_hour_ago.date_naive() - TimeDelta::days(1)) {
        if let Some(moment) = local_to_utc(date.and_time(time), zone.as_ref())
            && moment > an_hour_ago
        {
            return Some(moment);
        }
    }
    None
}

/// Converts a local time in `zone` to UTC. Without a zone, uses this machine's time zone.
fn local_to_utc(local_time: NaiveDateTime, zone: Option<&jiff::tz::TimeZone>) -> Option<DateTime<Utc>> {
    let Some(zone) = zone else { return Some(local_time.and_local_timezone(Local).earliest()?.to_utc()) };
    let moment = zone.to_timestamp(local_time.to_string().parse().ok()?).ok()?;
    DateTime::from_timestamp(moment.as_second(), 0)
}

/// The dates that the message could mean, earliest first. A day without a year is in this year or the next. Without a
/// day, the date is today or tomorrow in some time zone.
fn possible_dates(found: &Captures, yesterday: NaiveDate) -> Vec<NaiveDate> {
    let Some(day) = found.name("day") else { return yesterday.iter_days().take(4).collect() };
    let years = match found.name("year").and_then(|year| year.as_str().parse().ok()) {
        Some(year) => year..=year,
        None => yesterday.year()..=yesterday.year() + 1,
    };
    years.filter_map(|year| NaiveDate::parse_from_str(&format!("{} {year}", day.as_str()), "%b %d %Y").ok()).collect()
}

#[cfg(test)]
mod tests {
    use chrono::TimeZone;

    use super::*;

    #[test]
    fn a_time_means_its_next_occurrence_in_the_named_zone() {
        let now = "2026-12-25T14:00:00Z".parse().unwrap();
        for (message, wanted) in [
            ("Claude AI usage limit reached|1762952400", "2025-11-12 13:00"),
            ("Your limit will reset at 5pm (Europe/Warsaw).", "2026-12-25 16:00"),
            ("5-hour limit reached ∙ resets 5am (UTC)", "2026-12-26 05:00"),
            ("resets 1:50pm (UTC)", "2026-12-25 13:50"),
            ("resets 3:50am (Asia/Tokyo)", "2026-12-25 18:50"),
            ("resets Jan 2, 2am (America/Denver)", "2027-01-02 09:00"),
            ("resets 1am (Pacific/Kiritimati)", "2026-12-26 11:00"),
            ("resets 11pm (Pacific/Pago_Pago)", "2026-12-26 10:00"),
            ("resets Apr 2, 2am (America/Denver)", "2027-04-02 08:00"), // In summer time.
        ] {
            assert_eq!(reset_time(message, now).unwrap().format("%F %R").to_string(), wanted, "{message}");
        }
    }

    #[test]
    fn a_time_without_a_zone_is_local() {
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
