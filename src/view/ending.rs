//! The facts that are shown when a run ends, evidence first. The terminal and the HTML page show all of them.

use super::attempts;
use super::evidence::{self, COMMIT_DIGITS, FactsAudience, MAX_LISTED};
use super::facts::Facts;
use super::spend::Spend;
use crate::model::debug_logging::MARKER;
use crate::model::flow::FlowState;
use crate::model::header::Task;
use crate::model::ids::CommitId;
use crate::model::outcome::Ending;
use crate::model::snapshot::{FileChange, diffstat};
use crate::model::state::{Placement, State};
use crate::model::text;
use crate::model::units::Span;

pub fn facts(state: &State) -> Facts {
    let mut facts = evidence::facts(state, FactsAudience::User);
    let could_have_had_review = matches!(state.flow, FlowState::Fix(_) | FlowState::Verify(_));
    if could_have_had_review && !state.settings().review && state.ending.as_ref().and_then(Ending::evidence).is_some() {
        facts.detail("Review", "none; --review gets a second opinion");
    }
    facts.append(changes_and_cost(state));
    facts
}

/// The facts other than evidence: the attempts, where the changes are, and the cost.
pub fn changes_and_cost(state: &State) -> Facts {
    let mut facts = Facts::default();
    if let Some(attempts) = state.attempts() {
        attempts::add_attempts(&mut facts, attempts);
    }
    add_changes(&mut facts, state);
    add_follow_up(&mut facts, state);
    if !state.files_with_logging.is_empty() && !state.has_parked_follow_up() {
        facts.list("Logging", &state.files_with_logging, MAX_LISTED, &format!(", in lines marked {MARKER}"));
    }
    add_commits(&mut facts, &state.commits);
    if let Some(branch) = &state.branch {
        facts.unwrapped("Branch", &branch.name);
    }
    if let Some(reason) = &state.delivery_failure {
        facts.warnings(&[text::sentence(reason)]);
    }
    if let Some(opened) = state.pull_request() {
        facts.link(if opened.draft { "Draft PR" } else { "Pull request" }, &opened.url);
    } else if let Some(failure) = state.pull_request_failure() {
        facts.warnings(&[text::capitalised(&failure)]);
    } else if let Some(earlier) = &state.earlier_pull_request {
        facts.link("Earlier PR", &earlier.url);
    }
    match state.flow {
        FlowState::Verify(_) if state.header.can_incur_cost() => {
            facts.text("Cost", format!("{}, {}", Spend::of(state), Span(state.elapsed)));
        }
        FlowState::Verify(_) => facts.text("Time taken", Span(state.elapsed)),
        _ => facts.text("Cost", cost(state)),
    }
    facts
}

fn add_changes(facts: &mut Facts, state: &State) {
    if has_unwritten_repair(state) {
        return facts.text("Changed", "nothing; --write applies the fix");
    }
    // Without snapshots, the changes are unknown.
    if state.trees.is_none() {
        return;
    }
    if state.files.is_empty() {
        return facts.text("Changed", "nothing");
    }
    let (label, place) = match state.placement {
        Placement::InTree | Placement::Swapped => ("Changed", ""),
        Placement::Parked => ("Parked", "; removed from your folder and saved as a patch"),
        Placement::Waiting if state.applied.is_some() => ("Changed", "; your folder has an earlier version"),
        Placement::Waiting | Placement::OnBranch => ("Changed", ", in the private copy and not in your folder"),
        Placement::Applied => ("Applied", ""),
        Placement::Undone => ("Undone", ""),
    };
    let remark = if state.has_parked_follow_up() { "; this is the fix from before the follow-up" } else { "" };
    add_files(facts, label, &state.files, &format!("{place}{remark}"));
}

fn add_follow_up(facts: &mut Facts, state: &State) {
    let Some(follow_up) = &state.follow_up else { return };
    if state.trees.is_none() || state.ending.is_none() {
        return;
    }
    if follow_up.files.is_empty() {
        facts.text("This time", "the follow-up changed nothing");
    } else if state.has_parked_follow_up() {
        add_files(facts, "Parked", &follow_up.files, "; the follow-up's edits are in a patch beside the summary");
    } else {
        add_files(facts, "This time", &follow_up.files, "");
    }
}

fn add_files(facts: &mut Facts, label: &'static str, files: &[FileChange], suffix: &str) {
    let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
    facts.list(label, &paths, MAX_LISTED, &format!(" ({}){suffix}", diffstat(files)));
}

fn has_unwritten_repair(state: &State) -> bool {
    let Task::Script(script) = &state.header.task else { return false };
    !script.write && state.flow.repair().is_some_and(|repair| !repair.diff.is_empty())
}

fn add_commits(facts: &mut Facts, commits: &[CommitId]) {
    if !commits.is_empty() {
        let short: Vec<_> = commits.iter().map(|commit| format!("{commit:.COMMIT_DIGITS$}")).collect();
        facts.list("Committed", &short, MAX_LISTED, "");
    }
}

/// Summarises the run's cost, such as "$0.25, 2 iterations, 1m30s".
fn cost(state: &State) -> String {
    let unit = if state.flow.sweep().is_some() { "round" } else { "iteration" };
    format!("{}, {}, {}", Spend::of(state), text::count(state.iterations(), unit), Span(state.elapsed))
}
