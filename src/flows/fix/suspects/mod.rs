//! Names the functions in which the bug most likely is, once a turn has failed to fix it.

mod calls;
mod ranking;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use crate::lab::TestCommand;
use crate::lab::runners::can_cover_tests;
use crate::model::event::{Event, Sink};
use crate::model::experiment::Observe;
use crate::model::observation::Observation;
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::suspects::Suspects;
use crate::model::turn::TurnEnd;
use crate::process::known_secrets;
use crate::run::Run;
use crate::snapshots::TreePath;
use crate::store::files;
use crate::store::prompts::render;

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// Coverage slows tests down, so a suite that takes longer than this without it would miss the time limit.
const MAX_SUITE_TIME: Duration = Duration::from_secs(60);

/// Whether a turn has left the check failing, and no suspects have been sought yet.
pub fn are_due(state: &State) -> bool {
    let (Some(fix), Some(baseline)) = (state.flow.fix(), state.flow.baseline()) else { return false };
    let has_had_turn = state.turns.last().is_some_and(|turn| turn.end != TurnEnd::Interrupted);
    let still_fails = state.latest_check().is_none_or(|check| !check.score.passed());
    fix.suspects.is_none() && has_had_turn && baseline.failed() && still_fails
}

/// Runs the tests with coverage, and journals the suspects. If anything goes wrong, the list of suspects is empty.
pub async fn find(run: &mut Run<'_>) -> Result<()> {
    let suspects = measure_and_rank(run).await.unwrap_or_default();
    run.stop.check()?;
    run.emit(Event::Suspects(suspects));
    Ok(())
}

async fn measure_and_rank(run: &mut Run<'_>) -> Result<Suspects> {
    let (failing, commands) = (tests_that_show_bug(run.state()), commands_to_cover(run));
    if failing.is_empty() || commands.is_empty() {
        return Ok(Suspects::default());
    }
    run.note("Running the tests with coverage, to find the functions that only the failing ones run.".into());
    let began = Instant::now();
    let condition = run.state().flow.condition().cloned();
    let mut observations = Vec::new();
    for line in &commands {
        let has_failure = observations.iter().any(|seen| matches!(seen, Observation::Test { failed: true, .. }));
        let time_left = TIME_LIMIT.saturating_sub(began.elapsed());
        if has_failure || time_left.is_zero() {
            break;
        }
        let command = TestCommand::hidden_within(time_left, line).in_fixed_order();
        let is_check = run.header.settings.check.as_ref() == Some(line);
        let command = if is_check { command.under(condition.as_ref()) } else { command };
        observations.extend(run.test(command.observing(Observe::Coverage(failing.clone()))).await?.observations);
    }

    let protected = run.protected()?;
    let roots = roots_as_seen(run)?;
    let source_path = |file: &Path| {
        let path = TreePath::new(roots.iter().find_map(|root| file.strip_prefix(root).ok())?).to_string();
        protected.is_source(&path).then_some(path)
    };
    Ok(ranking::rank(&observations, source_path, known_secrets()))
}

/// The tests that the check fails. If it names none, the suites' failures are the best guess.
fn tests_that_show_bug(state: &State) -> Vec<String> {
    let of_check = state.flow.baseline().map(|baseline| baseline.trial.failing()).unwrap_or_default();
    if !of_check.is_empty() {
        return of_check;
    }
    state.suite_baselines.values().flat_map(|baseline| baseline.trial.failing()).collect()
}

/// The commands to run until a failing test has been seen. The suites come before the check, since they have the
/// most passing tests.
fn commands_to_cover(run: &Run<'_>) -> Vec<CommandLine> {
    let check = run.header.settings.check.as_ref();
    let mut commands = Vec::new();
    for suite in run.suites() {
        let baseline = run.state().suite_baselines.get(&suite.to_string());
        if Some(&suite) != check && baseline.is_none_or(|baseline| baseline.trial.duration() <= MAX_SUITE_TIME) {
            commands.push(suite);
        }
    }
    commands.extend(check.cloned());
    commands.retain(|line| can_cover_tests(line, run.dir()));
    commands
}

/// The paths at which commands may see the root of the working tree.
fn roots_as_seen(run: &Run<'_>) -> Result<[PathBuf; 2]> {
    let root = run.checkout().root();
    Ok([run.path_as_seen(root), files::real_path(root)?])
}

/// The part of the prompt that lists the suspects. `None` if there are none, or if the agent has seen them.
pub fn for_prompt(state: &State, knows_task: bool) -> Result<Option<String>> {
    let Some(fix) = state.flow.fix() else { return Ok(None) };
    let Some(suspects) = &fix.suspects else { return Ok(None) };
    let is_new = fix.turns_before_suspects == state.turns.len();
    if suspects.functions.is_empty() || !(is_new || (!knows_task && state.follow_up.is_none())) {
        return Ok(None);
    }
    let mut lines = Vec::new();
    for (rank, suspect) in (1..).zip(&suspects.functions) {
        lines.push(format!(
            "{rank}. {suspect}: run by {} of {} failing and {} of {} passing tests",
            suspect.failing, suspects.failing_tests, suspect.passing, suspects.passing_tests
        ));
        lines.extend(suspect.calls.iter().map(|call| format!("   {call}")));
    }
    let has_calls = suspects.functions.iter().any(|suspect| !suspect.calls.is_empty());
    Ok(Some(render(
        &state.header.prompts,
        "suspects.md",
        json!({"suspects": lines.join("\n"), "has_calls": has_calls}),
    )?))
}
