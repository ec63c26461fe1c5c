//! How a run's end is put into words: evidence first. The terminal, the summary and the page all say this.

use super::Tone;
use crate::model::evidence::{Contrast, Evidence, Proof, ProofLevel, SuiteReport};
use crate::model::outcome::{Ending, LimitKind};
use crate::model::settings::Task;
use crate::model::snapshot::diffstat;
use crate::model::state::{Placement, State, Turn};
use crate::model::sweep::FindingState;
use crate::model::text::{count, list};
use crate::model::turn::{TurnEnd, Usage};
use crate::model::units::{Dollars, Span};
use crate::model::{account, text};

pub struct Fact {
    pub label: &'static str,
    pub value: String,
    /// A command, to be shown as code.
    pub is_code: bool,
}

#[derive(Default)]
pub struct Facts(pub Vec<Fact>);

impl Facts {
    pub fn text(&mut self, label: &'static str, value: impl ToString) {
        self.0.push(Fact { label, value: value.to_string(), is_code: false });
    }

    pub fn code(&mut self, label: &'static str, value: impl ToString) {
        self.0.push(Fact { label, value: value.to_string(), is_code: true });
    }
}

pub fn headline(state: &State) -> (Tone, String) {
    let agent = if state.header.agent == "Claude Code" { "Claude" } else { "The agent" };
    let (tone, words) = match (&state.ending, &state.header.task) {
        (None, _) if state.starts == 0 => (Tone::Plain, "Waiting in a queue"),
        (None, _) => (Tone::Active, "Still running"),
        (Some(Ending::Resolved { evidence }), task) => match (&evidence.proof, task) {
            (Proof::Unverified { .. }, _) => (Tone::Warning, "RESOLVED, NOT VERIFIED"),
            (_, Task::Script(_)) => (Tone::Good, "PROGRAM REPAIRED"),
            _ => (Tone::Good, "BUG SUCCESSFULLY RESOLVED"),
        },
        (Some(Ending::Clean), Task::Init) => (Tone::Good, "The project was studied"),
        (Some(Ending::Clean), _)
            if state.flow.sweep().is_some_and(|sweep| sweep.proof() == Some(ProofLevel::Unverified)) =>
        {
            (Tone::Warning, "CLEAN, WITH UNVERIFIED FIXES")
        }
        (Some(Ending::Clean), _) => (Tone::Good, "CLEAN"),
        (Some(Ending::NothingToFix), _) => (Tone::Good, "Nothing to fix: the command already passes"),
        (Some(Ending::Unchanged), _) => (Tone::Warning, "UNCHANGED: the agent claimed a fix, but changed no file"),
        (Some(Ending::Blocked), _) => (Tone::Bad, &*format!("{agent} is blocked - needs human help")),
        (Some(Ending::NeedsInput { .. }), _) => (Tone::Warning, &*format!("{agent} needs an answer")),
        (Some(Ending::Refused { .. }), _) => (Tone::Bad, "REFUSED"),
        (Some(Ending::Stalled { .. }), _) => (Tone::Bad, "STALLED"),
        (Some(Ending::MaxIterations), _) => (
            Tone::Warning,
            &*format!("Max iterations ({}) reached without resolution", state.settings().max_iterations.0),
        ),
        (Some(Ending::Limit { .. }), _) => (Tone::Warning, "Stopped at a limit"),
        (Some(Ending::Error { .. } | Ending::Failed { .. } | Ending::BadInput { .. }), _) => {
            (Tone::Bad, "Stopped by an error")
        }
        (Some(Ending::Interrupted), _) => (Tone::Warning, "Interrupted"),
    };
    (tone, words.into())
}

pub fn facts(state: &State) -> Facts {
    let mut facts = Facts::default();
    match &state.ending {
        Some(Ending::Resolved { evidence }) => evidence_facts(&mut facts, evidence, state),
        Some(Ending::NeedsInput { question }) => facts.text("Question", question),
        Some(Ending::Blocked) => state.turns.last().into_iter().for_each(|turn| {
            facts.text("Reason", text::excerpt(&account::prose(turn.message()), 1500));
        }),
        Some(other) => other.reason().into_iter().for_each(|reason| facts.text("Reason", reason)),
        None => {}
    }
    if !state.ending.as_ref().is_some_and(Ending::succeeded) {
        unresolved_facts(&mut facts, state);
    }
    if matches!(state.header.task, Task::Sweep(_)) {
        facts.text("Findings", findings(state));
    }
    let paths: Vec<_> = state.files.iter().map(|file| file.path.as_str()).collect();
    let changed = format!("{} ({})", list(&paths, 10), diffstat(&state.files));
    match (state.placement, &state.header.task) {
        (_, Task::Script(script)) if !script.write && state.flow.repair().is_some_and(|it| !it.diff.is_empty()) => {
            facts.text("Changed", "nothing; --write applies the fix")
        }
        _ if state.trees.is_none() => {}
        _ if paths.is_empty() => facts.text("Changed", "nothing"),
        (Placement::InTree, _) => facts.text("Changed", changed),
        (Placement::Parked, _) => facts.text("Parked", format!("{changed}; taken out of the tree and kept as a patch")),
        (Placement::Undone, _) => facts.text("Undone", changed),
    }
    if !state.commits.is_empty() {
        facts.text(
            "Committed",
            list(&state.commits.iter().map(|commit| &commit[..commit.len().min(10)]).collect::<Vec<_>>(), 10),
        );
    }
    let unit = if matches!(state.header.task, Task::Sweep(_)) { "round" } else { "iteration" };
    // An agent that dies takes the turn's cost with it.
    let unreported = |turn: &Turn| !matches!(turn.end, TurnEnd::Replied { .. }) && turn.usage == Usage::default();
    let bound = if state.header.reports_cost && state.turns.iter().any(unreported) { "at least " } else { "" };
    facts
        .text("Cost", format!("{bound}{}, {}, {}", spend(state), count(state.iterations(), unit), Span(state.elapsed)));
    facts
}

