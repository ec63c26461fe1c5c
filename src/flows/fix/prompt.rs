//! Fills in the debug loop's prompts from the state.

use anyhow::Result;
use serde_json::{Value, json};

use crate::model::evidence::Verdict;
use crate::model::settings::Header;
use crate::model::snapshot::diffstat;
use crate::model::state::{State, Turn};
use crate::model::turn::TurnEnd;
use crate::model::{account, text};
use crate::store::prompts::render;

const LONGEST_OUTPUT: usize = 16 << 10;
/// The digest must stay small, since it is also the way out of an overflowed conversation.
const MOST_ATTEMPTS: usize = 20;
const LONGEST_MESSAGE: usize = 1500;

pub fn rules(header: &Header) -> Result<String> {
    render(&header.prompts, "debug.md", json!({"instructions": header.instructions}))
}

/// An agent that is not `briefed` gets the task and a digest of all earlier turns before the news.
pub fn next(state: &State, briefed: bool) -> Result<String> {
    let mut parts = Vec::new();
    if !briefed {
        parts.push(task(state)?);
    }
    if let Some(last) = state.turns.last() {
        parts.push(feedback(state, last, briefed)?);
    }
    Ok(parts.join("\n\n"))
}

fn task(state: &State) -> Result<String> {
    let baseline = state.flow.baseline().map(|baseline| {
        json!({
            "runs": baseline.runs,
            "failures": baseline.failures,
            "passes_needed": baseline.passes_needed,
            "score": baseline.trial.score().to_string(),
            "output": text::excerpt(&baseline.trial.output, LONGEST_OUTPUT),
        })
    });
    let attempts = state.turns[state.turns.len().saturating_sub(MOST_ATTEMPTS)..].iter().map(|turn| {
        json!({
            "iteration": turn.iteration,
            "hypotheses": turn.hypotheses,
            "refusal": turn.refusal().map(ToString::to_string),
            "message": text::excerpt(&account::prose(turn.message()), LONGEST_MESSAGE),
        })
    });
    let values = json!({
        "bug": state.header.bug(),
        "check": state.settings().check.as_ref().map(ToString::to_string),
        "baseline": baseline,
        "suite": state.header.suite,
        "guidance": state.guidance,
        "attempts": attempts.collect::<Value>(),
        "stalled": state.flow.fix().is_some_and(|fix| fix.stalls.last() == Some(&state.turns.len())),
    });
    render(&state.header.prompts, "task.md", values)
}

fn feedback(state: &State, last: &Turn, briefed: bool) -> Result<String> {
    let refusal = match &last.verdict {
        Some(Verdict::Refused { refusal, output, .. }) => Some(json!({
            "kind": serde_json::to_value(refusal)?["kind"],
            "reason": refusal.to_string(),
            "output": text::excerpt(output, LONGEST_OUTPUT),
        })),
        _ => None,
    };
    // An agent that knows the task has seen the check's earlier results.
    let latest_check =
        if briefed { last.check.as_ref() } else { state.turns.iter().rev().find_map(|turn| turn.check.as_ref()) };
    let check = latest_check.map(|check| {
        json!({
            "passed": check.score.passed(),
            "score": check.score.to_string(),
            "output": text::excerpt(&check.output, LONGEST_OUTPUT),
        })
    });
    let values = json!({
        "iteration": last.iteration + 1,
        "max_iterations": state.settings().max_iterations.0,
        "ended": match last.end {
            TurnEnd::Replied { .. } => None,
            TurnEnd::TimedOut => Some("timed_out"),
            TurnEnd::Crashed { .. } | TurnEnd::Cut => Some("cut"),
        },
        "timeout": state.settings().timeout.to_string(),
        "require_proof": state.settings().require_proof,
        "refusal": refusal,
        "check": check,
        "snapshots": state.trees.is_some(),
        "files": text::list(&state.files.iter().map(|file| &file.path).collect::<Vec<_>>(), 30),
        "diffstat": diffstat(&state.files),
        "messages": if briefed { &state.unheard[..] } else { &[] },
    });
    render(&state.header.prompts, "feedback.md", values)
}
