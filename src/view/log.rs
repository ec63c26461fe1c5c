//! Events as the plain text of an iteration's log.

use std::borrow::Cow;

use super::review;
use crate::model::event::Event;
use crate::model::evidence::Verdict;
use crate::model::sweep::Phase;
use crate::model::text;
use crate::model::turn::{TurnEnd, Usage};
use crate::model::units::Dollars;

/// Formats an event as a log entry. `None` for an event that is not logged.
pub fn entry(event: &Event) -> Option<Cow<'_, str>> {
    let entry = match event {
        Event::Said { text, subagent: false, .. } => return Some(text.into()),
        Event::Said { text, .. } => format!("[subagent] {text}"),
        Event::Thought { text } => format!("[thinking] {text}"),
        // These events are very frequent, and `concat` allocates once where `format!` would grow its string.
        Event::ToolStarted { tool, target } => ["[", tool, "] ", target].concat(),
        Event::ToolEnded { failed: true, output, .. } => ["[failed]\n", output].concat(),
        Event::ToolEnded { failed: false, output, .. } => ["[result]\n", output].concat(),
        Event::Stderr { text } => ["[stderr] ", text].concat(),
        Event::TurnStarted { iteration, phase } => heading(*iteration, *phase),
        Event::Spent(Usage { cost_usd, input_tokens, output_tokens }) => {
            format!("[spent] {}, {input_tokens} tokens in, {output_tokens} out", Dollars(*cost_usd))
        }
        Event::TurnEnded(TurnEnd::Replied { signal: Some(signal), .. }) => format!("[Exit signal detected: {signal}]"),
        Event::TurnEnded(TurnEnd::Crashed { message }) => format!("[crashed] {message}"),
        Event::TurnEnded(TurnEnd::TimedOut) => "[timed out]".into(),
        Event::TurnEnded(TurnEnd::Interrupted) => "[interrupted]".into(),
        Event::Waiting { reason, until } => format!("[waiting until {until}] {reason}"),
        Event::ConversationDropped { reason, .. } => format!("[fresh conversation] {reason}"),
        Event::Told { text, .. } => format!("[user] {text}"),
        Event::Ran { role, command, score, runs, output, .. } => {
            format!("[{role}, run {runs}] {command}: {score}\n{output}")
        }
        Event::Judged(Verdict::Accepted(evidence)) => format!("[claim accepted] {}", evidence.proof.level()),
        Event::Judged(Verdict::Refused { refusal, .. }) => format!("[claim refused] {refusal}"),
        Event::ReviewStarted { reviewer, .. } => format!("[review by {reviewer}]"),
        Event::ReviewerNoted { text } => format!("[review note] {text}"),
        Event::Reviewed(opinion) => format!("[review] {}", review::sentence(opinion)),
        Event::PhaseEnded { report, .. } => format!("[{}: {}] {}", report.phase, report.status, report.summary),
        Event::Suspects(suspects) if !suspects.functions.is_empty() => {
            format!("[suspects] {}", text::list(&suspects.functions, suspects.functions.len()))
        }
        Event::Proposed { diff } => format!("[proposed]\n{diff}"),
        Event::PullRequestOpened(opened) => format!("[pull request] {}", opened.url),
        Event::PullRequestFailed { reason } => format!("[no pull request] {reason}"),
        Event::Warning { text } => format!("[warning] {text}"),
        Event::Note { text } => format!("[note] {text}"),
        Event::Ended(ending) => format!("[run ended: {}] {}", ending.outcome(), ending.reason().unwrap_or_default()),
        _ => return None,
    };
    Some(entry.into())
}

fn heading(iteration: u32, phase: Option<Phase>) -> String {
    let now = chrono::Local::now().format("%F %T");
    match phase {
        Some(phase) => format!("=== Iteration {iteration}, {phase}, {now} ==="),
        None => format!("=== Iteration {iteration}, {now} ==="),
    }
}
