//! Fills in the debug loop's prompts from the state.

use anyhow::Result;
use serde_json::{Value, json};

use super::suspects;
use crate::flows::provoke::in_run as provoking;
use crate::flows::{bisect, review};
use crate::model::evidence::{Refusal, Verdict};
use crate::model::header::Header;
use crate::model::settings::Settings;
use crate::model::snapshot::diffstat;
use crate::model::state::State;
use crate::model::turn::{Signal, Turn, TurnEnd};
use crate::model::{agent_message, debug_logging, text};
use crate::run::setup_prompt::describe_setup;
use crate::snapshots::git_is_installed;
use crate::store::prompts::render;

const MAX_OUTPUT_BYTES: usize = 16 << 10;
/// The digest of earlier turns must stay small, because it also replaces a conversation that has overflowed.
const MAX_DIGEST_TURNS: usize = 20;
const MAX_MESSAGE_BYTES: usize = 1500;
const MAX_NAMES: usize = 40;
const MAX_NAME_WIDTH: usize = 200;

/// Renders the agent's rules. They explain reproductions only if there is no check. With a check, its result decides
/// whether a reproduction is needed, and the rules are written before it has run.
pub fn rules(header: &Header) -> Result<String> {
    let reproduction = if header.settings.check.is_none() { Some(how_to_reproduce(header)?) } else { None };
    let values = json!({
        "instructions": header.instructions,
        "reproduction": reproduction,
        "old_tests": old_tests(header)?,
        // Without snapshots, daveloop could not make sure that the logging is removed.
        "logging_marker": (!header.settings.no_git && git_is_installed()).then_some(debug_logging::MARKER),
    });
    render(&header.prompts, "debug.md", values)
}

/// Renders the rule on changing old tests, which follows `--allow-test-edits` and `--require-proof`.
fn old_tests(header: &Header) -> Result<String> {
    let Settings { allow_test_edits, require_proof, check, .. } = &header.settings;
    let values =
        json!({"allow_test_edits": allow_test_edits, "require_proof": require_proof, "has_check": check.is_some()});
    render(&header.prompts, "old_tests.md", values)
}

/// The parts of the task that `resume` has changed since the agent last replied. A conversation keeps its first rules,
/// so the agent has to be told.
fn changed_rules(state: &State) -> Result<Option<Value>> {
    let Some(old) = &state.settings_at_last_reply else { return Ok(None) };
    let new = state.settings();
    if old.judges_like(new) {
        return Ok(None);
    }
    let has_new_setup = !old.setup_commands().eq(new.setup_commands()) || old.ready != new.ready;
    let has_new_test_rule = (old.allow_test_edits, old.require_proof, old.check.is_some())
        != (new.allow_test_edits, new.require_proof, new.check.is_some());
    let check = if old.check == new.check { None } else { new.check.as_ref() };
    let changes = json!({
        "check": check.map(ToString::to_string),
        "check_passed_before": check.and(state.flow.baseline()).is_some_and(|baseline| !baseline.failed()),
        "suites": if old.suite == new.suite { Vec::new() } else { state.header.suites() },
        "conditions": if has_new_setup { describe_setup(&state.header)? } else { String::new() },
        "old_tests": if has_new_test_rule { old_tests(&state.header)? } else { String::new() },
        "protected": if old.protect == new.protect { String::new() } else { new.protect.join("\n") },
        "require_proof": new.require_proof && !old.require_proof,
    });
    Ok(Some(changes))
}

fn how_to_reproduce(header: &Header) -> Result<String> {
    render(&header.prompts, "reproduction.md", json!({"require_proof": header.settings.require_proof}))
}

/// Renders the next prompt. An agent that is not `knows_task` gets the task and a digest of earlier turns, before the
/// feedback on the last turn.
///
/// `uncommitted` has the paths of the user's uncommitted work.
pub fn next(state: &State, knows_task: bool, uncommitted: &[String]) -> Result<String> {
    let mut parts = Vec::new();
    if !knows_task {
        parts.push(task(state, uncommitted)?);
        parts.extend(bisect::for_prompt(state)?);
    }
    let has_new_condition = state.flow.fix().is_some_and(|fix| fix.turns_before_provocation == state.turns.len());
    if let Some(provoked) = provoking::for_prompt(state)
        && (!knows_task || has_new_condition)
    {
        parts.push(render(&state.header.prompts, "provoked.md", json!({"provoked": provoked}))?);
    }
    if let Some(last) = state.turns.last() {
        parts.push(feedback(state, last, knows_task)?);
    }
    parts.extend(suspects::for_prompt(state, knows_task)?);
    // A project can turn a part off, by overriding its template with an empty file.
    parts.retain(|part| !part.is_empty());
    Ok(parts.join("\n\n"))
}

