//! The commands that the user may want once a run has ended.

use super::facts::Facts;
use super::paint::Tone;
use super::screen::Screen;
use crate::model::agent_choice::AgentKind;
use crate::model::evidence::{DoubtKind, Refusal, Verdict};
use crate::model::flow::FlowState;
use crate::model::outcome::{Ending, LimitKind};
use crate::model::settings::Settings;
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
    if state.needs_pull_request() || state.pull_request_failure().is_some() {
        steps.code("Try again", format!("daveloop pr {run}"));
    }
    if !state.files.is_empty() && state.own_changes_in_tree().is_some() {
        steps.code("Undo", format!("daveloop undo {run}"));
    }
    if state.has_waiting_changes() {
        steps.code("Look", format!("daveloop diff {run}"));
    }
    if state.has_waiting_changes() && state.has_accepted_changes() {
        steps.code("Apply", format!("daveloop apply {run}"));
        if state.start_commit.is_some() && !state.header.delivery().makes_branch() && state.branch.is_none() {
            steps.code("Or branch", format!("daveloop branch {run}"));
        }
    }
    if let Some(command) = take_over_command(state) {
        let change_folder = dir.map(|dir| format!("cd {} && ", shell_words::quote(dir)));
        steps.code("Take over", change_folder.unwrap_or_default() + &command);
    }
    steps
}

/// The command that opens the run's conversation in the agent's own interface. `None` if the agent has no such command,
/// or if the user's folder lacks the edits that the agent remembers making.
fn take_over_command(state: &State) -> Option<String> {
    let conversation = state.conversation.as_ref().filter(|conversation| conversation.knows_task)?;
    let has_edits = state.files.is_empty() || matches!(state.placement, Placement::InTree | Placement::Applied);
    if state.flow.fix().is_none()
        || !has_edits
        || state.has_parked_follow_up()
        || state.settings().agent_command.is_some()
    {
        return None;
    }
    let id = shell_words::quote(&conversation.id);
    match state.settings().agent {
        AgentKind::Claude => Some(format!("claude --resume {id}")),
        AgentKind::Codex => Some(format!("codex resume {id}")),
        AgentKind::Claw | AgentKind::Replay => None,
    }
}

/// A flag with which a refused claim could be accepted. The agent is never told of it.
pub struct FlagForRefusal {
    pub flag: &'static str,
    /// When the flag is the right one, as the start of a sentence.
    pub condition: &'static str,
}

pub fn flag_for(refusal: &Refusal, settings: &Settings) -> Option<FlagForRefusal> {
    let (flag, condition) = match refusal {
        Refusal::TestsGamed { .. } | Refusal::RecipeRewritten { .. } | Refusal::SuiteEdited { .. } => {
            ("--allow-test-edits", "If the tests do have to change")
        }
        Refusal::EarlierProofFails { .. } => ("--allow-test-edits", "If that command no longer has to pass"),
        Refusal::Fails { passes: 1.., .. } if settings.reset.is_none() => {
            ("--reset CMD", "If each run leaves data behind, as in a database")
        }
        Refusal::Objection(_) => ("--no-review", "If the reviewer is wrong"),
        _ => return None,
    };
    Some(FlagForRefusal { flag, condition })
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
    if ending.evidence().is_some() {
        return steps.code("Follow up", format!("daveloop resume {run} --message \"...\""));
    }
    if ending.succeeded() || matches!(ending, Ending::BadInput { .. }) {
        return;
    }
    let Count(max_iterations) = state.settings().max_iterations;
    let out_of_iterations = state.iterations() >= max_iterations;
    let mut resume = format!("daveloop resume {run}");
    if out_of_iterations {
        resume += &format!(" -m {}", state.iterations() + MORE_ITERATIONS);
    }
    let last_refusal =
        state.turns.iter().rev().find_map(|turn| turn.verdict.as_ref()).and_then(|verdict| match verdict {
            Verdict::Refused { refusal, .. } => Some(refusal),
            _ => None,
        });
    let with_flag = last_refusal
        .and_then(|refusal| flag_for(refusal, state.settings()))
        .map(|FlagForRefusal { flag, .. }| format!("{resume} {flag}"));
    match ending {
        Ending::NeedsInput { .. } if state.awaits_log() => {
            if state.own_changes_in_tree() != state.trees.as_ref() {
                steps.code("Apply", format!("daveloop apply {run}"));
            }
            steps.code("Answer", format!("{resume} --file LOG"));
        }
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
    if let Some(command) = with_flag {
        steps.code("Or", command);
    }
}

/// Suggests the unused options for hard bugs, if the debug loop stalled or ran out of iterations.
fn add_hard_bug_options(steps: &mut Facts, ending: &Ending, state: &State) {
    if state.flow.fix().is_none()
        || state.follow_up.is_some()
        || !matches!(ending, Ending::Stalled { .. } | Ending::MaxIterations)
    {
        return;
    }
    let mut options = Vec::new();
    let is_flaky = state.flow.baseline().is_some_and(|baseline| baseline.failures < baseline.runs);
    if is_flaky && !state.settings().provoke && state.flow.condition().is_none() {
        options.push("--provoke, to make the check fail more often");
    }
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