/// Dollars, or tokens for an agent that reports no cost.
pub fn spend(state: &State) -> String {
    match state.usage.input_tokens.saturating_add(state.usage.output_tokens) {
        _ if state.header.reports_cost => Dollars(state.usage.cost_usd).to_string(),
        0 => "cost not reported".into(),
        tokens => count(tokens, "token"),
    }
}

fn evidence_facts(facts: &mut Facts, evidence: &Evidence, state: &State) {
    match (&evidence.proof, &state.header.task) {
        (Proof::Verified(_), Task::Script(_)) => {
            facts.text("Proof", "verified: the program failed before and exits 0 now")
        }
        (Proof::Verified(_), _) => facts.text("Proof", "verified: your check failed before and passes now"),
        (Proof::Reproduced(_), _) => {
            facts.text("Proof", "reproduced: the agent's own test fails without the fix and passes with it")
        }
        (Proof::Unverified { reason }, _) => {
            facts.text("Proof", format!("unverified: {reason}. Check the fix yourself."))
        }
    }
    if let Proof::Verified(contrast) | Proof::Reproduced(contrast) = &evidence.proof {
        let Contrast { command, before, after, passes, tests_fixed } = contrast;
        let sampled = state.flow.baseline().filter(|baseline| baseline.failed() && baseline.runs > 1);
        let rate = sampled.map(|baseline| format!("; failed {} of {} runs", baseline.failures, baseline.runs));
        let streak = (*passes > 1).then(|| format!("; passed {passes} times in a row"));
        let basis = after.tests.is_none().then_some("; judged by exit status alone");
        facts.code("Command", command);
        facts.text("Before", format!("{before}{}", rate.unwrap_or_default()));
        facts.text("After", format!("{after}{}{}", streak.unwrap_or_default(), basis.unwrap_or_default()));
        if !tests_fixed.is_empty() {
            facts.text("Tests fixed", list(tests_fixed, 10));
        }
    }
    match &evidence.suite {
        Some(SuiteReport::Held { command, score, failing_before, .. }) => {
            facts.text("Suite", format!("no regression in {command}: {score}"));
            if !failing_before.is_empty() {
                facts.text("Old failures", list(failing_before, 10));
            }
        }
        Some(SuiteReport::NotMeasured { reason, .. }) => facts.text("Suite", format!("not measured: {reason}")),
        None => {}
    }
}

fn unresolved_facts(facts: &mut Facts, state: &State) {
    if let (Some(check), Some(baseline)) = (&state.settings().check, state.flow.baseline()) {
        facts.code("Check", check);
        facts.text("Before", baseline.trial.score());
        state
            .turns
            .iter()
            .rev()
            .find_map(|turn| turn.check.as_ref())
            .into_iter()
            .for_each(|seen| facts.text("Last seen", seen.score));
    }
    if let Some(refusal) = state.turns.iter().rev().find_map(|turn| turn.refusal()) {
        facts.text("Last refusal", refusal);
    }
}

fn findings(state: &State) -> String {
    let number = |wanted: fn(&FindingState) -> bool| {
        state.flow.sweep().into_iter().flat_map(|sweep| &sweep.findings).filter(|it| wanted(&it.state)).count()
    };
    let parts = [
        (number(|it| matches!(it, FindingState::Reproduced { .. })), "fixed and reproduced"),
        (number(|it| matches!(it, FindingState::Unverified)), "fixed but unverified"),
        (number(|it| matches!(it, FindingState::Dismissed { .. })), "dismissed"),
        (number(|it| matches!(it, FindingState::Open)), "open"),
    ];
    let said: Vec<_> =
        parts.iter().filter(|part| part.0 > 0).map(|(number, words)| format!("{number} {words}")).collect();
    if said.is_empty() { "none".into() } else { said.join(", ") }
}

/// The commands that the user may want next. `place` is empty, or the `--dir` that they need.
pub fn next_steps(state: &State, place: &str) -> Facts {
    let (mut steps, id) = (Facts::default(), &state.header.id);
    let resume = format!("daveloop resume {id}{place}");
    let out_of_turns = state.iterations() >= state.settings().max_iterations.0;
    let more = if out_of_turns { format!(" -m {}", state.iterations() + 10) } else { String::new() };
    match &state.ending {
        _ if matches!(state.header.task, Task::Script(_) | Task::Init) => {}
        Some(Ending::NeedsInput { .. }) => steps.code("Answer", format!("{resume}{more} --message \"...\"")),
        Some(ending) if ending.succeeded() || matches!(ending, Ending::BadInput { .. }) => {}
        Some(_) if out_of_turns => steps.code("Go on", format!("{resume}{more}")),
        Some(Ending::Limit { limit: LimitKind::Cost, .. }) => {
            steps.code("Go on", format!("{resume} --max-cost NEW_TOTAL"))
        }
        Some(Ending::Blocked | Ending::Stalled { .. } | Ending::Unchanged) => {
            steps.code("Go on", format!("{resume} --message \"...\""))
        }
        Some(_) => steps.code("Go on", resume),
        None => {}
    }
    if !state.header.queue.is_empty() && state.ending.as_ref().is_some_and(Ending::is_external) {
        steps.text("Queue", "leave out the id to go on with all that is left of it");
    }
    if !state.files.is_empty() && state.placement == Placement::InTree && state.ending.is_some() {
        steps.code("Undo", format!("daveloop undo {id}{place}"));
    }
    steps
}