fn task(state: &State, uncommitted: &[String]) -> Result<String> {
    let baseline = state.flow.baseline().map(|baseline| {
        json!({
            "runs": baseline.runs,
            "failures": baseline.failures,
            "passes_needed": baseline.passes_needed,
            "too_rare": baseline.failed() && state.settings().runs.is_none() && baseline.sample().fails_too_rarely(),
            "score": baseline.trial.score().to_string(),
            "output": text::failure_first(&baseline.trial.output, MAX_OUTPUT_BYTES),
        })
    });
    let earlier_turns = state.turns[state.turns.len().saturating_sub(MAX_DIGEST_TURNS)..].iter().map(|turn| {
        json!({
            "iteration": turn.iteration,
            "hypotheses": turn.hypotheses,
            "refusal": turn.refusal().map(ToString::to_string),
            "message": text::excerpt(&agent_message::prose(turn.message()), MAX_MESSAGE_BYTES),
        })
    });
    let values = json!({
        "bug": state.header.bug(),
        "check": state.settings().check.as_ref().map(ToString::to_string),
        "baseline": baseline,
        "provoked": provoking::for_prompt(state),
        "reproduction": how_to_reproduce(&state.header)?,
        "suite": state.header.suites().first(),
        "suites": state.header.suites(),
        "old_failures": old_failures(state),
        "conditions": describe_setup(&state.header)?,
        "uncommitted": limited_lines(uncommitted, ", which `git status` lists"),
        "guidance": state.user_messages,
        "attempts": earlier_turns.collect::<Value>(),
        "is_follow_up": state.follow_up.is_some(),
        "stalled": state.flow.fix().is_some_and(|fix| fix.stalls.last() == Some(&state.turns.len())),
    });
    render(&state.header.prompts, "task.md", values)
}

/// The tests that failed in the suites before the first turn, one on each line.
fn old_failures(state: &State) -> String {
    let suites = state.header.suites();
    let baselines = suites.iter().filter_map(|suite| state.suite_baselines.get(suite));
    let failures: Vec<_> = baselines.flat_map(|baseline| baseline.trial.failures()).collect();
    limited_lines(&failures, "")
}

/// Puts each name on a line. If there are too many, the last line counts the rest and ends with `where_to_look`.
fn limited_lines(names: &[String], where_to_look: &str) -> String {
    let mut lines: Vec<_> = names.iter().take(MAX_NAMES).map(|name| text::headline(name, MAX_NAME_WIDTH)).collect();
    if names.len() > MAX_NAMES {
        lines.push(format!("and {} more{where_to_look}", names.len() - MAX_NAMES));
    }
    lines.join("\n")
}

/// The tests that an objection's command needs, each with the place where the fixer can read it.
fn reviewers_tests(refusal: &Refusal) -> String {
    let Refusal::Objection(objection) = refusal else { return String::new() };
    let lines: Vec<_> = objection.files.iter().map(|path| format!("{path}: {}", review::readable_copy(path))).collect();
    lines.join("\n")
}

fn feedback(state: &State, last: &Turn, knows_task: bool) -> Result<String> {
    let refusal = match &last.verdict {
        Some(Verdict::Refused { refusal, output, .. }) => Some(json!({
            "kind": serde_json::to_value(refusal)?["kind"],
            "reason": refusal.to_string(),
            "objection": if let Refusal::Objection(objection) = refusal { Some(&objection.text) } else { None },
            "reviewers_tests": reviewers_tests(refusal),
            "claimed": last.signal() == Some(Signal::Resolved),
            "output": text::failure_first(output, MAX_OUTPUT_BYTES),
        })),
        _ => None,
    };
    // An agent that knows the task has seen the check's earlier results.
    let latest_check = if knows_task { last.check.as_ref() } else { state.latest_check() };
    let check = latest_check.map(|check| {
        json!({
            "passed": check.score.passed(),
            "score": check.score.to_string(),
            "output": text::failure_first(&check.output, MAX_OUTPUT_BYTES),
        })
    });
    let reproduction = match last.refusal() {
        Some(Refusal::WeakReproduction { .. } | Refusal::ProofRequired { .. }) => {
            Some(how_to_reproduce(&state.header)?)
        }
        _ => None,
    };
    let begins_follow_up =
        state.follow_up.as_ref().is_some_and(|follow_up| follow_up.before.turns.len() == state.turns.len());
    let values = json!({
        "begins_follow_up": begins_follow_up,
        "changed_rules": if knows_task { changed_rules(state)? } else { None },
        "files_changed_since": state.trees.as_ref().zip(last.tree()).is_some_and(|(trees, then)| trees.head.tree != *then)
            && state.turns.len() == state.turns_before_start,
        "logging": text::list(&state.files_with_logging, 30),
        "iteration": last.iteration + 1,
        "max_iterations": state.settings().max_iterations.0,
        "ended": match last.end {
            TurnEnd::Replied { .. } => None,
            TurnEnd::TimedOut => Some("timed_out"),
            TurnEnd::Crashed { .. } | TurnEnd::Interrupted => Some("cut"),
        },
        "timeout": state.settings().timeout.to_string(),
        "require_proof": state.settings().require_proof,
        "refusal": refusal,
        "reproduction": reproduction,
        "check": check,
        "provoked": provoking::for_prompt(state),
        "snapshots": state.trees.is_some(),
        "files": text::list(&state.files.iter().map(|file| &file.path).collect::<Vec<_>>(), 30),
        "diffstat": diffstat(&state.files),
        "messages": if knows_task { &state.pending_messages[..] } else { &[] },
    });
    render(&state.header.prompts, "feedback.md", values)
}
