//! Words and lines about a search for a condition, for the views of a run and of `provoke`.

use super::paint::Tone;
use super::screen::Screen;
use crate::model::provocation::{Condition, ConditionKind, KindResult, KindTried, Provocation};
use crate::model::text;

/// Shows one line about runs that have ended. The labels of all such lines form a column.
pub fn show_line(screen: &Screen, tone: Tone, label: &str, words: &str) {
    let mark = if tone == Tone::Good { '✓' } else { '·' };
    screen.paragraph((tone, &format!("  {mark} {label:14} ")), Tone::Plain, words);
}

pub fn show_kind(screen: &Screen, tried: &KindTried) {
    let mut parts = Vec::new();
    if tried.counted_runs() > 0 {
        parts.push(failure_count(tried.failures, tried.counted_runs()));
    }
    if let Some(discounted) = tried.discounted.last() {
        parts.push(format!("{discounted}, which does not count"));
    }
    match tried.result {
        KindResult::DoesNotFit => parts.push(format!("not tried: {}", why_it_does_not_fit(tried.kind))),
        KindResult::OutOfTime if tried.runs == 0 => parts.push("not tried: no time was left".into()),
        KindResult::OutOfTime => parts.push("there was no time for more".into()),
        KindResult::Found | KindResult::NothingFound => {}
    }
    let tone = if tried.result == KindResult::Found { Tone::Good } else { Tone::Detail };
    show_line(screen, tone, &tried.kind.to_string(), &parts.join("; "));
}

fn why_it_does_not_fit(kind: ConditionKind) -> &'static str {
    match kind {
        ConditionKind::Order => "no runner that can reorder its tests was seen",
        ConditionKind::Delays => "no Python thread and no Node was seen",
        ConditionKind::RaceDetector => "no build with Go was seen",
        ConditionKind::HashSeed => "no Python was seen",
        ConditionKind::TimeZone | ConditionKind::Locale | ConditionKind::Load => "this machine does not allow it",
    }
}

/// Counts failures in words, such as "2 of 30 runs failed".
pub fn failure_count(failures: u32, runs: u32) -> String {
    format!("{failures} of {} failed", text::count(runs, "run"))
}

/// The footer's words while a search runs its command.
pub fn trying(description: &str, failures: u32, runs: u32) -> String {
    if runs == 0 {
        format!("trying {description}")
    } else {
        format!("{}; trying {description}", failure_count(failures, runs))
    }
}

/// Names a condition, as in "hash_seed: PYTHONHASHSEED=3".
pub fn name_and_description(condition: &Condition) -> String {
    format!("{}: {}", condition.kind, condition.description)
}

/// Says that a search has found nothing, and what that shows.
pub fn nothing_found(search: &Provocation) -> String {
    let kinds: Vec<_> = search.tried.iter().filter(|tried| tried.counted_runs() > 0).map(|tried| tried.kind).collect();
    if search.always_fails() {
        "none is needed, since every run fails".into()
    } else if kinds.is_empty() {
        "none was tried, for lack of time".into()
    } else {
        format!("none was found among {}", text::list(&kinds, kinds.len()))
    }
}
