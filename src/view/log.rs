//! Events as the plain text of an iteration's log.

use std::borrow::Cow;

use crate::model::event::Event;
use crate::model::evidence::Verdict;
use crate::model::turn::TurnEnd;
use crate::model::units::Dollars;

pub fn entry(event: &Event) -> Option<Cow<'_, str>> {
    Some(Cow::Owned(match event {
        Event::Said { text, subagent: false, .. } => return Some(text.into()),
        Event::Said { text, .. } => format!("[subagent] {text}"),
        Event::Thought { text } => format!("[thinking] {text}"),
        Event::ToolStarted { tool, target } => ["[", tool, "] ", target].concat(),
        Event::ToolEnded { failed, output, .. } => [if *failed { "[failed]\n" } else { "[result]\n" }, output].concat(),
        Event::Stderr { text } => ["[stderr] ", text].concat(),
        Event::TurnStarted { iteration, phase } => {
            let phase = phase.map(|phase| format!(", {phase}")).unwrap_or_default();
            format!("=== Iteration {iteration}{phase}, {} ===", chrono::Local::now().format("%F %T"))
        }
        Event::Spent(usage) => {
            format!(
                "[spent] {}, {} tokens in, {} out",
                Dollars(usage.cost_usd),
                usage.input_tokens,
                usage.output_tokens
            )
        }
        Event::TurnEnded(TurnEnd::Replied { signal, .. }) => format!("[Exit signal detected: {}]", signal.as_ref()?),
        Event::TurnEnded(TurnEnd::Crashed { message }) => format!("[crashed] {message}"),
        Event::TurnEnded(TurnEnd::TimedOut) => "[timed out]".into(),
        Event::TurnEnded(TurnEnd::Cut) => "[cut short]".into(),
        Event::Waiting { reason, until } => format!("[waiting until {until}] {reason}"),
        Event::ConversationDropped { reason, .. } => format!("[fresh conversation] {reason}"),
        Event::Told { text, .. } => format!("[user] {text}"),
        Event::Ran { role, command, score, runs, output, .. } => {
            format!("[{role}, run {runs}] {command}: {score}\n{output}")
        }
        Event::Judged(Verdict::Accepted(evidence)) => format!("[claim accepted] {}", evidence.proof.level()),
        Event::Judged(Verdict::Refused { refusal, .. }) => format!("[claim refused] {refusal}"),
        Event::PhaseEnded { report, .. } => format!("[{}: {}] {}", report.phase, report.status, report.summary),
        Event::Proposed { diff } => format!("[proposed]\n{diff}"),
        Event::Warning { text } => format!("[warning] {text}"),
        Event::Note { text } => format!("[note] {text}"),
        Event::Ended(ending) => format!("[run ended: {}] {}", ending.outcome(), ending.reason().unwrap_or_default()),
        _ => return None,
    }))
}
