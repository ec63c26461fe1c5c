//! The commands that the user may want once a run has ended.

use super::facts::Facts;
use super::paint::Tone;
use super::screen::Screen;
use crate::model::evidence::DoubtKind;
use crate::model::flow::FlowState;
use crate::model::outcome::{Ending, LimitKind};
use crate::model::state::{Placement, State};
use crate::model::units::Count;

/// How many more iterations to suggest for a run that has reached its limit.
const MORE_ITERATIONS: u32 = 10;

/// Suggests commands for a run that has ended. `dir` is the project's folder, if the commands need `-d` to find it.
pub fn next_steps(state: &State, dir: Option<&str>) -> Facts {
    let mut steps = Facts::default();
    let Some(ending) = &state.ending else { return steps };
    // `verify` judges the user's own change, so there is nothing to undo or resume.
    if let FlowState::Verify(_) = state.flow {
        return steps;
    }
    let arguments_for = |id: &str| match dir {
        Some(dir) => format!("{id} -d {}", shell_words::quote(dir)),
        None => id.into(),
    };
    let run = arguments_for(&state.header.id);
    if state.header.task.edits_tree() && state.header.attempt.is_none() {
        add_resume(&mut steps, ending, state, &run);
        add_hard_bug_options(&mut steps, ending, state);
    }
    if let Some(attempts) = state.attempts()
        && attempts.winner().is_none()
    {
        for report in attempts.reports.iter().filter(|report| !report.files.is_empty()) {
            steps.code("Look", format!("daveloop diff {}", arguments_for(&report.id)));
        }
    }
    if !state.header.queue.is_empty() && ending.is_external() {
        steps.text("Queue", "omit the run id to resume the rest of the queue");
    }
    if state.needs_pull_request() || state.why_no_pull_request().is_some() {
        steps.code("Try again", format!("daveloop pr {run}"));
    }
    if !state.files.is_empty() && state.own_changes_in_tree().is_some() {
        steps.code("Undo", format!("daveloop undo {run}"));
    }
    if state.has_waiting_changes() {
        steps.code("Look", format!("daveloop diff {run}"));
    }
    if state.has_waiting_changes() && ending.succeeded() {
        steps.code("Apply", format!("daveloop apply {run}"));
        if state.start_commit.is_some() && !state.header.delivery().makes_branch() {
            steps.code("Or branch", format!("daveloop branch {run}"));
        }
    }
    steps
}

/// Prints advice below the table of a queue's runs, if any fix is waiting to be applied.
pub fn after_queue(screen: &Screen, runs: &[State]) {
    if runs.iter().any(|run| run.has_waiting_changes() && run.has_succeeded()) {
        let advice = "`daveloop apply ID` merges a waiting fix into your folder, and `daveloop branch ID` commits it.";
        screen.blank();
        screen.say(Tone::Detail, advice);
    }
}

/// Suggests how to continue the run. `run` holds the arguments that identify it.
fn add_resume(steps: &mut Facts, ending: &Ending, state: &State, run: &str) {
    if ending.succeeded() || matches!(ending, Ending::BadInput { .. }) || state.placement == Placement::Applied {
        return;
    }
    let Count(max_iterations) = state.settings().max_iterations;
    let out_of_iterations = state.iterations() >= max_iterations;
    let mut resume = format!("daveloop resume {run}");
    if out_of_iterations {
        resume += &format!(" -m {}", state.iterations() + MORE_ITERATIONS);
    }
    match ending {
        Ending::NeedsInput { .. } => steps.code("Answer", format!("{resume} --message \"...\"")),
        Ending::Unprovable(unprovable) => match unprovable.doubts.first().map(|doubt| doubt.kind) {
            Some(DoubtKind::SuiteUnknown) => steps.code("Go on", format!("{resume} --suite \"...\"")),
            Some(DoubtKind::FailsOtherTests) => {
                // Resuming only tests the same fixes against each other again, which cannot change a failure.
                if unprovable.evidence.as_ref().is_some_and(|evidence| evidence.fails_tests_of.is_empty()) {
                    steps.code("Go on", resume);
                }
                steps.code("Apply anyway", format!("daveloop apply {run}"));
            }
            _ => steps.code("Go on", resume),
        },
        _ if out_of_iterations => steps.code("Go on", resume),
        Ending::Limit { limit: LimitKind::Cost, .. } => steps.code("Go on", format!("{resume} --max-cost NEW_TOTAL")),
        Ending::Blocked | Ending::Stalled { .. } | Ending::Unchanged => {
            steps.code("Go on", format!("{resume} --message \"...\""));
        }
        _ => steps.code("Go on", resume),
    }
}

/// Suggests the unused options for hard bugs, if the debug loop stalled or ran out of iterations.
fn add_hard_bug_options(steps: &mut Facts, ending: &Ending, state: &State) {
    if state.flow.fix().is_none() || !matches!(ending, Ending::Stalled { .. } | Ending::MaxIterations) {
        return;
    }
    let mut options = Vec::new();
    if state.trees.is_some() && !state.header.has_attempts() {
        options.push("--attempts 3, for independent attempts");
    }
    if state.header.has_attempts() && state.settings().attempt_with.is_empty() {
        options.push("--attempt-with AGENT:MODEL, for another model");
    }
    if state.trees.is_some() && state.start_commit.is_some() && state.header.good.is_none() {
        options.push("--good REV, if an earlier commit worked");
    }
    if !options.is_empty() {
        steps.text("Or try", format!("a new run with {}", options.join(", or with ")));
    }
}
