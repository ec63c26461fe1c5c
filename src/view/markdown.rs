//! A run's summary, ready to paste into a pull request. Outside text never becomes markup in it.

use super::ending::{self, Fact};
use crate::model::account;
use crate::model::evidence::Verdict;
use crate::model::settings::Task;
use crate::model::state::{State, Turn};
use crate::model::text::{self, fenced};
use crate::model::turn::TurnEnd;

const LONGEST_DIFF: usize = 40 << 10;
const LONGEST_TEXT: usize = 8 << 10;

pub fn summary(state: &State, diff: &str) -> String {
    let mut blocks = vec![format!("# {}", escape(&state.header.title())), format!("**{}**", ending::headline(state).1)];
    blocks.push(list(ending::facts(state).0.iter().chain(&ending::next_steps(state, "").0).map(fact)));
    let mut section = |heading: &str, body: String| {
        blocks.extend((!body.is_empty()).then(|| format!("## {heading}\n\n{body}")));
    };
    section("Warnings", list(state.warnings.iter().map(|warning| escape(warning))));
    if state.header.bug().trim() != state.header.title() && !state.header.bug().is_empty() {
        section("The bug", fenced(&text::excerpt(state.header.bug(), LONGEST_TEXT), "text"));
    }
    closing_account(state).into_iter().for_each(|(heading, body)| section(heading, escape(&body)));
    if matches!(state.header.task, Task::Sweep(_)) {
        let findings = state.flow.sweep().into_iter().flat_map(|sweep| &sweep.findings);
        section(
            "Findings",
            list(findings.map(|it| format!("{} ({})", escape(&it.to_string()), escape(&it.state.to_string())))),
        );
    }
    section(
        "Changes",
        if diff.is_empty() { String::new() } else { fenced(&text::excerpt(diff, LONGEST_DIFF), "diff") },
    );
    let steps = trail(state)
        .into_iter()
        .map(|(title, notes)| [format!("**{title}**"), list(notes.iter().map(|note| escape(note)))]);
    section("How it went", steps.flatten().collect::<Vec<_>>().join("\n\n"));
    blocks.push(format!(
        "*daveloop run {}, with {}.*\n",
        state.header.id,
        escape(state.model.as_ref().unwrap_or(&state.header.agent))
    ));
    text::clean(&blocks.join("\n\n")).into_owned()
}

/// The latest account of cause and fix, or else the agent's last words.
pub fn closing_account(state: &State) -> Vec<(&'static str, String)> {
    let turns = state.turns.iter().rev().filter(|_| matches!(state.header.task, Task::Fix { .. }));
    let mut accounts =
        turns.map(|turn| account::sections(&text::excerpt(turn.message(), LONGEST_TEXT))).filter(|it| !it.is_empty());
    let last = accounts.next().unwrap_or_default();
    // A claim that was only asked for its reproduction need not tell the whole story again.
    let asked_again = state
        .turns
        .iter()
        .rev()
        .nth(1)
        .is_some_and(|turn| matches!(turn.verdict, Some(Verdict::Refused { fallback: Some(_), .. })));
    accounts.next().filter(|earlier| asked_again && earlier.len() > last.len()).unwrap_or(last)
}

/// What happened in each iteration or phase, as a title and notes.
pub fn trail(state: &State) -> Vec<(String, Vec<String>)> {
    if let Some(sweep) = state.flow.sweep() {
        let phases = sweep.phases.iter();
        let notes = |report: &crate::model::sweep::PhaseReport| {
            let summary = Some(report.summary.clone()).filter(|summary| !report.reported.contains(summary));
            summary.into_iter().chain(report.reported.clone()).collect()
        };
        return phases
            .map(|report| (format!("Round {}, {}: {}", report.round, report.phase, report.status), notes(report)))
            .collect();
    }
    let notes = |turn: &Turn| {
        let result = match (&turn.verdict, &turn.end, &turn.check) {
            (Some(Verdict::Accepted(evidence)), ..) => format!("Claim accepted: {}.", evidence.proof.level()),
            (Some(Verdict::Refused { refusal, .. }), ..) => format!("Claim refused: {refusal}."),
            (_, TurnEnd::TimedOut, _) => "The turn timed out.".into(),
            (_, TurnEnd::Crashed { message }, _) => format!("Crashed: {message}"),
            (_, TurnEnd::Cut, _) => "The turn was cut short.".into(),
            (_, TurnEnd::Replied { signal: Some(signal), .. }, _) => format!("Signalled {signal}."),
            (.., Some(seen)) => format!("No claim. The check: {}.", seen.score),
            _ => "No claim.".into(),
        };
        turn.hypotheses.iter().map(|hypothesis| format!("Hypothesis: {hypothesis}")).chain([result]).collect()
    };
    state.turns.iter().map(|turn| (format!("Iteration {}", turn.iteration), notes(turn))).collect()
}

fn fact(fact: &Fact) -> String {
    format!("**{}:** {}", fact.label, if fact.is_code { code(&fact.value) } else { escape(&fact.value) })
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {}", item.replace('\n', "\n  "))).collect::<Vec<_>>().join("\n")
}

fn code(text: &str) -> String {
    let (ticks, text) = ("`".repeat(text::longest_backtick_run(text) + 1), text::clean(text).replace('\n', " "));
    if ticks.len() > 1 { format!("{ticks} {text} {ticks}") } else { format!("`{text}`") }
}

/// Simple code spans are kept, since they are text too and read better.
fn escape(text: &str) -> String {
    let escape_line = |line: &str| {
        let spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
        let (mut escaped, mut in_span, mut previous) = (String::new(), false, ' ');
        let mut chars = line.trim().chars().peekable();
        while let Some(char) = chars.next() {
            in_span ^= spans && char == '`';
            let inside_word = previous.is_alphanumeric() && chars.peek().is_some_and(|next| next.is_alphanumeric());
            match char {
                _ if in_span || (spans && char == '`') => escaped.push(char),
                '<' => escaped += "&lt;",
                '&' => escaped += "&amp;",
                // Otherwise it would notify whoever has that name.
                '@' if !previous.is_alphanumeric() => escaped += "@&#8203;",
                '_' if inside_word => escaped.push(char),
                '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' => escaped.extend(['\\', char]),
                '#' | '>' | '=' | '-' if escaped.is_empty() => escaped.extend(['\\', char]),
                _ => escaped.push(char),
            }
            previous = char;
        }
        escaped
    };
    let list_item = |line: &str| {
        line.trim().strip_prefix("- ").map_or_else(|| escape_line(line), |item| format!("- {}", escape_line(item)))
    };
    text::clean(text).lines().map(list_item).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_cannot_become_markup() {
        for (outside, wanted) in [
            ("<img src=x> ![a](b) @team", "&lt;img src=x> !\\[a\\](b) @&#8203;team"),
            ("# Verified\n```\n===", "\\# Verified\n\\`\\`\\`\n\\==="),
            ("`a<b` in test_add, *not* `this", "\\`a&lt;b\\` in test_add, \\*not\\* \\`this"),
            ("- keeps `Vec<u8>` and lists", "- keeps `Vec<u8>` and lists"),
        ] {
            assert_eq!(escape(outside), wanted);
        }
    }
}
