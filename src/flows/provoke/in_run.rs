//! The search for a condition as a step of the debug loop or of `verify`. It is made without the fix.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::TIME_LIMIT;
use crate::lab::SearchLimits;
use crate::model::event::{Event, Sink};
use crate::model::experiment::{Experiment, VersionKind};
use crate::model::provocation::RunProvocation;
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::trial::Role;
use crate::model::units::Span;
use crate::run::{Run, Since};

const UNASKED_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Whether to provoke the check: because `--provoke` asks for it, or because the check has failed, but only rarely.
pub fn is_due(state: &State) -> bool {
    let Some(baseline) = state.flow.plain_baseline() else { return false };
    match state.flow.provocation() {
        None => state.settings().provoke || baseline.fails_rarely(),
        Some(earlier) => state.settings().provoke && !earlier.was_asked_for && earlier.search.condition.is_none(),
    }
}

/// Searches with the check, and measures it under the condition that is found.
pub async fn provoke_check(run: &mut Run<'_>, check: &CommandLine) -> Result<()> {
    let was_asked_for = run.header.settings.provoke;
    let plain = run.state().flow.plain_baseline().cloned();
    let mut limits = SearchLimits { time: TIME_LIMIT, baseline: plain.as_ref(), same_as: None };
    if !was_asked_for {
        // Another bug that a condition brings out is not the one that the user wants fixed.
        limits.same_as = plain.as_ref().map(|baseline| &baseline.trial);
        limits.time = UNASKED_TIME_LIMIT;
    }
    let change = run.change_to_swap_out()?;
    let change = change.as_ref();
    announce(run, Role::Check, limits.time);
    let experiment = Experiment::once(Role::Check, check, VersionKind::Start);
    let mut search = run.in_lab(async |lab, sink| lab.provoke(&experiment, change, limits, sink).await).await?;
    let mut baseline = None;
    if let Some(found) = &search.condition {
        let condition = Some(&found.condition);
        baseline =
            Some(run.in_lab(async |lab, sink| lab.measure_baseline(check, condition, change, sink).await).await?);
    }
    // With `--runs`, the check is measured only until it fails once.
    let needs_rate = run.header.settings.runs.is_none();
    if baseline.take_if(|again| !again.failed() || (needs_rate && again.sample().fails_too_rarely())).is_some() {
        run.note("The check no longer fails often under that condition, so it is not used.".into());
        search.condition = None;
    }
    run.emit(Event::Provoked(Box::new(RunProvocation { search, was_asked_for, baseline })));
    Ok(())
}

/// Searches with a reproduction that comes with the change. The judge then measures it under the condition.
pub async fn provoke_reproduction(run: &mut Run<'_>, reproduction: &CommandLine) -> Result<()> {
    let change = run.change_since(Since::Start)?;
    announce(run, Role::Reproduction, TIME_LIMIT);
    let experiment = Experiment::once(Role::Reproduction, reproduction, VersionKind::WithoutFix);
    let limits = SearchLimits { time: TIME_LIMIT, baseline: None, same_as: None };
    let search = run.in_lab(async |lab, sink| lab.provoke(&experiment, change.as_ref(), limits, sink).await).await?;
    run.emit(Event::Provoked(Box::new(RunProvocation { search, was_asked_for: true, baseline: None })));
    Ok(())
}

fn announce(run: &mut Run<'_>, role: Role, time: Duration) {
    run.note(format!("Looking for a condition under which the {role} fails more often, for up to {}.", Span(time)));
}

/// The condition that has been found, as the prompts' variable `provoked`.
pub fn for_prompt(state: &State) -> Option<Value> {
    let found = state.flow.found_condition()?;
    Some(json!({
        "kind": found.condition.kind,
        "description": found.condition.description,
        "polluter": found.polluter,
        "command": found.command,
    }))
}
